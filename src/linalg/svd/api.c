/* The entry points of the SVD and of least squares. */
#include <isobit/svd.h>

#include "linalg/call.h"
#include "runtime/check.h"

DECLARE_MEMBER_FUNCTIONS(isobit_svd_member)
DECLARE_MEMBER_FUNCTIONS(isobit_least_squares_member)

/* Of the reduction to a bidiagonal, and of its singular values. */
static double values_work(int64_t m, int64_t n) {
    const double k = (double)isobit_min(m, n), longer = (double)isobit_max(m, n);
    return (longer + k / 3 + 300) * k * k;
}

/* Of some vectors of one side, with k reflectors and their share of divide and conquer. */
static double vectors_work(double length, double count, double k) {
    return count > 0 ? (2 * length - k) * k * count + 2 * k * k * k / 3 : 0;
}

isobit_status isobit_svd(const isobit_svd_args *given) {
    isobit_svd_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t m = args.a.rows, n = args.a.columns, k = isobit_min(m, n);
    const linalg_operand operands[] = {{"A", &args.a, m, n, .use = WRITTEN},
                                       {"S", &args.s, k, 1, WRITTEN, .content = REALS},
                                       {"U", &args.u, m, args.u.columns == m ? m : k,
                                        .use = WRITTEN | OPTIONAL | MAY_REPLACE_FIRST},
                                       {"Vh", &args.vh, args.vh.rows == n ? n : k, n,
                                        .use = WRITTEN | OPTIONAL | MAY_REPLACE_FIRST}};
    const double work = values_work(m, n) +
                        vectors_work((double)m, (double)args.u.columns, (double)k) +
                        vectors_work((double)n, (double)args.vh.rows, (double)k);
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_SVD,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             work,
                                             MEMBER_FUNCTIONS(isobit_svd_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}

isobit_status isobit_least_squares(const isobit_least_squares_args *given) {
    isobit_least_squares_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    if (!(args.cutoff >= 0))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the cutoff is negative or NaN");
    const int64_t m = args.a.rows, n = args.a.columns, k = isobit_min(m, n);
    const linalg_operand operands[] = {
        {"A", &args.a, m, n, .use = WRITTEN},
        {"B", &args.b, isobit_max(m, n), args.b.columns, .use = WRITTEN},
        {"S", &args.s, k, 1, WRITTEN, .content = REALS},
        {"rank", &args.rank, 1, 1, WRITTEN, .content = INDICES}};
    const double work = values_work(m, n) + 2 * (double)m * (double)n * (double)args.b.columns;
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_LEAST_SQUARES,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             work,
                                             MEMBER_FUNCTIONS(isobit_least_squares_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}
