/* The entry points of isobit/solve.h. */
#include "linalg/solve/members.h"
#include "runtime/check.h"

static double cube_of(int64_t n) { return (double)n * (double)n * (double)n; }
static double solving_work(isobit_matrix b) {
    return (double)b.rows * (double)b.rows * (double)b.columns;
}

static isobit_status call_triangular(const isobit_triangular_args *given,
                                     linalg_task_fn *const *member) {
    isobit_triangular_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_side(args.side)) ||
        (status = isobit_check_triangle(args.triangle)) ||
        (status = isobit_check_reading(args.reading)))
        return status;
    const int64_t m = args.b.rows, n = args.b.columns, order = args.side == ISOBIT_LEFT ? m : n;
    const linalg_operand operands[] = {{"B", &args.b, m, n, .use = WRITTEN},
                                       {"A", &args.a, order, order, .use = READ}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_TRIANGULAR,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             (double)m * (double)n * (double)order / 2,
                                             member,
                                             &args,
                                             OPERANDS(operands),
                                             .info = args.info});
}

isobit_status isobit_triangular_multiply(const isobit_triangular_args *args) {
    return call_triangular(args, MEMBER_FUNCTIONS(isobit_triangular_multiply_member));
}

isobit_status isobit_triangular_solve(const isobit_triangular_args *args) {
    return call_triangular(args, MEMBER_FUNCTIONS(isobit_triangular_solve_member));
}

static isobit_status call_lu(const isobit_lu_args *given, bool factoring) {
    isobit_lu_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_reading(args.reading))) return status;
    const int64_t m = args.a.rows, n = factoring && !is_given(&args.b) ? args.a.columns : m;
    const int64_t steps = isobit_min(m, n);
    const unsigned use = factoring ? WRITTEN : READ;
    const linalg_operand operands[] = {
        {"A", &args.a, m, n, .use = use},
        {"pivots", &args.pivots, steps, 1, use, .content = INDICES},
        {"B", &args.b, m, args.b.columns, .use = WRITTEN | OPTIONAL}};
    const double factoring_work = (double)m * (double)n * (double)steps / 2 - cube_of(steps) / 6;
    return isobit_call_linalg(&(linalg_call){
        ISOBIT_FORMULA_LU,
        args.precision,
        args.count,
        {m, n},
        (factoring ? factoring_work : 0) + solving_work(args.b),
        factoring ? MEMBER_FUNCTIONS(isobit_lu_member) : MEMBER_FUNCTIONS(isobit_lu_solve_member),
        &args,
        OPERANDS(operands),
        .has_info = true,
        .info = args.info});
}

isobit_status isobit_lu(const isobit_lu_args *args) { return call_lu(args, true); }
isobit_status isobit_lu_solve(const isobit_lu_args *args) { return call_lu(args, false); }

isobit_status isobit_lu_determinant(const isobit_determinant_args *given) {
    isobit_determinant_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t n = args.a.rows;
    const linalg_operand operands[] = {
        {"A", &args.a, n, n, .use = READ},
        {"pivots", &args.pivots, n, 1, READ, .content = INDICES},
        {"significand", &args.significand, 1, 1, .use = WRITTEN},
        {"exponent", &args.exponent, 1, 1, WRITTEN, .content = INDICES}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_LU,
                                             args.precision,
                                             args.count,
                                             {n, n},
                                             (double)n,
                                             MEMBER_FUNCTIONS(isobit_lu_determinant_member),
                                             &args,
                                             OPERANDS(operands)});
}

static isobit_status call_cholesky(const isobit_cholesky_args *given, bool factoring) {
    isobit_cholesky_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_triangle(args.triangle))) return status;
    const int64_t n = args.a.rows;
    const linalg_operand operands[] = {
        {"A", &args.a, n, n, factoring ? WRITTEN : READ, .part = args.triangle},
        {"B", &args.b, n, args.b.columns, .use = WRITTEN | OPTIONAL}};
    return isobit_call_linalg(
        &(linalg_call){ISOBIT_FORMULA_CHOLESKY,
                       args.precision,
                       args.count,
                       {n, n},
                       (factoring ? cube_of(n) / 6 : 0) + solving_work(args.b),
                       factoring ? MEMBER_FUNCTIONS(isobit_cholesky_member)
                                 : MEMBER_FUNCTIONS(isobit_cholesky_solve_member),
                       &args,
                       OPERANDS(operands),
                       .has_info = factoring,
                       .info = args.info});
}

isobit_status isobit_cholesky(const isobit_cholesky_args *args) {
    return call_cholesky(args, true);
}

isobit_status isobit_cholesky_solve(const isobit_cholesky_args *args) {
    return call_cholesky(args, false);
}

isobit_status isobit_triangular_square(const isobit_triangular_square_args *given) {
    isobit_triangular_square_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_triangle(args.triangle))) return status;
    const int64_t n = args.a.rows;
    const linalg_operand operands[] = {{"A", &args.a, n, n, WRITTEN, .part = args.triangle}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_CHOLESKY,
                                             args.precision,
                                             args.count,
                                             {n, n},
                                             cube_of(n) / 6,
                                             MEMBER_FUNCTIONS(isobit_triangular_square_member),
                                             &args,
                                             OPERANDS(operands)});
}

static isobit_status check_factors(isobit_factors factors, isobit_part triangle) {
    if (factors == ISOBIT_FACTORS_LU) return ISOBIT_OK;
    if (factors == ISOBIT_FACTORS_CHOLESKY || is_own_factor(factors))
        return isobit_check_triangle(triangle);
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "factors %d are unknown", (int)factors);
}

static isobit_formula formula_of(isobit_factors factors) {
    return is_own_factor(factors)         ? ISOBIT_FORMULA_TRIANGULAR
           : factors == ISOBIT_FACTORS_LU ? ISOBIT_FORMULA_LU
                                          : ISOBIT_FORMULA_CHOLESKY;
}

isobit_status isobit_invert(const isobit_invert_args *given) {
    isobit_invert_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = check_factors(args.factors, args.triangle))) return status;
    const int64_t n = args.a.rows;
    const bool is_lu = args.factors == ISOBIT_FACTORS_LU;
    const linalg_operand operands[] = {{"A", &args.a, n, n, WRITTEN,
                                        .part = is_lu ? ISOBIT_PART_ALL : args.triangle,
                                        .unit = args.factors == ISOBIT_FACTORS_UNIT_TRIANGLE},
                                       {"pivots", &args.pivots, n, 1, READ, .content = INDICES}};
    const double sixths = is_lu ? 4 : is_own_factor(args.factors) ? 1 : 2;
    return isobit_call_linalg(&(linalg_call){formula_of(args.factors),
                                             args.precision,
                                             args.count,
                                             {n, n},
                                             sixths * cube_of(n) / 6,
                                             MEMBER_FUNCTIONS(isobit_invert_member),
                                             &args,
                                             .operands = operands,
                                             .operand_count = is_lu ? 2 : 1,
                                             .has_info = true,
                                             .info = args.info});
}

isobit_status isobit_condition(const isobit_condition_args *given) {
    isobit_condition_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = check_factors(args.factors, args.triangle)) ||
        (status = isobit_check_reading(args.reading)))
        return status;
    const int64_t n = args.a.rows;
    const linalg_operand operands[] = {
        {"A", &args.a, n, n, .use = READ},
        {"reciprocal", &args.reciprocal, 1, 1, WRITTEN, .content = REALS},
        {"witness", &args.witness, n, 1, .use = WRITTEN | OPTIONAL},
        {"norm", &args.norm, 1, 1, READ, .content = REALS}};
    return isobit_call_linalg(&(linalg_call){formula_of(args.factors),
                                             args.precision,
                                             args.count,
                                             {n, n},
                                             5 * (double)n * (double)n,
                                             MEMBER_FUNCTIONS(isobit_condition_member),
                                             &args,
                                             .operands = operands,
                                             .operand_count = is_own_factor(args.factors) ? 3 : 4});
}
