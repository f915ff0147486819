/* A Hermitian eigenproblem from end to end: scale, tridiagonalize, solve, and transform back. */
#include "linalg/eigh/eigh.h"

#include "linalg/cholesky/cholesky.h"
#include "linalg/eigh/back_transform.h"
#include "linalg/eigh/generalized.h"
#include "linalg/eigh/tiny.h"
#include "linalg/eigh/tridiagonal.h"
#include "linalg/eigh/tridiagonalize.h"

enum { NOT_SOLVED = 1 }; /* in info */

typedef struct eigen_outputs {
    eigen_selection selection;
    real *values;
    matrix vectors; /* with no data if none is wanted */
} eigen_outputs;

/* Of a tridiagonal matrix that was multiplied by `scale`. The vectors are left real. */
static bool solve_reduced(linalg_run *run, int64_t n, real *d, real *e, real scale,
                          eigen_outputs *out) {
    eigen_selection *selection = &out->selection;
    selection->unit = 1 / scale;
    if (!solve_tridiagonal(run, n, d, e, selection, real_place_of(out->vectors))) return false;
    for (int64_t j = 0; j < selection->count; j++)
        out->values[j] = d[selection->first + j] * selection->unit;
    out->vectors.columns = selection->count;
    return true;
}

static bool solve_tiny(linalg_run *run, matrix a, isobit_part part, eigen_outputs *out) {
    tiny_reduction reduction;
    real d[MOST_TINY_ORDER], e[MOST_TINY_ORDER];
    const real scale = reduce_tiny(run, a, part, &reduction, d, e);
    if (scale == 0 || !solve_reduced(run, a.rows, d, e, scale, out)) return false;
    if (out->vectors.data) transform_tiny(run, &reduction, out->vectors);
    return true;
}

static bool solve_staircase(linalg_run *run, matrix a, eigen_outputs *out) {
    const int64_t n = a.rows;
    const real scale = working_scale(largest_part(run, a, ISOBIT_PART_LOWER));
    if (scale == 0) return false;
    scale_matrix(run, a, ISOBIT_PART_LOWER, scale);
    real *d = TAKE(run, real, n), *e = TAKE(run, real, n);
    element *tau = TAKE(run, element, n);
    tridiagonalize(run, a, d, e, tau);
    if (!solve_reduced(run, n, d, e, scale, out)) return false;
    if (out->vectors.data) transform_back(run, a, tau, out->vectors);
    return true;
}

/* These two return `info`. */
static int64_t solve_standard(linalg_run *run, matrix a, isobit_part part, eigen_outputs *out) {
    const bool solved = a.rows <= MOST_TINY_ORDER
                            ? solve_tiny(run, a, part, out)
                            : solve_staircase(run, take_staircase(run, a, part), out);
    return solved ? 0 : NOT_SOLVED;
}

static int64_t solve_generalized(linalg_run *run, isobit_eigenproblem problem, matrix a, matrix b,
                                 isobit_part part, eigen_outputs *out) {
    const int64_t minor = factor_cholesky(run, part, b);
    if (minor) return a.rows + minor;
    const triangle l = {b, part, part == ISOBIT_PART_LOWER ? ISOBIT_AS_IS : ISOBIT_ADJOINT, false};
    const matrix reduced = take_staircase(run, a, part);
    reduce_to_standard(run, problem, l, reduced);
    if (!solve_staircase(run, reduced, out)) return NOT_SOLVED;
    if (out->vectors.data) restore_generalized_vectors(run, problem, l, out->vectors);
    return 0;
}

void COMPOSITE(isobit_eigh_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_eigh_args *args = given;
    const int64_t wanted = args->values.rows;
    int64_t *found = MEMBER_DATA(int64_t, args->found, member);
    if (found) *found = 0;
    if (args->a.rows == 0) return;
    const matrix a = member_of(args->a, member);
    eigen_outputs out = {
        {args->first, wanted, found != NULL, .above = args->above, .up_to = args->up_to},
        MEMBER_DATA(real, args->values, member),
        wanted ? member_of(args->vectors, member) : (matrix){0}};
    const int64_t info = args->info[member] =
        args->problem == ISOBIT_EIGEN_STANDARD
            ? solve_standard(run, a, args->triangle, &out)
            : solve_generalized(run, args->problem, a, member_of(args->b, member), args->triangle,
                                &out);
    if (found && !info) *found = out.selection.found;
    if (found || !info) return;
    fill_with_nan((real_matrix){out.values, wanted, 1, wanted});
    fill_with_nan(parts_of(out.vectors));
}
