/* Gives each shot its buffers, and shares the threads among shots or within one. */
#include <stdlib.h>
#include <string.h>

#include "runtime/system.h"
#include "wave/passes.h"

/* A larger state gets all threads, so that memory does not grow with their number. */
#define MAX_SIDE_BY_SIDE_BYTES (64 * ISOBIT_MIB)
/* Under this many cells for each thread, a shot is not worth dividing. */
#define MIN_CELLS_TO_DIVIDE 20000
/* Fewer gain more from a page that is still in cache from being cleared. */
#define MIN_THREADS_TO_TOUCH 4
#define LEAST_COPY_BYTES (64 * ISOBIT_KIB)

typedef struct copy_job {
    char *to;
    const char *from;
    int64_t bytes, part_bytes;
} copy_job;

static void copy_part(const void *given, int64_t task, isobit_worker *worker) {
    const copy_job *job = given;
    int64_t at = task * job->part_bytes;
    size_t bytes = (size_t)isobit_min(job->part_bytes, job->bytes - at);
    if (job->from)
        memcpy(job->to + at, job->from + at, bytes);
    else
        memset(job->to + at, 0, bytes);
    isobit_report(worker);
}

void isobit_wave_copy(isobit_context *context, void *to, const void *from, int64_t bytes) {
    int64_t threads = isobit_max_threads(context);
    copy_job job = {
        to, from, bytes,
        isobit_min(isobit_round_up(bytes / threads + 1, LEAST_COPY_BYTES), ISOBIT_HUGE_PAGE)};
    isobit_run_tasks(context, copy_part, &job, isobit_divide_up(bytes, job.part_bytes), threads, 0);
}

static void touch_part(const void *given, int64_t task, isobit_worker *worker) {
    const copy_job *job = given;
    int64_t end = isobit_min((task + 1) * job->part_bytes, job->bytes);
    for (int64_t at = task * job->part_bytes; at < end; at += 4 * ISOBIT_KIB) job->to[at] = 0;
    isobit_report(worker);
}

void isobit_wave_touch(isobit_context *context, void *memory, int64_t bytes) {
    int64_t threads = isobit_max_threads(context);
    if (threads >= MIN_THREADS_TO_TOUCH && bytes > ISOBIT_HUGE_PAGE)
        isobit_run_tasks(context, touch_part, &(copy_job){memory, NULL, bytes, ISOBIT_HUGE_PAGE},
                         isobit_divide_up(bytes, ISOBIT_HUGE_PAGE), threads, 0);
}

int64_t isobit_wave_concurrent_shots(const wave_model *model, int64_t threads) {
    if (model->grid.state_size * model->grid.element_bytes > MAX_SIDE_BY_SIDE_BYTES) return 1;
    return isobit_clamp(model->problem.shots, 1, threads);
}

wave_points isobit_wave_carve_points(const wave_grid *grid, int64_t count, wave_arena *arena) {
    wave_points set = {.count = count};
    set.first = wave_carve(arena, grid->axes[0].length * grid->axes[1].length + 2, sizeof(int32_t));
    set.points = wave_carve(arena, count, sizeof(wave_point));
    return set;
}

static wave_shot carve_shot(const wave_model *model, wave_buffer_sizes buffers, wave_arena *arena) {
    const wave_grid *grid = &model->grid;
    const isobit_wave_problem *p = &model->problem;
    wave_shot shot = {.model = model, .steps = buffers.steps};
    int64_t size =
        buffers.recording ? wave_recording_size(grid, buffers.extras.mu_r) : grid->state_size;
    int64_t signals = wave_times(buffers.steps + 1, p->sources);
    shot.state = wave_carve(arena, size, grid->element_bytes);
    if (buffers.second) {
        int64_t start = arena->used;
        shot.second_state = wave_carve(arena, grid->state_size, grid->element_bytes);
        shot.terms = isobit_wave_carve_terms(grid, buffers.extras, arena);
        isobit_wave_carve_memories(grid, buffers.extras, &shot.terms, arena);
        shot.second_bytes = arena->used - start;
        shot.second_drive = wave_carve(arena, signals, sizeof(double));
    }
    shot.frames = wave_carve(arena, buffers.frame_bytes, 1);
    shot.own = wave_carve(arena, buffers.own_bytes, 1);
    shot.sources = isobit_wave_carve_points(grid, p->sources, arena);
    shot.receivers = isobit_wave_carve_points(grid, p->receivers, arena);
    shot.resistors.losses = wave_carve(arena, p->sources, sizeof(double));
    shot.resistors.old = wave_carve(arena, p->sources, sizeof(double));
    shot.drive = wave_carve(arena, signals, sizeof(double));
    shot.samples = wave_carve(arena, wave_times(buffers.steps + 1, p->receivers), sizeof(double));
    shot.exponents = wave_carve(arena, buffers.steps, sizeof(int32_t));
    return shot;
}

int64_t isobit_wave_shot_buffer_bytes(const wave_model *model, wave_buffer_sizes buffers) {
    wave_arena arena = {0};
    wave_carve(&arena, 1, sizeof(wave_shot));
    carve_shot(model, buffers, &arena);
    return arena.used;
}

static int64_t row_of(const wave_grid *grid, const int64_t *point) {
    const wave_axis *axes = grid->axes;
    if (grid->first_axis) return axes[1].first_cell + point[0];
    return (axes[0].first_cell + point[0]) * axes[1].length + axes[1].first_cell + point[1];
}

/* A counting sort, which keeps the order within a row. */
static void place_points(const wave_shot *shot, const int64_t *points,
                         const isobit_wave_field *fields, wave_points *set) {
    const wave_grid *grid = &shot->model->grid;
    int axes = 3 - grid->first_axis;
    int64_t rows = grid->axes[0].length * grid->axes[1].length, first = shot->index * set->count;
    memset(set->first, 0, (size_t)(rows + 2) * sizeof *set->first);
    for (int64_t i = first; i < first + set->count; i++)
        set->first[row_of(grid, points + i * axes) + 2]++;
    for (int64_t row = 2; row <= rows; row++) set->first[row] += set->first[row - 1];
    set->magnetic = false;
    for (int64_t i = first; i < first + set->count; i++) {
        isobit_wave_field field = fields ? fields[i] : ISOBIT_WAVE_FIELD_EZ;
        bool magnetic = wave_half_of(field) == WAVE_H;
        set->magnetic |= magnetic;
        set->points[set->first[row_of(grid, points + i * axes) + 1]++] =
            (wave_point){grid->axes[2].first_cell + points[i * axes + axes - 1],
                         wave_component_of(grid->first_axis, field) + (magnetic ? WAVE_ON_H : 0),
                         (int32_t)(i - first)};
    }
}

/* Resistors on one edge are in parallel. */
static void place_resistors(wave_shot *shot) {
    const wave_points *set = shot->resistors.points = &shot->sources;
    const wave_axis *axes = shot->model->grid.axes;
    memset(shot->resistors.losses, 0, (size_t)set->count * sizeof(double));
    for (int64_t row = 0; row < axes[0].length * axes[1].length; row++) {
        for (int32_t n = set->first[row]; n < set->first[row + 1]; n++) {
            const wave_point *point = set->points + n, *first = set->points + set->first[row];
            while (first->column != point->column || first->component != point->component) first++;
            shot->resistors.losses[first->index] += isobit_wave_resistor_loss(
                &shot->model->problem, shot->index * set->count + point->index);
        }
    }
}

void isobit_wave_place_points(wave_shot *shot) {
    const isobit_wave_problem *p = &shot->model->problem;
    place_points(shot, p->source_points, p->source_fields, &shot->sources);
    place_points(shot, p->receiver_points, p->receiver_fields, &shot->receivers);
    if (p->source_resistances) place_resistors(shot);
}

static void run_shot(const wave_pass *pass, wave_shot *shot, isobit_context *context) {
    shot->context = context;
    isobit_wave_place_points(shot);
    pass->run(pass->job, shot);
}

typedef struct shot_round {
    const wave_pass *pass;
    wave_shot *shots;
} shot_round;

static void run_shot_as_task(const void *given, int64_t task, isobit_worker *worker) {
    const shot_round *round = given;
    isobit_context own = isobit_task_context(worker);
    run_shot(round->pass, &round->shots[task], &own);
    round->shots[task].context = worker->context;
}

/* Runs the next shots, from `first` on, and returns how many. */
static int64_t run_round(const wave_pass *pass, wave_shot *shots, int64_t first,
                         isobit_context *context) {
    const wave_grid *grid = &pass->model->grid;
    int64_t count = isobit_min(pass->concurrent_shots, pass->model->problem.shots - first);
    int64_t threads = isobit_max_threads(context);
    if (count < threads && count < grid->cells / MIN_CELLS_TO_DIVIDE) count = 1;
    for (int64_t i = 0; i < count; i++) shots[i].index = first + i;
    if (count == 1)
        run_shot(pass, shots, context);
    else
        isobit_run_tasks(context, run_shot_as_task, &(shot_round){pass, shots}, count, threads,
                         wave_scratch_bytes(grid));
    for (wave_shot *shot = shots; shot < shots + count; shot++) {
        if (shot->file_error) isobit_wave_fail_file(shot->file_error); /* on the caller's thread */
        if (pass->finish && !isobit_stopped(context)) pass->finish(pass->job, shot);
    }
    return count;
}

isobit_status isobit_wave_run_shots(const wave_pass *pass, wave_sweep_fn *run_sweep,
                                    isobit_context *context) {
    const wave_model *model = pass->model;
    if (isobit_stopped(context)) return isobit_stopped(context);
    int64_t bytes =
        wave_times(pass->concurrent_shots, isobit_wave_shot_buffer_bytes(model, pass->buffers));
    wave_arena arena = {isobit_allocate(bytes), 0};
    if (!arena.block) return ISOBIT_ERROR_MEMORY;
    if (pass->concurrent_shots == 1) isobit_wave_touch(context, arena.block, bytes);
    wave_shot *shots = wave_carve(&arena, pass->concurrent_shots, sizeof *shots);
    for (int64_t i = 0; i < pass->concurrent_shots; i++) {
        shots[i] = carve_shot(model, pass->buffers, &arena);
        shots[i].run_sweep = run_sweep;
    }
    wave_call_context(context)->total_work = pass->sweeps * (double)model->problem.shots *
                                             (double)pass->buffers.steps *
                                             (double)model->grid.cells;
    for (int64_t first = 0; first < model->problem.shots && !isobit_stopped(context);)
        first += run_round(pass, shots, first, context);
    free(arena.block);
    return isobit_stopped(context);
}
