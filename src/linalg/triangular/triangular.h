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

/* B = T^-1 B or B T^-1, and B = T B or B T. */
#define solve_triangular COMPOSITE(isobit_solve_triangular)
void solve_triangular(linalg_run *run, isobit_side side, triangle t, matrix b);
#define multiply_triangular COMPOSITE(isobit_multiply_triangular)
void multiply_triangular(linalg_run *run, isobit_side side, triangle t, matrix b);

#endif
