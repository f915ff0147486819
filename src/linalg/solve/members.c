#include "linalg/solve/members.h"

#include "linalg/cholesky/cholesky.h"
#include "linalg/lu/lu.h"
#include "linalg/small/small.h"
#include "linalg/vectors.h"

#define LEAST_SHARED_WORK (1.2e7 / (PARTS * PARTS)) /* in multiply-adds */

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only an empty operand has no data */

static triangle triangle_in(const isobit_triangular_args *args, int64_t member) {
    return (triangle){member_of(args->a, member), args->triangle, args->reading,
                      args->unit_diagonal != 0};
}

/* Returns whether anything is left to do. */
static bool scale_by_alpha(linalg_run *run, const isobit_triangular_args *args, matrix b) {
    const element alpha = make_element((real)args->alpha, (real)args->alpha_imaginary);
    if (alpha == 0)
        set_diagonal_matrix(b, 0);
    else if (alpha != 1)
        for (int64_t j = 0; j < b.columns && b.rows; j++)
            scale_vector(run, b.rows, alpha, COLUMN(b, j));
    return alpha != 0;
}

void COMPOSITE(isobit_triangular_multiply_member)(linalg_run *run, const void *job,
                                                  int64_t member) {
    const isobit_triangular_args *args = job;
    const matrix b = member_of(args->b, member);
    if (scale_by_alpha(run, args, b))
        multiply_triangular(run, args->side, triangle_in(args, member), b);
}

void COMPOSITE(isobit_triangular_solve_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_triangular_args *args = job;
    const triangle t = triangle_in(args, member);
    const matrix b = member_of(args->b, member);
    if (args->info && (args->info[member] = first_zero_on_diagonal(t))) return;
    if (scale_by_alpha(run, args, b)) solve_triangular(run, args->side, t, b);
}

/* -i for the first pivot that is not a row, or 0. */
static int64_t check_pivots(const int64_t *pivots, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (pivots[i] < 1 || pivots[i] > n) return -(i + 1);
    return 0;
}

/* The steps of a small factorization are too short to pay for moving it between the cores' caches,
 * so the rest of this run's products stay on its thread. */
static void stay_alone_if_small(linalg_run *run) {
    if (run->worker->context->total_work < LEAST_SHARED_WORK) run->worker->in_team = true;
}

void COMPOSITE(isobit_lu_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_lu_args *args = job;
    const matrix a = member_of(args->a, member);
    int64_t *pivots = MEMBER_DATA(int64_t, args->pivots, member);
    const matrix b = member_of(args->b, member);
    stay_alone_if_small(run);
    args->info[member] = factor_lu(run, a, pivots);
    if (args->info[member] || !b.rows || !b.columns) return;
    if (args->reading == ISOBIT_AS_IS && isobit_max(b.rows, b.columns) <= SMALL_ORDER)
        KERNEL(run, isobit_solve_small_lu)(&a, pivots, &b);
    else
        solve_lu(run, a, pivots, args->reading, b);
}

void COMPOSITE(isobit_lu_solve_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_lu_args *args = job;
    const int64_t *pivots = MEMBER_DATA(int64_t, args->pivots, member);
    args->info[member] = check_pivots(pivots, args->a.rows);
    if (!args->info[member] && args->b.rows && args->b.columns)
        solve_lu(run, member_of(args->a, member), pivots, args->reading,
                 member_of(args->b, member));
}

/* Moves a power of two from x to `exponent`. */
static element take_exponent(element x, int64_t *exponent) {
    if (x == 0 || !is_finite(x)) return x;
    const int power = ilogb(real_greater(real_abs(real_part(x)), real_abs(imaginary_part(x))));
    *exponent += power;
    return make_element((real)scalbn(real_part(x), -power),
                        (real)scalbn(imaginary_part(x), -power));
}

void COMPOSITE(isobit_lu_determinant_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_determinant_args *args = job;
    const matrix a = member_of(args->a, member);
    const int64_t *pivots = MEMBER_DATA(int64_t, args->pivots, member);
    element product = 1;
    int64_t exponent = 0;
    for (int64_t j = 0; j < a.rows; j++) {
        const element factor = take_exponent(AT(a, j, j), &exponent);
        product = take_exponent(times(product, pivots[j] == j + 1 ? factor : -factor), &exponent);
    }
    AT(member_of(args->significand, member), 0, 0) = product == 0 ? 0 : product;
    ((int64_t *)args->exponent.data)[member * args->exponent.step] = product == 0 ? 0 : exponent;
    advance(run, a.rows);
}

void COMPOSITE(isobit_cholesky_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_cholesky_args *args = job;
    const matrix a = member_of(args->a, member);
    stay_alone_if_small(run);
    args->info[member] = factor_cholesky(run, args->triangle, a);
    if (!args->info[member] && args->b.columns)
        solve_cholesky(run, args->triangle, a, member_of(args->b, member));
}

void COMPOSITE(isobit_cholesky_solve_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_cholesky_args *args = job;
    solve_cholesky(run, args->triangle, member_of(args->a, member), member_of(args->b, member));
}

void COMPOSITE(isobit_triangular_square_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_triangular_square_args *args = job;
    if (args->a.rows) square_triangle(run, args->triangle, member_of(args->a, member));
}

void COMPOSITE(isobit_invert_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_invert_args *args = job;
    const bool is_lu = args->factors == ISOBIT_FACTORS_LU;
    const triangle t = {member_of(args->a, member), args->triangle, ISOBIT_AS_IS,
                        args->factors == ISOBIT_FACTORS_UNIT_TRIANGLE};
    const int64_t *pivots = is_lu ? MEMBER_DATA(int64_t, args->pivots, member) : NULL;
    int64_t *info = &args->info[member];
    if (t.stored.rows == 0 || (*info = first_zero_on_diagonal(t))) return;
    if (is_own_factor(args->factors))
        invert_triangular(run, ISOBIT_RIGHT, t);
    else if (!is_lu)
        invert_cholesky(run, t.part, t.stored);
    else if (!(*info = check_pivots(pivots, t.stored.rows)))
        invert_lu(run, t.stored, pivots);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */
