/* The passes that keep nothing: forward, and Born. */
#include <math.h>
#include <stdlib.h>

#include "runtime/system.h"
#include "wave/passes.h"
#include "wave/state.h"

/* Born runs the two fields in turns of this many steps. */
enum { BORN_STEPS = 16 };

static isobit_status build_and_run(const wave_call *call, wave_pass pass, wave_engine *engine,
                                   wave_team *team) {
    wave_model model = call->model;
    wave_arena arena = {0};
    isobit_wave_carve_model(&model, &arena);
    arena = (wave_arena){isobit_allocate(arena.used), 0};
    if (!arena.block) return ISOBIT_ERROR_MEMORY;
    isobit_wave_carve_model(&model, &arena);
    isobit_wave_build_model(&model, team);
    pass.model = &model;
    pass.job = call;
    pass.lanes = isobit_wave_count_lanes(&model, team->threads);
    isobit_status status = isobit_wave_run_shots(&pass, engine, team);
    free(arena.block);
    return status;
}

static void take_snapshot(const wave_lane *lane, isobit_wave_field field, void *to) {
    const wave_grid *grid = &lane->model->grid;
    const wave_axis *axes = grid->axes;
    int half = wave_half_of(field);
    int64_t array = grid->fields[half][wave_component_of(grid->first_axis, field)];
    double gain = isobit_wave_gain(lane->exponent);
    double unit = wave_snapshot_unit(&lane->model->problem, half);
    for (int64_t x = 0, cell = 0; x < axes[0].model; x++) {
        for (int64_t y = 0; y < axes[1].model; y++) {
            int64_t at =
                array + wave_offset(grid, axes[0].before + x, axes[1].before + y, axes[2].before);
            for (int64_t z = 0; z < axes[2].model; z++)
                store_real(grid->precision, to, cell++,
                           unit * (load_real(grid->precision, lane->state, at + z) / gain));
        }
    }
}

static void run_forward_shot(const void *job, wave_lane *lane) {
    const isobit_wave_forward_args *args = &((const wave_call *)job)->forward;
    const isobit_wave_problem *p = &lane->model->problem;
    const wave_grid *grid = &lane->model->grid;
    isobit_wave_copy(&lane->team, lane->state, NULL, grid->state_size * grid->element_bytes);
    lane->exponent = WAVE_SILENT;
    if (args->initial_state) isobit_wave_load_state(lane, args->initial_state);
    isobit_wave_load_drive(lane, p->currents, args->start, lane->drive);
    isobit_wave_plan_exponents(lane);

    int64_t step = 0;
    for (int64_t i = 0; i < args->snapshot_count; i++) {
        int64_t until = (args->snapshot_samples[i] - args->start + 1) * p->substeps;
        isobit_wave_march(lane, isobit_wave_forward_sweep(lane), step, until);
        if (lane->team.status) return;
        for (int64_t f = 0; f < args->snapshot_field_count; f++)
            take_snapshot(lane, args->snapshot_fields[f],
                          wave_picture(lane->model, args, lane->shot, i, f));
        step = until;
    }
    isobit_wave_march(lane, isobit_wave_forward_sweep(lane), step, lane->steps);
    isobit_wave_store_traces(lane, args->traces);
    if (args->final_state && !lane->team.status) isobit_wave_save_state(lane, args->final_state);
}

isobit_status isobit_wave_run_forward(const wave_call *call, wave_engine *engine, wave_team *team) {
    const isobit_wave_forward_args *args = &call->forward;
    wave_pass pass = {.outfit.steps = (args->stop - args->start) * call->model.problem.substeps,
                      .run = run_forward_shot,
                      .sweeps = 1};
    isobit_status status = build_and_run(call, pass, engine, team);
    if (!status && args->final_state) isobit_wave_save_header(&call->model, args->final_state);
    return status;
}

wave_outfit isobit_wave_born_outfit(const wave_model *model) {
    return (wave_outfit){.steps = model->problem.nt * model->problem.substeps,
                         .second = true,
                         .frame_bytes = (BORN_STEPS + 1) * wave_plain_frame_bytes(&model->grid)};
}

/* The lower of the exponents that suit the change of the currents and that of the materials. */
int32_t isobit_wave_load_second_drive(const wave_call *call, const wave_lane *lane) {
    isobit_wave_load_drive(lane, call->directions.currents, 0, lane->second_drive);
    int32_t exponent = isobit_wave_exponent_for(
        isobit_wave_peak(lane->second_drive, lane->steps * lane->sources.count));
    if (call->material_peak == 0) return exponent;
    return (int32_t)isobit_min(exponent,
                               lane->exponents[lane->steps - 1] - ilogb(call->material_peak));
}

/* Sets up what drives the scattered field, and returns its exponent. */
static int32_t load_changes(const wave_call *call, wave_lane *lane) {
    const wave_grid *grid = &lane->model->grid;
    int32_t exponent = isobit_wave_load_second_drive(call, lane);
    int32_t incident = lane->exponents[lane->steps - 1];
    isobit_wave_spread(grid, call->directions.eps_r, -1, exponent - incident, lane->terms[0],
                       &lane->team);
    isobit_wave_spread(grid, call->directions.sigma, -wave_loss_unit(&lane->model->problem),
                       exponent - incident, lane->terms[1], &lane->team);
    return exponent;
}

/* The first frame is the last of the turn before. */
static void run_born_shot(const void *job, wave_lane *lane) {
    const wave_call *call = job;
    const wave_grid *grid = &lane->model->grid;
    if (lane->steps == 0) return;
    isobit_wave_begin(lane, grid->state_size);
    wave_sweep incident = isobit_wave_forward_sweep(lane);
    incident.frame_step = wave_plain_frame_bytes(grid);
    incident.frames = lane->frames + incident.frame_step;
    wave_sweep scattered = incident;
    incident.duty = WAVE_RECORD;
    incident.samples = NULL;
    scattered.duty = WAVE_SCATTER;
    scattered.state = lane->second_state;
    scattered.gain = isobit_wave_gain(load_changes(call, lane));
    scattered.terms = lane->terms;
    isobit_wave_copy(&lane->team, scattered.state, NULL, grid->state_size * grid->element_bytes);

    for (int64_t step = 0; step < lane->steps && !lane->team.status; step += BORN_STEPS) {
        isobit_wave_copy(&lane->team, lane->frames,
                         step ? lane->frames + BORN_STEPS * incident.frame_step : NULL,
                         incident.frame_step);
        scattered.steps = isobit_min(BORN_STEPS, lane->steps - step);
        scattered.signals = lane->second_drive + step * lane->sources.count;
        scattered.samples = lane->samples + step * lane->receivers.count;
        isobit_wave_march(lane, incident, step, step + scattered.steps);
        lane->engine(&scattered, &lane->team);
    }
    isobit_wave_store_traces(lane, call->traces);
}

isobit_status isobit_wave_run_born(const wave_call *call, wave_engine *engine, wave_team *team) {
    wave_pass pass = {
        .outfit = isobit_wave_born_outfit(&call->model), .run = run_born_shot, .sweeps = 2};
    return build_and_run(call, pass, engine, team);
}
