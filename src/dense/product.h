/* A checked GEMM call, as backends receive it. */
#ifndef ISOBIT_DENSE_PRODUCT_H
#define ISOBIT_DENSE_PRODUCT_H

#include <isobit/gemm.h>

#include "dense/formulas.h"
#include "numerics/order.h"
#include "runtime/context.h"
#include "runtime/sizes.h"

#define ISOBIT_PANEL_BYTES INT64_C(64)
#define ISOBIT_UNBOUNDED (INT64_MAX / 4)

/* If there is nothing to do, batch is 0. Otherwise m and n are positive; C overlaps neither itself
 * nor an input on the host; alpha = 0 has become k = 0; alpha and beta are exact in the precision.
 */
typedef struct isobit_product {
    int64_t m, n, k, batch;
    isobit_precision precision;
    double alpha, beta;
    const char *a, *b;
    char *c;
    isobit_strides a_strides, b_strides, c_strides;
    int64_t low, high; /* C(i, j) takes part if low <= j - i <= high */
    /* Non-zero if B is packed: its columns, padded to whole panels, and where this product's start.
     * A packed A arrives as the B of the transposed product. */
    int64_t packed_columns, packed_first;
    /* For the complex types, whose operands are never packed. */
    double alpha_imaginary, beta_imaginary;
    bool conjugate_a, conjugate_b;
    bool keeps_sums; /* set by the simd backend, when C is an array of its own for plain sums */
} isobit_product;

/* The packed layout is the same on every machine: run after run of rows; in a run, panel after
 * panel of `width` columns; in a panel, row after row. This is the offset of B(start, column),
 * where `start` begins a run of `length` rows. */
static inline int64_t isobit_packed_offset(int64_t start, int64_t length, int64_t column,
                                           int64_t packed_columns, int64_t width) {
    return start * packed_columns + column / width * width * length + column % width;
}

/* Multiply-adds, as if all of C took part. */
static inline double isobit_product_work(const isobit_product *p) {
    return (double)p->batch * (double)p->m * (double)p->n * (double)p->k;
}

static inline bool isobit_product_is_whole(const isobit_product *p) {
    return p->low <= 1 - p->m && p->high >= p->n - 1;
}

static inline isobit_strides isobit_transposed(isobit_strides strides) {
    return (isobit_strides){strides.column, strides.row, strides.batch};
}

/* C^T = B^T A^T has the same bits, since multiplication commutes and NaNs are made canonical. */
static inline void isobit_transpose_product(isobit_product *p) {
    isobit_product old = *p;
    p->m = old.n;
    p->n = old.m;
    p->a = old.b;
    p->b = old.a;
    p->a_strides = isobit_transposed(old.b_strides);
    p->b_strides = isobit_transposed(old.a_strides);
    p->c_strides = isobit_transposed(old.c_strides);
    p->low = -old.high;
    p->high = -old.low;
    p->conjugate_a = old.conjugate_b;
    p->conjugate_b = old.conjugate_a;
}

/* Narrowing a product to one member of its batch, a block of C, or a range of terms. A packed B is
 * cut at multiples of a panel and of a run. */
static inline void isobit_select_member(isobit_product *p, int64_t member) {
    int64_t bytes = member * isobit_element_size(p->precision);
    if (p->k) {
        p->a += bytes * p->a_strides.batch;
        p->b += bytes * p->b_strides.batch;
    }
    p->c += bytes * p->c_strides.batch;
    p->batch = 1;
}

static inline void isobit_select_block(isobit_product *p, int64_t row, int64_t rows, int64_t column,
                                       int64_t columns) {
    int64_t size = isobit_element_size(p->precision);
    p->m = isobit_min(rows, p->m - row);
    p->n = isobit_min(columns, p->n - column);
    p->a += size * row * p->a_strides.row;
    p->b += size * column * p->b_strides.column;
    p->c += size * (row * p->c_strides.row + column * p->c_strides.column);
    p->packed_first += column;
    p->low -= column - row;
    p->high -= column - row;
}

static inline void isobit_select_terms(isobit_product *p, int64_t start, int64_t count) {
    int64_t size = isobit_element_size(p->precision);
    p->k = isobit_min(count, p->k - start);
    p->a += size * start * p->a_strides.column;
    p->b += size * start * (p->packed_columns ? p->packed_columns : p->b_strides.row);
}

#endif
