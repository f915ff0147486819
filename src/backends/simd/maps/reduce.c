/* The reductions, as passes over the array. */
#include "backends/simd/kernels.h"
#include "backends/simd/maps/lines.h"
#include "runtime/scratch.h"

enum { PIECE = 16384, PIECE_LINES = PIECE / ISOBIT_RUN };

typedef struct softmax_job {
    lines of;
    const real *shifts, *sums;
    real *y;
    const isobit_strided_lines *strided_y;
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

/* A task is one run of some neighbouring lines, which may well share their cache lines. */
static void divide_strided_piece(const void *job, int64_t task, isobit_worker *worker) {
    const softmax_job *it = job;
    int64_t runs = isobit_divide_up(it->of.length, ISOBIT_RUN), term = task % runs * ISOBIT_RUN;
    int64_t count = isobit_min(ISOBIT_RUN, it->of.length - term), first = task / runs * PIECE_LINES;
    int64_t end = isobit_min(first + PIECE_LINES, it->of.outer);
    real run[ISOBIT_RUN];
    for (int64_t line = first; line < end; line++) {
        VARIANT_FOR(isobit_load_elements, scalar)
        (isobit_terms_of(it->of.strided, line, term, count), run, 1);
        vec shift = vsplat(it->shifts[line]), sum = vsplat(it->sums[line]);
        for (int64_t i = 0; i < count; i += LANES)
            store_some(run + i, vcanonical(map_exp(load_some(run + i, count - i) - shift) / sum),
                       count - i);
        VARIANT_FOR(isobit_store_elements, scalar)
        (isobit_terms_of(it->strided_y, line, term, count), run, 1);
    }
    isobit_advance(worker, (end - first) * count);
}

static isobit_status divide(const softmax_job *job, isobit_context *context) {
    const lines *of = &job->of;
    int64_t elements = of->outer * of->length * of->inner;
    int64_t tasks = of->strided ? isobit_divide_up(of->outer, PIECE_LINES) *
                                      isobit_divide_up(of->length, ISOBIT_RUN)
                                : isobit_divide_up(elements, PIECE);
    return isobit_run_tasks(context, of->strided ? divide_strided_piece : divide_piece, job, tasks,
                            threads_for_pass(context, 4 * elements), 0);
}

/* `workspace` has two elements for each line, and its first half may be `results`. */
static isobit_status reduce_exps(const isobit_reduce_call *call, const lines *it, real *workspace,
                                 real *results, isobit_context *context) {
    int64_t count = it->outer * it->inner;
    real *shifts = workspace, *sums = workspace + count;
    isobit_status status = reduce_lines(it, LINE_MAX, NULL, shifts, context);
    for (int64_t i = 0; !status && i < count; i += LANES)
        store_some(shifts + i, shift_for(load_some(shifts + i, count - i)), count - i);
    if (!status) status = reduce_lines(it, LINE_SUM_OF_EXPS, shifts, sums, context);
    if (status) return status;
    if (call->formula == ISOBIT_FORMULA_SOFTMAX)
        return divide(&(softmax_job){*it, shifts, sums, call->y, call->strided_y}, context);
    for (int64_t i = 0; i < count; i += LANES)
        store_some(
            results + i,
            vcanonical(map_log(load_some(sums + i, count - i)) + load_some(shifts + i, count - i)),
            count - i);
    return ISOBIT_OK;
}

#define OP_OF_FOLD(MEMBER, ...)                                                                    \
    case ISOBIT_FORMULA_##MEMBER: return LINE_##MEMBER;
static line_op op_of(isobit_formula formula) {
    switch (formula) {
        ISOBIT_EXACT_FOLDS(OP_OF_FOLD)
    case ISOBIT_FORMULA_SUM: return LINE_SUM;
    default: return LINE_SUM_OF_EXPS;
    }
}

/* Results for a strided y wait in the workspace. */
isobit_status VARIANT(isobit_simd_reduce)(const void *given, isobit_context *context) {
    const isobit_reduce_call *call = given;
    int64_t count = call->outer * call->inner;
    if (count == 0 || call->length == 0)
        return VARIANT_FOR(isobit_reference_reduce, scalar)(call, context); /* no terms */
    context->total_work = isobit_reduce_work(call);
    line_op op = op_of(call->formula);
    const isobit_strided_lines *y = call->strided_y;
    lines it = {call->outer, call->length, call->inner, call->x, NULL, call->strided_x};
    int64_t runs = run_elements(&it), per_line = op == LINE_SUM_OF_EXPS ? 2 : y != NULL;
    context->scratch = it.runs =
        isobit_scratch_take((runs + per_line * count) * (int64_t)sizeof(real));
    if (!it.runs) return ISOBIT_ERROR_MEMORY;
    real *results = y ? it.runs + runs : call->y;
    isobit_status status = op == LINE_SUM_OF_EXPS
                               ? reduce_exps(call, &it, it.runs + runs, results, context)
                               : reduce_lines(&it, op, NULL, results, context);
    if (!status && y && call->formula != ISOBIT_FORMULA_SOFTMAX)
        VARIANT_FOR(isobit_store_elements, scalar)
    ((isobit_elements){y->type, y->data, &y->starts, 0, count}, results, 1);
    isobit_scratch_give(it.runs);
    return status;
}
