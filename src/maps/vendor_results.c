/* Keeps a vendor's results for ordinary numbers, and takes the others from the definition. */
#include "maps/envelope.h"
#include "maps/functions.h"

enum { BLOCK = 64 };

#define TOP_BINADE BY_PRECISION(0x1p127F, 0x1p1023) /* a result in it may be one that overflows */
#define HUGE_ANGLE 65536

INLINE int is_normal_below(real x, real limit) {
    return (vabs(x) >= SMALLEST_NORMAL) & (vabs(x) < limit);
}

/* Without branches, so that a loop over it is vectorized. */
INLINE int is_ordinary(real x, real limit, real exponent, real y) {
    int keeps_zero = (x == 0) & (raw_of(y) == raw_of(x));
    return (is_normal_below(x, limit) | (x == 0)) & is_normal_below(exponent, TOP_BINADE) &
           (is_normal_below(y, TOP_BINADE) | keeps_zero);
}

INLINE void store_block(const isobit_map_call *call, int64_t begin, int64_t count,
                        const real *rough, int64_t x_step, const real *exponent,
                        int64_t exponent_step) {
    bool angle = call->formula == ISOBIT_FORMULA_SIN || call->formula == ISOBIT_FORMULA_COS;
    real limit = angle ? HUGE_ANGLE : TOP_BINADE, *y = (real *)call->y + begin;
    const real *x = (const real *)call->x + begin * x_step;
    exponent += begin * exponent_step;
    int all = 1;
    for (int64_t i = 0; i < count; i++)
        all &= is_ordinary(x[i * x_step], limit, exponent[i * exponent_step], rough[i]);
    if (all) memcpy(y, rough, (size_t)count * sizeof *y);
    for (int64_t i = 0; i < count && !all; i++) {
        if (is_ordinary(x[i * x_step], limit, exponent[i * exponent_step], rough[i]))
            y[i] = rough[i];
        else
            VARIANT(isobit_map_range)(call, begin + i, begin + i + 1);
    }
}

void VARIANT(isobit_store_vendor_results)(const isobit_map_call *call, int64_t begin, int64_t end,
                                          const void *rough) {
    static const real no_exponent = 1;
    for (int64_t i = begin; i < end; i += BLOCK) {
        const real *part = (const real *)rough + (i - begin);
        int64_t count = isobit_min(BLOCK, end - i);
        if (call->formula == ISOBIT_FORMULA_POW)
            store_block(call, i, count, part, call->x_step, call->exponent, call->exponent_step);
        else
            store_block(call, i, count, part, 1, &no_exponent, 0);
    }
}
