/* The entry point of Hermitian eigenproblems. */
#include <math.h>

#include "linalg/eigh/eigh.h"
#include "runtime/check.h"

static isobit_status check_problem(const isobit_eigh_args *args) {
    if ((unsigned)args->problem > ISOBIT_EIGEN_BAX)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "problem %d is unknown", (int)args->problem);
    if (args->problem == ISOBIT_EIGEN_STANDARD && is_given(&args->b))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "B is given, but the problem is the standard one");
    return isobit_check_triangle(args->triangle);
}

static isobit_status check_selection(const isobit_eigh_args *args) {
    const int64_t n = args->a.rows, k = args->values.rows, first = args->first;
    if (first < 0 || first > n || k > n - first)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%" PRId64 " values from number %" PRId64
                           " on are wanted, but there are %" PRId64,
                           k, first, n);
    if (!is_given(&args->found)) return ISOBIT_OK;
    if (first) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "both `first` and an interval select");
    if (isnan(args->above) || isnan(args->up_to))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "an end of the interval is NaN");
    return ISOBIT_OK;
}

static double work_of(const isobit_eigh_args *args) {
    const double n = (double)args->a.rows, k = (double)args->vectors.columns;
    const double standard = 2 * n / 3 + 200 + (k > 0 ? n / 6 + 1.5 * k : 0);
    return n * n * (standard + (args->problem == ISOBIT_EIGEN_STANDARD ? 0 : 5 * n / 6 + k / 2));
}

isobit_status isobit_eigh(const isobit_eigh_args *given) {
    isobit_eigh_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = check_problem(&args)) || (status = check_selection(&args)))
        return status;
    const int64_t n = args.a.rows, k = args.values.rows;
    linalg_operand operands[5] = {{"A", &args.a, n, n, .use = READ},
                                  {"values", &args.values, k, 1, WRITTEN, .content = REALS}};
    int count = 2;
    if (is_given(&args.vectors))
        operands[count++] =
            (linalg_operand){"vectors", &args.vectors, n, k, .use = WRITTEN | MAY_REPLACE_FIRST};
    if (args.problem != ISOBIT_EIGEN_STANDARD)
        operands[count++] = (linalg_operand){"B", &args.b, n, n, WRITTEN, .part = args.triangle};
    if (is_given(&args.found))
        operands[count++] =
            (linalg_operand){"found", &args.found, 1, 1, WRITTEN, .content = INDICES};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_EIGH,
                                             args.precision,
                                             args.count,
                                             {n},
                                             work_of(&args),
                                             MEMBER_FUNCTIONS(isobit_eigh_member),
                                             &args,
                                             operands,
                                             count,
                                             .has_info = true,
                                             .info = args.info});
}
