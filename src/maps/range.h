/* Applies the functions to a range of an array. */
#ifndef ISOBIT_MAPS_RANGE_H
#define ISOBIT_MAPS_RANGE_H

#include "maps/functions.h"
#include "maps/maps.h"

INLINE vec load_some(const real *p, int64_t left) {
    return left >= LANES ? vload(p) : vload_part(p, left);
}

INLINE void store_some(real *p, vec v, int64_t left) {
    if (left >= LANES)
        vstore(p, v);
    else
        vstore_part(p, v, left);
}

/* Defines an isobit_map_range_fn. */
#define DEFINE_MAP_RANGE(name)                                                                     \
    isobit_map_range_fn name;                                                                      \
    void name(const isobit_map_call *call, int64_t begin, int64_t end) {                           \
        map_range(*call, begin, end);                                                              \
    }

INLINE void map_range(isobit_map_call call, int64_t begin, int64_t end) {
    const real *x = call.x, *exponent = call.exponent;
    real *y = call.y;
#define MAP_CASE(FORMULA, name)                                                                    \
    case ISOBIT_FORMULA_##FORMULA:                                                                 \
        for (int64_t i = begin; i < end; i += LANES)                                               \
            store_some(y + i, vcanonical(map_##name(load_some(x + i, end - i))), end - i);         \
        break;
    switch (call.formula) {
        UNARY_MAPS(MAP_CASE)
    default:
        for (int64_t i = begin; i < end; i += LANES) {
            vec a = call.x_step ? load_some(x + i, end - i) : vsplat(*x);
            vec b = call.exponent_step ? load_some(exponent + i, end - i) : vsplat(*exponent);
            store_some(y + i, vcanonical(map_pow(a, b)), end - i);
        }
    }
#undef MAP_CASE
}

#endif
