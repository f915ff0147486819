/* Systems of full rank, by the QR factorization of A or its adjoint, whichever is tall. */
#include "linalg/qr/qr.h"
#include "linalg/qr/reflectors.h"
#include "linalg/triangular/triangular.h"

/* Brings a matrix near either end of the range to its middle, and returns the factor. */
static real scale_if_extreme(linalg_run *run, matrix a, real largest) {
    const real least = REAL_SMALLEST / (REAL_EPSILON * REAL_EPSILON);
    if (!isfinite(largest) || (largest >= least && largest <= 1 / least)) return 1;
    real scale = normalizing_scale(largest);
    scale_matrix(run, a, ISOBIT_PART_ALL, scale);
    return scale;
}

/* X = X a_scale / b_scale, where that quotient may not be a number of the type. */
static void unscale_solution(linalg_run *run, matrix x, real a_scale, real b_scale) {
    if ((a_scale > 1) == (b_scale > 1)) a_scale /= b_scale, b_scale = 1;
    if (a_scale != 1) scale_matrix(run, x, ISOBIT_PART_ALL, a_scale);
    if (b_scale != 1) scale_matrix(run, x, ISOBIT_PART_ALL, 1 / b_scale);
}

/* Solves with `tall`, or for the shortest solution with its adjoint. Returns `info`. */
static int64_t solve_with_tall(linalg_run *run, matrix tall, bool shortest, matrix b) {
    const int64_t k = tall.columns;
    element *tau = TAKE(run, element, k);
    factor_qr(run, tall, tau);
    for (int64_t i = 0; i < k; i++)
        if (AT(tall, i, i) == 0) return i + 1;
    const triangle r = {BLOCK(tall, 0, 0, k, k), ISOBIT_PART_UPPER,
                        shortest ? ISOBIT_ADJOINT : ISOBIT_AS_IS, false};
    if (!shortest) apply_reflectors(run, ISOBIT_LEFT, true, tall, tau, b);
    solve_triangular(run, ISOBIT_LEFT, r, BLOCK(b, 0, 0, k, b.columns));
    if (!shortest) return 0;
    set_diagonal_matrix(BLOCK(b, k, 0, b.rows - k, b.columns), 0);
    apply_reflectors(run, ISOBIT_LEFT, false, tall, tau, b);
    return 0;
}

void COMPOSITE(isobit_qr_solve_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_qr_solve_args *args = given;
    const matrix a = member_of(args->a, member), b = member_of(args->b, member);
    if (b.columns == 0) return;
    const real largest = a.rows ? largest_part(run, a, ISOBIT_PART_ALL) : 0;
    if (largest == 0) {
        set_diagonal_matrix(b, 0);
        return;
    }
    const bool is_wide = a.rows < a.columns, adjoint = args->reading == ISOBIT_ADJOINT;
    const int64_t equations = adjoint ? a.columns : a.rows, unknowns = adjoint ? a.rows : a.columns;
    const matrix tall = is_wide ? take_matrix(run, a.columns, a.rows) : a;
    const matrix given_b = BLOCK(b, 0, 0, equations, b.columns);
    const real a_scale = scale_if_extreme(run, a, largest);
    const real b_scale =
        scale_if_extreme(run, given_b, largest_part(run, given_b, ISOBIT_PART_ALL));

    if (is_wide) copy_matrix(run, a, ISOBIT_ADJOINT, tall);
    args->info[member] = solve_with_tall(run, tall, is_wide != adjoint, b);
    if (a_scale != 1) scale_matrix(run, tall, ISOBIT_PART_UPPER, 1 / a_scale);
    if (is_wide) copy_matrix(run, tall, ISOBIT_ADJOINT, a);

    const int64_t solved = args->info[member] ? 0 : unknowns;
    unscale_solution(run, BLOCK(b, 0, 0, solved, b.columns), a_scale, b_scale);
    if (equations > solved)
        unscale_solution(run, BLOCK(b, solved, 0, equations - solved, b.columns), 1, b_scale);
}
