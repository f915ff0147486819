/* A matrix product with strong zeros is GEMM's, but a term with a zero factor is zero whatever the
 * other factor is. The two differ only where GEMM gives NaN, so those elements are summed again. */
#include "graph/node_kernels.h"
#include "graph/strided.h"
#include "numerics/ordered_sum.h"

static bool is_all_finite(const real *x, int64_t count) {
    int others = 0;
    for (int64_t i = 0; i < count; i++) others |= x[i] * 0 != 0;
    return !others;
}

/* Reads whichever is shorter: the operands, or the result. */
static bool needs_nothing(const node_call *call) {
    if (call->own->count <= call->first->count + call->second->count)
        return is_all_finite(call->y, call->own->count);
    return is_all_finite(call->a, call->first->count) &&
           is_all_finite(call->b, call->second->count);
}

static real strong_dot(const real *a, int64_t a_step, const real *b, int64_t b_step,
                       int64_t terms) {
    ordered_sum sum = start_sum();
    for (int64_t l = 0; l < terms && !isnan(sum.run); l++) {
        real left = a[l * a_step], right = b[l * b_step];
        bool vanishes = left == 0 || right == 0;
        add_product(&sum, vanishes ? 0 : left, vanishes ? 0 : right);
    }
    return real_canonical(end_sum(&sum));
}

isobit_status VARIANT(isobit_restore_strong_zeros)(const void *given, isobit_context *context) {
    const node_call *call = given;
    if (needs_nothing(call)) return ISOBIT_OK;
    const product_layout it = product_layout_of(call->own, call->first, call->second);
    isobit_worker worker = {.context = context};
    context->total_work = (double)call->own->count * (double)it.k;
    real *y = call->y;
    for (int64_t member = 0; member < it.members; member++) {
        const real *a = (const real *)call->a + cursor_at(&it.batches[0], member).offset,
                   *b = (const real *)call->b + cursor_at(&it.batches[1], member).offset;
        for (int64_t i = 0; i < it.m * it.n; i++, y++) {
            if (isnan(*y))
                *y = strong_dot(a + i / it.n * it.a.row, it.a.column, b + i % it.n * it.b.column,
                                it.b.row, it.k);
            if (!isobit_advance(&worker, it.k)) return ISOBIT_CANCELLED;
        }
    }
    return ISOBIT_OK;
}
