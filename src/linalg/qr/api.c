/* The entry points of QR. */
#include "linalg/qr/qr.h"
#include "runtime/check.h"

/* Of applying k reflectors, the longest of which has m elements, to n vectors that shrink with them
 * or do not. */
static double shrinking_work(double m, double n, double k) {
    return 2 * m * n * k - (m + n) * k * k + 2 * k * k * k / 3;
}

static double applying_work(double m, double n, double k) { return (2 * m - k) * k * n; }

static isobit_status check_plain_or_adjoint(isobit_reading reading) {
    if (reading == ISOBIT_AS_IS || reading == ISOBIT_ADJOINT) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "reading %d is neither AS_IS nor ADJOINT",
                       (int)reading);
}

static isobit_status check_at_most(const char *name, int64_t count, const char *limit,
                                   int64_t most) {
    if (count <= most) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "there are more %s (%" PRId64 ") than %s (%" PRId64 ")", name, count, limit,
                       most);
}

isobit_status isobit_qr(const isobit_qr_args *given) {
    isobit_qr_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t m = args.a.rows, n = args.a.columns, k = isobit_min(m, n);
    const linalg_operand operands[] = {
        {"A", &args.a, m, n, .use = WRITTEN},
        {"tau", &args.tau, k, 1, .use = WRITTEN},
        {"pivots", &args.pivots, n, 1, WRITTEN | OPTIONAL, .content = INDICES}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_QR,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             shrinking_work((double)m, (double)n, (double)k),
                                             is_given(&args.pivots)
                                                 ? MEMBER_FUNCTIONS(isobit_pivoted_qr_member)
                                                 : MEMBER_FUNCTIONS(isobit_qr_member),
                                             &args,
                                             OPERANDS(operands)});
}

isobit_status isobit_form_q(const isobit_form_q_args *given) {
    isobit_form_q_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t m = args.a.rows, n = args.a.columns, k = args.tau.rows;
    if ((status = check_at_most("columns", n, "rows", m)) ||
        (status = check_at_most("reflectors", k, "columns", n)))
        return status;
    const linalg_operand operands[] = {{"A", &args.a, m, n, .use = WRITTEN},
                                       {"tau", &args.tau, k, 1, .use = READ}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_QR,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             shrinking_work((double)m, (double)n, (double)k),
                                             MEMBER_FUNCTIONS(isobit_form_q_member),
                                             &args,
                                             OPERANDS(operands)});
}

isobit_status isobit_apply_q(const isobit_apply_q_args *given) {
    isobit_apply_q_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t m = args.c.rows, n = args.c.columns, k = args.tau.rows;
    const int64_t order = args.side == ISOBIT_LEFT ? m : n,
                  vectors = args.side == ISOBIT_LEFT ? n : m;
    if ((status = isobit_check_side(args.side)) ||
        (status = check_plain_or_adjoint(args.reading)) ||
        (status = check_at_most("reflectors", k, "rows of Q", order)))
        return status;
    const linalg_operand operands[] = {{"C", &args.c, m, n, .use = WRITTEN},
                                       {"reflectors", &args.reflectors, order, k, .use = READ},
                                       {"tau", &args.tau, k, 1, .use = READ}};
    return isobit_call_linalg(
        &(linalg_call){ISOBIT_FORMULA_QR,
                       args.precision,
                       args.count,
                       {m, n},
                       applying_work((double)order, (double)vectors, (double)k),
                       MEMBER_FUNCTIONS(isobit_apply_q_member),
                       &args,
                       OPERANDS(operands)});
}

isobit_status isobit_qr_solve(const isobit_qr_solve_args *given) {
    isobit_qr_solve_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = check_plain_or_adjoint(args.reading))) return status;
    const int64_t m = args.a.rows, n = args.a.columns;
    const double longer = (double)isobit_max(m, n), k = (double)isobit_min(m, n);
    const linalg_operand operands[] = {
        {"A", &args.a, m, n, .use = WRITTEN},
        {"B", &args.b, isobit_max(m, n), args.b.columns, .use = WRITTEN}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_QR,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             shrinking_work(longer, k, k) +
                                                 applying_work(longer, (double)args.b.columns, k),
                                             MEMBER_FUNCTIONS(isobit_qr_solve_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}
