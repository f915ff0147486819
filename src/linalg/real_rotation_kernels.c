/* A sequence of rotations passes once along a strip of rows. The column that two neighbouring
 * rotations share stays in registers. */
#define ANY_FMA_FORM
#include "linalg/rotations.h"
#include "numerics/vector/elements.h"

enum { STRIP_VECTORS = 4 };

/* Going backwards is going forwards through the columns in reverse, with the sines negated. */
INLINE void rotate_strip(real_matrix a, int64_t top, int vectors, int64_t rows,
                         const rotation *rotations, bool backwards) {
    const int64_t count = a.columns - 1, step = backwards ? -1 : 1;
    real *column = &AT(a, top, backwards ? count : 0);
    vec carried[STRIP_VECTORS] = {0};
    UNROLL(v, vectors) {
        carried[v] = vload_elements(column + v * LANES, rows);
    }
    for (int64_t left = count, j = backwards ? count - 1 : 0; left > 0; left--, j += step) {
        const vec c = vsplat(rotations[j].c), s = vsplat((real)step * rotations[j].s);
        real *next = column + step * a.leading;
        UNROLL(v, vectors) {
            vec y = vload_elements(next + v * LANES, rows);
            vstore_elements(column + v * LANES, vfma(c, carried[v], s * y), rows);
            carried[v] = vfma(-s, carried[v], c * y);
        }
        column = next;
    }
    UNROLL(v, vectors) {
        vstore_elements(column + v * LANES, carried[v], rows);
    }
}

void VARIANT(isobit_rotate_columns)(real_matrix a, const rotation *rotations, bool backwards) {
    if (a.columns < 2) return;
    int64_t top = 0;
    for (; top + STRIP_VECTORS * LANES <= a.rows; top += STRIP_VECTORS * LANES)
        rotate_strip(a, top, STRIP_VECTORS, LANES, rotations, backwards);
    if (top + 2 * LANES <= a.rows) {
        rotate_strip(a, top, 2, LANES, rotations, backwards);
        top += 2 * LANES;
    }
    if (top + LANES <= a.rows) {
        rotate_strip(a, top, 1, LANES, rotations, backwards);
        top += LANES;
    }
    if (top < a.rows) rotate_strip(a, top, 1, a.rows - top, rotations, backwards);
}
