/* Products and solutions with a triangular matrix, of which nothing else is read. */
#ifndef ISOBIT_LINALG_TRIANGULAR_TRIANGULAR_H
#define ISOBIT_LINALG_TRIANGULAR_TRIANGULAR_H

#include "linalg/matrix.h"

typedef struct triangle {
    matrix stored;    /* square */
    isobit_part part; /* of `stored` */
    isobit_reading reading;
    bool unit; /* its diagonal is all ones, and is not read */
} triangle;

static inline triangle diagonal_block(triangle t, int64_t first, int64_t order) {
    t.stored = BLOCK(t.stored, first, first, order, order);
    return t;
}

/* The rows of column j that are read. */
static inline int64_t first_stored(triangle t, int64_t j) {
    return t.part == ISOBIT_PART_LOWER ? j + t.unit : 0;
}

static inline int64_t count_stored(triangle t, int64_t j) {
    return (t.part == ISOBIT_PART_LOWER ? t.stored.rows - j : j + 1) - t.unit;
}

/* Copies what is stored, whatever the reading, and leaves the rest of `to` alone. */
#define copy_triangle COMPOSITE(isobit_copy_triangle)
void copy_triangle(triangle t, matrix to);

/* From 1, the first zero on the diagonal; or 0. */
static inline int64_t first_zero_on_diagonal(triangle t) {
    for (int64_t j = 0; j < t.stored.rows && !t.unit; j++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only an empty one has no data */
        if (AT(t.stored, j, j) == 0) return j + 1;
    return 0;
}

/* B = T^-1 B or B T^-1, and B = T B or B T. */
#define solve_triangular COMPOSITE(isobit_solve_triangular)
void solve_triangular(linalg_run *run, isobit_side side, triangle t, matrix b);
#define multiply_triangular COMPOSITE(isobit_multiply_triangular)
void multiply_triangular(linalg_run *run, isobit_side side, triangle t, matrix b);

/* Replaces a triangle that is read as it is by the X that solves T X = I, or on the right X T = I.
 * That equation has the small residual. */
#define invert_triangular COMPOSITE(isobit_invert_triangular)
void invert_triangular(linalg_run *run, isobit_side side, triangle t);

#endif
