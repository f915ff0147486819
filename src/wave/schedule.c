/* Shares the threads among shots, or within one. */
#include <stdlib.h>
#include <string.h>

#include "runtime/system.h"
#include "wave/passes.h"

/* A larger state gets all threads, so that memory does not grow with their number. */
#define MAX_SIDE_BY_SIDE_BYTES (64 * ISOBIT_MIB)
/* Under this many cells for each thread, a shot is not worth dividing. */
#define MIN_CELLS_TO_DIVIDE 20000
#define COPY_BYTES ISOBIT_HUGE_PAGE

void isobit_wave_share(wave_team *team, isobit_task_fn function, const void *job, int64_t count) {
    if (team->status) return;
    if (!team->worker) {
        team->status = isobit_run_tasks(team->context, function, job, count, team->threads,
                                        team->scratch_bytes);
        return;
    }
    for (int64_t task = 0; task < count && !team->status; task++) {
        function(job, task, team->worker);
        if (isobit_stopped(team->context)) team->status = ISOBIT_CANCELLED;
    }
}

typedef struct copy_job {
    char *to;
    const char *from;
    int64_t bytes;
} copy_job;

static void copy_part(const void *given, int64_t task, isobit_worker *worker) {
    const copy_job *job = given;
    int64_t at = task * COPY_BYTES;
    size_t bytes = (size_t)isobit_min(COPY_BYTES, job->bytes - at);
    if (job->from)
        memcpy(job->to + at, job->from + at, bytes);
    else
        memset(job->to + at, 0, bytes);
    isobit_report(worker);
}

void isobit_wave_copy(wave_team *team, void *to, const void *from, int64_t bytes) {
    isobit_wave_share(team, copy_part, &(copy_job){to, from, bytes},
                      isobit_divide_up(bytes, COPY_BYTES));
}

int64_t isobit_wave_count_lanes(const wave_model *model, int64_t threads) {
    if (model->grid.state_size * model->grid.element_bytes > MAX_SIDE_BY_SIDE_BYTES) return 1;
    return isobit_clamp(model->problem.shots, 1, threads);
}

wave_points isobit_wave_carve_points(const wave_grid *grid, int64_t count, wave_arena *arena) {
    wave_points set = {.count = count};
    set.first = wave_carve(arena, grid->axes[0].length * grid->axes[1].length + 2, sizeof(int32_t));
    set.points = wave_carve(arena, count, sizeof(wave_point));
    return set;
}

static wave_lane carve_lane(const wave_model *model, wave_outfit outfit, wave_arena *arena) {
    const wave_grid *grid = &model->grid;
    const isobit_wave_problem *p = &model->problem;
    wave_lane lane = {.model = model, .steps = outfit.steps};
    lane.state = wave_carve(arena, outfit.recording ? grid->recording_size : grid->state_size,
                            grid->element_bytes);
    if (outfit.second) {
        lane.second_state = wave_carve(arena, grid->state_size, grid->element_bytes);
        isobit_wave_carve_sets(grid, arena, lane.terms[0]);
        isobit_wave_carve_sets(grid, arena, lane.terms[1]);
        lane.second_drive = wave_carve(arena, wave_times(outfit.steps, p->sources), sizeof(double));
    }
    lane.frames = wave_carve(arena, outfit.frame_bytes, 1);
    lane.sources = isobit_wave_carve_points(grid, p->sources, arena);
    lane.receivers = isobit_wave_carve_points(grid, p->receivers, arena);
    lane.drive = wave_carve(arena, wave_times(outfit.steps, p->sources), sizeof(double));
    lane.samples = wave_carve(arena, wave_times(outfit.steps, p->receivers), sizeof(double));
    lane.exponents = wave_carve(arena, outfit.steps, sizeof(int32_t));
    return lane;
}

int64_t isobit_wave_lane_bytes(const wave_model *model, wave_outfit outfit) {
    wave_arena arena = {0};
    wave_carve(&arena, 1, sizeof(wave_lane));
    carve_lane(model, outfit, &arena);
    return arena.used;
}

static int64_t row_of(const wave_grid *grid, const int64_t *point) {
    const wave_axis *axes = grid->axes;
    if (grid->first_axis) return axes[1].before + point[0];
    return (axes[0].before + point[0]) * axes[1].length + axes[1].before + point[1];
}

/* A counting sort, which keeps the order within a row. */
static void place_points(const wave_lane *lane, const int64_t *points,
                         const isobit_wave_field *fields, const wave_points *set) {
    const wave_grid *grid = &lane->model->grid;
    int axes = 3 - grid->first_axis;
    int64_t rows = grid->axes[0].length * grid->axes[1].length, first = lane->shot * set->count;
    memset(set->first, 0, (size_t)(rows + 2) * sizeof *set->first);
    for (int64_t i = first; i < first + set->count; i++)
        set->first[row_of(grid, points + i * axes) + 2]++;
    for (int64_t row = 2; row <= rows; row++) set->first[row] += set->first[row - 1];
    for (int64_t i = first; i < first + set->count; i++)
        set->points[set->first[row_of(grid, points + i * axes) + 1]++] = (wave_point){
            grid->axes[2].before + points[i * axes + axes - 1],
            wave_component_of(grid->first_axis, fields ? fields[i] : ISOBIT_WAVE_FIELD_EZ),
            (int32_t)(i - first)};
}

void isobit_wave_place_points(const wave_lane *lane) {
    const isobit_wave_problem *p = &lane->model->problem;
    place_points(lane, p->source_points, p->source_fields, &lane->sources);
    place_points(lane, p->receiver_points, p->receiver_fields, &lane->receivers);
}

static void run_lane(const wave_pass *pass, wave_lane *lane) {
    isobit_wave_place_points(lane);
    pass->run(pass->job, lane);
}

typedef struct lane_round {
    const wave_pass *pass;
    wave_lane *lanes;
} lane_round;

static void run_lane_alone(const void *given, int64_t task, isobit_worker *worker) {
    const lane_round *round = given;
    wave_lane *lane = &round->lanes[task];
    lane->team.worker = worker;
    lane->team.threads = 1;
    run_lane(round->pass, lane);
}

/* Runs the next shots, from `first` on, and returns how many. */
static int64_t run_round(const wave_pass *pass, wave_lane *lanes, int64_t first, wave_team *team) {
    int64_t count = isobit_min(pass->lanes, pass->model->problem.shots - first);
    int64_t divisions = pass->model->grid.cells / MIN_CELLS_TO_DIVIDE;
    if (count < team->threads && count < divisions) count = 1;
    for (int64_t i = 0; i < count; i++) {
        lanes[i].shot = first + i;
        lanes[i].team = *team;
    }
    if (count == 1)
        run_lane(pass, lanes);
    else
        isobit_wave_share(team, run_lane_alone, &(lane_round){pass, lanes}, count);
    for (wave_lane *lane = lanes; lane < lanes + count && !team->status; lane++) {
        team->status = lane->team.status;
        if (lane->file_error) isobit_wave_fail_file(lane->file_error);
        lane->team = *team;
        if (pass->finish) pass->finish(pass->job, lane);
        team->status = lane->team.status;
    }
    return count;
}

isobit_status isobit_wave_run_shots(const wave_pass *pass, wave_engine *engine, wave_team *team) {
    const wave_model *model = pass->model;
    if (team->status) return team->status;
    int64_t bytes = wave_times(pass->lanes, isobit_wave_lane_bytes(model, pass->outfit));
    wave_arena arena = {isobit_allocate(bytes), 0};
    if (!arena.block) return ISOBIT_ERROR_MEMORY;
    wave_lane *lanes = wave_carve(&arena, pass->lanes, sizeof *lanes);
    for (int64_t i = 0; i < pass->lanes; i++) {
        lanes[i] = carve_lane(model, pass->outfit, &arena);
        lanes[i].engine = engine;
    }
    team->context->total_work = pass->sweeps * (double)model->problem.shots *
                                (double)pass->outfit.steps * (double)model->grid.cells;
    for (int64_t shot = 0; shot < model->problem.shots && !team->status;)
        shot += run_round(pass, lanes, shot, team);
    free(arena.block);
    return team->status;
}
