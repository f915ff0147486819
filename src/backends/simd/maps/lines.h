/* Reduces the lines along the middle axis of an array, for the formulas that are built on that. */
#ifndef ISOBIT_SIMD_MAPS_LINES_H
#define ISOBIT_SIMD_MAPS_LINES_H

#include "maps/range.h"

#define LINE_OP_OF(MEMBER, ...) LINE_##MEMBER,

typedef enum line_op {
    ISOBIT_EXACT_FOLDS(LINE_OP_OF) /* LINE_MAX and its like */
    LINE_SUM,
    LINE_SUM_OF_EXPS,   /* of x less its line's shift */
    LINE_SUM_OF_SQUARES /* likewise, each rounded before it is added */
} line_op;

/* No size is zero. */
typedef struct lines {
    int64_t outer, length, inner;
    const real *x;
    real *runs;                          /* run_elements of workspace */
    const isobit_strided_lines *strided; /* if set, in place of x, with an `inner` of 1 */
} lines;

INLINE int64_t run_elements(const lines *it) {
    return it->length > ISOBIT_RUN
               ? it->outer * isobit_divide_up(it->length, ISOBIT_RUN) * it->inner
               : 0;
}

/* The threads that pay for a pass over so many elements. */
INLINE int64_t threads_for_pass(const isobit_context *context, int64_t elements) {
    return isobit_useful_threads(context, (double)elements, 65536);
}

#define reduce_adjacent VARIANT(isobit_reduce_adjacent)
#define reduce_spaced VARIANT(isobit_reduce_spaced)

/* reduce_lines for an `inner` of 1, and for a larger one. */
isobit_status reduce_adjacent(const lines *it, line_op op, const real *shifts, real *y,
                              int64_t threads, isobit_context *context);
isobit_status reduce_spaced(const lines *it, line_op op, const real *shifts, real *y,
                            int64_t threads, isobit_context *context);

/* `shifts` and `y` have an element for each line. It needs no scratch, and reports one unit of work
 * for each element. */
INLINE isobit_status reduce_lines(const lines *it, line_op op, const real *shifts, real *y,
                                  isobit_context *context) {
    int64_t threads = threads_for_pass(context, it->outer * it->length * it->inner *
                                                    (op == LINE_SUM_OF_EXPS ? 4 : 1));
    return (it->inner > 1 ? reduce_spaced : reduce_adjacent)(it, op, shifts, y, threads, context);
}

#endif
