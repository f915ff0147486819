/* The steps that the references and the kernels share, on vectors or on single numbers as in
 * maps/functions.h. */
#ifndef ISOBIT_ATTENTION_FUNCTIONS_H
#define ISOBIT_ATTENTION_FUNCTIONS_H

#include <isobit/attention.h>

#include "maps/functions.h"

/* A sum along a row is dealt to this many chains, term i to chain i % CHAINS. Each starts at +0. */
#define CHAINS 16

/* Adds the second half of the chains to the first, until one is left. */
INLINE real join_chains(real chains[CHAINS]) {
    UNROLL(level, 4) {
        UNROLL(i, CHAINS / 2 >> level) {
            chains[i] += chains[i + (CHAINS / 2 >> level)];
        }
    }
    return chains[0];
}

INLINE real inverse_deviation(real squares, int64_t count, real epsilon) {
    return 1 / real_sqrt(squares / (real)count + epsilon);
}

/* x times the logistic function of t. */
INLINE vec gated_by(vec x, vec t) { return x / (NUMBER(1) + map_exp(-t)); }

/* GELU's tanh form has 1 + tanh(u) = 2 / (1 + exp(-2 u)), with 2 u = x (a + b x^2). */
INLINE vec apply_nonlinearity(isobit_nonlinearity which, vec x) {
    const real root_half = 0.70710678118654752F, a = 1.5957691216057308F, b = 0.071354816272600250F;
    if (which == ISOBIT_NONLINEARITY_SILU) return gated_by(x, x);
    if (which == ISOBIT_NONLINEARITY_GELU_TANH)
        return gated_by(x, x * vfma(x * x, vsplat(b), vsplat(a)));
    vec half = x * NUMBER(0.5);
    return vfma(half, map_erf(x * vsplat(root_half)), half);
}

/* exp(x) for x <= 0, but 0 below -64, which keeps subnormal numbers out of the sums. */
INLINE vec softmax_weight(vec x) {
    vec kept = at_least(x, -64);
    vec rounded = vfma(kept, vsplat(LOG2_E[0]), vsplat(ROUNDER)), n = rounded - vsplat(ROUNDER);
    vec r = vfma(n, vsplat(-LN2[1]), vfma(n, vsplat(-LN2[0]), kept));
    return vselect(x < NUMBER(-64), vzero(), exp_near_zero(r) * power_of_two(rounded));
}

#endif
