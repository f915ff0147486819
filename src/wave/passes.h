/* The checked calls that reach a kernel, and the passes that serve them. */
#ifndef ISOBIT_WAVE_PASSES_H
#define ISOBIT_WAVE_PASSES_H

#include "wave/shot.h"

/* How a linearization keeps the forward field. Time is cut into segments, whose frames the
 * backward pass has at hand together. */
typedef struct wave_store_plan {
    isobit_wave_needs needs;
    bool bf16;
    int64_t steps, segment_steps, segments, lanes;
    int64_t frame_bytes, shot_bytes; /* what is kept of a step, and in memory of a shot */
} wave_store_plan;

struct isobit_wave_linearization {
    wave_model model; /* with copies of the points and the currents; the materials are gone */
    wave_store_plan plan;
    char *kept; /* [shot] of frames or checkpoints */
    int file;   /* or -1 */
};

typedef enum wave_pass_name {
    WAVE_FORWARD,
    WAVE_LINEARIZE,
    WAVE_BACKWARD,
    WAVE_BORN
} wave_pass_name;

/* Three arrays in the shapes of those of a problem, each of which may be NULL. */
typedef struct wave_directions {
    void *eps_r, *sigma, *currents;
} wave_directions;

typedef struct wave_call {
    wave_pass_name pass;
    wave_model model; /* its problem and grid */
    void *traces;     /* for the backward pass, their weights */
    isobit_wave_forward_args forward;
    wave_directions directions; /* the gradients, or Born's changes */
    double material_peak;       /* of those changes, with conductivity as a step's loss */
    wave_store_plan plan;
    const char *folder;
    isobit_wave_linearization **created;
    const isobit_wave_linearization *linearization;
} wave_call;

typedef isobit_status wave_pass_fn(const wave_call *call, wave_engine *engine, wave_team *team);
wave_pass_fn isobit_wave_run_forward, isobit_wave_run_linearize, isobit_wave_run_backward,
    isobit_wave_run_born;

wave_outfit isobit_wave_born_outfit(const wave_model *model);
wave_outfit isobit_wave_gradient_outfit(const wave_store_plan *plan, bool backward);

/* The parts of a linearization's block, and of what its backward pass writes before it is done. */
isobit_wave_linearization *isobit_wave_carve_linearization(isobit_wave_linearization *it,
                                                           wave_arena *arena);
wave_directions isobit_wave_carve_gradients(const wave_model *model, wave_arena *arena);

static inline int64_t wave_trace_bytes(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    return p->shots * p->receivers * p->nt * model->grid.element_bytes;
}

static inline int64_t wave_current_bytes(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    return p->shots * p->sources * p->nt * model->grid.element_bytes;
}

static inline int64_t wave_scratch_bytes(const wave_grid *grid) {
    return 4 * grid->pitch * (int64_t)sizeof(double);
}

/* Chooses the storage, and works out every pass's needs. */
isobit_status isobit_wave_plan_storage(const wave_model *model, const isobit_wave_keeping *keeping,
                                       const isobit_conditions *conditions, wave_store_plan *plan);

#endif
