/* The product of a Hessian and some changes: the derivative of the backward pass along them.
 *
 * The scheme is linear in the materials. So a gradient is a correlation of the forward field and
 * the backward one, and its derivative is the sum of two: of each field with what the other
 * scatters. The forward pair is computed again from checkpoints. */
#include <math.h>
#include <stdlib.h>

#include "wave/passes.h"

enum { FORWARD, BACKWARD };

/* A field, and what it scatters. All that changes with time lies in `bytes` from `states[0]` on. */
typedef struct field_pair {
    char *states[2], *frames;
    wave_terms changes;
    int64_t bytes;
} field_pair;

typedef struct workspace {
    field_pair pairs[2];
    wave_terms sums[2]; /* with the forward field, and with what that scatters */
    int64_t cleared_bytes;
    char *recordings[2], *checkpoints;
    double *drive_change, *heard; /* [step][source]: of the currents, and by the backward pair */
    int64_t frame_bytes, segment_steps, segments;
} workspace;

static field_pair carve_pair(const wave_grid *grid, wave_extras changed, int64_t state_size,
                             wave_arena *arena) {
    field_pair pair = {.changes = isobit_wave_carve_terms(grid, changed, arena)};
    int64_t start = arena->used, frame_bytes = wave_frame_bytes(grid, changed.mu_r, false);
    for (int i = 0; i < 2; i++) pair.states[i] = wave_carve(arena, state_size, grid->element_bytes);
    isobit_wave_carve_memories(grid, (wave_extras){.poles = changed.poles}, &pair.changes, arena);
    pair.bytes = arena->used - start + frame_bytes;
    pair.frames = wave_carve(arena, WAVE_TURN_STEPS + 1, frame_bytes);
    return pair;
}

/* The checkpoints and a segment's frames take least room when they take the same. */
static workspace carve_workspace(const wave_call *call, wave_arena *arena) {
    const wave_grid *grid = &call->model.grid;
    wave_extras changed = wave_extras_of(call->directions), wanted = wave_extras_of(call->products);
    int64_t steps = call->model.problem.nt * call->model.problem.substeps;
    workspace room = {.frame_bytes = wave_frame_bytes(grid, wanted.mu_r, false)};
    room.pairs[FORWARD] = carve_pair(grid, changed, wave_recording_size(grid, wanted.mu_r), arena);
    room.pairs[BACKWARD] = carve_pair(grid, changed, grid->state_size, arena);
    for (int i = 0; i < 2; i++) {
        room.sums[i] = isobit_wave_carve_terms(grid, wanted, arena);
        isobit_wave_carve_memories(grid, wanted, &room.sums[i], arena);
    }
    room.cleared_bytes = arena->used;
    room.drive_change =
        wave_carve(arena, wave_times(steps, call->model.problem.sources), sizeof(double));
    room.heard =
        wave_carve(arena, wave_times(steps + 1, call->model.problem.sources), sizeof(double));
    double best =
        sqrt((double)steps * (double)room.pairs[FORWARD].bytes / (double)(2 * room.frame_bytes));
    room.segment_steps = isobit_max(isobit_min((int64_t)best, steps), 1);
    room.segments = isobit_divide_up(steps, room.segment_steps);
    for (int i = 0; i < 2; i++)
        room.recordings[i] = wave_carve(arena, room.segment_steps, room.frame_bytes);
    room.checkpoints =
        wave_carve(arena, isobit_max(room.segments - 1, 0), room.pairs[FORWARD].bytes);
    return room;
}

wave_buffer_sizes isobit_wave_hessian_buffers(const wave_call *call) {
    wave_arena arena = {0};
    carve_workspace(call, &arena);
    return (wave_buffer_sizes){.steps = call->model.problem.nt * call->model.problem.substeps,
                               .own_bytes = arena.used};
}

typedef struct hessian_job {
    const wave_call *call;
    wave_directions totals, of_shot;
} hessian_job;

/* Takes the forward pair through a segment, and records it if it is about to be correlated. */
static void run_forward(const wave_call *call, wave_shot *shot, const workspace *room,
                        int64_t segment, bool records) {
    const field_pair *pair = &room->pairs[FORWARD];
    int64_t from = segment * room->segment_steps;
    wave_sweep sweeps[2];
    for (int i = 0; i < 2; i++) {
        sweeps[i] = isobit_wave_forward_sweep(shot);
        sweeps[i].state = pair->states[i];
        sweeps[i].samples = NULL;
        sweeps[i].unstretches = true;
        sweeps[i].recording = (wave_frames){records ? room->recordings[i] : NULL, from,
                                            room->frame_bytes, .magnetic = call->products.mu_r};
    }
    sweeps[1].gain = isobit_wave_gain(shot->second_exponent);
    sweeps[1].weight = 1;
    sweeps[1].signals = room->drive_change;
    sweeps[1].changes = &pair->changes;
    shot->exponent = from ? shot->exponents[from - 1] : WAVE_SILENT;
    isobit_wave_scatter(shot, sweeps[0], sweeps[1], pair->frames, from,
                        isobit_min(from + room->segment_steps, shot->steps));
}

/* By how much the exponent of the backward field's scattered one is higher. */
static int32_t backward_shift(const wave_call *call, int32_t exponent) {
    int64_t shift = call->material_peak > 0 ? -ilogb(call->material_peak) : 0;
    return (int32_t)(isobit_clamp(exponent + shift, -WAVE_MAX_EXPONENT, WAVE_MAX_EXPONENT) -
                     exponent);
}

/* Takes the backward pair through a segment. Segment -1 is the last step, which only H needs. */
static void run_backward(const wave_call *call, wave_shot *shot, const workspace *room,
                         int64_t segment, int32_t exponent) {
    const field_pair *pair = &room->pairs[BACKWARD];
    int64_t from = segment < 0 ? -1 : segment * room->segment_steps;
    int64_t to = isobit_min((segment + 1) * room->segment_steps, shot->steps);
    wave_sweep sweeps[2];
    for (int i = 0; i < 2; i++) {
        sweeps[i] = isobit_wave_backward_sweep(shot, pair->states[i],
                                               exponent + i * backward_shift(call, exponent));
        sweeps[i].sums = &room->sums[!i];
        sweeps[i].forward =
            (wave_frames){segment < 0 ? NULL : room->recordings[!i], shot->steps - 1 - from,
                          -room->frame_bytes, .magnetic = call->products.mu_r};
    }
    sweeps[0].samples = NULL;
    sweeps[1].signals = NULL;
    sweeps[1].samples = room->heard;
    sweeps[1].changes = &pair->changes;
    isobit_wave_scatter(shot, sweeps[0], sweeps[1], pair->frames, shot->steps - to,
                        shot->steps - from);
}

static void run_hessian_shot(const void *given, wave_shot *shot) {
    const hessian_job *job = given;
    const wave_call *call = job->call;
    if (shot->steps == 0) return;
    workspace room = carve_workspace(call, &(wave_arena){shot->own, 0});
    const field_pair *forward = &room.pairs[FORWARD];
    isobit_wave_copy(shot->context, shot->own, NULL, room.cleared_bytes);
    isobit_wave_begin(shot, 0);
    shot->second_drive = room.drive_change;
    shot->second_exponent = isobit_wave_load_second_drive(call, shot);
    isobit_wave_load_weights(shot, call->host_weights);
    int32_t exponent = isobit_wave_weights_exponent(call, shot->index);
    isobit_wave_spread(shot->model, call->directions,
                       shot->second_exponent - shot->exponents[shot->steps - 1], &forward->changes,
                       shot->context);
    isobit_wave_spread(shot->model, call->directions, backward_shift(call, exponent),
                       &room.pairs[BACKWARD].changes, shot->context);

    for (int64_t segment = 0; segment < room.segments - 1; segment++) {
        isobit_wave_copy(shot->context, room.checkpoints + segment * forward->bytes,
                         forward->states[0], forward->bytes);
        run_forward(call, shot, &room, segment, false);
    }
    for (int64_t segment = room.segments - 1; segment >= 0; segment--) {
        if (segment < room.segments - 1)
            isobit_wave_copy(shot->context, forward->states[0],
                             room.checkpoints + segment * forward->bytes, forward->bytes);
        run_forward(call, shot, &room, segment, true);
        run_backward(call, shot, &room, segment, exponent);
    }
    if (shot->sources.magnetic) run_backward(call, shot, &room, -1, exponent);
    if (job->totals.currents && !isobit_stopped(shot->context))
        isobit_wave_unload_drive(shot, room.heard, job->totals.currents);
}

/* A shot's two parts are added first, so that shots that ran apart give the bits of the batch. */
static void add_shot(const void *given, wave_shot *shot) {
    const hessian_job *job = given;
    if (shot->steps == 0) return;
    workspace room = carve_workspace(job->call, &(wave_arena){shot->own, 0});
    int32_t exponent = isobit_wave_weights_exponent(job->call, shot->index);
    int32_t exponents[2] = {shot->exponents[shot->steps - 1] + backward_shift(job->call, exponent),
                            shot->second_exponent};
    for (int i = 0; i < 2; i++)
        isobit_wave_fold(shot->model, &room.sums[i], -exponent - exponents[i], job->of_shot,
                         shot->context);
    isobit_precision precision = shot->model->grid.precision;
    for (int material = 0; material <= WAVE_BY_POLE; material++) {
        void *total = job->totals.all[material], *part = job->of_shot.all[material];
        int64_t count =
            wave_parameter_bytes(shot->model, material) / shot->model->grid.element_bytes;
        for (int64_t i = 0; total && i < count; i++) {
            store_real(precision, total, i,
                       load_real(precision, total, i) + load_real(precision, part, i));
            store_real(precision, part, i, 0);
        }
    }
}

isobit_status isobit_wave_run_hessian(const wave_call *call, wave_sweep_fn *run_sweep,
                                      isobit_context *context) {
    hessian_job job = {.call = call};
    char *totals = isobit_wave_new_gradients(&call->model, call->products, &job.totals, context);
    char *of_shot = isobit_wave_new_gradients(&call->model, call->products, &job.of_shot, context);
    wave_pass pass = {.buffers = isobit_wave_hessian_buffers(call),
                      .job = &job,
                      .run = run_hessian_shot,
                      .finish = add_shot,
                      .sweeps = 6};
    isobit_status status = totals && of_shot
                               ? isobit_wave_build_and_run(call, pass, run_sweep, context)
                               : ISOBIT_ERROR_MEMORY;
    if (!status) isobit_wave_copy_gradients(&call->model, call->products, job.totals);
    free(totals);
    free(of_shot);
    return status;
}
