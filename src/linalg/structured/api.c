/* The entry points of the structured products. */
#include "linalg/structured/members.h"
#include "runtime/check.h"

isobit_status isobit_symmetric_multiply(const isobit_symmetric_multiply_args *given) {
    isobit_symmetric_multiply_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_triangle(args.triangle)) ||
        (status = isobit_check_side(args.side)))
        return status;
    const int64_t m = args.c.rows, n = args.c.columns, order = args.side == ISOBIT_LEFT ? m : n;
    const linalg_operand operands[] = {{"C", &args.c, m, n, .use = WRITTEN},
                                       {"A", &args.a, order, order, .use = READ},
                                       {"B", &args.b, m, n, .use = READ}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_STRUCTURED_PRODUCT,
                                             args.precision,
                                             args.count,
                                             {m, n},
                                             (double)m * (double)n * (double)order,
                                             MEMBER_FUNCTIONS(isobit_symmetric_multiply_member),
                                             &args,
                                             OPERANDS(operands)});
}

isobit_status isobit_symmetric_update(const isobit_symmetric_update_args *given) {
    isobit_symmetric_update_args args;
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (status || (status = isobit_check_triangle(args.triangle))) return status;
    const int64_t n = args.c.rows, k = args.transposed ? args.a.rows : args.a.columns;
    const int64_t rows = args.transposed ? k : n, columns = args.transposed ? n : k;
    const linalg_operand operands[] = {{"C", &args.c, n, n, WRITTEN, .part = args.triangle},
                                       {"A", &args.a, rows, columns, .use = READ},
                                       {"B", &args.b, rows, columns, .use = READ}};
    return isobit_call_linalg(&(linalg_call){ISOBIT_FORMULA_STRUCTURED_PRODUCT,
                                             args.precision,
                                             args.count,
                                             {n, k},
                                             (double)n * (double)n * (double)k,
                                             MEMBER_FUNCTIONS(isobit_symmetric_update_member),
                                             &args,
                                             OPERANDS(operands)});
}
