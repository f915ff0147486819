/* The forward pass with storage, and the backward pass, as in wave/gradient.c. The field is kept in
 * the same form on the GPU, on the host or in the file, whichever backend recorded it. */
#include <string.h>

#include "backends/cuda/maxwell_batch.h"

/* Frames go to and from the host in windows of about this size, but at most so many steps. */
#define WINDOW_BYTES (16 * ISOBIT_MIB)
#define WINDOW_STEPS 32

typedef struct frame_store {
    const isobit_wave_linearization *it;
    maxwell_batch batch;
    char *file_frames; /* a shot's window, on its way to or from the file */
} frame_store;

static bool recomputes(const wave_store_plan *plan) {
    return plan->needs.storage == ISOBIT_WAVE_STORAGE_CHECKPOINTS;
}

/* Whether kernels use the kept frames where they are. */
static bool works_in_place(const wave_store_plan *plan, bool resident) {
    return resident && !recomputes(plan);
}

/* The steps whose frames are at hand together. */
static int64_t window_steps(const wave_store_plan *plan, bool resident) {
    if (resident || recomputes(plan)) return plan->segment_steps;
    return isobit_clamp(WINDOW_BYTES / plan->frame_bytes, 1,
                        isobit_min(plan->segment_steps, WINDOW_STEPS));
}

static maxwell_pass_needs needs_of(const wave_model *model, const wave_store_plan *plan,
                                   bool resident, bool backward) {
    bool has_window = !works_in_place(plan, resident) && (backward || !recomputes(plan));
    int64_t frames = has_window ? window_steps(plan, resident) : 0;
    return (maxwell_pass_needs){.model = model,
                                .buffers = {plan->steps, true, backward,
                                            .frame_bytes = wave_times(frames, plan->frame_bytes)},
                                .sweeps = 1};
}

static int64_t kept_bytes(const wave_model *model, const wave_store_plan *plan) {
    return model->problem.shots * plan->shot_bytes;
}

static char *place_for_coefficients(isobit_cuda_job *job, const isobit_wave_linearization *it) {
    if (it->resident) return it->resident->address + kept_bytes(&it->model, &it->plan);
    return isobit_cuda_scratch(job, isobit_maxwell_coefficient_bytes(&it->model));
}

static frame_store open_frame_store(isobit_cuda_job *job, const isobit_wave_linearization *it,
                                    maxwell_pass_needs needs) {
    char *file_frames =
        it->file < 0 ? NULL : isobit_cuda_host_scratch(job, needs.buffers.frame_bytes);
    return (frame_store){it, isobit_maxwell_open_batch(job, needs), file_frames};
}

static shot_array kept_from(const frame_store *own, int64_t offset) {
    const isobit_wave_linearization *it = own->it;
    const char *kept = it->resident ? it->resident->address : it->kept;
    return shifted(batch_part(&own->batch, kept, it->plan.shot_bytes), offset);
}

typedef struct window {
    int64_t index, from, to;
    shot_array frames;
} window;

static int64_t count_windows(const isobit_wave_linearization *it) {
    return isobit_divide_up(it->plan.steps, window_steps(&it->plan, it->resident));
}

static window window_at(const frame_store *own, int64_t index) {
    const wave_store_plan *plan = &own->it->plan;
    int64_t steps = window_steps(plan, own->it->resident), from = index * steps;
    return (window){index, from, isobit_min(from + steps, plan->steps),
                    works_in_place(plan, own->it->resident)
                        ? kept_from(own, from * plan->frame_bytes)
                        : own->batch.frames};
}

static void move_array(const frame_store *own, shot_array live, int64_t offset, int64_t bytes,
                       bool saving) {
    shot_array kept = kept_from(own, offset);
    isobit_maxwell_copy(&own->batch, saving ? kept : live, saving ? live : kept, bytes);
}

/* The first window has no checkpoint: it starts from rest. */
static void move_checkpoint(const frame_store *own, window part, bool saving) {
    const maxwell_batch *batch = &own->batch;
    const wave_grid *grid = &own->it->model.grid;
    int64_t bytes = grid->recording_size * grid->element_bytes;
    if (part.index > 0) move_array(own, batch->field.now, (part.index - 1) * bytes, bytes, saving);
    for (int64_t i = 0; part.index == 0 && !saving && i < batch->count; i++)
        isobit_cuda_clear(batch->job, shot_part(batch->field.now, i), bytes);
}

static void move_in_file(const frame_store *own, window part, int64_t index, bool saving) {
    isobit_cuda_job *job = own->batch.job;
    char *frames = shot_part(part.frames, index);
    int64_t bytes = (part.to - part.from) * own->it->plan.frame_bytes;
    if (saving) isobit_cuda_copy(job, own->file_frames, frames, bytes);
    if (!isobit_cuda_sync(job)) return;
    int error = isobit_wave_move_frames(own->it, own->batch.first + index, part.from, part.to,
                                        own->file_frames, saving);
    if (error) job->status = isobit_wave_fail_file(error);
    if (!saving) isobit_cuda_copy(job, frames, own->file_frames, bytes);
}

static void move_frames(const frame_store *own, window part, bool saving) {
    int64_t frame_bytes = own->it->plan.frame_bytes;
    if (own->it->file >= 0)
        for (int64_t i = 0; i < own->batch.count; i++) move_in_file(own, part, i, saving);
    else if (!own->it->resident)
        move_array(own, part.frames, part.from * frame_bytes, (part.to - part.from) * frame_bytes,
                   saving);
}

static void record(frame_store *own, window part, void *traces) {
    const wave_store_plan *plan = &own->it->plan;
    maxwell_sweep sweep = {WAVE_RECORD, plan->bf16, true, part.frames, plan->frame_bytes, traces};
    isobit_maxwell_march(&own->batch, sweep, part.from, part.to);
}

static void record_batch(frame_store *own, void *traces) {
    bool checkpoints = recomputes(&own->it->plan);
    isobit_maxwell_send_tables(&own->batch);
    for (int64_t index = 0; index < count_windows(own->it) && !own->batch.job->status; index++) {
        window part = window_at(own, index);
        if (checkpoints) {
            move_checkpoint(own, part, true);
            part.frames.first = NULL;
        }
        record(own, part, traces);
        if (!checkpoints) move_frames(own, part, true);
    }
}

/* The field stays on the GPU if that leaves room for the backward pass, and a quarter to spare. */
static isobit_buffer *find_room(isobit_cuda_job *job, const wave_call *call) {
    const wave_model *model = &call->model;
    if (call->plan.on_host || call->plan.needs.storage == ISOBIT_WAVE_STORAGE_DISK) return NULL;
    maxwell_pass_needs backward = needs_of(model, &call->plan, true, true);
    int64_t bytes = kept_bytes(model, &call->plan) + isobit_maxwell_coefficient_bytes(model);
    int64_t work =
        wave_plus(isobit_maxwell_least_bytes(&backward),
                  wave_trace_bytes(model) + (4 + model->problem.poles) * wave_model_bytes(model));
    isobit_buffer *buffer = NULL;
    if (wave_plus(bytes, work) <= isobit_cuda_available(job) / 4 * 3)
        isobit_buffer_create(job->device->index, bytes, &buffer);
    return buffer;
}

void isobit_maxwell_linearize(isobit_cuda_job *job, const wave_call *call) {
    isobit_buffer *room = find_room(job, call);
    if (job->status) return;
    isobit_wave_linearization *it = isobit_wave_begin_linearization(call, room, &job->status);
    if (!it) return;
    maxwell_pass_needs needs = needs_of(&it->model, &it->plan, it->resident, false);
    char *coefficients = place_for_coefficients(job, it);
    isobit_maxwell_build_model(job, &it->model, coefficients, true);
    needs.coefficients = coefficients;
    void *traces = isobit_cuda_scratch(job, wave_trace_bytes(&it->model));
    frame_store own = open_frame_store(job, it, needs);
    while (isobit_maxwell_next_batch(&own.batch)) record_batch(&own, traces);
    isobit_maxwell_copy_result(job, call->traces, traces, wave_trace_bytes(&it->model));
    if (isobit_cuda_sync(job))
        *call->created = it;
    else
        isobit_wave_linearization_free(it);
}

static void load_scales(const maxwell_batch *batch, const wave_call *call) {
    const isobit_wave_problem *p = &call->model.problem;
    for (int64_t i = 0; i < batch->count; i++) {
        maxwell_tables it = isobit_maxwell_tables(batch, i);
        it.scales->exponent = isobit_wave_weights_exponent(call, it.shot.index);
        int exponent = -(it.scales->exponent + it.shot.exponents[it.shot.steps - 1]);
        isobit_wave_split_scale(-wave_field_unit(p), exponent, it.scales->factors[0]);
        isobit_wave_split_scale(-wave_field_unit(p) * wave_loss_unit(p), exponent,
                                it.scales->factors[1]);
    }
}

/* The second field through a window, last step first. Its samples at the sources go to the second
 * drive. A weight acts in the last step of its sample. */
static void correlate(frame_store *own, window part, const void *weights, bool materials) {
    maxwell_batch *batch = &own->batch;
    const wave_store_plan *plan = &own->it->plan;
    maxwell_step_args args = batch->plain;
    args.mode = materials ? WAVE_CORRELATE : WAVE_PROPAGATE;
    args.bf16 = plan->bf16, args.terms = batch->terms;
    args.exponent = isobit_maxwell_sent(batch, &batch->layout.scales->exponent);
    for (int64_t step = part.to - 1; step >= part.from && !batch->job->status; step--) {
        args.emitters = isobit_maxwell_receivers(batch, weights, step);
        args.listeners =
            isobit_maxwell_sources(batch, batch->layout.shot.second_drive, plan->steps - 1 - step);
        if (materials) args.frame = shifted(part.frames, (step - part.from) * plan->frame_bytes);
        isobit_maxwell_step(batch, &batch->second_field, &args);
    }
}

static void correlate_batch(frame_store *own, const void *weights, bool materials) {
    for (int64_t index = count_windows(own->it) - 1; index >= 0 && !own->batch.job->status;
         index--) {
        window part = window_at(own, index);
        if (materials && recomputes(&own->it->plan)) {
            move_checkpoint(own, part, false);
            record(own, part, NULL);
        } else if (materials) {
            move_frames(own, part, false);
        }
        correlate(own, part, weights, materials);
    }
}

static void unload_drives(const maxwell_batch *batch, void *currents) {
    isobit_maxwell_copy(batch, batch->host_tables, batch->tables, batch->tables.shot_bytes);
    if (!isobit_cuda_sync(batch->job)) return;
    for (int64_t i = 0; i < batch->count; i++) {
        wave_shot shot = isobit_maxwell_tables(batch, i).shot;
        isobit_wave_unload_drive(&shot, shot.second_drive, currents);
        if (!isobit_maxwell_goes_on(batch)) return;
    }
}

void isobit_maxwell_backward(isobit_cuda_job *job, const wave_call *call) {
    const isobit_wave_linearization *it = call->linearization;
    const wave_model *model = &it->model;
    int64_t bytes = wave_model_bytes(model), current_bytes = wave_current_bytes(model);
    void *wanted[] = {call->directions.eps_r, call->directions.sigma}, *totals[2] = {0};
    for (int term = 0; term < 2; term++) {
        if (!wanted[term]) continue;
        totals[term] = isobit_cuda_scratch(job, bytes);
        isobit_cuda_clear(job, totals[term], bytes);
    }
    void *currents =
        call->directions.currents ? isobit_cuda_host_scratch(job, current_bytes) : NULL;
    const void *weights =
        isobit_cuda_input(job, call->traces, wave_trace_bytes(model), model->grid.element_bytes);
    bool materials = wanted[0] || wanted[1];
    maxwell_pass_needs needs = needs_of(model, &it->plan, it->resident, true);
    needs.sweeps += materials && recomputes(&it->plan);
    if (!materials) needs.buffers.frame_bytes = 0;
    char *coefficients = place_for_coefficients(job, it);
    if (!it->resident)
        isobit_cuda_copy(job, coefficients, coefficients_of(model),
                         isobit_maxwell_coefficient_bytes(model));
    needs.coefficients = coefficients;

    frame_store own = open_frame_store(job, it, needs);
    while (isobit_maxwell_next_batch(&own.batch)) {
        load_scales(&own.batch, call);
        isobit_maxwell_send_tables(&own.batch);
        correlate_batch(&own, weights, materials);
        for (int term = 0; term < 2; term++)
            if (totals[term])
                isobit_maxwell_map_cells(&own.batch, "fold", model->grid.model_cells, totals[term],
                                         term);
        if (currents) unload_drives(&own.batch, currents);
    }
    for (int term = 0; term < 2; term++)
        isobit_maxwell_copy_result(job, wanted[term], totals[term], bytes);
    if (isobit_is_resident(call->directions.currents))
        isobit_cuda_copy(job, call->directions.currents, currents, current_bytes);
    else if (currents && isobit_cuda_sync(job))
        memcpy(call->directions.currents, currents, (size_t)current_bytes);
}
