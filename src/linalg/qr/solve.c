/* Systems of full rank, by the QR factorization of a tall A, or the LQ of a wide one. */
#include "linalg/qr/qr.h"
#include "linalg/qr/reflectors.h"
#include "linalg/qr/rows.h"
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

static isobit_part triangle_of(matrix a) {
    return a.rows < a.columns ? ISOBIT_PART_LOWER : ISOBIT_PART_UPPER;
}

static void apply_q(linalg_run *run, bool adjoint, matrix a, const element *tau, matrix b) {
    if (a.rows < a.columns)
        apply_row_reflectors(run, adjoint, a, tau, b);
    else
        apply_reflectors(run, ISOBIT_LEFT, adjoint, a, tau, b);
}

/* Returns `info`. */
static int64_t factor_and_solve(linalg_run *run, matrix a, isobit_reading reading, matrix b) {
    const bool is_wide = a.rows < a.columns, shortest = is_wide != (reading == ISOBIT_ADJOINT);
    const int64_t k = isobit_min(a.rows, a.columns);
    element *tau = TAKE(run, element, k);
    (is_wide ? factor_lq : factor_qr)(run, a, tau);
    for (int64_t i = 0; i < k; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only an empty operand has no data */
        if (AT(a, i, i) == 0) return i + 1;
    if (!shortest) apply_q(run, true, a, tau, b);
    solve_triangular(run, ISOBIT_LEFT,
                     (triangle){BLOCK(a, 0, 0, k, k), triangle_of(a), reading, false},
                     BLOCK(b, 0, 0, k, b.columns));
    if (!shortest) return 0;
    set_diagonal_matrix(BLOCK(b, k, 0, b.rows - k, b.columns), 0);
    apply_q(run, false, a, tau, b);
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
    const bool adjoint = args->reading == ISOBIT_ADJOINT;
    const int64_t equations = adjoint ? a.columns : a.rows, unknowns = adjoint ? a.rows : a.columns;
    const matrix given_b = BLOCK(b, 0, 0, equations, b.columns);
    const real a_scale = scale_if_extreme(run, a, largest);
    const real b_scale =
        scale_if_extreme(run, given_b, largest_part(run, given_b, ISOBIT_PART_ALL));

    args->info[member] = factor_and_solve(run, a, args->reading, b);
    if (a_scale != 1) scale_matrix(run, a, triangle_of(a), 1 / a_scale);

    const int64_t solved = args->info[member] ? 0 : unknowns;
    unscale_solution(run, BLOCK(b, 0, 0, solved, b.columns), a_scale, b_scale);
    if (equations > solved)
        unscale_solution(run, BLOCK(b, solved, 0, equations - solved, b.columns), 1, b_scale);
}
