/* The passes that keep nothing: forward, with its snapshots and saved states, and Born. */
#include <string.h>

#include "backends/cuda/maxwell_batch.h"
#include "wave/state.h"

/* Returns the GPU's coefficients. Of the host's block, only the tables are touched. */
static const char *build_model(isobit_cuda_job *job, wave_model *model) {
    int64_t bytes = isobit_maxwell_coefficient_bytes(model);
    char *copy = isobit_cuda_scratch(job, bytes);
    wave_arena arena = {isobit_cuda_host_scratch(job, bytes), 0};
    isobit_wave_carve_model(model, &arena);
    isobit_maxwell_build_model(job, model, copy, false);
    return copy;
}

static int64_t saved_shot_bytes(const wave_grid *grid) {
    return isobit_wave_shot_offset(grid, 1) - isobit_wave_shot_offset(grid, 0);
}

static shot_array saved_shots(const wave_grid *grid, const void *state, int64_t first) {
    return (shot_array){(char *)state + isobit_wave_shot_offset(grid, first),
                        saved_shot_bytes(grid)};
}

/* Checks a resident state's values, and brings its exponents to the host. */
static void inspect_state(isobit_cuda_job *job, const wave_model *model, const void *state,
                          int32_t *exponents_and_damage) {
    const wave_grid *grid = &model->grid;
    int64_t shots = model->problem.shots, bytes = 2 * shots * (int64_t)sizeof(int32_t);
    int64_t values = isobit_wave_shot_values(grid);
    int32_t *found = isobit_cuda_scratch(job, bytes);
    if (!found) return;
    maxwell_inspect_args args = {saved_shots(grid, state, 0), values,
                                 isobit_divide_up(values, MAXWELL_THREADS), found, found + shots};
    isobit_cuda_clear(job, found, bytes);
    isobit_maxwell_launch(job, grid->precision, "inspect",
                          shots * args.shot_blocks * MAXWELL_THREADS, &args, sizeof args);
    isobit_cuda_copy(job, exponents_and_damage, found, bytes);
    isobit_cuda_sync(job);
    for (int64_t shot = 0; shot < shots && !job->status; shot++)
        if (exponents_and_damage[shots + shot]) job->status = isobit_wave_refuse_damaged(shot);
}

static const int32_t *read_exponents(isobit_cuda_job *job, const wave_model *model,
                                     const void *state) {
    int64_t shots = model->problem.shots;
    int32_t *exponents = isobit_cuda_host_scratch(job, 2 * shots * (int64_t)sizeof *exponents);
    if (isobit_is_resident(state)) {
        inspect_state(job, model, state, exponents);
        return exponents;
    }
    for (int64_t shot = 0; shot < shots && exponents; shot++) {
        int64_t exponent;
        memcpy(&exponent, saved_shots(&model->grid, state, shot).first, sizeof exponent);
        exponents[shot] = (int32_t)exponent;
    }
    return exponents;
}

static void describe_part(const maxwell_batch *batch, wave_part part, maxwell_part_args *args) {
    const wave_grid *grid = &batch->needs.model->grid;
    bool whole = part.slab_axis == WAVE_WHOLE;
    args->array =
        shifted(batch->field.now, (part.offset + whole * grid->origin) * grid->element_bytes);
    for (int a = 0; a < 3; a++) {
        const wave_axis *axis = &grid->axes[a];
        args->strides[a] = whole ? axis->stride : grid->axes[part.slab_axis].slab_strides[a];
        args->lengths[a] = (int32_t)(axis->length - (a == part.slab_axis ? axis->model : 0));
        args->skips[a] = a == part.slab_axis ? (int32_t)(axis->model - axis->gap) : 0;
    }
}

/* Between the batch's first field and a saved state, in either place. */
static void move_state(const maxwell_batch *batch, const void *state, bool saving) {
    const wave_grid *grid = &batch->needs.model->grid;
    bool staged = !isobit_is_resident(state);
    shot_array saved = saved_shots(grid, state, batch->first);
    maxwell_part_args args = {
        .grid = batch->plain.grid,
        .exponent = isobit_maxwell_exponent(batch, batch->needs.buffers.steps),
        .saved = staged ? (shot_array){batch->staging.first, saved.shot_bytes} : saved,
        .saving = saving};
    if (staged && !saving) isobit_maxwell_copy(batch, args.saved, saved, saved.shot_bytes);
    wave_part parts[WAVE_MAX_PARTS];
    for (int i = 0, count = isobit_wave_list_parts(grid, parts); i < count; i++) {
        int64_t values = isobit_wave_part_values(grid, parts[i]);
        describe_part(batch, parts[i], &args);
        isobit_maxwell_launch(batch->job, grid->precision, "move_part", batch->count * values,
                              &args, sizeof args);
        args.first_value += values;
    }
    if (staged && saving) isobit_maxwell_copy(batch, saved, args.saved, saved.shot_bytes);
}

/* Snapshots for the host leave as they are taken, so they need not fit on the GPU. */
static void take_snapshots(const maxwell_batch *batch, const isobit_wave_forward_args *wanted,
                           int64_t index, int64_t steps) {
    const wave_model *model = batch->needs.model;
    const wave_grid *grid = &model->grid;
    for (int64_t f = 0; f < wanted->snapshot_field_count; f++) {
        isobit_wave_field field = wanted->snapshot_fields[f];
        int half = wave_half_of(field);
        int64_t array = grid->fields[half][wave_component_of(grid->first_axis, field)];
        char *first = wave_snapshot_address(model, wanted, batch->first, index, f);
        shot_array pictures = {
            first, wave_snapshot_address(model, wanted, batch->first + 1, index, f) - first};
        bool staged = !isobit_is_resident(first);
        maxwell_snapshot_args args = {
            batch->plain.grid, shifted(batch->field.now, array * grid->element_bytes),
            isobit_maxwell_exponent(batch, steps), staged ? batch->staging : pictures,
            wave_snapshot_unit(&model->problem, half)};
        isobit_maxwell_launch(batch->job, grid->precision, "snapshot",
                              batch->count * grid->model_cells, &args, sizeof args);
        if (staged) isobit_maxwell_copy(batch, pictures, batch->staging, wave_model_bytes(model));
    }
}

/* The bytes of a shot that an array takes on its way to or from the host. Kernels use a resident
 * one in place, so it must be aligned. */
static int64_t staging_for(isobit_cuda_job *job, const wave_grid *grid, const void *array,
                           int64_t bytes) {
    if (!isobit_is_resident(array)) return array ? bytes : 0;
    isobit_cuda_input(job, array, bytes, grid->element_bytes);
    return 0;
}

static int64_t staging_bytes(isobit_cuda_job *job, const wave_model *model,
                             const isobit_wave_forward_args *args) {
    const wave_grid *grid = &model->grid;
    int64_t bytes = isobit_max(staging_for(job, grid, args->initial_state, saved_shot_bytes(grid)),
                               staging_for(job, grid, args->final_state, saved_shot_bytes(grid)));
    for (int64_t f = 0; args->snapshot_count && f < args->snapshot_field_count; f++)
        bytes =
            isobit_max(bytes, staging_for(job, grid, wave_snapshot_address(model, args, 0, 0, f),
                                          wave_model_bytes(model)));
    return bytes;
}

static void run_forward(maxwell_batch *batch, const isobit_wave_forward_args *args,
                        maxwell_sweep sweep, void *final_state) {
    isobit_maxwell_send_tables(batch);
    if (args->initial_state) move_state(batch, args->initial_state, false);
    int64_t step = 0;
    for (int64_t i = 0; i < args->snapshot_count; i++) {
        int64_t until =
            (args->snapshot_samples[i] - args->start + 1) * batch->needs.model->problem.substeps;
        isobit_maxwell_march(batch, sweep, step, until);
        take_snapshots(batch, args, i, until);
        step = until;
    }
    isobit_maxwell_march(batch, sweep, step, batch->needs.buffers.steps);
    if (final_state) move_state(batch, final_state, true);
}

/* A state that replaces the initial one on the host waits in a copy until nothing can fail, since
 * the next backend would start from what a fault had left of it. */
void isobit_maxwell_forward(isobit_cuda_job *job, const wave_call *call) {
    const isobit_wave_forward_args *args = &call->forward;
    wave_model model = call->model;
    const isobit_wave_problem *p = &model.problem;
    int64_t samples = args->stop - args->start,
            header_bytes = isobit_wave_shot_offset(&model.grid, 0);
    int64_t trace_bytes = p->shots * p->receivers * samples * model.grid.element_bytes;
    maxwell_pass_needs needs = {.model = &model,
                                .buffers.steps = samples * p->substeps,
                                .staging_bytes = staging_bytes(job, &model, args),
                                .sweeps = 1,
                                .start = args->start};
    if (args->initial_state)
        needs.initial_exponents = read_exponents(job, &model, args->initial_state);
    needs.coefficients = build_model(job, &model);
    maxwell_sweep sweep = {.traces = isobit_cuda_scratch(job, trace_bytes)};
    void *final_state = args->final_state, *header = isobit_cuda_host_scratch(job, header_bytes);
    bool resident = isobit_is_resident(final_state);
    if (final_state && final_state == args->initial_state && !resident)
        final_state = isobit_cuda_host_scratch(job, args->state_bytes);

    maxwell_batch batch = isobit_maxwell_open_batch(job, needs);
    while (isobit_maxwell_next_batch(&batch)) run_forward(&batch, args, sweep, final_state);
    isobit_maxwell_copy_result(job, args->traces, sweep.traces, trace_bytes);
    if (!final_state || !isobit_cuda_sync(job)) return;
    isobit_wave_save_header(&model, resident ? header : final_state);
    if (resident) isobit_cuda_copy(job, final_state, header, header_bytes);
    if (final_state != args->final_state)
        memcpy(args->final_state, final_state, (size_t)args->state_bytes);
}

static void load_changes(const maxwell_batch *batch, const wave_call *call) {
    for (int64_t i = 0; i < batch->count; i++) {
        maxwell_tables it = isobit_maxwell_tables(batch, i);
        it.scales->exponent = isobit_wave_load_second_drive(call, &it.shot);
        if (!isobit_maxwell_goes_on(batch)) return;
        int exponent = it.scales->exponent - it.shot.exponents[it.shot.steps - 1];
        isobit_wave_split_scale(-1, exponent, it.scales->factors[0]);
        isobit_wave_split_scale(-wave_loss_unit(&call->model.problem), exponent,
                                it.scales->factors[1]);
    }
}

/* The fields take turns, step by step, so two frames are enough. */
static void run_born(maxwell_batch *batch, void *traces) {
    int64_t frame_bytes = batch->needs.buffers.frame_bytes / 2;
    maxwell_step_args args = batch->plain;
    args.mode = WAVE_SCATTER, args.terms = batch->terms;
    args.exponent = isobit_maxwell_sent(batch, &batch->layout.scales->exponent);
    for (int64_t step = 0; step < batch->needs.buffers.steps && !batch->job->status; step++) {
        args.frame = shifted(batch->frames, step % 2 * frame_bytes);
        args.frame_before = shifted(batch->frames, (step + 1) % 2 * frame_bytes);
        args.emitters = isobit_maxwell_sources(batch, batch->layout.shot.second_drive, step);
        args.listeners = isobit_maxwell_receivers(batch, traces, step);
        isobit_maxwell_march(batch, (maxwell_sweep){.mode = WAVE_RECORD, .frames = args.frame},
                             step, step + 1);
        isobit_maxwell_step(batch, &batch->second_field, &args);
    }
}

void isobit_maxwell_born(isobit_cuda_job *job, const wave_call *call) {
    wave_model model = call->model;
    const wave_grid *grid = &model.grid;
    maxwell_pass_needs needs = {.model = &model,
                                .coefficients = build_model(job, &model),
                                .buffers = isobit_wave_born_buffers(&model, (wave_extras){0}),
                                .sweeps = 2};
    needs.buffers.frame_bytes = 2 * wave_frame_bytes(grid, false, false);
    const void *changes[] = {call->directions.eps_r, call->directions.sigma};
    for (int term = 0; term < 2; term++)
        changes[term] =
            isobit_cuda_input(job, changes[term], wave_model_bytes(&model), grid->element_bytes);
    void *traces = isobit_cuda_scratch(job, wave_trace_bytes(&model));

    maxwell_batch batch = isobit_maxwell_open_batch(job, needs);
    while (isobit_maxwell_next_batch(&batch)) {
        load_changes(&batch, call);
        isobit_maxwell_send_tables(&batch);
        for (int term = 0; term < 2; term++)
            isobit_maxwell_map_cells(&batch, "spread", batch.count * grid->cells, changes[term],
                                     term);
        run_born(&batch, traces);
    }
    isobit_maxwell_copy_result(job, call->traces, traces, wave_trace_bytes(&model));
}
