/* Checked maps and reductions, as backends receive them. */
#ifndef ISOBIT_MAPS_MAPS_H
#define ISOBIT_MAPS_MAPS_H

#include <isobit/maps.h>

#include "maps/formulas.h"
#include "numerics/layout.h"
#include "numerics/order.h"
#include "runtime/formula_row.h"
#include "runtime/sizes.h"

ISOBIT_MAPS_FORMULAS(ISOBIT_DECLARE_REFERENCE)

static inline bool isobit_is_unary_map(isobit_formula formula) {
    return isobit_formula_form(formula) == ISOBIT_FORM_MAP;
}

static inline bool isobit_is_reduction(isobit_formula formula) {
    isobit_form form = isobit_formula_form(formula);
    return form == ISOBIT_FORM_REDUCTION || form == ISOBIT_FORM_NORMALIZATION;
}

typedef struct isobit_strided {
    isobit_precision type;
    char *data;
    isobit_layout layout;
} isobit_strided;

static inline isobit_elements elements_of(const isobit_strided *x, int64_t first, int64_t count) {
    return (isobit_elements){x->type, x->data, &x->layout, first, count};
}

enum { MAP_Y, MAP_X, MAP_SECOND, MAP_ARRAYS };

/* Arrays are contiguous and of the call's precision, unless `strided` is set. Only a backend that
 * reads strides is offered such a call. */
typedef struct isobit_map_call {
    isobit_formula formula;
    isobit_precision precision;
    int64_t count;
    const void *x, *exponent;      /* the second is NULL in a map of one argument */
    int64_t x_step, exponent_step; /* in a map of two, 0 or 1 */
    void *y;
    const isobit_strided *strided; /* by MAP_Y, MAP_X and MAP_SECOND */
} isobit_map_call;

/* Elements `begin` to `end` of a contiguous map, on this thread. Its stem is isobit_map_range. */
typedef void isobit_map_range_fn(const isobit_map_call *call, int64_t begin, int64_t end);

/* The same for a strided one, through `range`. */
typedef void isobit_map_strided_fn(isobit_map_range_fn *range, const isobit_map_call *call,
                                   int64_t begin, int64_t end);
ISOBIT_DECLARE_VARIANTS(isobit_map_strided_fn, isobit_map_strided_range, scalar, ISOBIT_REAL_TYPES)

/* Term l of line i is at data + isobit_offset_of(starts, i) + isobit_offset_of(terms, l). */
typedef struct isobit_strided_lines {
    isobit_precision type;
    char *data;
    isobit_layout starts, terms;
} isobit_strided_lines;

static inline isobit_elements isobit_terms_of(const isobit_strided_lines *lines, int64_t line,
                                              int64_t first, int64_t count) {
    return (isobit_elements){lines->type, lines->data + isobit_offset_of(&lines->starts, line),
                             &lines->terms, first, count};
}

/* The lines along the middle axis of a contiguous array; or `outer` strided lines, with an `inner`
 * of 1. */
typedef struct isobit_reduce_call {
    isobit_formula formula;
    isobit_precision precision;
    int64_t outer, length, inner;
    const void *x;
    void *y;
    const isobit_strided_lines *strided_x, *strided_y; /* both or neither */
} isobit_reduce_call;

/* The terms that its passes read. */
static inline double isobit_reduce_work(const isobit_reduce_call *call) {
    int passes = call->formula == ISOBIT_FORMULA_SOFTMAX     ? 3
                 : call->formula == ISOBIT_FORMULA_LOGSUMEXP ? 2
                                                             : 1;
    return (double)call->outer * (double)call->length * (double)call->inner * passes;
}

#endif
