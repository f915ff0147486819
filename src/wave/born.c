/* Born's pass: the field that changes of the materials and the currents scatter. */
#include <math.h>

#include "wave/passes.h"

wave_buffer_sizes isobit_wave_born_buffers(const wave_model *model, wave_extras extras) {
    return (wave_buffer_sizes){.steps = model->problem.nt * model->problem.substeps,
                               .second = true,
                               .frame_bytes = (WAVE_TURN_STEPS + 1) *
                                              wave_frame_bytes(&model->grid, extras.mu_r, false),
                               .extras = extras};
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

void isobit_wave_scatter(wave_shot *shot, wave_sweep incident, wave_sweep scattered, char *frames,
                         int64_t from, int64_t to) {
    bool magnetic =
        scattered.changes->arrays[WAVE_BY_MU][wave_first_component(incident.grid->mode, WAVE_H)];
    int64_t bytes = wave_frame_bytes(incident.grid, magnetic, false);
    for (int64_t step = from; step < to && !isobit_stopped(shot->context);
         step += WAVE_TURN_STEPS) {
        incident.first = scattered.first = step;
        incident.steps = scattered.steps = isobit_min(WAVE_TURN_STEPS, to - step);
        incident.plain = scattered.incident =
            (wave_frames){frames, step - 1, bytes, .magnetic = magnetic};
        if (incident.emitters == &shot->sources)
            isobit_wave_march(shot, incident, step, step + incident.steps);
        else
            shot->run_sweep(&incident, shot->context);
        shot->run_sweep(&scattered, shot->context);
        isobit_wave_copy(shot->context, frames, frames + incident.steps * bytes, bytes);
    }
}

static void run_born_shot(const void *job, wave_shot *shot) {
    const wave_call *call = job;
    const wave_grid *grid = &shot->model->grid;
    if (shot->steps == 0) return;
    isobit_wave_begin(shot, grid->state_size);
    int32_t exponent = isobit_wave_load_second_drive(call, shot);
    isobit_wave_copy(shot->context, shot->second_state, NULL, shot->second_bytes);
    isobit_wave_copy(shot->context, shot->frames, NULL,
                     wave_frame_bytes(grid, call->directions.mu_r, false));
    isobit_wave_spread(shot->model, call->directions, exponent - shot->exponents[shot->steps - 1],
                       &shot->terms, shot->context);
    wave_sweep incident = isobit_wave_forward_sweep(shot), scattered = incident;
    incident.samples = NULL;
    scattered.state = shot->second_state;
    scattered.gain = isobit_wave_gain(exponent);
    scattered.signals = shot->second_drive;
    scattered.changes = &shot->terms;
    isobit_wave_scatter(shot, incident, scattered, shot->frames, 0, shot->steps);
    isobit_wave_store_traces(shot, call->traces);
}

isobit_status isobit_wave_run_born(const wave_call *call, wave_sweep_fn *run_sweep,
                                   isobit_context *context) {
    wave_pass pass = {.buffers =
                          isobit_wave_born_buffers(&call->model, wave_extras_of(call->directions)),
                      .job = call,
                      .run = run_born_shot,
                      .sweeps = 2};
    return isobit_wave_build_and_run(call, pass, run_sweep, context);
}
