/* Which formulas are maps and reductions. A new one joins its enum at the end, so a range of
 * members cannot tell. */
#ifndef ISOBIT_MAPS_LISTS_H
#define ISOBIT_MAPS_LISTS_H

#include <isobit/core.h>
#include <stdbool.h>

#define UNARY_MAPS(X)                                                                              \
    X(EXP, exp)                                                                                    \
    X(LOG, log)                                                                                    \
    X(LOG1P, log1p) X(EXPM1, expm1) X(SQRT, sqrt) X(TANH, tanh) X(SIN, sin) X(COS, cos) X(ERF, erf)

#define REDUCTIONS(X) X(SUM, sum) X(MAX, max) X(LOGSUMEXP, logsumexp) X(SOFTMAX, softmax)

#define OR_IS_FORMULA(NAME, name) || formula == ISOBIT_FORMULA_##NAME

static inline bool isobit_is_unary_map(isobit_formula formula) {
    return false UNARY_MAPS(OR_IS_FORMULA);
}

static inline bool isobit_is_reduction(isobit_formula formula) {
    return false REDUCTIONS(OR_IS_FORMULA);
}

#endif
