#include "linalg/eigh/generalized.h"

enum { MIRRORED_BAND = 16, LEAST_BAND = 96, BANDS = 6 }; /* the last two decide roundings */

static triangle adjoint_of(triangle t) {
    t.reading ^= ISOBIT_ADJOINT;
    return t;
}

static void mirror_lower(linalg_run *run, matrix a) {
    for (int64_t top = 0; top < a.rows; top += MIRRORED_BAND) {
        const int64_t end = isobit_min(top + MIRRORED_BAND, a.rows);
        copy_matrix(run, BLOCK(a, top, 0, end - top, top), ISOBIT_ADJOINT,
                    BLOCK(a, 0, top, top, end - top));
        for (int64_t j = top; j < end; j++)
            for (int64_t i = top; i < j; i++) AT(a, i, j) = conjugate(AT(a, j, i));
    }
}

/* The second step goes by bands, which stop at the diagonal and so save most of its work. */
void reduce_to_standard(linalg_run *run, isobit_eigenproblem problem, triangle l, matrix a) {
    const int64_t n = a.rows, band = LEAST_BAND * isobit_divide_up(n, BANDS * LEAST_BAND);
    mirror_lower(run, a);
    if (problem == ISOBIT_EIGEN_AX_BX)
        solve_triangular(run, ISOBIT_LEFT, l, a);
    else
        multiply_triangular(run, ISOBIT_RIGHT, l, a);
    for (int64_t first = 0; first < n; first += band) {
        const int64_t width = isobit_min(band, n - first), end = first + width;
        if (problem == ISOBIT_EIGEN_AX_BX)
            solve_triangular(run, ISOBIT_RIGHT, adjoint_of(diagonal_block(l, 0, end)),
                             BLOCK(a, first, 0, width, end));
        else
            multiply_triangular(run, ISOBIT_LEFT, adjoint_of(diagonal_block(l, first, n - first)),
                                BLOCK(a, first, first, n - first, width));
    }
}

/* These vectors can have any length, and fix_phase needs about 1. */
static void fix_phase_at_any_scale(linalg_run *run, matrix vector) {
    const real largest = largest_part(run, vector, ISOBIT_PART_ALL);
    if (!isfinite(largest)) return;
    const real scale = normalizing_scale(largest);
    scale_matrix(run, vector, ISOBIT_PART_ALL, scale);
    fix_phase(run, vector.rows, vector.data);
    scale_matrix(run, vector, ISOBIT_PART_ALL, 1 / scale);
}

void restore_generalized_vectors(linalg_run *run, isobit_eigenproblem problem, triangle l,
                                 matrix vectors) {
    if (problem == ISOBIT_EIGEN_BAX)
        multiply_triangular(run, ISOBIT_LEFT, l, vectors);
    else
        solve_triangular(run, ISOBIT_LEFT, adjoint_of(l), vectors);
    for (int64_t j = 0; j < vectors.columns; j++)
        fix_phase_at_any_scale(run, BLOCK(vectors, 0, j, vectors.rows, 1));
}
