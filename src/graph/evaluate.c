/* One node, through its formula where it has one. */
#include <isobit/maps.h>

#include "graph/plain.h"
#include "graph/program.h"
#include "graph/strided.h"

static isobit_strides matrix_strides(const shape *of, bool transposed) {
    int64_t columns = of->sizes[of->rank - 1];
    return transposed ? (isobit_strides){1, columns, 0} : (isobit_strides){columns, 1, 0};
}

/* GEMM takes the innermost stretch of the batch along which both operands move evenly. */
isobit_status isobit_evaluate_product(const program *it, int64_t value, void *const *at,
                                      const isobit_packed *packed, void *result) {
    const node *own = it->nodes[value];
    if (own->count == 0) return ISOBIT_OK;
    const shape *a = &it->nodes[own->operands[0]]->shape, *b = &it->nodes[own->operands[1]]->shape;
    shape batch = own->shape;
    batch.rank -= 2;
    int64_t steps[2][MAX_RANK], size = isobit_element_size(it->precision);
    broadcast_steps(a, &own->shape, steps[0]);
    broadcast_steps(b, &own->shape, steps[1]);
    strided layouts[] = {merged(&batch, steps[0]), merged(&batch, steps[1])};
    isobit_gemm_args args = {.struct_size = sizeof args,
                             .precision = it->precision,
                             .m = own->shape.sizes[batch.rank],
                             .n = own->shape.sizes[batch.rank + 1],
                             .k = a->sizes[a->rank - 1 - own->transposed[0]],
                             .batch = isobit_min(layouts[0].sizes[0], layouts[1].sizes[0]),
                             .alpha = 1,
                             .a_strides = matrix_strides(a, own->transposed[0]),
                             .b_strides = matrix_strides(b, own->transposed[1]),
                             .packed = packed};
    args.a_strides.batch = layouts[0].steps[0], args.b_strides.batch = layouts[1].steps[0];
    args.c_strides = (isobit_strides){args.n, 1, args.m * args.n};
    isobit_status status = ISOBIT_OK;
    for (int64_t member = 0; !status && member * args.m * args.n < own->count;
         member += args.batch) {
        args.a = (const char *)at[own->operands[0]] + size * cursor_at(&layouts[0], member).offset;
        args.b = (const char *)at[own->operands[1]] + size * cursor_at(&layouts[1], member).offset;
        args.c = (char *)result + size * member * args.m * args.n;
        status = isobit_gemm(&args);
    }
    return status;
}

isobit_status isobit_evaluate_node(const program *it, int64_t value, void *const *at,
                                   void *result) {
    const node *own = it->nodes[value], *first = it->nodes[own->operands[0]];
    const void *x = at[own->operands[0]];
    if (own->count == 0) return ISOBIT_OK;
    if (own->op == ISOBIT_OP_MATMUL) return isobit_evaluate_product(it, value, at, NULL, result);
    if (is_map(own->op))
        return isobit_map(formula_of(own->op), it->precision, own->count, x, result);
    if (is_reduction(own->op)) {
        const shape *of = &first->shape;
        return isobit_reduce(formula_of(own->op), it->precision, product_of(of, 0, own->axes.first),
                             product_of(of, own->axes.first, own->axes.end),
                             product_of(of, own->axes.end, of->rank), x, result);
    }
    (it->precision == ISOBIT_F32 ? isobit_plain_node_f32 : isobit_plain_node_f64)(
        own, first, it->nodes[own->operands[1]], x, at[own->operands[1]], result);
    return ISOBIT_OK;
}
