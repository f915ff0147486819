/* The forward pass with storage, and the backward pass.
 *
 * Multiplied by each cell's stretches, the scheme is symmetric. So its transpose is the scheme
 * itself, run backwards in time from the receivers, times those stretches. The recording applies
 * them to the forward field, which comes to the same sum. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/system.h"
#include "runtime/system_temporary.h"
#include "wave/passes.h"

wave_buffer_sizes isobit_wave_gradient_buffers(const wave_store_plan *plan, bool backward) {
    isobit_wave_storage storage = plan->needs.storage;
    bool recomputes = storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
    bool has_frames = storage == ISOBIT_WAVE_STORAGE_DISK || (recomputes && backward);
    return (wave_buffer_sizes){
        .steps = plan->steps,
        .recording = true,
        .second = backward,
        .frame_bytes = has_frames ? wave_times(plan->segment_steps, plan->frame_bytes) : 0,
        .extras = plan->extras};
}

static void *carve_copy(wave_arena *arena, const void *data, int64_t count, int64_t item_bytes) {
    void *copy = wave_carve(arena, count, item_bytes);
    return copy && data ? memcpy(copy, data, (size_t)(count * item_bytes)) : NULL;
}

isobit_wave_linearization *isobit_wave_carve_linearization(isobit_wave_linearization *linearization,
                                                           wave_arena *arena) {
    isobit_wave_problem *p = &linearization->model.problem;
    isobit_wave_linearization *home = wave_carve(arena, 1, sizeof *linearization);
    isobit_wave_carve_model(&linearization->model, arena);
    int64_t sources = p->shots * p->sources, receivers = p->shots * p->receivers;
    int64_t point_bytes = p->axes * (int64_t)sizeof(int64_t),
            field_bytes = sizeof *p->source_fields;
    p->source_points = carve_copy(arena, p->source_points, sources, point_bytes);
    p->source_fields = carve_copy(arena, p->source_fields, sources, field_bytes);
    p->receiver_points = carve_copy(arena, p->receiver_points, receivers, point_bytes);
    p->receiver_fields = carve_copy(arena, p->receiver_fields, receivers, field_bytes);
    p->source_resistances = carve_copy(arena, p->source_resistances, sources, sizeof(double));
    p->currents = carve_copy(arena, p->currents, wave_current_bytes(&linearization->model), 1);
    linearization->kept =
        wave_carve(arena, linearization->resident ? 0 : p->shots, linearization->plan.shot_bytes);
    return home;
}

wave_directions isobit_wave_carve_gradients(const wave_model *model, wave_extras extras,
                                            wave_arena *arena) {
    wave_directions gradients = {0};
    for (int i = 0; i < WAVE_PARAMETERS; i++)
        if ((i != WAVE_BY_MU || extras.mu_r) && (i != WAVE_BY_POLE || extras.poles))
            gradients.all[i] = wave_carve(arena, wave_parameter_bytes(model, i), 1);
    return gradients;
}

char *isobit_wave_new_gradients(const wave_model *model, wave_directions wanted,
                                wave_directions *gradients, isobit_context *context) {
    wave_arena arena = {0};
    isobit_wave_carve_gradients(model, wave_extras_of(wanted), &arena);
    arena = (wave_arena){isobit_allocate(arena.used), 0};
    if (!arena.block) return NULL;
    *gradients = isobit_wave_carve_gradients(model, wave_extras_of(wanted), &arena);
    isobit_wave_copy(context, arena.block, NULL, arena.used);
    for (int i = 0; i < WAVE_PARAMETERS; i++)
        if (!wanted.all[i]) gradients->all[i] = NULL;
    return arena.block;
}

void isobit_wave_copy_gradients(const wave_model *model, wave_directions to, wave_directions from) {
    for (int i = 0; i < WAVE_PARAMETERS; i++)
        if (to.all[i]) memcpy(to.all[i], from.all[i], (size_t)wave_parameter_bytes(model, i));
}

/* Outputs wait in buffers of the call's own, since the disk may fail at any shot. */
typedef struct gradient_job {
    const wave_call *call;
    const isobit_wave_linearization *linearization;
    void *traces; /* NULL if they are not wanted */
    wave_directions gradients;
} gradient_job;

/* Some steps of a shot. */
typedef struct segment {
    int64_t from, to;
    char *frames, *checkpoint; /* the first segment has no checkpoint: it starts from rest */
    int64_t bytes;
} segment;

static segment segment_of(const isobit_wave_linearization *linearization, const wave_shot *shot,
                          int64_t index) {
    const wave_store_plan *plan = &linearization->plan;
    char *kept = linearization->kept + shot->index * plan->shot_bytes;
    segment part = {.from = index * plan->segment_steps, .frames = shot->frames};
    part.to = isobit_min(part.from + plan->segment_steps, plan->steps);
    part.bytes = (part.to - part.from) * plan->frame_bytes;
    if (plan->needs.storage == ISOBIT_WAVE_STORAGE_MEMORY)
        part.frames = kept;
    else if (plan->needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS && index > 0)
        part.checkpoint = kept + (index - 1) * plan->checkpoint_bytes;
    return part;
}

static wave_sweep recording_sweep(const wave_store_plan *plan, const wave_shot *shot, char *frames,
                                  int64_t from) {
    wave_sweep sweep = isobit_wave_forward_sweep(shot);
    sweep.unstretches = true;
    sweep.recording = (wave_frames){frames, from, plan->frame_bytes, plan->bf16, plan->extras.mu_r};
    return sweep;
}

int isobit_wave_move_frames(const isobit_wave_linearization *linearization, int64_t shot,
                            int64_t from, int64_t to, void *frames, bool writing) {
    const wave_store_plan *plan = &linearization->plan;
    return isobit_move_temporary(linearization->file,
                                 (shot * plan->steps + from) * plan->frame_bytes, frames,
                                 (to - from) * plan->frame_bytes, writing);
}

isobit_status isobit_wave_fail_file(int error) {
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "the temporary file failed: %s", strerror(error));
}

static void move_frames(const isobit_wave_linearization *linearization, wave_shot *shot,
                        segment part, bool writing) {
    if (isobit_stopped(shot->context)) return;
    shot->file_error = isobit_wave_move_frames(linearization, shot->index, part.from, part.to,
                                               part.frames, writing);
    if (shot->file_error) isobit_stop(shot->context, ISOBIT_ERROR_IO);
}

static void record_shot(const void *given, wave_shot *shot) {
    const gradient_job *job = given;
    const isobit_wave_linearization *linearization = job->linearization;
    const wave_grid *grid = &linearization->model.grid;
    bool recomputes = linearization->plan.needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
    int64_t kept_bytes = linearization->plan.shot_bytes;
    isobit_wave_touch(shot->context, linearization->kept + shot->index * kept_bytes, kept_bytes);
    isobit_wave_begin(shot, wave_recording_size(grid, linearization->plan.extras.mu_r));
    /* what lies between the rows must not carry old data to the disk */
    if (linearization->file >= 0)
        isobit_wave_copy(shot->context, shot->frames, NULL,
                         linearization->plan.segment_steps * linearization->plan.frame_bytes);
    for (int64_t index = 0; index < linearization->plan.segments && !isobit_stopped(shot->context);
         index++) {
        segment part = segment_of(linearization, shot, index);
        if (part.checkpoint)
            isobit_wave_copy(shot->context, part.checkpoint, shot->state,
                             linearization->plan.checkpoint_bytes);
        isobit_wave_march(
            shot,
            recording_sweep(&linearization->plan, shot, recomputes ? NULL : part.frames, part.from),
            part.from, part.to);
        if (linearization->file >= 0) move_frames(linearization, shot, part, true);
    }
    if (job->traces) isobit_wave_store_traces(shot, job->traces);
}

static isobit_status record_shots(const gradient_job *job, double sweeps, wave_sweep_fn *run_sweep,
                                  isobit_context *context) {
    wave_pass pass = {.model = &job->linearization->model,
                      .buffers = isobit_wave_gradient_buffers(&job->linearization->plan, false),
                      .concurrent_shots = isobit_min(job->linearization->plan.concurrent_shots,
                                                     isobit_max_threads(context)),
                      .job = job,
                      .run = record_shot,
                      .sweeps = sweeps};
    return isobit_wave_run_shots(&pass, run_sweep, context);
}

isobit_wave_linearization *isobit_wave_begin_linearization(const wave_call *call,
                                                           isobit_buffer *resident,
                                                           isobit_status *status) {
    isobit_wave_linearization draft = {call->model, call->plan, NULL, -1, resident};
    isobit_wave_linearization measured = draft;
    wave_arena arena = {0};
    isobit_wave_carve_linearization(&measured, &arena);
    arena = (wave_arena){isobit_allocate(arena.used), 0};
    if (!arena.block) {
        isobit_buffer_free(resident);
        *status = ISOBIT_ERROR_MEMORY;
        return NULL;
    }
    isobit_wave_linearization *linearization = isobit_wave_carve_linearization(&draft, &arena);
    *linearization = draft;
    linearization->plan.needs.gpu_bytes = resident ? resident->bytes : 0;
    if (linearization->plan.needs.storage == ISOBIT_WAVE_STORAGE_DISK)
        *status = isobit_open_temporary(call->folder, linearization->plan.needs.disk_bytes,
                                        &linearization->file);
    if (!*status) return linearization;
    isobit_wave_linearization_free(linearization);
    return NULL;
}

isobit_status isobit_wave_run_linearize(const wave_call *call, wave_sweep_fn *run_sweep,
                                        isobit_context *context) {
    isobit_status status = ISOBIT_OK;
    isobit_wave_linearization *linearization = isobit_wave_begin_linearization(call, NULL, &status);
    if (!linearization) return status;
    isobit_wave_build_model(&linearization->model, context);
    int64_t bytes = wave_trace_bytes(&linearization->model);
    gradient_job job = {.linearization = linearization, .traces = isobit_allocate(bytes)};
    status = job.traces ? record_shots(&job, 1, run_sweep, context) : ISOBIT_ERROR_MEMORY;
    if (!status && bytes) memcpy(call->traces, job.traces, (size_t)bytes);
    free(job.traces);
    if (status)
        isobit_wave_linearization_free(linearization);
    else
        *call->created = linearization;
    return status;
}

void isobit_wave_linearization_free(isobit_wave_linearization *linearization) {
    if (!linearization) return;
    if (linearization->file >= 0) isobit_close_temporary(linearization->file);
    isobit_buffer_free(linearization->resident);
    free(linearization);
}

int32_t isobit_wave_weights_exponent(const wave_call *call, int64_t shot) {
    const isobit_wave_problem *p = &call->model.problem;
    double peak = 0;
    for (int64_t count = p->receivers * p->nt, i = shot * count; i < (shot + 1) * count; i++) {
        double size = fabs(load_real(p->precision, call->host_weights, i));
        if (size > peak) peak = size;
    }
    return isobit_wave_exponent_for(peak);
}

static void fetch_frames(const isobit_wave_linearization *linearization, wave_shot *shot,
                         segment part) {
    if (linearization->file >= 0) move_frames(linearization, shot, part, false);
    if (linearization->plan.needs.storage != ISOBIT_WAVE_STORAGE_CHECKPOINTS) return;
    isobit_wave_copy(shot->context, shot->state, part.checkpoint,
                     linearization->plan.checkpoint_bytes);
    shot->exponent = part.from ? shot->exponents[part.from - 1] : WAVE_SILENT;
    wave_sweep sweep = recording_sweep(&linearization->plan, shot, part.frames, part.from);
    sweep.samples = NULL;
    isobit_wave_march(shot, sweep, part.from, part.to);
}

static bool wants_materials(const gradient_job *job) {
    return job->gradients.eps_r || job->gradients.sigma || job->gradients.mu_r ||
           job->gradients.pole_strengths;
}

/* Leaves the exponent of the shot's terms as its `exponent`. */
static void correlate_shot(const void *given, wave_shot *shot) {
    const gradient_job *job = given;
    const isobit_wave_linearization *linearization = job->linearization;
    const wave_store_plan *plan = &linearization->plan;
    isobit_wave_begin(shot, 0);
    isobit_wave_copy(shot->context, shot->second_state, NULL, shot->second_bytes);
    isobit_wave_load_weights(shot, job->call->host_weights);
    int32_t exponent = isobit_wave_weights_exponent(job->call, shot->index);
    wave_sweep sweep = isobit_wave_backward_sweep(shot, shot->second_state, exponent);
    sweep.sums = wants_materials(job) ? &shot->terms : NULL;
    for (int64_t index = plan->segments - 1; index >= 0 && !isobit_stopped(shot->context);
         index--) {
        segment part = segment_of(linearization, shot, index);
        if (sweep.sums) fetch_frames(linearization, shot, part);
        sweep.forward = (wave_frames){part.frames, shot->steps - 1 - part.from, -plan->frame_bytes,
                                      plan->bf16, plan->extras.mu_r};
        sweep.first = shot->steps - part.to;
        sweep.steps = part.to - part.from;
        shot->run_sweep(&sweep, shot->context);
    }
    sweep.first = shot->steps, sweep.steps = 1, sweep.forward.data = NULL;
    if (shot->sources.magnetic) shot->run_sweep(&sweep, shot->context);
    if (job->gradients.currents && !isobit_stopped(shot->context))
        isobit_wave_unload_drive(shot, shot->second_drive, job->gradients.currents);
    shot->exponent = shot->steps ? exponent + shot->exponents[shot->steps - 1] : 0;
}

static void add_shot(const void *given, wave_shot *shot) {
    isobit_wave_fold(shot->model, &shot->terms, -shot->exponent,
                     ((const gradient_job *)given)->gradients, shot->context);
}

/* A field that a GPU has kept is recorded again, for this call alone. */
static isobit_status correlate_shots(gradient_job job, wave_sweep_fn *run_sweep,
                                     isobit_context *context) {
    isobit_wave_linearization own = *job.linearization;
    bool recomputes = own.plan.needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
    bool records = own.resident && wants_materials(&job);
    job.linearization = &own;
    wave_pass pass = {.model = &own.model,
                      .buffers = isobit_wave_gradient_buffers(&own.plan, true),
                      .concurrent_shots =
                          isobit_min(own.plan.concurrent_shots, isobit_max_threads(context)),
                      .job = &job,
                      .run = correlate_shot,
                      .finish = add_shot,
                      .sweeps = 1 + records + (recomputes && wants_materials(&job))};
    if (!records) return isobit_wave_run_shots(&pass, run_sweep, context);
    own.kept = isobit_allocate(own.model.problem.shots * own.plan.shot_bytes);
    isobit_status status =
        own.kept ? record_shots(&job, pass.sweeps, run_sweep, context) : ISOBIT_ERROR_MEMORY;
    if (!status) status = isobit_wave_run_shots(&pass, run_sweep, context);
    free(own.kept);
    return status;
}

isobit_status isobit_wave_run_backward(const wave_call *call, wave_sweep_fn *run_sweep,
                                       isobit_context *context) {
    gradient_job job = {.call = call, .linearization = call->linearization};
    char *block =
        isobit_wave_new_gradients(&call->model, call->directions, &job.gradients, context);
    if (!block) return ISOBIT_ERROR_MEMORY;
    isobit_status status = correlate_shots(job, run_sweep, context);
    if (!status) isobit_wave_copy_gradients(&call->model, call->directions, job.gradients);
    free(block);
    return status;
}
