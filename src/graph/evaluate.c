/* One node, through its formula where it has one. */
#include "dense/gemm.h"
#include "graph/node_kernels.h"
#include "graph/program.h"
#include "graph/strided.h"
#include "maps/maps.h"
#include "runtime/dispatch.h"

static node_call call_for(const program *it, const node *own, void *const *at, void *result) {
    int64_t a = own->operands[0], b = own->operands[1] ? own->operands[1] : a;
    return (node_call){own, it->nodes[a], it->nodes[b], at[a], at[b], result};
}

/* GEMM takes the innermost stretch of the batch along which both operands move evenly. */
isobit_status isobit_evaluate_product(isobit_parent parent, const program *it, const node *own,
                                      void *const *at, const isobit_packed *packed, void *result) {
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
    isobit_parent each = {parent.worker, parent.work * (double)args.batch / (double)layout.members};
    isobit_status status = ISOBIT_OK;
    for (int64_t member = 0; !status && member < layout.members; member += args.batch) {
        args.a = (const char *)at[operands[0]] + size * cursor_at(&batches[0], member).offset;
        args.b = (const char *)at[operands[1]] + size * cursor_at(&batches[1], member).offset;
        args.c = (char *)result + size * member * args.m * args.n;
        status = isobit_gemm_child(each, &args);
    }
    if (status || !own->strong_zeros) return status;
    node_call call = call_for(it, own, at, result);
    return isobit_run_child((isobit_parent){parent.worker, 0},
                            ISOBIT_SCALAR_VARIANT(isobit_restore_strong_zeros, it->precision),
                            &call);
}

static isobit_status map(isobit_parent parent, isobit_precision precision, const node_call *of) {
    isobit_map_call call = {.formula = formula_of(of->own->op),
                            .precision = precision,
                            .count = of->own->count,
                            .x = of->a,
                            .x_step = 1,
                            .y = of->y};
    isobit_request request = {call.formula, precision, &call.count, ISOBIT_ON_HOST};
    return isobit_dispatch_child(parent, &request, &call);
}

static isobit_status reduce(isobit_parent parent, isobit_precision precision, const node_call *of) {
    const shape *x = &of->first->shape;
    const int64_t first = of->own->axes.first, end = of->own->axes.end;
    const int64_t sizes[] = {product_of(x, 0, first), product_of(x, first, end),
                             product_of(x, end, x->rank)};
    isobit_reduce_call call = {.formula = formula_of(of->own->op),
                               .precision = precision,
                               .outer = sizes[0],
                               .length = sizes[1],
                               .inner = sizes[2],
                               .x = of->a,
                               .y = of->y};
    isobit_request request = {call.formula, precision, sizes, ISOBIT_ON_HOST};
    return isobit_dispatch_child(parent, &request, &call);
}

isobit_status isobit_evaluate_node(isobit_parent parent, const program *it, int64_t value,
                                   void *const *at, void *result) {
    const node_call call = call_for(it, it->nodes[value], at, result);
    if (call.own->count == 0) return ISOBIT_OK;
    switch (kind_of(call.own->op)) {
    case PRODUCT_OP: return isobit_evaluate_product(parent, it, call.own, at, NULL, result);
    case UNARY_MAP_OP: return map(parent, it->precision, &call);
    case REDUCTION_OP: return reduce(parent, it->precision, &call);
    case MOVEMENT_OP:
        return isobit_run_child(parent, ISOBIT_SCALAR_VARIANT(isobit_move_elements, it->precision),
                                &call);
    default:
        return isobit_run_child(
            parent, ISOBIT_SCALAR_VARIANT(isobit_compute_arithmetic, it->precision), &call);
    }
}
