/* The condition number of a triangle, or of what LU or Cholesky has factored. */
#include "linalg/condition.h"

#include "linalg/cholesky/cholesky.h"
#include "linalg/lu/lu.h"
#include "linalg/solve/members.h"

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only an empty operand has no data */

typedef struct factored {
    isobit_factors kind;
    triangle t; /* for LU, its part is the whole */
} factored;

/* Interchanges do not change a norm, so LU's are left out. */
static void solve_column(linalg_run *run, const void *factors, bool adjoint, matrix x) {
    const factored *it = factors;
    triangle t = it->t;
    if (adjoint) t.reading ^= ISOBIT_ADJOINT;
    if (it->kind == ISOBIT_FACTORS_LU)
        solve_lu(run, t.stored, NULL, t.reading, x);
    else if (it->kind == ISOBIT_FACTORS_CHOLESKY)
        solve_cholesky(run, t.part, t.stored, x);
    else
        solve_triangular(run, ISOBIT_LEFT, t, x);
}

/* The 1-norm of `scale` times a triangle, as it is read. */
static real triangle_norm(linalg_run *run, triangle t, real scale) {
    const int64_t n = t.stored.rows;
    real *sums = TAKE(run, real, n), norm = 0;
    for (int64_t j = 0; j < n; j++) sums[j] = t.unit ? scale : 0;
    for (int64_t j = 0; j < n; j++) {
        const int64_t first = first_stored(t, j), end = first + count_stored(t, j);
        real sum = 0;
        if (t.reading & ISOBIT_TRANSPOSED)
            for (int64_t i = first; i < end; i++)
                sums[i] += modulus(times_real(AT(t.stored, i, j), scale));
        else
            for (int64_t i = first; i < end; i++)
                sum += modulus(times_real(AT(t.stored, i, j), scale));
        sums[j] += sum;
        advance(run, end - first);
    }
    for (int64_t j = 0; j < n; j++) {
        if (isnan(sums[j])) return sums[j];
        norm = real_greater(sums[j], norm);
    }
    return norm;
}

/* The estimate is inversely proportional to the norm, so one that overflows can be scaled. */
static real triangle_condition(linalg_run *run, const factored *it, element *witness) {
    const int64_t n = it->t.stored.rows;
    real scale = 1, norm = triangle_norm(run, it->t, scale);
    if (norm > REAL_LARGEST) {
        scale = normalizing_scale((real)n) / 4;
        norm = triangle_norm(run, it->t, scale);
    }
    return reciprocal_condition(run, n, norm, solve_column, it, witness) * scale;
}

void COMPOSITE(isobit_condition_member)(linalg_run *run, const void *job, int64_t member) {
    const isobit_condition_args *args = job;
    const factored it = {args->factors,
                         {member_of(args->a, member),
                          args->factors == ISOBIT_FACTORS_LU ? ISOBIT_PART_ALL : args->triangle,
                          args->reading, args->factors == ISOBIT_FACTORS_UNIT_TRIANGLE}};
    real *result = (real *)args->reciprocal.data + member * args->reciprocal.step;
    element *witness = args->witness.data ? &AT(member_of(args->witness, member), 0, 0) : NULL;
    if (is_own_factor(it.kind)) {
        *result = triangle_condition(run, &it, witness);
        return;
    }
    const real norm = ((const real *)args->norm.data)[member * args->norm.step];
    *result = reciprocal_condition(run, args->a.rows, norm, solve_column, &it, witness);
    if (*result == 0 && isnan(largest_part(run, it.t.stored, it.t.part))) *result = REAL_NAN;
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */
