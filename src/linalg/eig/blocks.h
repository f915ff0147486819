/* The 2 x 2 blocks of a Schur form. A real one is standard if it is upper triangular, or has equal
 * elements on its diagonal and opposite signs off it. */
#ifndef ISOBIT_LINALG_EIG_BLOCKS_H
#define ISOBIT_LINALG_EIG_BLOCKS_H

#include "linalg/eig/schur.h"
#include "linalg/rotations.h"

/* A matrix that is stored by rows or by columns. */
typedef struct strided_matrix {
    element *data;
    int64_t down, across;
} strided_matrix;

#define ENTRY(h, i, j) ((h).data[(i) * (h).down + (j) * (h).across])

static inline strided_matrix by_columns(matrix a) { return (strided_matrix){a.data, 1, a.leading}; }
static inline strided_matrix by_rows(matrix a) { return (strided_matrix){a.data, a.leading, 1}; }

static inline real geometric_mean(real x, real y) {
    real product = real_abs(x * y);
    if (product >= NEGLIGIBLE && product <= REAL_LARGEST) return real_sqrt(product);
    return real_sqrt(real_abs(x)) * real_sqrt(real_abs(y));
}

/* Of the standard block at `start`; of a pair, the one above the real axis. */
static inline eigenvalue block_eigenvalue(matrix t, int64_t start, int64_t size) {
    element diagonal = AT(t, start, start);
    if (size == 1) return (eigenvalue){real_part(diagonal), imaginary_part(diagonal)};
    return (eigenvalue){real_part(diagonal), geometric_mean(real_part(AT(t, start, start + 1)),
                                                            real_part(AT(t, start + 1, start)))};
}

static inline void read_eigenvalues(matrix t, span rows, eigenvalue *values) {
    for (int64_t i = rows.start; i < rows.end; i++) {
        int64_t size = block_size_from(t, i);
        eigenvalue value = values[i] = block_eigenvalue(t, i, size);
        if (size == 2) values[++i] = (eigenvalue){value.re, -value.im};
    }
}

#if !ISOBIT_IS_COMPLEX

/* Makes the block at `start` standard, and takes the rotation through the rest of a matrix of order
 * n and through `z`. Of two real eigenvalues, the first is the nearer to the first element. */
#define standardize_block COMPOSITE(isobit_standardize_block)
void standardize_block(strided_matrix h, int64_t n, int64_t start, matrix z);

#endif

#endif
