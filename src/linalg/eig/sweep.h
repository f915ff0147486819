/* Sweeps of the implicit QR algorithm. A real bulge carries two shifts, and a complex one carries
 * one. Step k of a bulge is a reflector on BULGE_ROWS rows and columns from k on. */
#ifndef ISOBIT_LINALG_EIG_SWEEP_H
#define ISOBIT_LINALG_EIG_SWEEP_H

#include "linalg/eig/schur.h"

#define BULGE_SHIFTS (2 / PARTS)
#define BULGE_ROWS (BULGE_SHIFTS + 1)

/* first + i imaginary and second - i imaginary; or in a complex type, `first` alone. */
typedef struct bulge_shifts {
    element first, second;
    real imaginary;
} bulge_shifts;

/* I - tau (1, v) (1, v)^H with a real tau, so that it is its own inverse. */
typedef struct short_reflector {
    element v[BULGE_SHIFTS];
    element weights[BULGE_SHIFTS]; /* -tau conj(v) */
    real first_weight;             /* -tau */
} short_reflector;

/* One stage of a sweep: a chain of bulges, BULGE_ROWS apart, each takes up to `steps` steps. */
typedef struct chain_stage {
    span active;
    int64_t bulges, steps;
    int64_t lead; /* the first bulge's next step */
    const bulge_shifts *shifts;
    short_reflector *reflectors; /* `steps` for each bulge */
} chain_stage;

static inline span bulge_steps(const chain_stage *stage, int64_t bulge) {
    int64_t from = stage->lead - BULGE_ROWS * bulge;
    int64_t first = stage->active.start, last = stage->active.end - 1;
    return (span){isobit_clamp(from, first, last), isobit_clamp(from + stage->steps, first, last)};
}

/* The diagonal block that holds the bulges throughout a stage. */
static inline span stage_window(const chain_stage *stage) {
    return (span){isobit_max(stage->active.start, bulge_steps(stage, stage->bulges - 1).start - 1),
                  isobit_min(stage->active.end, bulge_steps(stage, 0).end + BULGE_ROWS)};
}

/* Runs a stage within its window of `h`, and stores its reflectors. */
DECLARE_KERNEL(void, isobit_chase_chain, linalg_run *run, const chain_stage *stage, matrix h);
#define chase_chain(run, ...) KERNEL(run, isobit_chase_chain)(run, __VA_ARGS__)

/* Applies those to a matrix with the window's rows (from the left), or with its columns. */
DECLARE_KERNEL(void, isobit_apply_chain, linalg_run *run, const chain_stage *stage,
               isobit_side side, matrix c);
#define apply_chain(run, ...) KERNEL(run, isobit_apply_chain)(run, __VA_ARGS__)

/* Chases `count` bulges through an active block. */
#define sweep_bulges COMPOSITE(isobit_sweep_bulges)
void sweep_bulges(linalg_run *run, const schur_problem *p, span active, const bulge_shifts *shifts,
                  int64_t count);

#endif
