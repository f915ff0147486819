/* Back-substitution in (lambda - T) x = 0, with an eigenvalue in each lane. No element gets much
 * above LARGEST_ELEMENT, so with a balanced T no sum can overflow. */
#include "linalg/eig/eigenvectors.h"
#include "numerics/vector/bits.h"
#include "numerics/vector/elements.h"

#define LARGEST_ELEMENT BY_PRECISION(0x1p16F, 0x1p32)

typedef struct complex_lanes {
    vec re, im;
} complex_lanes;

INLINE complex_lanes in_all_lanes(element x) {
    return (complex_lanes){vsplat(real_part(x)), vsplat(imaginary_part(x))};
}

INLINE complex_lanes choose(vmask where, complex_lanes chosen, complex_lanes otherwise) {
    return (complex_lanes){vselect(where, chosen.re, otherwise.re),
                           vselect(where, chosen.im, otherwise.im)};
}

INLINE vec size_of(complex_lanes x) { return vabs(x.re) + vabs(x.im); }

INLINE complex_lanes scaled(complex_lanes x, vec factor) {
    return (complex_lanes){x.re * factor, x.im * factor};
}

/* x - a b */
INLINE complex_lanes less_product(complex_lanes x, complex_lanes a, complex_lanes b) {
    return (complex_lanes){vfma(a.im, b.im, vfma(-a.re, b.re, x.re)),
                           vfma(-a.im, b.re, vfma(-a.re, b.im, x.im))};
}

/* For real numbers it is one division. */
INLINE complex_lanes quotient(complex_lanes x, complex_lanes divisor) {
    vec size = size_of(divisor), re = divisor.re / size, im = divisor.im / size;
    vec length = vfma(re, divisor.re, im * divisor.im);
    return (complex_lanes){vfma(x.re, re, x.im * im) / length, vfma(x.im, re, -x.re * im) / length};
}

/* LANES of the vectors. */
typedef struct vector_group {
    matrix t;
    real_matrix x;
    complex_lanes values;
    vec starts, least_pivot;
} vector_group;

INLINE complex_lanes pivot_from(const vector_group *g, complex_lanes x) {
    return choose(size_of(x) < g->least_pivot, (complex_lanes){g->least_pivot, vzero()}, x);
}

INLINE void add_term(vec sums[2], element factor, const real *x) {
    sums[0] = vadd_product(sums[0], vmultiplier(factor), vload(x));
    sums[1] = vadd_product(sums[1], vmultiplier(factor), vload(x + LANES));
}

/* The right sides of `size` rows from `start`, with the terms up to `end`. */
INLINE void sum_terms(const vector_group *g, int64_t start, int size, int64_t end,
                      complex_lanes sides[2]) {
    vec sums[2][2];
    UNROLL(i, size) {
        sums[i][0] = vload(COLUMN(g->x, start + i));
        sums[i][1] = vload(COLUMN(g->x, start + i) + LANES);
    }
    for (int64_t k = end - 1; k >= start + size; k--) {
        add_term(sums[0], AT(g->t, start, k), COLUMN(g->x, k));
        if (size == 2) add_term(sums[1], AT(g->t, start + 1, k), COLUMN(g->x, k));
    }
    UNROLL(i, size) {
        sides[i] = (complex_lanes){veven(sums[i][0], sums[i][1]), vodd(sums[i][0], sums[i][1])};
    }
}

static void scale_vectors(real_matrix x, vec factors) {
    const vec low = vzip_low(factors, factors), high = vzip_high(factors, factors);
    for (int64_t i = 0; i < x.columns; i++) {
        vstore(COLUMN(x, i), low * vload(COLUMN(x, i)));
        vstore(COLUMN(x, i) + LANES, high * vload(COLUMN(x, i) + LANES));
    }
}

/* Scales the vectors, and their right sides, until those can be divided by their pivots. */
INLINE void make_room(const vector_group *g, int size, const complex_lanes pivots[2],
                      complex_lanes sides[2]) {
    vec total = vsplat(1);
    for (;;) {
        vmask grows = vzero() != vzero(); /* NOLINT(misc-redundant-expression) */
        UNROLL(i, size) {
            grows |= size_of(sides[i]) > vsplat(LARGEST_ELEMENT) * size_of(pivots[i]);
        }
        if (!lane_bits(grows)) break;
        const vec factors = vselect(grows, vsplat(1 / LARGEST_ELEMENT), vsplat(1));
        total *= factors;
        sides[0] = scaled(sides[0], factors);
        if (size == 2) sides[1] = scaled(sides[1], factors);
    }
    if (lane_bits(total != vsplat(1))) scale_vectors(g->x, total);
}

/* A vector has `own` in the block of its eigenvalue, and zeros below that. */
INLINE void store_element(const vector_group *g, int64_t start, int64_t row, complex_lanes solved,
                          complex_lanes own) {
    const vec here = vsplat((real)start);
    complex_lanes x =
        choose(g->starts > here, solved, choose(g->starts == here, own, in_all_lanes(0)));
    vstore(COLUMN(g->x, row), vzip_low(x.re, x.im));
    vstore(COLUMN(g->x, row) + LANES, vzip_high(x.re, x.im));
}

INLINE complex_lanes shifted_diagonal(const vector_group *g, int64_t i) {
    const complex_lanes diagonal = in_all_lanes(AT(g->t, i, i));
    return (complex_lanes){g->values.re - diagonal.re, g->values.im - diagonal.im};
}

INLINE void solve_row(const vector_group *g, int64_t row, int64_t end) {
    complex_lanes sides[2], pivots[2] = {pivot_from(g, shifted_diagonal(g, row))};
    sum_terms(g, row, 1, end, sides);
    make_room(g, 1, pivots, sides);
    store_element(g, row, row, quotient(sides[0], pivots[0]), in_all_lanes(1));
}

/* With complete pivoting. The first equation is the one with the larger element off the diagonal,
 * so the pivot is either that or the diagonal, which is the same in both. */
INLINE void solve_pair(const vector_group *g, int64_t start, int64_t end) {
    const bool is_turned =
        modulus(AT(g->t, start + 1, start)) > modulus(AT(g->t, start, start + 1));
    const int64_t first = start + is_turned, second = start + !is_turned;
    const complex_lanes larger = in_all_lanes(-AT(g->t, first, second));
    const complex_lanes lesser = in_all_lanes(-AT(g->t, second, first));
    const complex_lanes diagonal = shifted_diagonal(g, start);
    const vmask on_diagonal = size_of(diagonal) >= vabs(larger.re);
    const complex_lanes pivot = pivot_from(g, choose(on_diagonal, diagonal, larger));
    const complex_lanes beside = choose(on_diagonal, larger, diagonal);
    const complex_lanes ratio = quotient(choose(on_diagonal, lesser, diagonal), pivot);
    const complex_lanes pivots[2] = {
        pivot, pivot_from(g, less_product(choose(on_diagonal, diagonal, lesser), ratio, beside))};

    complex_lanes sums[2];
    sum_terms(g, start, 2, end, sums);
    complex_lanes sides[2] = {is_turned ? sums[1] : sums[0], is_turned ? sums[0] : sums[1]};
    sides[1] = less_product(sides[1], ratio, sides[0]);
    make_room(g, 2, pivots, sides);
    const complex_lanes last = quotient(sides[1], pivots[1]);
    const complex_lanes other = quotient(less_product(sides[0], beside, last), pivot);
    const vec own_im = vselect(g->starts == vsplat((real)start), g->values.im, vzero());
    store_element(g, start, first, choose(on_diagonal, other, last), in_all_lanes(1));
    store_element(g, start, second, choose(on_diagonal, last, other),
                  (complex_lanes){vzero(), -own_im / larger.re});
}

void VARIANT(isobit_substitute)(const substitution *s, span rows) {
    const real_matrix x = parts_of(s->x);
    for (int64_t at = 0; at < s->count; at += LANES) {
        const complex_lanes values = {vload(s->re + at), vload(s->im + at)};
        const vector_group g = {
            s->t, BLOCK(x, 2 * at, 0, 2 * LANES, x.columns), values, vload(s->starts + at),
            vgreater(vsplat(REAL_EPSILON) * size_of(values), vsplat(NEGLIGIBLE))};
        const int64_t last = (int64_t)s->starts[isobit_min(at + LANES, s->count) - 1];
        const int64_t end = isobit_min(rows.end, last + block_size_from(s->t, last));
        for (int64_t row = end; row > rows.start;) {
            const int64_t size = block_size_before(s->t, row);
            row -= size;
            if (size == 1)
                solve_row(&g, row, end);
            else
                solve_pair(&g, row, end);
        }
    }
}
