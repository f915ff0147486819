/* The forward pass that keeps nothing. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/system.h"
#include "wave/passes.h"
#include "wave/state.h"

isobit_status isobit_wave_build_and_run(const wave_call *call, wave_pass pass,
                                        wave_sweep_fn *run_sweep, isobit_context *context) {
    wave_model model = call->model;
    wave_arena arena = {0};
    isobit_wave_carve_model(&model, &arena);
    arena = (wave_arena){isobit_allocate(arena.used), 0};
    if (!arena.block) return ISOBIT_ERROR_MEMORY;
    isobit_wave_carve_model(&model, &arena);
    isobit_wave_build_model(&model, context);
    pass.model = &model;
    pass.concurrent_shots = isobit_wave_concurrent_shots(&model, isobit_max_threads(context));
    isobit_status status = isobit_wave_run_shots(&pass, run_sweep, context);
    free(arena.block);
    return status;
}

static void take_snapshot(const wave_shot *shot, isobit_wave_field field, void *to) {
    const wave_grid *grid = &shot->model->grid;
    const wave_axis *axes = grid->axes;
    int half = wave_half_of(field);
    int64_t array = grid->fields[half][wave_component_of(grid->first_axis, field)];
    double gain = isobit_wave_gain(shot->exponent);
    double unit = wave_snapshot_unit(&shot->model->problem, half);
    for (int64_t x = 0, cell = 0; x < axes[0].cells; x++) {
        for (int64_t y = 0; y < axes[1].cells; y++) {
            int64_t at = array + wave_offset(grid, axes[0].first_cell + x, axes[1].first_cell + y,
                                             axes[2].first_cell);
            for (int64_t z = 0; z < axes[2].cells; z++)
                store_real(grid->precision, to, cell++,
                           unit * (load_real(grid->precision, shot->state, at + z) / gain));
        }
    }
}

static void run_forward_shot(const void *job, wave_shot *shot) {
    const isobit_wave_forward_args *args = &((const wave_call *)job)->forward;
    const isobit_wave_problem *p = &shot->model->problem;
    const wave_grid *grid = &shot->model->grid;
    isobit_wave_copy(shot->context, shot->state, NULL, grid->state_size * grid->element_bytes);
    shot->exponent = WAVE_SILENT;
    if (args->initial_state) isobit_wave_load_state(shot, args->initial_state);
    isobit_wave_load_drive(shot, p->currents, args->start, shot->drive);
    isobit_wave_plan_exponents(shot);

    int64_t step = 0;
    for (int64_t i = 0; i < args->snapshot_count; i++) {
        int64_t until = (args->snapshot_samples[i] - args->start + 1) * p->substeps;
        isobit_wave_march(shot, isobit_wave_forward_sweep(shot), step, until);
        if (isobit_stopped(shot->context)) return;
        for (int64_t f = 0; f < args->snapshot_field_count; f++)
            take_snapshot(shot, args->snapshot_fields[f],
                          wave_snapshot_address(shot->model, args, shot->index, i, f));
        step = until;
    }
    isobit_wave_march(shot, isobit_wave_forward_sweep(shot), step, shot->steps);
    isobit_wave_store_traces(shot, args->traces);
    if (args->final_state && !isobit_stopped(shot->context))
        isobit_wave_save_state(shot, args->final_state);
}

/* A state that replaces the initial one waits in a copy. Otherwise a cancelled call would leave
 * some shots at the end and some at the start, which no check could tell. */
isobit_status isobit_wave_run_forward(const wave_call *call, wave_sweep_fn *run_sweep,
                                      isobit_context *context) {
    const isobit_wave_forward_args *args = &call->forward;
    bool replaces = args->final_state && args->final_state == args->initial_state;
    wave_call own = *call;
    if (replaces) own.forward.final_state = isobit_allocate(args->state_bytes);
    if (replaces && !own.forward.final_state) return ISOBIT_ERROR_MEMORY;
    wave_pass pass = {.buffers.steps = (args->stop - args->start) * call->model.problem.substeps,
                      .job = &own,
                      .run = run_forward_shot,
                      .sweeps = 1};
    isobit_status status = isobit_wave_build_and_run(&own, pass, run_sweep, context);
    if (!status && args->final_state)
        isobit_wave_save_header(&call->model, own.forward.final_state);
    if (!status && replaces)
        memcpy(args->final_state, own.forward.final_state, (size_t)args->state_bytes);
    if (replaces) free(own.forward.final_state);
    return status;
}
