/* Vectors of real or complex elements, whose results do not depend on the vectors' width. */
#ifndef ISOBIT_NUMERICS_VECTOR_ELEMENTS_H
#define ISOBIT_NUMERICS_VECTOR_ELEMENTS_H

#include "numerics/element.h"
#include "numerics/vector/vector.h"

#define PER_VECTOR (LANES / PARTS) /* elements */
#define PER_LINE (LINE / PARTS)
#define LINE_VECTORS (LINE / LANES)

/* The first `count` elements and no others, or all if there are more. The rest load as 0. */
INLINE vec vload_elements(const element *p, int64_t count) {
    if (count >= PER_VECTOR) return vload((const real *)p);
    return count > 0 ? vload_part((const real *)p, count * PARTS) : vzero();
}

INLINE void vstore_elements(element *p, vec v, int64_t count) {
    if (count >= PER_VECTOR)
        vstore((real *)p, v);
    else if (count > 0)
        vstore_part((real *)p, v, count * PARTS);
}

/* -0 in the lanes of real parts (0) or of imaginary parts (1), and +0 in the others. */
INLINE vmask signs_of_part(int part) {
    vec signs = vzero();
    UNROLL(i, LANES) {
        if (i % 2 == part) signs[i] = (real)-0.0;
    }
    return (vmask)signs;
}

INLINE vec vconjugate(vec v) { return PARTS == 1 ? v : (vec)((vmask)v ^ signs_of_part(1)); }
INLINE vec vtimes_i(vec v) { return (vec)((vmask)vswap_pairs(v) ^ signs_of_part(0)); }

/* One element, ready to multiply vectors. */
typedef struct multiplier {
    vec re, im; /* `im` is negated in the lanes of real parts */
} multiplier;

INLINE multiplier vmultiplier(element a) {
    return (multiplier){vsplat(real_part(a)),
                        (vec)((vmask)vsplat(imaginary_part(a)) ^ signs_of_part(0))};
}

/* With the roundings of `times`. */
INLINE vec vtimes(multiplier a, vec x) {
    return PARTS == 1 ? a.re * x : a.re * x + a.im * vswap_pairs(x);
}

/* sum + a x, as one fma with the real part of `a` and then one with its imaginary part. */
INLINE vec vadd_product(vec sum, multiplier a, vec x) {
    sum = vfma(a.re, x, sum);
    return PARTS == 1 ? sum : vfma(a.im, vswap_pairs(x), sum);
}

/* The same for one element. */
INLINE element add_element_product(element sum, element a, element x) {
    real re = real_fma(real_part(a), real_part(x), real_part(sum));
    if (PARTS == 1) return re;
    real im = real_fma(real_part(a), imaginary_part(x), imaginary_part(sum));
    return make_element(real_fma(-imaginary_part(a), imaginary_part(x), re),
                        real_fma(imaginary_part(a), real_part(x), im));
}

/* Adds the second half of a line's lanes to the first, and so on down to one element. A zero comes
 * out as +0, so it does not matter which lanes were given products of padding. */
INLINE element fold_line(const vec line[LINE_VECTORS]) {
    typedef __typeof__((real)0 + 0) piece __attribute__((vector_size(16), aligned(16)));
    union {
        vec vectors[LINE_VECTORS];
        piece pieces[4];
    } view;
    UNROLL(v, LINE_VECTORS) {
        view.vectors[v] = line[v];
    }
    piece sum = (view.pieces[0] + view.pieces[2]) + (view.pieces[1] + view.pieces[3]);
    real even = CHUNK == 4 ? sum[0] + sum[CHUNK - 2] : sum[0];
    real odd = CHUNK == 4 ? sum[1] + sum[CHUNK - 1] : sum[1];
    return PARTS == 1 ? (even + odd) + 0 : make_element(even + 0, odd + 0);
}

/* A sum of products x y along memory, which starts as {0}. Each of a cache line's lanes has a chain
 * of its own on every instruction set, so term i goes to vector i / PER_VECTOR % LINE_VECTORS. */
typedef struct line_sum {
    vec straight[LINE_VECTORS], crossed[LINE_VECTORS];
} line_sum;

INLINE void add_to_line(line_sum *sum, int64_t vector, vec x, vec y) {
    sum->straight[vector] = vfma(x, y, sum->straight[vector]);
    if (PARTS == 2) sum->crossed[vector] = vfma(x, vswap_pairs(y), sum->crossed[vector]);
}

INLINE element end_line_sum(const line_sum *sum, bool conjugate_x) {
    element straight = fold_line(sum->straight);
    if (PARTS == 1) return straight;
    element crossed = fold_line(sum->crossed);
    real sign = conjugate_x ? -1 : 1;
    return make_element(real_part(straight) - sign * imaginary_part(straight),
                        real_part(crossed) + sign * imaginary_part(crossed));
}

#endif
