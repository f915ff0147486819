/* A product as any BLAS takes it: C by rows, and each operand by rows or by columns. */
#ifndef ISOBIT_DENSE_BLAS_FORM_H
#define ISOBIT_DENSE_BLAS_FORM_H

#include "dense/product.h"

typedef struct isobit_blas_operand {
    bool transposed;
    int64_t leading; /* 0 if BLAS cannot express the strides */
} isobit_blas_operand;

/* One axis must be contiguous, and the other's stride at least as long as it. The stride of an axis
 * of length 1 is free. */
static inline isobit_blas_operand isobit_as_blas_operand(isobit_strides strides, int64_t rows,
                                                         int64_t columns, int64_t limit) {
    isobit_blas_operand it = {false, 0};
    if ((strides.column == 1 || columns == 1) && (rows == 1 || strides.row >= columns))
        it = (isobit_blas_operand){false, rows == 1 ? columns : strides.row};
    else if ((strides.row == 1 || rows == 1) && (columns == 1 || strides.column >= rows))
        it = (isobit_blas_operand){true, columns == 1 ? rows : strides.column};
    if (it.leading > limit) it.leading = 0;
    return it;
}

/* Describes A, B and C, after transposing the product if C is stored by columns. False if BLAS
 * cannot express it with integers up to `limit`. */
static inline bool isobit_to_blas_form(isobit_product *p, int64_t limit,
                                       isobit_blas_operand operands[3]) {
    if (isobit_as_blas_operand(p->c_strides, p->m, p->n, limit).transposed)
        isobit_transpose_product(p);
    operands[0] = isobit_as_blas_operand(p->a_strides, p->m, p->k, limit);
    operands[1] = isobit_as_blas_operand(p->b_strides, p->k, p->n, limit);
    operands[2] = isobit_as_blas_operand(p->c_strides, p->m, p->n, limit);
    return operands[0].leading && operands[1].leading && operands[2].leading &&
           !operands[2].transposed;
}

#endif
