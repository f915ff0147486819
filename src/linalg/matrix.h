/* Matrices stored by columns, as composites see them: blocks, workspace, copies and products. */
#ifndef ISOBIT_LINALG_MATRIX_H
#define ISOBIT_LINALG_MATRIX_H

#include "linalg/composite.h"

typedef struct real_matrix {
    real *data;
    int64_t rows, columns, leading;
} real_matrix;

#if ISOBIT_IS_COMPLEX
typedef struct complex_matrix {
    element *data;
    int64_t rows, columns, leading;
} matrix;
#else
typedef real_matrix matrix;
#endif

#define AT(a, i, j) ((a).data[(i) + (j) * (a).leading])
#define COLUMN(a, j) ((a).data + (j) * (a).leading)

/* Of a matrix or a real_matrix. */
#define BLOCK(a, row, column, height, width)                                                       \
    ((__typeof__(a)){COLUMN(a, column) + (row), (height), (width), (a).leading})

/* Where a member of an operand starts, as elements of `type`; NULL if it was left out. */
#define MEMBER_DATA(type, operand, member)                                                         \
    ((operand).data ? (type *)(operand).data + (member) * (operand).step : NULL)

static inline matrix member_of(isobit_matrix operand, int64_t member) {
    return (matrix){MEMBER_DATA(element, operand, member), operand.rows, operand.columns,
                    operand.columns > 1 ? operand.leading : operand.rows};
}

/* The parts of each column, as a column of reals. */
static inline real_matrix parts_of(matrix a) {
    return (real_matrix){(real *)a.data, a.rows * PARTS, a.columns, a.leading * PARTS};
}

/* A matrix that was left out stays so. */
static inline void fill_with_nan(real_matrix a) {
    for (int64_t j = 0; a.data && j < a.columns; j++)
        for (int64_t i = 0; i < a.rows; i++) AT(a, i, j) = REAL_NAN;
}

/* Long columns start on cache lines, and do not fall in the same few sets of a cache. */
static inline int64_t padded_length(int64_t length, int64_t size) {
    int64_t per_line = ISOBIT_CACHE_LINE / size, lines = (length + per_line - 1) / per_line;
    return lines < 4 ? length : (lines + (lines % 8 == 0)) * per_line;
}

static inline matrix take_matrix(linalg_run *run, int64_t rows, int64_t columns) {
    int64_t leading = padded_length(rows, sizeof(element));
    return (matrix){TAKE(run, element, leading * columns), rows, columns, leading};
}

static inline real_matrix take_real_matrix(linalg_run *run, int64_t rows, int64_t columns) {
    int64_t leading = padded_length(rows, sizeof(real));
    return (real_matrix){TAKE(run, real, leading * columns), rows, columns, leading};
}

/* C = alpha A B + beta C on a part of C, with A and B read as given, by the gemm formula. So how a
 * product is cut along C's rows and columns never changes its bits, and a cut along its terms does.
 * It counts its own progress. C must not overlap A or B. */
#define multiply_part COMPOSITE(isobit_multiply_part)
void multiply_part(linalg_run *run, isobit_part part, element alpha, matrix a,
                   isobit_reading read_a, matrix b, isobit_reading read_b, element beta, matrix c);

static inline void multiply(linalg_run *run, element alpha, matrix a, isobit_reading read_a,
                            matrix b, isobit_reading read_b, element beta, matrix c) {
    multiply_part(run, ISOBIT_PART_ALL, alpha, a, read_a, b, read_b, beta, c);
}

/* Stores `from`, read as given, in `to`, which has that shape and lies apart. */
DECLARE_KERNEL(void, isobit_copy_matrix, matrix from, isobit_reading reading, matrix to);
#define copy_matrix(run, ...) KERNEL(run, isobit_copy_matrix)(__VA_ARGS__)

/* Ones on the diagonal, or with `diagonal` = 0 none, and zeros elsewhere. */
#define set_diagonal_matrix COMPOSITE(isobit_set_diagonal_matrix)
void set_diagonal_matrix(matrix a, element diagonal);

/* The largest magnitude among the real and imaginary parts in a part of `a`; NaN if any is NaN. */
DECLARE_KERNEL(real, isobit_largest_part, matrix a, isobit_part part);
#define largest_part(run, ...) KERNEL(run, isobit_largest_part)(__VA_ARGS__)

/* The power of two that brings a finite `largest` into [1, 2), as far as a normal number can; 1 for
 * zero. Scaling by it rounds nothing but what becomes subnormal. */
#define normalizing_scale REAL_COMPOSITE(isobit_normalizing_scale)
real normalizing_scale(real largest);

/* Multiplies a part of `a` by a real. */
DECLARE_KERNEL(void, isobit_scale_matrix, matrix a, isobit_part part, real factor);
#define scale_matrix(run, ...) KERNEL(run, isobit_scale_matrix)(__VA_ARGS__)

/* The rule for the sign or phase of an eigenvector or a right singular vector: its first element of
 * the largest modulus is real and positive. Returns the factor of modulus 1 that it applied. */
DECLARE_KERNEL(element, isobit_fix_phase, int64_t n, element *x);
#define fix_phase(run, ...) KERNEL(run, isobit_fix_phase)(__VA_ARGS__)

#endif
