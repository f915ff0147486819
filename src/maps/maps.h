/* Checked maps and reductions, as backends receive them. */
#ifndef ISOBIT_MAPS_MAPS_H
#define ISOBIT_MAPS_MAPS_H

#include <isobit/maps.h>

#include "maps/formulas.h"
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

typedef struct isobit_map_call {
    isobit_formula formula;
    isobit_precision precision;
    int64_t count;
    const void *x, *exponent;
    int64_t x_step, exponent_step; /* for pow, 0 or 1 */
    void *y;
} isobit_map_call;

/* Elements `begin` to `end` of a map, on this thread. Its stem is isobit_map_range. */
typedef void isobit_map_range_fn(const isobit_map_call *call, int64_t begin, int64_t end);

typedef struct isobit_reduce_call {
    isobit_formula formula;
    isobit_precision precision;
    int64_t outer, length, inner;
    const void *x;
    void *y;
} isobit_reduce_call;

#endif
