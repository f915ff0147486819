/* The operands of linear algebra, and the rules that its calls share.
 *
 * A call works in place on a stack of `count` problems in host memory, which may be empty. Factors,
 * pivots and reflectors are stored as LAPACK stores them, so indices count from 1. An operand that
 * a call writes must not overlap another. The bits do not depend on addresses, leading dimensions,
 * or the other members of the stack.
 *
 * A singular or indefinite matrix, or an iteration that does not converge, is no failure of the
 * call: it is told in `info`, which has one int64_t for each member, and is 0 for success. */
#ifndef ISOBIT_MATRIX_H
#define ISOBIT_MATRIX_H

#include <isobit/gemm.h>

/* Element (i, j) of member s is data[s * step + j * leading + i], at any address. A vector has one
 * column. An optional operand is left out by zeroing all of it. */
typedef struct isobit_matrix {
    void *data;
    int64_t rows, columns;
    int64_t leading; /* at least `rows`, if there are several columns */
    int64_t step;    /* of either sign; zero repeats an input */
} isobit_matrix;

/* How a matrix is read. */
typedef enum isobit_reading {
    ISOBIT_AS_IS = 0,
    ISOBIT_TRANSPOSED = 1,
    ISOBIT_CONJUGATED = 2,
    ISOBIT_ADJOINT = 3 /* both */
} isobit_reading;

/* From which side a matrix multiplies another. */
typedef enum isobit_side { ISOBIT_LEFT = 0, ISOBIT_RIGHT = 1 } isobit_side;

#endif
