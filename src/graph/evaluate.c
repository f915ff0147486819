/* One node, through its formula where it has one. */
#include <isobit/maps.h>

#include "graph/node_kernels.h"
#include "graph/program.h"
#include "graph/strided.h"

/* Its progress goes to the thread's callback, as a formula's would. */
static isobit_status run_node_kernel(isobit_kernel_fn *kernel, const program *it, int64_t value,
                                     void *const *at, void *result) {
    const node *own = it->nodes[value];
    int64_t first = own->operands[0], second = own->operands[1] ? own->operands[1] : first;
    const isobit_thread_state *thread = isobit_this_thread();
    isobit_context context = {.progress = thread->progress, .progress_user = thread->progress_user};
    isobit_status status = kernel(&(node_call){it->precision, own, it->nodes[first],
                                               it->nodes[second], at[first], at[second], result},
                                  &context);
    return status ? ISOBIT_FAIL(status, "the call was cancelled") : status;
}

/* GEMM takes the innermost stretch of the batch along which both operands move evenly. */
isobit_status isobit_evaluate_product(const program *it, int64_t value, void *const *at,
                                      const isobit_packed *packed, void *result) {
    const node *own = it->nodes[value];
    if (own->count == 0) return ISOBIT_OK;
    const int64_t *operands = own->operands, size = isobit_element_size(it->precision);
    product_layout layout = product_layout_of(own, it->nodes[operands[0]], it->nodes[operands[1]]);
    const strided *batches = layout.batches;
    isobit_gemm_args args = {.struct_size = sizeof args,
                             .precision = it->precision,
                             .m = layout.m,
                             .n = layout.n,
                             .k = layout.k,
                             .batch = isobit_min(batches[0].sizes[0], batches[1].sizes[0]),
                             .alpha = 1,
                             .a_strides = layout.a,
                             .b_strides = layout.b,
                             .c_strides = {layout.n, 1, layout.m * layout.n},
                             .packed = packed};
    isobit_status status = ISOBIT_OK;
    for (int64_t member = 0; !status && member < layout.members; member += args.batch) {
        args.a = (const char *)at[operands[0]] + size * cursor_at(&batches[0], member).offset;
        args.b = (const char *)at[operands[1]] + size * cursor_at(&batches[1], member).offset;
        args.c = (char *)result + size * member * args.m * args.n;
        status = isobit_gemm(&args);
    }
    if (status || !own->strong_zeros) return status;
    return run_node_kernel(ISOBIT_SCALAR_VARIANT(isobit_restore_strong_zeros, it->precision), it,
                           value, at, result);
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
    return run_node_kernel(is_elementwise(own->op)
                               ? ISOBIT_SCALAR_VARIANT(isobit_compute_arithmetic, it->precision)
                               : ISOBIT_SCALAR_VARIANT(isobit_move_elements, it->precision),
                           it, value, at, result);
}
