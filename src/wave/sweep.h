/* What a backend implements: some steps of one shot. The passes are built from such sweeps, and
 * reference.c defines one. */
#ifndef ISOBIT_WAVE_SWEEP_H
#define ISOBIT_WAVE_SWEEP_H

#include "runtime/context.h"
#include "wave/grid.h"

/* The coefficients of a step. Arrays have the grid's precision, and zeros beyond their rows. */
typedef struct wave_medium {
    void *retain[3], *respond[3]; /* [component]: E = retain E + respond curl H (Ca and Cb) */
    void *inverse_mu[3];          /* [component], or NULL for 1 */
    void *strengths[WAVE_MAX_POLES][3];
    double relaxation[WAVE_MAX_POLES];
    /* [axis][0 at the nodes, 1 half a cell on][term][index]. Inside the model it is y = x. */
    void *filters[3][2][WAVE_FILTER_TERMS];
    double courant[3];              /* [axis]: c dt / d, times the stencil's first weight */
    double ratios[WAVE_MAX_RADIUS]; /* the stencil's weights, over its first */
} wave_medium;

/* Sorted by row, and within a row by index. Row (i, j) has points[first[r]] up to
 * points[first[r + 1]], with r = i * axes[1].length + j. */
typedef struct wave_points {
    int64_t count;
    int32_t *first;
    wave_point *points;
} wave_points;

typedef struct wave_sweep {
    const wave_grid *grid;
    const wave_medium *medium;
    void *state;
    int64_t steps;

    double gain;                  /* the power of two that the state is scaled by */
    const wave_points *emitters;  /* the sources, or in a backward pass the receivers */
    const double *signals;        /* [step][emitter], unscaled */
    const wave_points *listeners; /* the others */
    double *samples;              /* [step][listener], unscaled; NULL for none */

    wave_sweep_mode mode;
    /* Step n's frame, a whole array for each component of E, is `frame_step` bytes after that of
     * step n - 1. A recording with no frames only keeps its inverse filters running. */
    char *frames;
    int64_t frame_step;
    bool bf16;
    bool unstretch; /* whether to record E through the inverse of each axis's filter */
    double weight;
    void *(*terms)[3]; /* [0 for the change, 1 for the sum][component] */
} wave_sweep;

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
