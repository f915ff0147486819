/* Chooses where a linearization keeps the forward field, and measures each pass's memory. */
#include <math.h>

#include "runtime/error.h"
#include "wave/passes.h"

/* A segment on the disk is about this large, but at most so many steps. */
#define DISK_SEGMENT_BYTES (64 * ISOBIT_MIB)
#define DISK_SEGMENT_STEPS 32
/* Touching fresh memory costs about as much as computing the field again, and in a virtual machine
 * up to three times that. So with no budget, only a small recording is kept whole. */
#define SMALL_RECORDING_BYTES (256 * ISOBIT_MIB)

/* The checkpoints of all shots and the frames of the running ones take least room when they take
 * the same. */
static int64_t checkpoint_interval(const wave_model *model, const wave_store_plan *plan) {
    double checkpoints =
        (double)model->problem.shots * (double)plan->steps * (double)plan->checkpoint_bytes;
    double best = sqrt(checkpoints / ((double)plan->concurrent_shots * (double)plan->frame_bytes));
    return best < (double)plan->steps ? (int64_t)best : plan->steps;
}

static int64_t buffer_bytes(const wave_model *model, wave_buffer_sizes buffers,
                            int64_t concurrent_shots, int64_t threads) {
    return wave_plus(wave_times(concurrent_shots, isobit_wave_shot_buffer_bytes(model, buffers)),
                     wave_times(threads, wave_scratch_bytes(&model->grid)));
}

int64_t isobit_wave_pass_bytes(const wave_model *model, wave_buffer_sizes buffers,
                               int64_t threads) {
    wave_model measured = *model;
    wave_arena arena = {0};
    isobit_wave_carve_model(&measured, &arena);
    return wave_plus(
        arena.used,
        buffer_bytes(model, buffers, isobit_wave_concurrent_shots(model, threads), threads));
}

static int64_t gradient_bytes(const wave_model *model, const wave_store_plan *plan,
                              int64_t threads) {
    wave_arena kept = {0}, gradients = {0};
    isobit_wave_carve_linearization(&(isobit_wave_linearization){.model = *model, .plan = *plan},
                                    &kept);
    isobit_wave_carve_gradients(model, plan->extras, &gradients);
    int64_t passes[2];
    for (int backward = 0; backward < 2; backward++)
        passes[backward] =
            wave_plus(buffer_bytes(model, isobit_wave_gradient_buffers(plan, backward),
                                   plan->concurrent_shots, threads),
                      backward ? gradients.used : wave_trace_bytes(model));
    return wave_plus(kept.used, isobit_max(passes[0], passes[1]));
}

static wave_store_plan plan_for(const wave_model *model, isobit_wave_storage storage,
                                const isobit_wave_keeping *keeping, int64_t concurrent_shots,
                                int64_t threads) {
    const wave_grid *grid = &model->grid;
    wave_extras extras = {keeping->by_mu_r != 0, keeping->by_pole_strengths != 0};
    wave_store_plan plan = {.needs.storage = storage,
                            .bf16 = keeping->bf16 != 0,
                            .extras = extras,
                            .checkpoint_bytes =
                                wave_recording_size(grid, extras.mu_r) * grid->element_bytes,
                            .steps = model->problem.nt * model->problem.substeps,
                            .concurrent_shots = concurrent_shots,
                            .frame_bytes = wave_frame_bytes(grid, extras.mu_r, keeping->bf16 != 0)};
    int64_t length = storage == ISOBIT_WAVE_STORAGE_MEMORY ? plan.steps
                     : storage == ISOBIT_WAVE_STORAGE_DISK
                         ? isobit_min(DISK_SEGMENT_BYTES / plan.frame_bytes, DISK_SEGMENT_STEPS)
                         : checkpoint_interval(model, &plan);
    plan.segment_steps = isobit_max(length, 1);
    plan.segments = isobit_divide_up(plan.steps, plan.segment_steps);
    int64_t all_frames = wave_times(plan.steps, plan.frame_bytes);
    if (storage == ISOBIT_WAVE_STORAGE_MEMORY)
        plan.shot_bytes = all_frames;
    else if (storage == ISOBIT_WAVE_STORAGE_DISK)
        plan.needs.disk_bytes = wave_times(model->problem.shots, all_frames);
    else
        plan.shot_bytes = wave_times(isobit_max(plan.segments - 1, 0), plan.checkpoint_bytes);
    plan.needs.gradient_bytes = gradient_bytes(model, &plan, threads);
    return plan;
}

/* The first plan that fits, or else the smallest. Each storage is tried with shots side by side,
 * and then one at a time. */
static wave_store_plan choose(const wave_model *model, const isobit_wave_keeping *keeping,
                              int64_t budget, int64_t threads) {
    wave_store_plan smallest = {0};
    for (isobit_wave_storage storage = ISOBIT_WAVE_STORAGE_MEMORY;
         storage <= ISOBIT_WAVE_STORAGE_DISK; storage++) {
        if (keeping->storage > ISOBIT_WAVE_STORAGE_AUTO && storage != keeping->storage) continue;
        for (int alone = 0; alone < 2; alone++) {
            int64_t concurrent_shots = alone ? 1 : isobit_wave_concurrent_shots(model, threads);
            wave_store_plan plan = plan_for(model, storage, keeping, concurrent_shots, threads);
            plan.needs.fits = plan.needs.gradient_bytes <= budget;
            if (plan.needs.fits) return plan;
            if (!smallest.concurrent_shots ||
                plan.needs.gradient_bytes < smallest.needs.gradient_bytes)
                smallest = plan;
        }
    }
    return smallest;
}

isobit_status isobit_wave_plan_storage(const wave_model *model, const isobit_wave_keeping *keeping,
                                       const isobit_conditions *conditions, wave_store_plan *plan) {
    int64_t threads = conditions->settings.threads, budget = keeping->budget_bytes;
    bool by_default = budget == 0 && keeping->storage <= ISOBIT_WAVE_STORAGE_AUTO;
    if (by_default) budget = conditions->profile->memory_bytes / 2;
    *plan = choose(model, keeping, budget ? budget : WAVE_TOO_LARGE, threads);
    if (by_default && plan->needs.storage == ISOBIT_WAVE_STORAGE_MEMORY &&
        plan->needs.gradient_bytes > SMALL_RECORDING_BYTES) {
        wave_store_plan other = plan_for(model, ISOBIT_WAVE_STORAGE_CHECKPOINTS, keeping,
                                         plan->concurrent_shots, threads);
        other.needs.fits = 1;
        if (other.needs.gradient_bytes < plan->needs.gradient_bytes) *plan = other;
    }
    plan->on_host = keeping->on_host != 0;

    isobit_wave_needs *needs = &plan->needs;
    needs->forward_bytes =
        isobit_wave_pass_bytes(model, (wave_buffer_sizes){.steps = plan->steps}, threads);
    needs->born_bytes =
        isobit_wave_pass_bytes(model, isobit_wave_born_buffers(model, plan->extras), threads);
    if (isobit_max(isobit_max(needs->born_bytes, needs->gradient_bytes), needs->disk_bytes) <
        WAVE_TOO_LARGE)
        return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the run is past the limit of 2^62 bytes");
}
