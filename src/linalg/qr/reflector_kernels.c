/* Single reflectors: making one, applying one, and factoring a narrow panel with them. */
#include "linalg/qr/blocks.h"
#include "linalg/small/householder.h"
#include "linalg/vectors.h"
#include "numerics/vector/elements.h"

enum { GROUP = 4 }; /* columns that share each load of a vector */

/* `squares` is the squared length of all of x. */
INLINE element reflect_onto_axis(int64_t n, element *x, real squares) {
    if (n <= SHORT) return make_short_householder(n, x, squares);
    element factor = 0;
    const element tau = reflect_head(x, squares, &factor);
    VARIANT(isobit_scale_vector)(n - 1, factor, x + 1);
    return tau;
}

INLINE real tail_squares(int64_t n, const element *x) {
    if (n > SHORT) return real_part(VARIANT(isobit_inner_product)(n - 1, x + 1, x + 1));
    return short_tail_squares(n, x);
}

/* v and tau do not change with the scale of x. */
static element make_scaled_reflector(int64_t n, element *x) {
    const matrix whole = {x, n, 1, n};
    if (imaginary_part(x[0]) == 0 &&
        VARIANT(isobit_largest_part)(BLOCK(whole, 1, 0, n - 1, 1), ISOBIT_PART_ALL) == 0)
        return 0;
    real largest = VARIANT(isobit_largest_part)(whole, ISOBIT_PART_ALL);
    real scale = isfinite(largest) ? normalizing_scale(largest) : 1;
    VARIANT(isobit_scale_matrix)(whole, ISOBIT_PART_ALL, scale);
    element tau = reflect_onto_axis(n, x, squared_modulus(x[0]) + tail_squares(n, x));
    x[0] = real_part(x[0]) / scale;
    return tau;
}

element VARIANT(isobit_make_reflector)(int64_t n, element *x) {
    if (n == 1 && imaginary_part(x[0]) == 0) return 0;
    real tail = tail_squares(n, x), squares = squared_modulus(x[0]) + tail;
    if (needs_no_scaling(tail, squares)) return reflect_onto_axis(n, x, squares);
    return make_scaled_reflector(n, x);
}

INLINE void add_to_group(int count, matrix c, const element *x, const element *factors) {
    multiplier by[GROUP];
    UNROLL(j, count) {
        by[j] = vmultiplier(factors[j]);
    }
    int64_t i = 0;
    for (; i + PER_VECTOR <= c.rows; i += PER_VECTOR) {
        vec v = vload((const real *)(x + i));
        UNROLL(j, count) {
            real *at = (real *)&AT(c, i, j);
            vstore(at, vadd_product(vload(at), by[j], v));
        }
    }
    if (i == c.rows) return;
    const int64_t left = (c.rows - i) * PARTS;
    vec v = vload_part((const real *)(x + i), left), sums[GROUP];
    UNROLL(j, count) {
        sums[j] = vadd_product(vload_part((real *)&AT(c, i, j), left), by[j], v);
    }
    UNROLL(j, count) {
        vstore_part((real *)&AT(c, i, j), sums[j], left);
    }
}

/* C += x factors^T */
static void add_outer_product(matrix c, const element *x, const element *factors) {
    int64_t j = 0;
    for (; j + GROUP <= c.columns; j += GROUP)
        add_to_group(GROUP, BLOCK(c, 0, j, c.rows, GROUP), x, factors + j);
    for (; j < c.columns; j++) add_to_group(1, BLOCK(c, 0, j, c.rows, 1), x, factors + j);
}

/* C^H v, with v[0] = 1. */
INLINE void project(matrix c, const element *v, element *products) {
    VARIANT(isobit_inner_products)(BLOCK(c, 1, 0, c.rows - 1, c.columns), v + 1, products);
    for (int64_t j = 0; j < c.columns; j++) products[j] += conjugate(AT(c, 0, j));
}

/* C = H C, given C^H v, which is lost. */
INLINE void reflect_projected(matrix c, const element *v, element tau, element *products) {
    for (int64_t j = 0; j < c.columns; j++) {
        products[j] = times(-tau, conjugate(products[j]));
        AT(c, 0, j) += products[j];
    }
    add_outer_product(BLOCK(c, 1, 0, c.rows - 1, c.columns), v + 1, products);
}

void VARIANT(isobit_reflect_left)(const element *v, element tau, matrix c) {
    enum { MOST_COLUMNS = 16 };
    if (tau == 0 || c.rows == 0) return;
    UNROLL(shorter, SHORT) {
        if (c.rows != shorter + 1) continue;
        reflect_short((int)shorter + 1, v, tau, c);
        return;
    }
    /* Long columns go a few at a time, to be updated while they are still in the cache. */
    const int64_t width = c.rows > 256 ? GROUP : MOST_COLUMNS;
    element products[MOST_COLUMNS];
    for (int64_t j = 0; j < c.columns; j += width) {
        matrix some = BLOCK(c, 0, j, c.rows, isobit_min(width, c.columns - j));
        project(some, v, products);
        reflect_projected(some, v, tau, products);
    }
}

/* Lanes hold different rows, and `rows` of them fit in `count` vectors. */
INLINE void reflect_rows(int count, const element *v, element tau, matrix c, int64_t rows) {
    vec sums[GROUP];
    UNROLL(s, count) {
        sums[s] = vload_elements(&AT(c, s * PER_VECTOR, 0), rows - s * PER_VECTOR);
    }
    for (int64_t j = 1; j < c.columns; j++) {
        const multiplier by = vmultiplier(v[j]);
        UNROLL(s, count) {
            vec x = vload_elements(&AT(c, s * PER_VECTOR, j), rows - s * PER_VECTOR);
            sums[s] = vadd_product(sums[s], by, x);
        }
    }
    for (int64_t j = 0; j < c.columns; j++) {
        const multiplier by = vmultiplier(j ? times(-tau, conjugate(v[j])) : -tau);
        UNROLL(s, count) {
            element *at = &AT(c, s * PER_VECTOR, j);
            int64_t left = rows - s * PER_VECTOR;
            vstore_elements(at, vadd_product(vload_elements(at, left), by, sums[s]), left);
        }
    }
}

void VARIANT(isobit_reflect_right)(const element *v, element tau, matrix c) {
    enum { STRIP = GROUP * PER_VECTOR };
    if (tau == 0 || c.columns == 0) return;
    int64_t i = 0;
    for (; i + STRIP <= c.rows; i += STRIP)
        reflect_rows(GROUP, v, tau, BLOCK(c, i, 0, STRIP, c.columns), STRIP);
    if (c.rows - i > PER_VECTOR)
        reflect_rows(GROUP, v, tau, BLOCK(c, i, 0, c.rows - i, c.columns), c.rows - i);
    else if (i < c.rows)
        reflect_rows(1, v, tau, BLOCK(c, i, 0, c.rows - i, c.columns), c.rows - i);
}

void VARIANT(isobit_finish_leaf_factor)(matrix t, const element *tau) {
    for (int64_t k = 0; k < t.columns; k++) {
        for (int64_t i = 0; i < k; i++) {
            element sum = 0;
            for (int64_t l = i; l < k; l++)
                sum = add_element_product(sum, AT(t, i, l), AT(t, l, k));
            AT(t, i, k) = times(-tau[k], sum);
        }
        AT(t, k, k) = tau[k];
    }
}

void VARIANT(isobit_factor_qr_leaf)(matrix a, element *tau, matrix t) {
    element products[QR_LEAF];
    for (int64_t k = 0; k < a.columns; k++) {
        const int64_t rows = a.rows - k, after = a.columns - k - 1;
        element *v = &AT(a, k, k);
        tau[k] = VARIANT(isobit_make_reflector)(rows, v);
        project(BLOCK(a, k, 0, rows, a.columns), v, products);
        for (int64_t j = 0; j < k; j++) AT(t, j, k) = products[j];
        if (tau[k] != 0)
            reflect_projected(BLOCK(a, k, k + 1, rows, after), v, conjugate(tau[k]),
                              products + k + 1);
    }
    VARIANT(isobit_finish_leaf_factor)(t, tau);
}
