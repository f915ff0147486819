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

/* Minimax fits. 2^r, within 1e-7 for |r| <= 1/2; and log2 of the normal distribution's tail beyond
 * a, for a from 0 to 6, which gives the tail within 5e-8. */
static const real POWER_OF_TWO[] = {
    1, 0x1.62e42ap-1F, 0x1.ebf9bcp-3F, 0x1.c6b752p-5F, 0x1.3cea8ap-7F, 0x1.5bba16p-10F};
static const real LOG2_TAIL[] = {-1,
                                 -0x1.26af18p+0F,
                                 -0x1.d62eb6p-2F,
                                 -0x1.af6b90p-5F,
                                 0x1.e100d6p-8F,
                                 -0x1.823744p-12F,
                                 -0x1.63765ap-14F,
                                 0x1.242a78p-16F,
                                 -0x1.0b9ba6p-20F};

/* 2^(x factor), if that is a normal number. Unlike map_exp it has no branch, so that neighbouring
 * vectors overlap, and it is about half the work. */
INLINE vec quick_power(vec x, real factor) {
    vec rounded = vfma(x, vsplat(factor), vsplat(ROUNDER));
    vec r = vfma(x, vsplat(factor), vsplat(ROUNDER) - rounded);
    return POLYNOMIAL(r, POWER_OF_TWO) * power_of_two(rounded);
}

/* exp(x) for x <= 0, but 0 below -64, which keeps subnormal numbers out of the sums. */
INLINE vec softmax_weight(vec x) {
    return vselect(x < NUMBER(-64), vzero(), quick_power(at_least(x, -64), LOG2_E[0]));
}

/* x times the logistic function of t; or 0, for t below -64. */
INLINE vec gated_by(vec x, vec t) {
    vec power = quick_power(at_most(at_least(t, -64), 64), -LOG2_E[0]);
    return vselect(t < NUMBER(-64), vzero(), x / (NUMBER(1) + power));
}

/* max(x, 0) less |x| times the tail beyond |x|, which counts as 0 from 6 on. */
INLINE vec gelu(vec x) {
    vec a = vselect(vabs(x) < NUMBER(6), vabs(x), vzero());
    return vfma(-a, quick_power(POLYNOMIAL(a, LOG2_TAIL), 1), at_least(x, 0));
}

/* GELU's tanh form has 1 + tanh(u) = 2 / (1 + exp(-2 u)), with 2 u = x (a + b x^2). */
INLINE vec apply_nonlinearity(isobit_nonlinearity which, vec x) {
    const real a = 1.5957691216057308F, b = 0.071354816272600250F;
    if (which == ISOBIT_NONLINEARITY_GELU) return gelu(x);
    if (which == ISOBIT_NONLINEARITY_SILU) return gated_by(x, x);
    return gated_by(x, x * vfma(x * x, vsplat(b), vsplat(a)));
}

#endif
