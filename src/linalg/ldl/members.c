/* The calls on one member: the checks of its factors, and the estimate of its condition. */
#include "linalg/ldl/members.h"
#include "linalg/condition.h"
#include "linalg/ldl/ldl.h"

#define FACTORS_OF(args, member)                                                                   \
    (ldl_factors) {                                                                                \
        {member_of((args)->a, member), (args)->triangle, (args)->hermitian},                       \
            MEMBER_DATA(int64_t, (args)->pivots, member)                                           \
    }

/* Minus the first row, from 1, whose pivot is no step's; or 0. */
static int64_t find_bad_pivot(const ldl_factors *f) {
    const int64_t n = f->s.stored.rows;
    for (int64_t place = 0; place < n; place += step_size(f, place)) {
        const int64_t row = row_of(f, place), pivot = f->pivots[row];
        const int64_t last = place + step_size(f, place) - 1;
        if (pivot == 0 || pivot < -n || pivot > n || row_of(f, partner_row(f, place)) < last ||
            f->pivots[row_of(f, last)] != pivot)
            return -(row + 1);
    }
    return 0;
}

/* The first row, from 1, that is a step by itself and has a zero pivot; or 0. */
static int64_t find_zero_pivot(const ldl_factors *f) {
    for (int64_t place = 0; place < f->s.stored.rows; place++) {
        const int64_t row = row_of(f, place);
        if (f->pivots[row] > 0 && on_diagonal(f->s, AT(f->s.stored, row, row)) == 0) return row + 1;
    }
    return 0;
}

void COMPOSITE(isobit_ldl_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_ldl_args *args = given;
    const ldl_factors f = FACTORS_OF(args, member);
    args->info[member] = factor_ldl(run, &f);
    if (!args->info[member]) solve_ldl(run, &f, member_of(args->b, member));
}

void COMPOSITE(isobit_ldl_solve_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_ldl_args *args = given;
    const ldl_factors f = FACTORS_OF(args, member);
    args->info[member] = find_bad_pivot(&f);
    if (!args->info[member]) solve_ldl(run, &f, member_of(args->b, member));
}

void COMPOSITE(isobit_ldl_invert_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_ldl_args *args = given;
    const ldl_factors f = FACTORS_OF(args, member);
    int64_t *info = args->info + member;
    if (!(*info = find_bad_pivot(&f)) && !(*info = find_zero_pivot(&f))) invert_ldl(run, &f);
}

/* The adjoint of a complex symmetric matrix is its conjugate. */
static void solve_column(linalg_run *run, const void *factors, bool adjoint, matrix x) {
    const ldl_factors *f = factors;
    const bool conjugated = PARTS == 2 && adjoint && !f->s.hermitian;
    if (conjugated) copy_matrix(run, x, ISOBIT_CONJUGATED, x);
    solve_ldl(run, f, x);
    if (conjugated) copy_matrix(run, x, ISOBIT_CONJUGATED, x);
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only an empty operand has no data */
void COMPOSITE(isobit_ldl_condition_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_ldl_condition_args *args = given;
    const ldl_factors f = FACTORS_OF(args, member);
    if ((args->info[member] = find_bad_pivot(&f))) return;
    const real norm = *MEMBER_DATA(real, args->norm, member);
    real reciprocal =
        find_zero_pivot(&f) && !isnan(norm)
            ? 0
            : reciprocal_condition(run, f.s.stored.rows, norm, solve_column, &f, NULL);
    if (reciprocal == 0 && isnan(largest_part(run, f.s.stored, f.s.part))) reciprocal = REAL_NAN;
    *MEMBER_DATA(real, args->reciprocal, member) = reciprocal;
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */
