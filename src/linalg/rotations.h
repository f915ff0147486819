/* Plane rotations. */
#ifndef ISOBIT_LINALG_ROTATIONS_H
#define ISOBIT_LINALG_ROTATIONS_H

#include "linalg/matrix.h"

/* It takes (x, y) to (c x + s y, c y - s x). */
typedef struct rotation {
    real c, s;
} rotation;

/* The one that takes (x, y) to (length, 0). Its cosine is not negative. */
static inline rotation make_rotation(real x, real y, real *length) {
    real size = real_hypot(x, y);
    *length = with_sign_of(size, x);
    if (y == 0) return (rotation){1, 0};
    if (size < REAL_SMALLEST / REAL_EPSILON) /* a subnormal length has too few digits */
        x *= REAL_RESCALE, y *= REAL_RESCALE, size = real_hypot(x, y);
    return (rotation){real_abs(x) / size, y / with_sign_of(size, x)};
}

/* Applies rotations[j] to columns j and j + 1, for each j from the first to the last, or backwards.
 * For a complex matrix, pass its parts_of. */
DECLARE_REAL_KERNEL(void, isobit_rotate_columns, real_matrix a, const rotation *rotations,
                    bool backwards);
#define rotate_columns(run, ...) REAL_KERNEL(run, isobit_rotate_columns)(__VA_ARGS__)

/* One rotation of any two different columns. */
static inline void rotate_pair(linalg_run *run, real_matrix a, int64_t x, int64_t y, rotation by) {
    rotate_columns(run, (real_matrix){COLUMN(a, x), a.rows, 2, (y - x) * a.leading}, &by, false);
}

#endif
