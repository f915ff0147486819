/* The entry points of the general eigenproblem. */
#include "linalg/eig/eig.h"
#include "runtime/check.h"

/* Typical multiply-adds, in units of n^3. */
enum { VALUES_WORK = 4, SCHUR_WORK = 8, VECTORS_WORK = 9, REORDER_WORK = 2 };

/* Small matrices spend their time in the n^2 steps of the iteration. */
static double work_of(int64_t n, double cubes) {
    return (double)n * (double)n * (cubes * (double)n + 200);
}

isobit_status isobit_eig(const isobit_eig_args *given) {
    isobit_eig_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t n = args.a.rows;
    const bool has_vectors = is_given(&args.left) || is_given(&args.right);
    const operand_content content = args.complex_vectors ? COMPLEXES : ELEMENTS;
    const linalg_operand operands[] = {
        {"A", &args.a, n, n, .use = WRITTEN},
        {"values", &args.values, n, 1, WRITTEN, .content = COMPLEXES},
        {"left", &args.left, n, n, WRITTEN | OPTIONAL, .content = content},
        {"right", &args.right, n, n, WRITTEN | OPTIONAL, .content = content}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_EIG,
                                             args.precision,
                                             args.count,
                                             {n},
                                             work_of(n, has_vectors ? VECTORS_WORK : VALUES_WORK),
                                             MEMBER_FUNCTIONS(isobit_eig_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}

isobit_status isobit_schur(const isobit_schur_args *given) {
    isobit_schur_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t n = args.a.rows;
    const linalg_operand operands[] = {
        {"A", &args.a, n, n, .use = WRITTEN},
        {"values", &args.values, n, 1, WRITTEN, .content = COMPLEXES},
        {"vectors", &args.vectors, n, n, .use = WRITTEN | OPTIONAL}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_EIG,
                                             args.precision,
                                             args.count,
                                             {n},
                                             work_of(n, SCHUR_WORK),
                                             MEMBER_FUNCTIONS(isobit_schur_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}

isobit_status isobit_reorder_schur(const isobit_reorder_schur_args *given) {
    isobit_reorder_schur_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status) return status;
    const int64_t n = args.t.rows;
    const linalg_operand operands[] = {
        {"T", &args.t, n, n, .use = WRITTEN},
        {"values", &args.values, n, 1, WRITTEN, .content = COMPLEXES},
        {"vectors", &args.vectors, n, n, .use = WRITTEN | OPTIONAL},
        {"selected", &args.selected, n, 1, READ, .content = INDICES}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_EIG,
                                             args.precision,
                                             args.count,
                                             {n},
                                             work_of(n, REORDER_WORK),
                                             MEMBER_FUNCTIONS(isobit_reorder_schur_member),
                                             &args,
                                             OPERANDS(operands),
                                             .has_info = true,
                                             .info = args.info});
}
