/* What a backend implements: some steps of one shot. The passes are built from such sweeps, and
 * reference.c defines one. */
#ifndef ISOBIT_WAVE_SWEEP_H
#define ISOBIT_WAVE_SWEEP_H

#include "runtime/context.h"
#include "wave/mirrors.h"

/* The coefficients of a step. Arrays have the grid's precision, and zeros beyond their rows. */
typedef struct wave_medium {
    void *retain[3], *respond[3]; /* [component]: E = retain E + respond curl H (Ca and Cb) */
    void *inverse_mu[3];          /* [component], or NULL for 1 */
    void *magnetic_retain[3];     /* likewise, for H with magnetic loss (Da) */
    void *strengths[WAVE_MAX_POLES][3];
    double relaxation[WAVE_MAX_POLES];
    /* [axis][0 at the nodes, 1 half a cell on][term][index]. Inside the model it is y = x. */
    void *filters[3][2][WAVE_FILTER_TERMS];
    double courant[3];              /* [axis]: c dt / d, times the stencil's first weight */
    double ratios[WAVE_MAX_RADIUS]; /* the stencil's weights, over its first */
    /* If set, equal rows of the whole arrays above are stored once, and this has each row's offset.
     * Layered ground then keeps its coefficients in the cache. */
    int64_t *row_offsets;
    wave_mirrors *mirrors; /* NULL unless the grid is mirrored */
} wave_medium;

/* Where row (i, j) starts in the medium's whole arrays. */
static inline int64_t wave_medium_row(const wave_grid *grid, const wave_medium *medium, int64_t i,
                                      int64_t j) {
    return medium->row_offsets ? medium->row_offsets[i * grid->axes[1].length + j]
                               : wave_offset(grid, i, j, 0);
}

/* A point's `component` is E's, or this much more for H's. */
enum { WAVE_ON_H = 3 };

/* Sorted by row, and within a row by index. Row (i, j) has points[first[r]] up to
 * points[first[r + 1]], with r = i * axes[1].length + j. */
typedef struct wave_points {
    int64_t count;
    int32_t *first;
    wave_point *points;
    bool magnetic; /* whether any is on H */
} wave_points;

/* The resistances of voltage sources. */
typedef struct wave_resistors {
    const wave_points *points; /* NULL for none */
    double
        *losses; /* [point]: what a step adds to eps_r there; an edge's first point has its sum */
    double *old; /* [point]: room for E from before a step */
} wave_resistors;

/* A field at consecutive steps. A frame has a whole array for each component of E, and then if it
 * is `magnetic` for each of H. */
typedef struct wave_frames {
    char *data; /* the frame of step `step`, or NULL for none */
    int64_t step, stride;
    bool bf16, magnetic;
} wave_frames;

static inline char *wave_in_frame(const wave_grid *grid, const wave_frames *frames, int64_t step,
                                  int half, int c, int64_t at) {
    int64_t array =
        (half == WAVE_H ? grid->electric : 0) + c - wave_first_component(grid->mode, half);
    return frames->data + (step - frames->step) * frames->stride +
           (array * grid->size + at) * (frames->bf16 ? 2 : grid->element_bytes);
}

/* The materials that the scheme is linear in. Pole p's strength is WAVE_BY_POLE + p. */
enum {
    WAVE_BY_EPS,
    WAVE_BY_SIGMA,
    WAVE_BY_MU,
    WAVE_BY_POLE,
    WAVE_MATERIALS = WAVE_BY_POLE + WAVE_MAX_POLES
};

/* Whole arrays, by [material][component], which start at zero. eps_r's and sigma's are always set.
 * A pole's memory is its polarization at a strength of 1, and mu_r's the frame of the step before.
 */
typedef struct wave_terms {
    void *arrays[WAVE_MATERIALS][3], *memories[WAVE_MATERIALS][3];
} wave_terms;

/* `steps` steps from step `first`, by which the tables and the frames are indexed. */
typedef struct wave_sweep {
    const wave_grid *grid;
    const wave_medium *medium;
    void *state;
    int64_t first, steps;

    double gain;                  /* the power of two that the state is scaled by */
    const wave_points *emitters;  /* the sources, or in a backward pass the receivers */
    const double *signals;        /* [step][emitter], unscaled; NULL for none */
    const wave_points *listeners; /* the others */
    double *samples;              /* [step][listener], unscaled; NULL for none */
    wave_resistors resistors;

    /* If `changes` is set, they scatter the `incident` field into this one. */
    const wave_terms *changes;
    wave_frames incident;

    /* The field times `weight` goes to the `plain` frames as it is, and to the `recording` through
     * the inverse of each axis's filter. Those filters run if `unstretches`, even with no frames.
     */
    double weight;
    wave_frames plain, recording;
    bool unstretches;

    /* If `sums` is set, the field's correlations with the `forward` frames are added to them. With
     * no frames, the forward field is at rest. */
    const wave_terms *sums;
    wave_frames forward;
} wave_sweep;

/* Whether a step does more than the curls and the points. */
static inline bool wave_has_derivative_work(const wave_sweep *sweep) {
    return sweep->changes || sweep->plain.data || sweep->unstretches || sweep->sums;
}

/* Reports one unit of work for each cell and step. Like every step of a pass, it does nothing once
 * the call has stopped, so a pass checks only where it would read a result. */
typedef void wave_sweep_fn(const wave_sweep *sweep, isobit_context *context);

/* What a task on rows may take: four rows of doubles. */
static inline int64_t wave_scratch_bytes(const wave_grid *grid) {
    return 4 * grid->pitch * (int64_t)sizeof(double);
}

/* Runs the pass that a kernel was called for, with the kernel's sweeps. */
isobit_status isobit_wave_run(const void *call, wave_sweep_fn *run_sweep, isobit_context *context);

#endif
