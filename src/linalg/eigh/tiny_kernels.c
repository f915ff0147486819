#include "linalg/eigh/tiny.h"

#include "linalg/qr/reflectors.h"
#include "numerics/vector/elements.h"

/* Copies the lower triangle, and returns its largest part, or NaN if any is not finite. */
INLINE real load_lower(matrix a, isobit_part triangle, tiny_reduction *to) {
    real largest = 0;
    bool finite = true;
    for (int64_t j = 0; j < a.rows; j++) {
        for (int64_t i = j; i < a.rows; i++) {
            element x = triangle == ISOBIT_PART_LOWER ? AT(a, i, j) : conjugate(AT(a, j, i));
            to->columns[j][i] = x = i == j ? real_part(x) : x;
            largest = real_greater(
                real_greater(real_abs(real_part(x)), real_abs(imaginary_part(x))), largest);
            finite &= is_finite(x);
        }
    }
    return finite ? largest : REAL_NAN;
}

/* H^H A H on the lower triangle after column k, which holds the reflector with its 1. */
INLINE void reflect_both_sides(tiny_reduction *it, int64_t k, int64_t n) {
    const element *v = it->columns[k], tau = it->tau[k];
    element w[MOST_TINY_ORDER];
    real form = 0;
    for (int64_t j = k + 1; j < n; j++) {
        element sum = times_real(v[j], real_part(it->columns[j][j]));
        for (int64_t i = k + 1; i < j; i++) sum = add_element_product(sum, it->columns[i][j], v[i]);
        for (int64_t i = j + 1; i < n; i++)
            sum = add_element_product(sum, conjugate(it->columns[j][i]), v[i]);
        form += real_part(times(conjugate(v[j]), sum));
        w[j] = times(-tau, sum);
    }
    for (int64_t j = k + 1; j < n; j++) w[j] += times_real(v[j], squared_modulus(tau) / 2 * form);
    for (int64_t j = k + 1; j < n; j++)
        for (int64_t i = j; i < n; i++)
            it->columns[j][i] =
                add_element_product(add_element_product(it->columns[j][i], conjugate(w[j]), v[i]),
                                    conjugate(v[j]), w[i]);
}

real VARIANT(isobit_reduce_tiny)(matrix a, isobit_part triangle, tiny_reduction *reduction,
                                 real *diagonal, real *subdiagonal) {
    const int64_t n = a.rows;
    const real scale = working_scale(load_lower(a, triangle, reduction));
    if (scale == 0) return 0;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++)
            reduction->columns[j][i] = times_real(reduction->columns[j][i], scale);
    for (int64_t k = 0; k + 1 < n; k++) {
        element *v = &reduction->columns[k][k + 1];
        reduction->tau[k] = VARIANT(isobit_make_reflector)(n - k - 1, v);
        subdiagonal[k] = real_part(v[0]), v[0] = 1;
        if (k + 2 < n) reflect_both_sides(reduction, k, n);
    }
    for (int64_t k = 0; k < n; k++) diagonal[k] = real_part(reduction->columns[k][k]);
    return scale;
}

void VARIANT(isobit_transform_tiny)(const tiny_reduction *reduction, matrix vectors) {
    const int64_t n = vectors.rows;
    for (int64_t j = 0; PARTS == 2 && j < vectors.columns; j++) {
        real *x = (real *)COLUMN(vectors, j);
        for (int64_t i = n - 1; i >= 0; i--) x[2 * i] = x[i], x[2 * i + 1] = 0;
    }
    for (int64_t k = n - 2; k >= 0; k--) {
        const element *v = reduction->columns[k], tau = reduction->tau[k];
        for (int64_t j = 0; tau != 0 && j < vectors.columns; j++) {
            element *x = COLUMN(vectors, j), sum = x[k + 1];
            for (int64_t i = k + 2; i < n; i++)
                sum = add_element_product(sum, conjugate(v[i]), x[i]);
            sum = times(-tau, sum);
            for (int64_t i = k + 1; i < n; i++) x[i] = add_element_product(x[i], sum, v[i]);
        }
    }
    for (int64_t j = 0; j < vectors.columns; j++) VARIANT(isobit_fix_phase)(n, COLUMN(vectors, j));
}
