/* The entry points of the indefinite factorization. */
#include "linalg/ldl/members.h"
#include "runtime/check.h"

/* `cubes` is the work on A, in units of n^3. */
static isobit_status call_on_factors(const isobit_ldl_args *args, linalg_task_fn *const *function,
                                     unsigned a_use, unsigned pivots_use, double cubes) {
    const isobit_status status = isobit_check_triangle(args->triangle);
    if (status) return status;
    const int64_t n = args->a.rows;
    const linalg_operand operands[] = {
        {"A", &args->a, n, n, a_use, .part = args->triangle},
        {"pivots", &args->pivots, n, 1, pivots_use, .content = INDICES},
        {"B", &args->b, n, args->b.columns, .use = WRITTEN | OPTIONAL}};
    const double work = (double)n * (double)n * (cubes * (double)n + (double)args->b.columns);
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_LDL,
                                             args->precision,
                                             args->count,
                                             {n, args->b.columns},
                                             work,
                                             function,
                                             args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args->info});
}

isobit_status isobit_ldl(const isobit_ldl_args *given) {
    isobit_ldl_args args;
    const isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    return call_on_factors(&args, MEMBER_FUNCTIONS(isobit_ldl_member), WRITTEN, WRITTEN, 1.0 / 6);
}

isobit_status isobit_ldl_solve(const isobit_ldl_args *given) {
    isobit_ldl_args args;
    const isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    return call_on_factors(&args, MEMBER_FUNCTIONS(isobit_ldl_solve_member), READ, READ, 0);
}

isobit_status isobit_ldl_invert(const isobit_ldl_args *given) {
    isobit_ldl_args args;
    const isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    args.b = (isobit_matrix){0};
    return call_on_factors(&args, MEMBER_FUNCTIONS(isobit_ldl_invert_member), WRITTEN, READ,
                           1.0 / 3);
}

isobit_status isobit_ldl_condition(const isobit_ldl_condition_args *given) {
    enum { SOLUTIONS = 5 }; /* usually */
    isobit_ldl_condition_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_triangle(args.triangle))) return status;
    const int64_t n = args.a.rows;
    const linalg_operand operands[] = {
        {"A", &args.a, n, n, .use = READ},
        {"pivots", &args.pivots, n, 1, READ, .content = INDICES},
        {"norm", &args.norm, 1, 1, READ, .content = REALS},
        {"reciprocal", &args.reciprocal, 1, 1, WRITTEN, .content = REALS}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_LDL,
                                             args.precision,
                                             args.count,
                                             {n, 1},
                                             SOLUTIONS * (double)n * (double)n,
                                             MEMBER_FUNCTIONS(isobit_ldl_condition_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}
