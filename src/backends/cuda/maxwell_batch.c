#include "backends/cuda/maxwell_batch.h"

#include <stdlib.h>
#include <string.h>

/* So many cells make a step long beside the cost of its launch. */
#define BATCH_CELLS (INT64_C(1) << 23)
/* Progress is reported after so many steps of cells, or so many launches. */
#define REPORT_WORK (INT64_C(1) << 30)
#define REPORT_LAUNCHES 512

enum {
    MAX_BATCH = 1 << 16,
    STRIP_VECTORS = 16, /* so that a block has eight rows, which share their neighbours */
    /* A thread's first plane costs more than the others, but threads must be many times those
     * that a multiprocessor holds, or the last of them leave most of the chip idle. */
    MAX_DEPTH = 32,
    THREADS_PER_MULTIPROCESSOR = 4096
};

static int64_t first_state_size(const maxwell_pass_needs *needs) {
    const wave_grid *grid = &needs->model->grid;
    return needs->buffers.recording ? grid->recording_size : grid->state_size;
}

static shot_array carve_array(const maxwell_batch *batch, wave_arena *arena, int64_t count,
                              int64_t item_bytes) {
    return (shot_array){wave_carve(arena, count, item_bytes), batch->workspace.shot_bytes};
}

static maxwell_field carve_field(const maxwell_batch *batch, wave_arena *arena, int64_t size,
                                 bool fused) {
    int64_t bytes = batch->needs.model->grid.element_bytes;
    shot_array now = carve_array(batch, arena, size, bytes);
    return (maxwell_field){now, fused ? carve_array(batch, arena, size, bytes) : now};
}

/* Returns the bytes of a shot's block. */
static int64_t carve_workspace(maxwell_batch *batch, bool fused) {
    const wave_grid *grid = &batch->needs.model->grid;
    wave_arena arena = {batch->workspace.first, 0};
    batch->field = carve_field(batch, &arena, first_state_size(&batch->needs), fused);
    if (batch->needs.buffers.second) {
        batch->second_field = carve_field(batch, &arena, grid->state_size, fused);
        batch->terms = carve_array(batch, &arena, 2 * grid->sets * grid->size, grid->element_bytes);
    }
    batch->frames = carve_array(batch, &arena, batch->needs.buffers.frame_bytes, 1);
    return arena.used;
}

static maxwell_tables carve_tables(const maxwell_pass_needs *needs, wave_arena *arena) {
    const wave_model *model = needs->model;
    int64_t steps = needs->buffers.steps, signals = wave_times(steps, model->problem.sources);
    maxwell_tables it = {.shot = {.model = model, .steps = steps}};
    it.scales = wave_carve(arena, 1, sizeof *it.scales);
    it.shot.sources = isobit_wave_carve_points(&model->grid, model->problem.sources, arena);
    it.shot.receivers = isobit_wave_carve_points(&model->grid, model->problem.receivers, arena);
    it.shot.drive = wave_carve(arena, signals, sizeof(double));
    it.shot.second_drive = wave_carve(arena, needs->buffers.second ? signals : 0, sizeof(double));
    int32_t *exponents = wave_carve(arena, steps + 1, sizeof *exponents);
    it.shot.exponents = exponents ? exponents + 1 : NULL;
    return it;
}

static int64_t table_bytes(const maxwell_pass_needs *needs) {
    wave_arena arena = {0};
    carve_tables(needs, &arena);
    return arena.used;
}

static int64_t shot_bytes(const maxwell_pass_needs *needs, bool fused) {
    return wave_plus(
        wave_plus(carve_workspace(&(maxwell_batch){.needs = *needs}, fused), needs->staging_bytes),
        table_bytes(needs));
}

int64_t isobit_maxwell_least_bytes(const maxwell_pass_needs *needs) {
    return shot_bytes(needs, false);
}

static void describe_grid(const wave_grid *grid, maxwell_step_args *args) {
    args->grid = isobit_maxwell_grid(grid);
    memcpy(args->fields, grid->fields, sizeof args->fields);
    memcpy(args->memory, grid->memory, sizeof args->memory);
    memcpy(args->inverse_memory, grid->inverse_memory[WAVE_E], sizeof args->inverse_memory);
    args->polarization = grid->polarization;
    args->radius = grid->radius, args->poles = grid->poles;
}

static void describe_medium(const maxwell_pass_needs *needs, maxwell_step_args *args) {
    const wave_medium *medium = &needs->model->medium;
    isobit_precision precision = needs->model->grid.precision;
    args->retain = coefficient_in(needs->coefficients, needs->model, medium->retain[0]);
    args->respond = coefficient_in(needs->coefficients, needs->model, medium->respond[0]);
    args->strengths = coefficient_in(needs->coefficients, needs->model, medium->strengths[0][0]);
    for (int a = 0; a < 3; a++) {
        args->inverse_mu[a] =
            coefficient_in(needs->coefficients, needs->model, medium->inverse_mu[a]);
        for (int between = 0; between < 2; between++)
            for (int term = 0; term < WAVE_FILTER_TERMS; term++)
                args->filters[a][between][term] = coefficient_in(needs->coefficients, needs->model,
                                                                 medium->filters[a][between][term]);
        store_real(precision, &args->constants, MAXWELL_COURANT + a, medium->courant[a]);
    }
    for (int m = 0; m < WAVE_MAX_RADIUS; m++)
        store_real(precision, &args->constants, MAXWELL_RATIOS + m, medium->ratios[m]);
    for (int pole = 0; pole < WAVE_MAX_POLES; pole++)
        store_real(precision, &args->constants, MAXWELL_RATES + pole, medium->relaxation[pole]);
    args->listener_unit = wave_field_unit(&needs->model->problem);
}

static void share_cells(maxwell_batch *batch) {
    const wave_grid *grid = &batch->needs.model->grid;
    bool solid = grid->first_axis == 0;
    int64_t vectors =
        isobit_divide_up(grid->axes[2].length * grid->element_bytes, MAXWELL_VECTOR_BYTES);
    int64_t strips = solid ? isobit_divide_up(vectors, STRIP_VECTORS) : 1;
    int64_t strip_vectors = isobit_round_up(isobit_divide_up(vectors, strips), 2); /* sectors */
    int64_t across = batch->count * strips * strip_vectors * (solid ? grid->axes[1].length : 1);
    int64_t planes = grid->axes[grid->first_axis].length;
    int64_t wanted = batch->job->device->facts->multiprocessors * THREADS_PER_MULTIPROCESSOR;
    int64_t layers = isobit_divide_up(planes, isobit_clamp(across * planes / wanted, 2, MAX_DEPTH));
    maxwell_step_args *args = &batch->plain;
    args->grid.shots = (int32_t)batch->count;
    args->strip_vectors = (int32_t)strip_vectors, args->strips = (int32_t)strips;
    args->layers = (int32_t)layers, args->depth = (int32_t)isobit_divide_up(planes, layers);
    batch->step_threads = across * layers;
    if (batch->step_threads > INT32_MAX)
        isobit_cuda_fail(batch->job, ISOBIT_ERROR_BACKEND, "size: more than 2^31 threads");
}

maxwell_batch isobit_maxwell_open_batch(isobit_cuda_job *job, maxwell_pass_needs needs) {
    const wave_grid *grid = &needs.model->grid;
    int64_t shots = needs.model->problem.shots, room = isobit_cuda_available(job) / 8 * 7;
    bool fused = grid->radius == 1 && shot_bytes(&needs, true) <= room;
    int64_t most = isobit_min(isobit_divide_up(BATCH_CELLS, grid->size), MAX_BATCH);
    most = isobit_max(1, isobit_min(most, room / shot_bytes(&needs, fused)));
    int64_t batches = isobit_max(1, isobit_divide_up(shots, most));
    maxwell_batch it = {.job = job, .needs = needs, .capacity = isobit_divide_up(shots, batches)};

    int64_t bytes = carve_workspace(&it, fused), tables = table_bytes(&needs);
    it.workspace = (shot_array){isobit_cuda_scratch(job, it.capacity * bytes), bytes};
    it.tables = (shot_array){isobit_cuda_scratch(job, it.capacity * tables), tables};
    it.host_tables = (shot_array){isobit_cuda_host_scratch(job, it.capacity * tables), tables};
    it.staging = (shot_array){isobit_cuda_scratch(job, it.capacity * needs.staging_bytes),
                              needs.staging_bytes};
    if (job->status) return it;
    carve_workspace(&it, fused);
    it.layout = isobit_maxwell_tables(&it, 0);
    describe_grid(grid, &it.plain);
    describe_medium(&needs, &it.plain);
    job->context->total_work =
        needs.sweeps * (double)shots * (double)needs.buffers.steps * (double)grid->cells;
    return it;
}

maxwell_tables isobit_maxwell_tables(const maxwell_batch *batch, int64_t index) {
    maxwell_tables it =
        carve_tables(&batch->needs, &(wave_arena){shot_part(batch->host_tables, index), 0});
    it.shot.index = batch->first + index;
    it.shot.context = batch->job->context;
    return it;
}

static int compare_points(const void *first, const void *second) {
    const wave_point *a = first, *b = second;
    return a->column != b->column ? (a->column < b->column ? -1 : 1) : a->index - b->index;
}

static void sort_rows(const wave_grid *grid, const wave_points *set) {
    for (int64_t row = 0; row < grid->axes[0].length * grid->axes[1].length; row++) {
        size_t count = (size_t)(set->first[row + 1] - set->first[row]);
        if (count > 1)
            qsort(set->points + set->first[row], count, sizeof *set->points, compare_points);
    }
}

static void fill_tables(const maxwell_pass_needs *needs, wave_shot shot) {
    isobit_wave_place_points(&shot);
    sort_rows(&needs->model->grid, &shot.sources);
    sort_rows(&needs->model->grid, &shot.receivers);
    isobit_wave_load_drive(&shot, needs->model->problem.currents, needs->start, shot.drive);
    shot.exponents[-1] = shot.exponent =
        needs->initial_exponents ? needs->initial_exponents[shot.index] : WAVE_SILENT;
    isobit_wave_plan_exponents(&shot);
}

bool isobit_maxwell_next_batch(maxwell_batch *batch) {
    if (batch->job->status) return false;
    batch->first += batch->count;
    batch->count = isobit_min(batch->capacity, batch->needs.model->problem.shots - batch->first);
    /* A copy of the tables before may still be queued. */
    if (!batch->count || (batch->first && !isobit_cuda_sync(batch->job))) return false;
    isobit_cuda_clear(batch->job, batch->workspace.first,
                      batch->count * batch->workspace.shot_bytes);
    share_cells(batch);
    for (int64_t i = 0; i < batch->count; i++)
        fill_tables(&batch->needs, isobit_maxwell_tables(batch, i).shot);
    return isobit_maxwell_goes_on(batch);
}

void isobit_maxwell_send_tables(maxwell_batch *batch) {
    isobit_maxwell_copy(batch, batch->tables, batch->host_tables, batch->tables.shot_bytes);
}

shot_array isobit_maxwell_sent(const maxwell_batch *batch, const void *in_tables) {
    return shifted(batch->tables, (const char *)in_tables - batch->host_tables.first);
}

shot_array isobit_maxwell_exponent(const maxwell_batch *batch, int64_t steps) {
    return isobit_maxwell_sent(batch, batch->layout.shot.exponents + steps - 1);
}

static maxwell_points points_of(const maxwell_batch *batch, const wave_points *set) {
    return (maxwell_points){.first = isobit_maxwell_sent(batch, set->first),
                            .points = isobit_maxwell_sent(batch, set->points)};
}

maxwell_points isobit_maxwell_sources(const maxwell_batch *batch, const double *table,
                                      int64_t step) {
    const wave_points *set = &batch->layout.shot.sources;
    maxwell_points it = points_of(batch, set);
    it.values = isobit_maxwell_sent(batch, table + step * set->count);
    it.stride = 1, it.are_doubles = true;
    return it;
}

maxwell_points isobit_maxwell_receivers(const maxwell_batch *batch, const void *traces,
                                        int64_t step) {
    const isobit_wave_problem *p = &batch->needs.model->problem;
    int64_t bytes = isobit_element_size(p->precision);
    maxwell_points it = points_of(batch, &batch->layout.shot.receivers);
    it.stride = batch->needs.buffers.steps / p->substeps;
    if (p->receivers && (step + 1) % p->substeps == 0)
        it.values = shifted(batch_part(batch, traces, p->receivers * it.stride * bytes),
                            step / p->substeps * bytes);
    return it;
}

void isobit_maxwell_step(maxwell_batch *batch, maxwell_field *field, maxwell_step_args *args) {
    static const char *const kernels[2][2][2] = {{{"3d_h", "3d_e"}, {"3d_step"}},
                                                 {{"tm_h", "tm_e"}, {"tm_step"}}};
    const wave_grid *grid = &batch->needs.model->grid;
    bool fused = field->now.first != field->next.first;
    args->from = field->now, args->to = field->next;
    *field = (maxwell_field){args->to, args->from};
    for (int i = 0; i < (fused ? 1 : 2); i++, batch->unreported_launches++)
        isobit_maxwell_launch(batch->job, grid->precision, kernels[grid->first_axis][fused][i],
                              batch->step_threads, args, sizeof *args);
    batch->unreported_work += batch->count * grid->cells;
    if (batch->unreported_work < REPORT_WORK && batch->unreported_launches < REPORT_LAUNCHES)
        return;
    isobit_cuda_advance(batch->job, batch->unreported_work);
    batch->unreported_work = batch->unreported_launches = 0;
}

static bool changes_scale(const maxwell_batch *batch, int64_t step) {
    shot_array all = {(char *)(batch->layout.shot.exponents + step), batch->host_tables.shot_bytes};
    for (int64_t i = 0; i < batch->count; i++) {
        const int32_t *exponent = (const int32_t *)shot_part(all, i);
        if (exponent[0] != exponent[-1] && exponent[-1] != WAVE_SILENT) return true;
    }
    return false;
}

static void rescale(const maxwell_batch *batch, int64_t step) {
    const wave_grid *grid = &batch->needs.model->grid;
    int64_t vectors = first_state_size(&batch->needs) * grid->element_bytes / MAXWELL_VECTOR_BYTES;
    maxwell_rescale_args args = {batch->field.now, isobit_maxwell_exponent(batch, step), vectors,
                                 isobit_divide_up(vectors, MAXWELL_THREADS)};
    isobit_maxwell_launch(batch->job, grid->precision, "rescale",
                          batch->count * args.shot_blocks * MAXWELL_THREADS, &args, sizeof args);
}

void isobit_maxwell_march(maxwell_batch *batch, maxwell_sweep sweep, int64_t from, int64_t to) {
    maxwell_step_args args = batch->plain;
    args.mode = (int32_t)sweep.mode, args.bf16 = sweep.bf16, args.unstretch = sweep.unstretch;
    args.last_exponent = isobit_maxwell_exponent(batch, batch->needs.buffers.steps);
    for (int64_t step = from; step < to && !batch->job->status; step++) {
        if (changes_scale(batch, step)) rescale(batch, step);
        args.exponent = isobit_maxwell_exponent(batch, step + 1);
        args.emitters = isobit_maxwell_sources(batch, batch->layout.shot.drive, step);
        args.listeners = isobit_maxwell_receivers(batch, sweep.traces, step);
        args.frame = shifted(sweep.frames, (step - from) * sweep.frame_bytes);
        isobit_maxwell_step(batch, &batch->field, &args);
    }
}

void isobit_maxwell_copy(const maxwell_batch *batch, shot_array to, shot_array from,
                         int64_t bytes) {
    int64_t together = to.shot_bytes == bytes && from.shot_bytes == bytes ? batch->count : 1;
    for (int64_t i = 0; i < batch->count; i += together)
        isobit_cuda_copy(batch->job, shot_part(to, i), shot_part(from, i), together * bytes);
}

void isobit_maxwell_map_cells(const maxwell_batch *batch, const char *kernel, int64_t threads,
                              const void *cells, int term) {
    const wave_grid *grid = &batch->needs.model->grid;
    maxwell_cells_args args = {
        batch->plain.grid, (void *)cells,
        shifted(batch->terms, term * grid->sets * grid->size * grid->element_bytes),
        isobit_maxwell_sent(batch, batch->layout.scales->factors[term])};
    isobit_maxwell_launch(batch->job, grid->precision, kernel, threads, &args, sizeof args);
}
