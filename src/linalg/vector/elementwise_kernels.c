/* The operations on vectors that have no result. */
#include <string.h>

#include "linalg/vector/elementwise.h"

#define OUT_OF_LINE __attribute__((noinline)) static void

OUT_OF_LINE copy(int64_t n, isobit_vector x, isobit_vector y) {
    if (x.increment == 1 && y.increment == 1 && n > 4) {
        memmove(y.data, x.data, n * sizeof(element));
        return;
    }
    for (int64_t i = 0; i < n; i++) memmove(element_at(y, i), element_at(x, i), sizeof(element));
}

OUT_OF_LINE swap(int64_t n, isobit_vector x, isobit_vector y) {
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

OUT_OF_LINE scale(int64_t n, element alpha, isobit_vector y) {
    if (alpha == 1) return;
    run_pass((pass){SCALE, .a = vmultiplier(alpha), .y = y.data}, n, 1, y.increment);
}

OUT_OF_LINE scale_by_real(int64_t n, real alpha, isobit_vector y) {
    if (alpha == 1) return;
    run_pass((pass){SCALE_BY_REAL, .a.re = vsplat(alpha), .y = y.data}, n, 1, y.increment);
}

OUT_OF_LINE add(int64_t n, element alpha, isobit_vector x, isobit_vector y) {
    if (alpha == 0) return;
    run_pass((pass){ADD, .a = vmultiplier(alpha), .x = x.data, .y = y.data}, n, x.increment,
             y.increment);
}

OUT_OF_LINE transform(int64_t n, const real by[4], isobit_vector x, isobit_vector y) {
    multiplier top = {vsplat(by[0]), vsplat(by[1])}, bottom = {vsplat(by[2]), vsplat(by[3])};
    run_pass((pass){TRANSFORM, top, bottom, .x = x.data, .y = y.data}, n, x.increment, y.increment);
}

void VARIANT(isobit_combine_vectors)(int64_t n, element alpha, isobit_vector x, element beta,
                                     isobit_vector y) {
    const multiplier a = vmultiplier(alpha), b = vmultiplier(beta);
    if (alpha == 0 && beta == 0) {
        for (int64_t i = 0; i < n; i++) *element_at(y, i) = 0;
    } else if (alpha == 0) {
        scale(n, beta, y);
    } else if (beta == 0) {
        run_pass((pass){SCALED_COPY, a, .x = x.data, .y = y.data}, n, x.increment, y.increment);
    } else if (beta == 1) {
        add(n, alpha, x, y);
    } else {
        run_pass((pass){COMBINE, a, b, .x = x.data, .y = y.data}, n, x.increment, y.increment);
    }
}

void VARIANT(isobit_operate_on_vectors)(const isobit_vector_args *args) {
    const element *alpha = args->alpha, *beta = args->beta;
    switch (args->operation) {
    case ISOBIT_VECTOR_COPY: copy(args->n, args->x, args->y); break;
    case ISOBIT_VECTOR_SWAP: swap(args->n, args->x, args->y); break;
    case ISOBIT_VECTOR_SCALE: scale(args->n, *alpha, args->y); break;
    case ISOBIT_VECTOR_SCALE_BY_REAL: scale_by_real(args->n, *(const real *)alpha, args->y); break;
    case ISOBIT_VECTOR_ADD: add(args->n, *alpha, args->x, args->y); break;
    case ISOBIT_VECTOR_COMBINE:
        VARIANT(isobit_combine_vectors)(args->n, *alpha, args->x, *beta, args->y);
        break;
    case ISOBIT_VECTOR_TRANSFORM: transform(args->n, args->alpha, args->x, args->y); break;
    default: VARIANT(isobit_reduce_vector)(args);
    }
}
