/* The operations on vectors that have no result. */
#include <string.h>

#include "linalg/vector/elementwise.h"

static void copy(int64_t n, isobit_vector x, isobit_vector y, void *unused) {
    (void)unused;
    if (x.increment == 1 && y.increment == 1) {
        if (n) memmove(y.data, x.data, n * sizeof(element));
        return;
    }
    int64_t i = 0;
    for (; i + 4 <= n; i += 4) {
        UNROLL(k, 4) {
            memmove(element_at(y, i + k), element_at(x, i + k), sizeof(element));
        }
    }
    for (; i < n; i++) memmove(element_at(y, i), element_at(x, i), sizeof(element));
}

static void swap(int64_t n, isobit_vector x, isobit_vector y, void *unused) {
    (void)unused;
    if (x.increment == 1 && y.increment == 1 && n > 4) {
        VARIANT(isobit_swap_vectors)(n, x.data, y.data);
        return;
    }
    for (int64_t i = 0; i < n; i++) {
        element held = *element_at(x, i);
        *element_at(x, i) = *element_at(y, i);
        *element_at(y, i) = held;
    }
}

static void scale(int64_t n, isobit_vector x, isobit_vector y, void *factor) {
    const element alpha = *(const element *)factor;
    (void)x;
    if (alpha != 1)
        run_pass((pass){SCALE, .a = vmultiplier(alpha), .y = y.data}, n, 1, y.increment);
}

static void scale_by_real(int64_t n, isobit_vector x, isobit_vector y, void *factor) {
    const real alpha = *(const real *)factor;
    (void)x;
    if (alpha != 1)
        run_pass((pass){SCALE_BY_REAL, .a.re = vsplat(alpha), .y = y.data}, n, 1, y.increment);
}

static void add(int64_t n, isobit_vector x, isobit_vector y, void *factor) {
    const element alpha = *(const element *)factor;
    if (alpha != 0)
        run_pass((pass){ADD, .a = vmultiplier(alpha), .x = x.data, .y = y.data}, n, x.increment,
                 y.increment);
}

static void transform(int64_t n, isobit_vector x, isobit_vector y, void *factors) {
    const real *by = factors;
    multiplier top = {vsplat(by[0]), vsplat(by[1])}, bottom = {vsplat(by[2]), vsplat(by[3])};
    run_pass((pass){TRANSFORM, top, bottom, .x = x.data, .y = y.data}, n, x.increment, y.increment);
}

void VARIANT(isobit_combine_vectors)(int64_t n, element alpha, isobit_vector x, element beta,
                                     isobit_vector y) {
    const multiplier a = vmultiplier(alpha), b = vmultiplier(beta);
    if (alpha == 0 && beta == 0) {
        for (int64_t i = 0; i < n; i++) *element_at(y, i) = 0;
    } else if (alpha == 0) {
        scale(n, x, y, &beta);
    } else if (beta == 0) {
        run_pass((pass){SCALED_COPY, a, .x = x.data, .y = y.data}, n, x.increment, y.increment);
    } else if (beta == 1) {
        add(n, x, y, &alpha);
    } else {
        run_pass((pass){COMBINE, a, b, .x = x.data, .y = y.data}, n, x.increment, y.increment);
    }
}

static void combine(int64_t n, isobit_vector x, isobit_vector y, void *factors) {
    const void *const *both = factors;
    VARIANT(isobit_combine_vectors)(n, *(const element *)both[0], x, *(const element *)both[1], y);
}

const vector_operations *VARIANT(isobit_vector_operations)(void) {
    static const vector_operations all = {{
        [ISOBIT_VECTOR_COPY] = copy,
        [ISOBIT_VECTOR_SWAP] = swap,
        [ISOBIT_VECTOR_SCALE] = scale,
        [ISOBIT_VECTOR_SCALE_BY_REAL] = scale_by_real,
        [ISOBIT_VECTOR_ADD] = add,
        [ISOBIT_VECTOR_COMBINE] = combine,
        [ISOBIT_VECTOR_TRANSFORM] = transform,
        [ISOBIT_VECTOR_NORM] = VARIANT(isobit_store_norm),
        [ISOBIT_VECTOR_SUM_OF_MAGNITUDES] = VARIANT(isobit_store_sum_of_magnitudes),
        [ISOBIT_VECTOR_LARGEST_INDEX] = VARIANT(isobit_store_largest_index),
        [ISOBIT_VECTOR_WIDE_DOT] = VARIANT(isobit_store_wide_dot),
    }};
    return &all;
}
