/* The definitions of the maps and reductions, bit for bit. The functions are in functions.h. */

#include "maps/range.h"
#include "numerics/ordered_sum.h"

enum { PIECE = 4096, MAP_WORK = 32 };

DEFINE_MAP_RANGE(VARIANT(isobit_map_range))

isobit_status VARIANT(isobit_reference_map)(const void *given, isobit_context *context) {
    const isobit_map_call *call = given;
    isobit_worker worker = {.context = context};
    context->total_work = (double)call->count * MAP_WORK;
    for (int64_t i = 0; i < call->count; i += PIECE) {
        int64_t count = isobit_min(PIECE, call->count - i);
        VARIANT(isobit_map_range)(call, i, i + count);
        if (!isobit_advance(&worker, count * MAP_WORK)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}

/* Element l of the line is x[l * step]. Only softmax writes more than y[0]. */
static void reduce_line(isobit_formula formula, const real *x, int64_t length, int64_t step,
                        real *y, isobit_worker *worker) {
    real peak = -INFINITY;
    ordered_sum sum = start_sum();
    for (int64_t l = 0; l < length && isobit_advance(worker, 1); l++) {
        peak = maximum(peak, x[l * step]);
        add_term(&sum, x[l * step]);
    }
    if (formula == ISOBIT_FORMULA_SUM || formula == ISOBIT_FORMULA_MAX) {
        *y = real_canonical(formula == ISOBIT_FORMULA_SUM ? end_sum(&sum) : peak);
        return;
    }
    real shift = shift_for(peak);
    sum = start_sum();
    for (int64_t l = 0; l < length && isobit_advance(worker, 1); l++)
        add_term(&sum, map_exp(x[l * step] - shift));
    if (formula == ISOBIT_FORMULA_LOGSUMEXP) {
        *y = real_canonical(map_log(end_sum(&sum)) + shift);
        return;
    }
    for (int64_t l = 0; l < length && isobit_advance(worker, 1); l++)
        y[l * step] = real_canonical(map_exp(x[l * step] - shift) / end_sum(&sum));
}

isobit_status VARIANT(isobit_reference_reduce)(const void *given, isobit_context *context) {
    const isobit_reduce_call *call = given;
    isobit_worker worker = {.context = context};
    bool softmax = call->formula == ISOBIT_FORMULA_SOFTMAX;
    int64_t slab = call->length * call->inner,
            lines = softmax && !slab ? 0 : call->outer * call->inner;
    context->total_work = (double)call->outer * (double)slab *
                          (softmax                                     ? 3
                           : call->formula == ISOBIT_FORMULA_LOGSUMEXP ? 2
                                                                       : 1);
    for (int64_t line = 0; line < lines; line++) {
        int64_t first = line / call->inner * slab + line % call->inner;
        static const real no_terms = 0;
        reduce_line(call->formula, slab ? (const real *)call->x + first : &no_terms, call->length,
                    call->inner, (real *)call->y + (softmax ? first : line), &worker);
        if (isobit_stopped(context)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}
