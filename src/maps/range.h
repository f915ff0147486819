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

/* A range of a call, whether it is strided or not, through that function. */
INLINE void map_any_range(isobit_map_range_fn *range, const isobit_map_call *call, int64_t begin,
                          int64_t end) {
    if (call->strided)
        VARIANT_FOR(isobit_map_strided_range, scalar)(range, call, begin, end);
    else
        range(call, begin, end);
}

INLINE vec load_operand(const void *p, int64_t step, int64_t i, int64_t left) {
    return step ? load_some((const real *)p + i, left) : vsplat(*(const real *)p);
}

/* Vectors that go through a function together, so that each fills the waits of the others. */
#if !ISOBIT_IS_SCALAR && REGISTERS == 32
#define ABREAST 4
#else
#define ABREAST 1
#endif

/* The whole chain of a power is longer than a CPU looks ahead, so a batch of whole vectors takes
 * all its logarithms first. Returns where it stopped, which is at once if the first is not plain.
 */
INLINE int64_t map_plain_powers(isobit_map_call call, int64_t begin, int64_t end) {
    enum { BATCH = 16 };
    vec high[BATCH], low[BATCH];
    int64_t count = 0, i = begin;
    vec half = vabs(load_operand(call.exponent, 0, 0, LANES)) * NUMBER(0.5);
    bool is_even = !call.exponent_step && vall(is_whole(half)); /* then the sign plays no part */
    for (; count < BATCH && i + ABREAST * LANES <= end; count += ABREAST, i += ABREAST * LANES) {
        vec x[ABREAST];
        bool is_plain = true;
        UNROLL(v, ABREAST) {
            const int64_t at = i + v * LANES;
            x[v] = load_operand(call.x, call.x_step, at, LANES);
            if (is_even) x[v] = vabs(x[v]);
            is_plain &=
                is_plain_power(x[v], load_operand(call.exponent, call.exponent_step, at, LANES));
        }
        if (!is_plain) break;
        UNROLL(v, ABREAST) high[count + v] = long_log(x[v], true, &low[count + v]);
    }
    for (int64_t v = 0; v < count; v++, begin += LANES) {
        vec y = load_operand(call.exponent, call.exponent_step, begin, LANES);
        vstore((real *)call.y + begin, long_exp(y, high[v], low[v]));
    }
    return begin;
}

/* Powers go in batches where they can. */
#define BINARY_CASE(FORMULA, name, ...)                                                            \
    case ISOBIT_FORMULA_##FORMULA:                                                                 \
        for (int64_t i = begin, next = 0; i < end; i = next) {                                     \
            bool batches = LANES > 1 && ISOBIT_FORMULA_##FORMULA == ISOBIT_FORMULA_POW;            \
            next = batches ? map_plain_powers(call, i, end) : i;                                   \
            if (next > i) continue;                                                                \
            vec a = load_operand(call.x, call.x_step, i, end - i);                                 \
            vec b = load_operand(call.exponent, call.exponent_step, i, end - i);                   \
            store_some(y + i, vcanonical(map_##name(a, b)), end - i);                              \
            next += LANES;                                                                         \
        }                                                                                          \
        break;

INLINE void map_range(isobit_map_call call, int64_t begin, int64_t end) {
    const real *x = call.x;
    real *y = call.y;
#define MAP_CASE(FORMULA, name, ...)                                                               \
    case ISOBIT_FORMULA_##FORMULA:                                                                 \
        for (; ABREAST > 1 && begin + ABREAST * LANES <= end; begin += ABREAST * LANES) {          \
            vec results[ABREAST];                                                                  \
            UNROLL(v, ABREAST) results[v] = map_##name(vload(x + begin + v * LANES));              \
            UNROLL(v, ABREAST) vstore(y + begin + v * LANES, vcanonical(results[v]));              \
        }                                                                                          \
        for (int64_t i = begin; i < end; i += LANES)                                               \
            store_some(y + i, vcanonical(map_##name(load_some(x + i, end - i))), end - i);         \
        break;
    switch (call.formula) {
        ISOBIT_UNARY_MAPS(MAP_CASE)
        ISOBIT_BINARY_MAPS(BINARY_CASE)
    default: break;
    }
#undef MAP_CASE
}

#endif
