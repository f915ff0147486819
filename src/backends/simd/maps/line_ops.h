/* The steps of each line_op. */
#ifndef ISOBIT_SIMD_MAPS_LINE_OPS_H
#define ISOBIT_SIMD_MAPS_LINE_OPS_H

#include "backends/simd/maps/lines.h"

#define START_OF_FOLD(MEMBER, name, ...)                                                           \
    if (op == LINE_##MEMBER) return empty_##name();
INLINE vec start_of(line_op op) {
    ISOBIT_EXACT_FOLDS(START_OF_FOLD)
    return vzero();
}

#define COMBINE_FOLD(MEMBER, name, ...)                                                            \
    if (op == LINE_##MEMBER) return fold_##name(so_far, x);
INLINE vec combine(line_op op, vec so_far, vec x, vec shift) {
    ISOBIT_EXACT_FOLDS(COMBINE_FOLD)
    if (op == LINE_SUM) return so_far + x;
    vec centred = x - shift;
    if (op == LINE_SUM_OF_EXPS) return so_far + map_exp(centred);
    return so_far + centred * centred;
}

#define EACH_LINE_OP(X) ISOBIT_EXACT_FOLDS(X) X(SUM, ) X(SUM_OF_EXPS, ) X(SUM_OF_SQUARES, )

/* What combines the results of a line's runs. */
INLINE line_op op_for_runs(line_op op) { return op < LINE_SUM ? op : LINE_SUM; }

#endif
