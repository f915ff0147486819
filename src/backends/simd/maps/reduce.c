/* Sum, max, logsumexp and softmax, as passes over the array. */
#include "backends/simd/kernels.h"
#include "backends/simd/maps/lines.h"
#include "runtime/scratch.h"

enum { PIECE = 16384 };

typedef struct softmax_job {
    lines of;
    const real *shifts, *sums;
    real *y;
} softmax_job;

/* Goes through stretches in which either the line or the term stays the same. */
static void divide_piece(const void *job, int64_t task, isobit_worker *worker) {
    const softmax_job *it = job;
    int64_t inner = it->of.inner, slab = it->of.length * inner, stretch = inner > 1 ? inner : slab;
    int64_t end = isobit_min((task + 1) * PIECE, it->of.outer * slab);
    for (int64_t at = task * PIECE, count = 0; at < end; at += count) {
        int64_t line = at / slab * inner + at % inner;
        count = isobit_min(end - at, stretch - at % stretch);
        for (int64_t i = 0; i < count; i += LANES) {
            vec shift =
                inner > 1 ? load_some(it->shifts + line + i, count - i) : vsplat(it->shifts[line]);
            vec sum =
                inner > 1 ? load_some(it->sums + line + i, count - i) : vsplat(it->sums[line]);
            store_some(it->y + at + i,
                       vcanonical(map_exp(load_some(it->of.x + at + i, count - i) - shift) / sum),
                       count - i);
        }
    }
    isobit_advance(worker, end - task * PIECE);
}

static isobit_status reduce_exps(const isobit_reduce_call *call, const lines *it, real *shifts,
                                 real *sums, isobit_context *context) {
    int64_t count = it->outer * it->inner;
    isobit_status status = reduce_lines(it, LINE_MAX, NULL, shifts, context);
    for (int64_t i = 0; !status && i < count; i += LANES)
        store_some(shifts + i, shift_for(load_some(shifts + i, count - i)), count - i);
    if (!status) status = reduce_lines(it, LINE_SUM_OF_EXPS, shifts, sums, context);
    if (status) return status;
    if (call->formula == ISOBIT_FORMULA_SOFTMAX) {
        int64_t elements = count * it->length;
        return isobit_run_tasks(context, divide_piece, &(softmax_job){*it, shifts, sums, call->y},
                                isobit_divide_up(elements, PIECE),
                                threads_for_pass(context, 4 * elements), 0);
    }
    for (int64_t i = 0; i < count; i += LANES)
        store_some(
            (real *)call->y + i,
            vcanonical(map_log(load_some(sums + i, count - i)) + load_some(shifts + i, count - i)),
            count - i);
    return ISOBIT_OK;
}

isobit_status VARIANT(isobit_simd_reduce)(const void *given, isobit_context *context) {
    const isobit_reduce_call *call = given;
    int64_t count = call->outer * call->inner;
    if (count == 0 || call->length == 0)
        return VARIANT_FOR(isobit_reference_reduce, scalar)(call, context); /* no terms */
    int passes = call->formula == ISOBIT_FORMULA_SOFTMAX     ? 3
                 : call->formula == ISOBIT_FORMULA_LOGSUMEXP ? 2
                                                             : 1;
    context->total_work = (double)count * (double)call->length * passes;
    lines it = {call->outer, call->length, call->inner, call->x, NULL};
    int64_t runs = run_elements(&it);
    context->scratch = it.runs =
        isobit_scratch_take((runs + (passes > 1 ? 2 * count : 0)) * (int64_t)sizeof(real));
    if (!it.runs) return ISOBIT_ERROR_MEMORY;
    isobit_status status =
        passes > 1 ? reduce_exps(call, &it, it.runs + runs, it.runs + runs + count, context)
                   : reduce_lines(&it, call->formula == ISOBIT_FORMULA_MAX ? LINE_MAX : LINE_SUM,
                                  NULL, call->y, context);
    isobit_scratch_give(it.runs);
    return status;
}
