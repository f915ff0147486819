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

wave_outfit isobit_wave_gradient_outfit(const wave_store_plan *plan, bool backward) {
    isobit_wave_storage storage = plan->needs.storage;
    bool recomputes = storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
    bool has_frames = storage == ISOBIT_WAVE_STORAGE_DISK || (recomputes && backward);
    return (wave_outfit){plan->steps, true, backward,
                         has_frames ? wave_times(plan->segment_steps, plan->frame_bytes) : 0};
}

static void *carve_copy(wave_arena *arena, const void *data, int64_t count, int64_t item_bytes) {
    void *copy = wave_carve(arena, count, item_bytes);
    return copy && data ? memcpy(copy, data, (size_t)(count * item_bytes)) : NULL;
}

isobit_wave_linearization *isobit_wave_carve_linearization(isobit_wave_linearization *it,
                                                           wave_arena *arena) {
    isobit_wave_problem *p = &it->model.problem;
    isobit_wave_linearization *home = wave_carve(arena, 1, sizeof *it);
    isobit_wave_carve_model(&it->model, arena);
    int64_t sources = p->shots * p->sources, receivers = p->shots * p->receivers;
    int64_t point_bytes = p->axes * (int64_t)sizeof(int64_t),
            field_bytes = sizeof *p->source_fields;
    p->source_points = carve_copy(arena, p->source_points, sources, point_bytes);
    p->source_fields = carve_copy(arena, p->source_fields, sources, field_bytes);
    p->receiver_points = carve_copy(arena, p->receiver_points, receivers, point_bytes);
    p->receiver_fields = carve_copy(arena, p->receiver_fields, receivers, field_bytes);
    p->currents = carve_copy(arena, p->currents, wave_current_bytes(&it->model), 1);
    it->kept = wave_carve(arena, it->resident ? 0 : p->shots, it->plan.shot_bytes);
    return home;
}

wave_directions isobit_wave_carve_gradients(const wave_model *model, wave_arena *arena) {
    wave_directions it;
    it.eps_r = wave_carve(arena, model->grid.model_cells, model->grid.element_bytes);
    it.sigma = wave_carve(arena, model->grid.model_cells, model->grid.element_bytes);
    it.currents = wave_carve(arena, wave_current_bytes(model), 1);
    return it;
}

/* Outputs wait in buffers of the call's own, since the disk may fail at any shot. */
typedef struct gradient_job {
    const wave_call *call;
    const isobit_wave_linearization *it;
    void *traces; /* NULL if they are not wanted */
    wave_directions gradients;
} gradient_job;

/* Some steps of a shot. */
typedef struct segment {
    int64_t from, to;
    char *frames, *checkpoint; /* the first segment has no checkpoint: it starts from rest */
    int64_t bytes;
} segment;

static segment segment_of(const isobit_wave_linearization *it, const wave_lane *lane,
                          int64_t index) {
    const wave_store_plan *plan = &it->plan;
    const wave_grid *grid = &it->model.grid;
    char *kept = it->kept + lane->shot * plan->shot_bytes;
    segment part = {.from = index * plan->segment_steps, .frames = lane->frames};
    part.to = isobit_min(part.from + plan->segment_steps, plan->steps);
    part.bytes = (part.to - part.from) * plan->frame_bytes;
    if (plan->needs.storage == ISOBIT_WAVE_STORAGE_MEMORY)
        part.frames = kept;
    else if (plan->needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS && index > 0)
        part.checkpoint = kept + (index - 1) * grid->recording_size * grid->element_bytes;
    return part;
}

static wave_sweep recording_sweep(const isobit_wave_linearization *it, const wave_lane *lane,
                                  char *frames) {
    wave_sweep sweep = isobit_wave_forward_sweep(lane);
    sweep.duty = WAVE_RECORD;
    sweep.unstretch = true;
    sweep.bf16 = it->plan.bf16;
    sweep.frames = frames;
    sweep.frame_step = it->plan.frame_bytes;
    return sweep;
}

int isobit_wave_move_frames(const isobit_wave_linearization *it, int64_t shot, int64_t from,
                            int64_t to, void *frames, bool writing) {
    const wave_store_plan *plan = &it->plan;
    return isobit_move_temporary(it->file, (shot * plan->steps + from) * plan->frame_bytes, frames,
                                 (to - from) * plan->frame_bytes, writing);
}

isobit_status isobit_wave_fail_file(int error) {
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "the temporary file failed: %s", strerror(error));
}

static void move_frames(const isobit_wave_linearization *it, wave_lane *lane, segment part,
                        bool writing) {
    if (lane->team.status) return;
    lane->file_error =
        isobit_wave_move_frames(it, lane->shot, part.from, part.to, part.frames, writing);
    if (lane->file_error) lane->team.status = ISOBIT_ERROR_IO;
}

static void record_shot(const void *given, wave_lane *lane) {
    const gradient_job *job = given;
    const isobit_wave_linearization *it = job->it;
    const wave_grid *grid = &it->model.grid;
    bool recomputes = it->plan.needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
    isobit_wave_begin(lane, grid->recording_size);
    if (it->file >= 0) /* what lies between the rows must not carry old data to the disk */
        isobit_wave_copy(&lane->team, lane->frames, NULL,
                         it->plan.segment_steps * it->plan.frame_bytes);
    for (int64_t index = 0; index < it->plan.segments && !lane->team.status; index++) {
        segment part = segment_of(it, lane, index);
        if (part.checkpoint)
            isobit_wave_copy(&lane->team, part.checkpoint, lane->state,
                             grid->recording_size * grid->element_bytes);
        isobit_wave_march(lane, recording_sweep(it, lane, recomputes ? NULL : part.frames),
                          part.from, part.to);
        if (it->file >= 0) move_frames(it, lane, part, true);
    }
    if (job->traces) isobit_wave_store_traces(lane, job->traces);
}

static isobit_status record_shots(const gradient_job *job, double sweeps, wave_engine *engine,
                                  wave_team *team) {
    wave_pass pass = {.model = &job->it->model,
                      .outfit = isobit_wave_gradient_outfit(&job->it->plan, false),
                      .lanes = isobit_min(job->it->plan.lanes, team->threads),
                      .job = job,
                      .run = record_shot,
                      .sweeps = sweeps};
    return isobit_wave_run_shots(&pass, engine, team);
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
    isobit_wave_linearization *it = isobit_wave_carve_linearization(&draft, &arena);
    *it = draft;
    it->plan.needs.gpu_bytes = resident ? resident->bytes : 0;
    if (it->plan.needs.storage == ISOBIT_WAVE_STORAGE_DISK)
        *status = isobit_open_temporary(call->folder, it->plan.needs.disk_bytes, &it->file);
    if (!*status) return it;
    isobit_wave_linearization_free(it);
    return NULL;
}

isobit_status isobit_wave_run_linearize(const wave_call *call, wave_engine *engine,
                                        wave_team *team) {
    isobit_wave_linearization *it = isobit_wave_begin_linearization(call, NULL, &team->status);
    if (!it) return team->status;
    isobit_wave_build_model(&it->model, team);
    int64_t bytes = wave_trace_bytes(&it->model);
    gradient_job job = {.it = it, .traces = isobit_allocate(bytes)};
    isobit_status status = job.traces ? record_shots(&job, 1, engine, team) : ISOBIT_ERROR_MEMORY;
    if (!status && bytes) memcpy(call->traces, job.traces, (size_t)bytes);
    free(job.traces);
    if (status)
        isobit_wave_linearization_free(it);
    else
        *call->created = it;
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

/* Puts the weights in `samples`, in reverse order of time. */
static void load_weights(const wave_lane *lane, const void *weights) {
    const isobit_wave_problem *p = &lane->model->problem;
    memset(lane->samples, 0, (size_t)(lane->steps * p->receivers) * sizeof(double));
    for (int64_t r = 0; r < p->receivers; r++)
        for (int64_t n = 0; n < p->nt; n++)
            lane->samples[(p->nt - 1 - n) * p->substeps * p->receivers + r] =
                load_real(p->precision, weights, (lane->shot * p->receivers + r) * p->nt + n);
}

static void fetch_frames(const isobit_wave_linearization *it, wave_lane *lane, segment part) {
    const wave_grid *grid = &it->model.grid;
    if (it->file >= 0) move_frames(it, lane, part, false);
    if (it->plan.needs.storage != ISOBIT_WAVE_STORAGE_CHECKPOINTS) return;
    isobit_wave_copy(&lane->team, lane->state, part.checkpoint,
                     grid->recording_size * grid->element_bytes);
    lane->exponent = part.from ? lane->exponents[part.from - 1] : WAVE_SILENT;
    wave_sweep sweep = recording_sweep(it, lane, part.frames);
    sweep.samples = NULL;
    isobit_wave_march(lane, sweep, part.from, part.to);
}

static bool wants_materials(const gradient_job *job) {
    return job->gradients.eps_r || job->gradients.sigma;
}

/* Leaves the exponent of the lane's terms as the lane's. */
static void correlate_shot(const void *given, wave_lane *lane) {
    const gradient_job *job = given;
    const isobit_wave_linearization *it = job->it;
    const wave_grid *grid = &it->model.grid;
    isobit_wave_begin(lane, 0);
    isobit_wave_copy(&lane->team, lane->second_state, NULL, grid->state_size * grid->element_bytes);
    for (int i = 0; i < 2 * grid->sets; i++)
        isobit_wave_copy(&lane->team, lane->terms[i % 2][i / 2], NULL,
                         grid->size * grid->element_bytes);
    load_weights(lane, job->call->host_weights);
    int32_t exponent = isobit_wave_weights_exponent(job->call, lane->shot);
    wave_sweep sweep = {.grid = grid,
                        .medium = &it->model.medium,
                        .state = lane->second_state,
                        .gain = isobit_wave_gain(exponent),
                        .emitters = &lane->receivers,
                        .listeners = &lane->sources,
                        .duty = wants_materials(job) ? WAVE_CORRELATE : WAVE_PLAIN,
                        .frame_step = -it->plan.frame_bytes,
                        .bf16 = it->plan.bf16,
                        .terms = lane->terms};
    for (int64_t index = it->plan.segments - 1; index >= 0 && !lane->team.status; index--) {
        segment part = segment_of(it, lane, index);
        if (wants_materials(job)) {
            fetch_frames(it, lane, part);
            sweep.frames = part.frames + part.bytes - it->plan.frame_bytes;
        }
        sweep.steps = part.to - part.from;
        sweep.signals = lane->samples + (lane->steps - part.to) * lane->receivers.count;
        sweep.samples = lane->second_drive + (lane->steps - part.to) * lane->sources.count;
        lane->engine(&sweep, &lane->team);
    }
    if (job->gradients.currents && !lane->team.status)
        isobit_wave_unload_drive(lane, lane->second_drive, job->gradients.currents);
    lane->exponent = lane->steps ? exponent + lane->exponents[lane->steps - 1] : 0;
}

static void add_shot(const void *given, wave_lane *lane) {
    const wave_directions *totals = &((const gradient_job *)given)->gradients;
    const isobit_wave_problem *p = &lane->model->problem;
    const wave_grid *grid = &lane->model->grid;
    if (totals->eps_r)
        isobit_wave_fold(grid, lane->terms[0], -wave_field_unit(p), -lane->exponent, totals->eps_r,
                         &lane->team);
    if (totals->sigma)
        isobit_wave_fold(grid, lane->terms[1], -wave_field_unit(p) * wave_loss_unit(p),
                         -lane->exponent, totals->sigma, &lane->team);
}

/* A field that a GPU has kept is recorded again, for this call alone. */
static isobit_status correlate_shots(gradient_job job, wave_engine *engine, wave_team *team) {
    isobit_wave_linearization own = *job.it;
    bool recomputes = own.plan.needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
    bool records = own.resident && wants_materials(&job);
    job.it = &own;
    wave_pass pass = {.model = &own.model,
                      .outfit = isobit_wave_gradient_outfit(&own.plan, true),
                      .lanes = isobit_min(own.plan.lanes, team->threads),
                      .job = &job,
                      .run = correlate_shot,
                      .finish = add_shot,
                      .sweeps = 1 + records + (recomputes && wants_materials(&job))};
    if (!records) return isobit_wave_run_shots(&pass, engine, team);
    own.kept = isobit_allocate(own.model.problem.shots * own.plan.shot_bytes);
    isobit_status status =
        own.kept ? record_shots(&job, pass.sweeps, engine, team) : ISOBIT_ERROR_MEMORY;
    if (!status) status = isobit_wave_run_shots(&pass, engine, team);
    free(own.kept);
    return status;
}

isobit_status isobit_wave_run_backward(const wave_call *call, wave_engine *engine,
                                       wave_team *team) {
    const isobit_wave_linearization *it = call->linearization;
    const wave_directions *wanted = &call->directions;
    wave_arena arena = {0};
    isobit_wave_carve_gradients(&it->model, &arena);
    arena = (wave_arena){isobit_allocate(arena.used), 0};
    if (!arena.block) return ISOBIT_ERROR_MEMORY;
    wave_directions own = isobit_wave_carve_gradients(&it->model, &arena);
    isobit_wave_copy(team, arena.block, NULL, arena.used);
    gradient_job job = {call,
                        it,
                        NULL,
                        {wanted->eps_r ? own.eps_r : NULL, wanted->sigma ? own.sigma : NULL,
                         wanted->currents ? own.currents : NULL}};
    isobit_status status = correlate_shots(job, engine, team);
    size_t model_bytes = (size_t)wave_model_bytes(&it->model);
    if (!status && wanted->eps_r) memcpy(wanted->eps_r, own.eps_r, model_bytes);
    if (!status && wanted->sigma) memcpy(wanted->sigma, own.sigma, model_bytes);
    if (!status && wanted->currents)
        memcpy(wanted->currents, own.currents, (size_t)wave_current_bytes(&it->model));
    free(arena.block);
    return status;
}
