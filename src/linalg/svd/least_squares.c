/* The shortest least-squares solution, through the bidiagonal form. Its singular values give the
 * rank. If that is full, substitution solves it; otherwise its pseudoinverse does. */
#include <string.h>

#include "linalg/qr/rows.h"
#include "linalg/svd/operands.h"
#include "linalg/svd/reduction.h"

/* C = B^-1 C */
static void substitute(linalg_run *run, bidiagonal b, matrix c) {
    enum { GROUP = 8 }; /* columns, whose divisions overlap */
    for (int64_t first = 0; first < c.columns; first += GROUP) {
        const int64_t end = isobit_min(first + GROUP, c.columns);
        for (int64_t i = b.n - 1; i >= 0; i--) {
            for (int64_t j = first; j < end; j++) {
                const element known = i + 1 < b.n ? times_real(AT(c, i + 1, j), b.e[i]) : 0;
                /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): C is not empty */
                AT(c, i, j) = over_real(AT(c, i, j) - known, b.d[i]);
            }
        }
        advance(run, b.n * GROUP);
    }
}

/* C = B^+ C, at this rank. It divides by the values that gave the rank. */
static bool solve_deficient(linalg_run *run, bidiagonal b, const real *values, int64_t rank,
                            matrix c) {
    const workspace_mark mark = run->workspace;
    const matrix rows = take_matrix(run, c.columns, c.rows);
    copy_matrix(run, c, ISOBIT_TRANSPOSED, rows);
    const bool converged = apply_pseudoinverse(run, b, values, rank, parts_of(rows));
    copy_matrix(run, rows, ISOBIT_TRANSPOSED, c);
    release(run, mark);
    return converged;
}

/* Gives the rank, or -1 if an iteration did not converge. */
static int64_t solve_bidiagonal(linalg_run *run, bidiagonal b, double cutoff, real *values,
                                matrix c) {
    const bidiagonal copy = {b.n, values, .e = TAKE(run, real, b.n)};
    memcpy(copy.d, b.d, b.n * sizeof(real));
    memcpy(copy.e, b.e, (b.n - 1) * sizeof(real));
    if (!decompose_bidiagonal(run, copy, (real_matrix){0}, (real_matrix){0})) return -1;
    int64_t rank = 0;
    while (rank < b.n && values[rank] > cutoff * values[0]) rank++;
    if (rank == b.n)
        substitute(run, b, c);
    else if (c.columns && !solve_deficient(run, b, values, rank, c))
        return -1;
    return rank;
}

/* A = Q B P^H, so X = P B^+ Q^H C. */
static int64_t solve_tall(linalg_run *run, matrix a, double cutoff, real *values, matrix c) {
    const int64_t n = a.columns;
    const bidiagonal_form form = bidiagonalize(run, a, TAKE(run, real, n), false, c);
    const matrix x = BLOCK(c, 0, 0, n, c.columns);
    const int64_t rank = solve_bidiagonal(run, form.b, cutoff, values, x);
    apply_right_factor(run, &form, x);
    return rank;
}

/* A = [L 0] Q^H, so X = Q [L^+ C; 0]. */
static int64_t solve_wide(linalg_run *run, matrix a, double cutoff, real *values, matrix c) {
    const int64_t m = a.rows;
    element *tau = TAKE(run, element, m);
    const int64_t rank = solve_tall(run, reduce_to_l(run, a, tau, true), cutoff, values,
                                    BLOCK(c, 0, 0, m, c.columns));
    set_diagonal_matrix(BLOCK(c, m, 0, c.rows - m, c.columns), 0);
    apply_row_reflectors(run, false, a, tau, c);
    return rank;
}

/* Multiplies by the quotient of two powers of two, which need not be finite. */
static void scale_by_quotient(linalg_run *run, matrix x, real numerator, real denominator) {
    if (numerator == denominator) return;
    if ((numerator > 1) == (denominator > 1)) {
        scale_matrix(run, x, ISOBIT_PART_ALL, numerator / denominator);
        return;
    }
    scale_matrix(run, x, ISOBIT_PART_ALL, numerator);
    scale_matrix(run, x, ISOBIT_PART_ALL, 1 / denominator);
}

static int64_t solve_scaled(linalg_run *run, matrix a, real largest, double cutoff, real_matrix s,
                            matrix c) {
    const int64_t m = a.rows, n = a.columns;
    const matrix given = BLOCK(c, 0, 0, m, c.columns);
    const real a_scale = scale_safely(run, a, largest);
    const real c_scale = scale_safely(run, given, largest_part(run, given, ISOBIT_PART_ALL));
    const int64_t rank = (m >= n ? solve_tall : solve_wide)(run, a, cutoff, s.data, c);
    unscale_values(s, a_scale);
    scale_by_quotient(run, BLOCK(c, 0, 0, n, c.columns), a_scale, c_scale);
    scale_by_quotient(run, BLOCK(c, n, 0, c.rows - n, c.columns), 1, c_scale);
    return rank;
}

linalg_task_fn VARIANT(isobit_least_squares_member);
void VARIANT(isobit_least_squares_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_least_squares_args *args = given;
    const matrix a = member_of(args->a, member), c = member_of(args->b, member);
    int64_t rank = 0;
    if (args->s.rows == 0) {
        set_diagonal_matrix(BLOCK(c, 0, 0, a.columns, c.columns), 0);
    } else {
        const real_matrix s = values_of(args->s, member);
        const real largest = largest_part(run, a, ISOBIT_PART_ALL);
        int64_t outcome = outcome_of(largest);
        if (!outcome) rank = solve_scaled(run, a, largest, args->cutoff, s, c);
        if (rank < 0) rank = 0, outcome = ISOBIT_SVD_NOT_CONVERGED;
        if ((args->info[member] = outcome)) fill_with_nan(s), fill_with_nan(parts_of(c));
    }
    memcpy((int64_t *)args->rank.data + member * args->rank.step, &rank, sizeof rank);
}
