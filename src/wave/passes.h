/* The checked calls that reach a kernel, and the passes that serve them. */
#ifndef ISOBIT_WAVE_PASSES_H
#define ISOBIT_WAVE_PASSES_H

#include "wave/shot.h"

/* How a linearization keeps the forward field. Time is cut into segments, whose frames the
 * backward pass has at hand together. */
typedef struct wave_store_plan {
    isobit_wave_needs needs;
    bool bf16, on_host;
    int64_t steps, segment_steps, segments, concurrent_shots;
    int64_t frame_bytes, shot_bytes; /* what is kept of a step, and in memory of a shot */
} wave_store_plan;

struct isobit_wave_linearization {
    wave_model model; /* with copies of the points and the currents; the materials are gone */
    wave_store_plan plan;
    char *kept; /* [shot] of frames or checkpoints */
    int file;   /* or -1 */
    /* If set, a GPU has what `kept` would, and then the coefficients. A pass that cannot reach them
     * there records the field again. */
    isobit_buffer *resident;
};

typedef enum wave_pass_name {
    WAVE_FORWARD,
    WAVE_LINEARIZE,
    WAVE_BACKWARD,
    WAVE_BORN,
    WAVE_SCAN /* of resident arrays, so only a GPU gets it */
} wave_pass_name;

/* Three arrays in the shapes of those of a problem, each of which may be NULL. */
typedef struct wave_directions {
    void *eps_r, *sigma, *currents;
} wave_directions;

/* The points, the currents and their change, the poles' times and `host_weights` are on the host.
 * The other arrays may be on a GPU. */
typedef struct wave_call {
    wave_pass_name pass;
    wave_model model; /* its problem and grid */
    void *traces;     /* for the backward pass, their weights */
    const void *host_weights;
    isobit_wave_forward_args forward;
    wave_directions directions; /* the gradients, or Born's changes */
    double material_peak;       /* of those changes, with conductivity as a step's loss */
    wave_store_plan plan;
    const char *folder;
    isobit_wave_linearization **created;
    const isobit_wave_linearization *linearization;
    const wave_scan *scan;
    wave_range *found;
} wave_call;

isobit_status isobit_wave_dispatch(const wave_call *call, isobit_place place);

typedef isobit_status wave_pass_fn(const wave_call *call, wave_sweep_fn *run_sweep,
                                   isobit_context *context);
wave_pass_fn isobit_wave_run_forward, isobit_wave_run_linearize, isobit_wave_run_backward,
    isobit_wave_run_born;

wave_buffer_sizes isobit_wave_born_buffers(const wave_model *model);
wave_buffer_sizes isobit_wave_gradient_buffers(const wave_store_plan *plan, bool backward);

/* The parts of a linearization's block, and of what its backward pass writes before it is done. */
isobit_wave_linearization *isobit_wave_carve_linearization(isobit_wave_linearization *linearization,
                                                           wave_arena *arena);
wave_directions isobit_wave_carve_gradients(const wave_model *model, wave_arena *arena);

/* Makes the call's linearization and its file, with room for the coefficients and the field. It
 * takes `resident` over. NULL, with a status, if that fails. */
isobit_wave_linearization *isobit_wave_begin_linearization(const wave_call *call,
                                                           isobit_buffer *resident,
                                                           isobit_status *status);

/* Reads or writes the frames of a shot's steps in the file. Returns 0 or an errno. */
int isobit_wave_move_frames(const isobit_wave_linearization *linearization, int64_t shot,
                            int64_t from, int64_t to, void *frames, bool writing);
isobit_status isobit_wave_fail_file(int error);

/* The exponent of a shot's backward field. */
int32_t isobit_wave_weights_exponent(const wave_call *call, int64_t shot);

/* Fills in the shot's second drive for Born's pass, and returns the scattered field's exponent. */
int32_t isobit_wave_load_second_drive(const wave_call *call, const wave_shot *shot);

/* The one that has the call's progress, also where a pass runs as a task. */
static inline isobit_context *wave_call_context(isobit_context *context) {
    return context->within ? context->within->context : context;
}

static inline int64_t wave_trace_bytes(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    return p->shots * p->receivers * p->nt * model->grid.element_bytes;
}

static inline int64_t wave_current_bytes(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    return p->shots * p->sources * p->nt * model->grid.element_bytes;
}

static inline int64_t wave_model_bytes(const wave_model *model) {
    return model->grid.model_cells * model->grid.element_bytes;
}

/* Where a shot's snapshot of the f-th field goes. */
static inline char *wave_snapshot_address(const wave_model *model,
                                          const isobit_wave_forward_args *args, int64_t shot,
                                          int64_t snapshot, int64_t f) {
    int64_t index = shot * args->snapshot_count + snapshot, bytes = wave_model_bytes(model);
    if (args->field_snapshots) return (char *)args->field_snapshots[f] + index * bytes;
    return (char *)args->snapshots + (index * args->snapshot_field_count + f) * bytes;
}

static inline int64_t wave_plain_frame_bytes(const wave_grid *grid) {
    return grid->electric * grid->size * grid->element_bytes;
}

/* Chooses the storage, and works out every pass's needs. */
isobit_status isobit_wave_plan_storage(const wave_model *model, const isobit_wave_keeping *keeping,
                                       const isobit_conditions *conditions, wave_store_plan *plan);

#endif
