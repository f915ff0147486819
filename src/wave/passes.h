/* The checked calls that reach a kernel, and the passes that serve them. */
#ifndef ISOBIT_WAVE_PASSES_H
#define ISOBIT_WAVE_PASSES_H

#include "wave/shot.h"

/* How a linearization keeps the forward field. Time is cut into segments, whose frames the
 * backward pass has at hand together. */
typedef struct wave_store_plan {
    isobit_wave_needs needs;
    bool bf16, on_host;
    wave_extras extras; /* that the backward pass can give gradients by */
    int64_t steps, segment_steps, segments, concurrent_shots;
    int64_t checkpoint_bytes;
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
    WAVE_HESSIAN,
    WAVE_SCAN /* of resident arrays, so only a GPU gets it */
} wave_pass_name;

/* The points, the currents and their change, the poles' times and `host_weights` are on the host.
 * The other arrays may be on a GPU. */
typedef struct wave_call {
    wave_pass_name pass;
    wave_model model; /* its problem and grid */
    void *traces;     /* for the backward pass, their weights */
    const void *host_weights;
    isobit_wave_forward_args forward;
    wave_directions directions; /* the gradients, or the changes */
    wave_directions products;   /* of the Hessian and the changes */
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
    isobit_wave_run_born, isobit_wave_run_hessian;

/* Builds the call's model, and runs the pass on it with `job`. */
isobit_status isobit_wave_build_and_run(const wave_call *call, wave_pass pass,
                                        wave_sweep_fn *run_sweep, isobit_context *context);

wave_buffer_sizes isobit_wave_born_buffers(const wave_model *model, wave_extras extras);
wave_buffer_sizes isobit_wave_hessian_buffers(const wave_call *call);
wave_buffer_sizes isobit_wave_gradient_buffers(const wave_store_plan *plan, bool backward);

/* The parts of a linearization's block, and of what its backward pass writes before it is done. */
isobit_wave_linearization *isobit_wave_carve_linearization(isobit_wave_linearization *linearization,
                                                           wave_arena *arena);
wave_directions isobit_wave_carve_gradients(const wave_model *model, wave_extras extras,
                                            wave_arena *arena);

/* Zeroed gradients in one block, of which those are set that `wanted` has. NULL without memory. */
char *isobit_wave_new_gradients(const wave_model *model, wave_directions wanted,
                                wave_directions *gradients, isobit_context *context);
void isobit_wave_copy_gradients(const wave_model *model, wave_directions to, wave_directions from);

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

/* A field and what it scatters run in turns of this many steps. */
enum { WAVE_TURN_STEPS = 16 };

/* Runs `incident`, which is a forward sweep if it emits from the shot's sources, and `scattered`
 * from step `from` up to `to`. `frames` has room for a turn's, after that of the step before. */
void isobit_wave_scatter(wave_shot *shot, wave_sweep incident, wave_sweep scattered, char *frames,
                         int64_t from, int64_t to);

/* The one that has the call's progress, also where a pass runs as a task. */
static inline isobit_context *wave_call_context(isobit_context *context) {
    return context->within ? context->within->context : context;
}

static inline int64_t wave_trace_bytes(const wave_model *model) {
    const isobit_wave_problem *p = &model->problem;
    return p->shots * p->receivers * p->nt * model->grid.element_bytes;
}

static inline int64_t wave_current_bytes(const wave_model *model) {
    return wave_parameter_bytes(model, WAVE_PARAMETERS - 1);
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

static inline int64_t wave_frame_bytes(const wave_grid *grid, bool magnetic, bool bf16) {
    int arrays = grid->electric + (magnetic ? wave_components(grid->mode, WAVE_H) : 0);
    return arrays * grid->size * (bf16 ? 2 : grid->element_bytes);
}

/* What a pass with these buffers allocates, its coefficients included. */
int64_t isobit_wave_pass_bytes(const wave_model *model, wave_buffer_sizes buffers, int64_t threads);

/* Chooses the storage, and works out every pass's needs. */
isobit_status isobit_wave_plan_storage(const wave_model *model, const isobit_wave_keeping *keeping,
                                       const isobit_conditions *conditions, wave_store_plan *plan);

#endif
