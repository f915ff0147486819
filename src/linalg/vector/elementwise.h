/* Passes in which each element has a result of its own. No lane of them is padding: the first and
 * last vectors overlap the others, and a lone element fills a vector. */
#ifndef ISOBIT_LINALG_VECTOR_ELEMENTWISE_H
#define ISOBIT_LINALG_VECTOR_ELEMENTWISE_H

#include "linalg/vector/operations.h"
#include "numerics/vector/elements.h"

typedef enum elementwise {
    SCALE,         /* y = a y */
    SCALE_BY_REAL, /* y = a.re y */
    ADD,           /* y = y + a x */
    COMBINE,       /* y = b y + a x */
    SCALED_COPY,   /* y = a x */
    ADD_TWO,       /* y = y + a x + b w */
    TRANSFORM      /* (x, y) = (a.re x + a.im y, b.re x + b.im y) */
} elementwise;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it lives in registers */
typedef struct pass {
    elementwise kind; /* a constant */
    multiplier a, b;
    element *x, *y;
    const element *w; /* it has x's increment */
} pass;

typedef struct new_values {
    vec x, y;
} new_values;

/* One element in every place. */
INLINE vec vrepeat(const element *p) {
#if ISOBIT_IS_COMPLEX && !ISOBIT_IS_SCALAR && defined(__AVX512F__) && ISOBIT_REAL_BITS == 64
    return _mm512_broadcast_f64x2(_mm_loadu_pd((const real *)p));
#elif ISOBIT_IS_COMPLEX && ISOBIT_REAL_BITS == 64
    const real *from[] = {(const real *)p, (const real *)p};
    return vload_chunks(from, 0);
#else
    if (PARTS == 1) return vsplat(real_part(*p));
    uint64_t bits = 0;
    __builtin_memcpy(&bits, p, sizeof *p);
    return (vec)((uint64_t __attribute__((vector_size(sizeof(vec))))){0} + bits);
#endif
}

INLINE vec load_lanes(const element *p, bool lone) {
    return lone ? vrepeat(p) : vload((const real *)p);
}

INLINE void store_lanes(element *p, vec v, bool lone) {
    v = vcanonical(v);
    if (lone)
        __builtin_memcpy(p, &v, sizeof *p);
    else
        vstore((real *)p, v);
}

INLINE new_values compute_at(const pass *it, int64_t in_x, int64_t in_y, bool lone) {
    vec x = vzero(), y = vzero();
    if (it->kind > SCALE_BY_REAL) x = load_lanes(it->x + in_x, lone);
    if (it->kind != SCALED_COPY) y = load_lanes(it->y + in_y, lone);
    switch (it->kind) {
    case SCALE: return (new_values){x, vtimes(it->a, y)};
    case SCALE_BY_REAL: return (new_values){x, it->a.re * y};
    case ADD: return (new_values){x, vadd_product(y, it->a, x)};
    case COMBINE: return (new_values){x, vadd_product(vtimes(it->b, y), it->a, x)};
    case SCALED_COPY: return (new_values){x, vtimes(it->a, x)};
    case ADD_TWO:
        y = vadd_product(y, it->a, x);
        return (new_values){x, vadd_product(y, it->b, load_lanes(it->w + in_x, lone))};
    default: return (new_values){vfma(it->a.re, x, it->a.im * y), vfma(it->b.re, x, it->b.im * y)};
    }
}

INLINE void store_at(const pass *it, int64_t in_x, int64_t in_y, new_values values, bool lone) {
    if (it->kind == TRANSFORM) store_lanes(it->x + in_x, values.x, lone);
    store_lanes(it->y + in_y, values.y, lone);
}

/* With AVX2, making NaNs canonical takes as long as a complex product, and looking for them less.
 */
INLINE bool is_free_of_nans(const new_values values[4]) {
#if defined(__AVX2__) && !defined(__AVX512F__) && !ISOBIT_IS_SCALAR
    return !X86(movemask)(X86(or)(X86(cmp)(values[0].y, values[1].y, _CMP_UNORD_Q),
                                  X86(cmp)(values[2].y, values[3].y, _CMP_UNORD_Q)));
#else
    return (void)values, false;
#endif
}

/* Both ends are computed before anything is stored. Between them, y's stores are aligned. */
INLINE void run_pass(pass it, int64_t n, int64_t x_step, int64_t y_step) {
    if (n < PER_VECTOR || x_step != 1 || y_step != 1) {
        for (int64_t in_x = 0, in_y = 0; n > 0; n--, in_x += x_step, in_y += y_step)
            store_at(&it, in_x, in_y, compute_at(&it, in_x, in_y, true), true);
        return;
    }
    const int64_t last = n - PER_VECTOR;
    const new_values head = compute_at(&it, 0, 0, false), tail = compute_at(&it, last, last, false);
    int64_t i = PER_VECTOR;
    if (n >= 8 * PER_VECTOR) {
        i -= (int64_t)((uintptr_t)it.y % sizeof(vec) / sizeof(element));
        for (; i + 3 * PER_VECTOR < last; i += 4 * PER_VECTOR) {
            new_values values[4];
            UNROLL(v, 4) {
                values[v] = compute_at(&it, i + v * PER_VECTOR, i + v * PER_VECTOR, false);
            }
            if (it.kind != TRANSFORM && __builtin_expect(is_free_of_nans(values), true)) {
                UNROLL(v, 4) vstore((real *)(it.y + i + v * PER_VECTOR), values[v].y);
                continue;
            }
            UNROLL(v, 4) {
                store_at(&it, i + v * PER_VECTOR, i + v * PER_VECTOR, values[v], false);
            }
        }
    }
    for (; i < last; i += PER_VECTOR) store_at(&it, i, i, compute_at(&it, i, i, false), false);
    store_at(&it, 0, 0, head, false);
    store_at(&it, last, last, tail, false);
}

/* Fills the lanes past `count` elements with NaNs, which unlike zeros signal in no product. */
INLINE vec pad_quietly(vec v, int64_t count) {
    static const real_bits ones[2 * LANES] = {[(LANES)... 2 * LANES - 1] = ~(real_bits)0};
    const real *fill = (const real *)ones + LANES - isobit_min(count, PER_VECTOR) * PARTS;
    return (vec)((vmask)v | (vmask)vload(fill));
}

/* The vector or its conjugate, with adjacent elements: in place if it can be, or else in `room`. */
INLINE element *contiguous(int64_t n, isobit_vector v, bool conjugated, element *room) {
    if (PARTS == 1) conjugated = false;
    if (v.increment == 1 && !conjugated) return v.data;
    for (int64_t i = 0; i < n; i++)
        room[i] = conjugated ? conjugate(*element_at(v, i)) : *element_at(v, i);
    return room;
}

#endif
