/* The passes that keep nothing: forward, and Born. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/system.h"
#include "wave/passes.h"
#include "wave/state.h"

/* Born runs the two fields in turns of this many steps. */
enum { BORN_STEPS = 16 };

static isobit_status build_and_run(const wave_call *call, wave_pass pass, wave_sweep_fn *run_sweep,
                                   isobit_context *context) {
    wave_model model = call->model;
    wave_arena arena = {0};
    isobit_wave_carve_model(&model, &arena);
    arena = (wave_arena){isobit_allocate(arena.used), 0};
    if (!arena.block) return ISOBIT_ERROR_MEMORY;
    isobit_wave_carve_model(&model, &arena);
    isobit_wave_build_model(&model, context);
    pass.model = &model;
    pass.job = call;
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
    for (int64_t x = 0, cell = 0; x < axes[0].model; x++) {
        for (int64_t y = 0; y < axes[1].model; y++) {
            int64_t at =
                array + wave_offset(grid, axes[0].before + x, axes[1].before + y, axes[2].before);
            for (int64_t z = 0; z < axes[2].model; z++)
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
                      .run = run_forward_shot,
                      .sweeps = 1};
    isobit_status status = build_and_run(&own, pass, run_sweep, context);
    if (!status && args->final_state)
        isobit_wave_save_header(&call->model, own.forward.final_state);
    if (!status && replaces)
        memcpy(args->final_state, own.forward.final_state, (size_t)args->state_bytes);
    if (replaces) free(own.forward.final_state);
    return status;
}

wave_buffer_sizes isobit_wave_born_buffers(const wave_model *model) {
    return (wave_buffer_sizes){.steps = model->problem.nt * model->problem.substeps,
                               .second = true,
                               .frame_bytes =
                                   (BORN_STEPS + 1) * wave_plain_frame_bytes(&model->grid)};
}

/* The lower of the exponents that suit the change of the currents and that of the materials. */
int32_t isobit_wave_load_second_drive(const wave_call *call, const wave_shot *shot) {
    isobit_wave_load_drive(shot, call->directions.currents, 0, shot->second_drive);
    if (isobit_stopped(shot->context)) return 0;
    int32_t exponent = isobit_wave_exponent_for(
        isobit_wave_peak(shot->second_drive, shot->steps * shot->sources.count));
    if (call->material_peak == 0) return exponent;
    return (int32_t)isobit_min(exponent,
                               shot->exponents[shot->steps - 1] - ilogb(call->material_peak));
}

/* Sets up what drives the scattered field, and returns its exponent. */
static int32_t load_changes(const wave_call *call, wave_shot *shot) {
    const wave_grid *grid = &shot->model->grid;
    int32_t exponent = isobit_wave_load_second_drive(call, shot);
    int32_t incident = shot->exponents[shot->steps - 1];
    isobit_wave_spread(grid, call->directions.eps_r, -1, exponent - incident, shot->terms[0],
                       shot->context);
    isobit_wave_spread(grid, call->directions.sigma, -wave_loss_unit(&shot->model->problem),
                       exponent - incident, shot->terms[1], shot->context);
    return exponent;
}

/* The first frame is the last of the turn before. */
static void run_born_shot(const void *job, wave_shot *shot) {
    const wave_call *call = job;
    const wave_grid *grid = &shot->model->grid;
    if (shot->steps == 0) return;
    isobit_wave_begin(shot, grid->state_size);
    wave_sweep incident = isobit_wave_forward_sweep(shot);
    incident.frame_step = wave_plain_frame_bytes(grid);
    incident.frames = shot->frames + incident.frame_step;
    wave_sweep scattered = incident;
    incident.mode = WAVE_RECORD;
    incident.samples = NULL;
    scattered.mode = WAVE_SCATTER;
    scattered.state = shot->second_state;
    scattered.gain = isobit_wave_gain(load_changes(call, shot));
    scattered.terms = shot->terms;
    isobit_wave_copy(shot->context, scattered.state, NULL, grid->state_size * grid->element_bytes);

    for (int64_t step = 0; step < shot->steps && !isobit_stopped(shot->context);
         step += BORN_STEPS) {
        isobit_wave_copy(shot->context, shot->frames,
                         step ? shot->frames + BORN_STEPS * incident.frame_step : NULL,
                         incident.frame_step);
        scattered.steps = isobit_min(BORN_STEPS, shot->steps - step);
        scattered.signals = shot->second_drive + step * shot->sources.count;
        scattered.samples = shot->samples + step * shot->receivers.count;
        isobit_wave_march(shot, incident, step, step + scattered.steps);
        shot->run_sweep(&scattered, shot->context);
    }
    isobit_wave_store_traces(shot, call->traces);
}

isobit_status isobit_wave_run_born(const wave_call *call, wave_sweep_fn *run_sweep,
                                   isobit_context *context) {
    wave_pass pass = {
        .buffers = isobit_wave_born_buffers(&call->model), .run = run_born_shot, .sweeps = 2};
    return build_and_run(call, pass, run_sweep, context);
}
