/* The reductions, as passes over the array. Where a formula has several, a block of lines goes
 * through them all while it is in cache. */
#define ANY_FMA_FORM

#include "backends/simd/kernels.h"
#include "backends/simd/maps/lines.h"
#include "runtime/scratch.h"

enum { PIECE = 16384, PIECE_LINES = PIECE / ISOBIT_RUN, BLOCK = 4096 };

/* Some lines of logsumexp or softmax, with a shift and a sum for each. */
typedef struct softmax_job {
    lines of;
    real *shifts, *sums;
    real *y; /* NULL for logsumexp */
    const isobit_strided_lines *strided_y;
} softmax_job;

/* y = exp(x - operand), or y / operand. `operands` has one for each element if it `moves`. The
 * exponentials leave time to fetch the x and y that lie `ahead`. */
INLINE void scale_stretch(bool divides, bool moves, const real *x, const real *operands,
                          int64_t count, int64_t ahead, real *y) {
    const vec fixed = moves ? vzero() : vsplat(*operands);
    int64_t i = 0;
    for (; i + ABREAST * LANES <= count; i += ABREAST * LANES) {
        vec v[ABREAST];
        UNROLL(a, ABREAST) {
            const int64_t at = i + a * LANES;
            const vec operand = moves ? vload(operands + at) : fixed;
            if (!divides)
                __builtin_prefetch(x + at + ahead, 0, 2), __builtin_prefetch(y + at + ahead, 0, 2);
            v[a] = divides ? vcanonical(vload(y + at) / operand) : map_exp(vload(x + at) - operand);
        }
        UNROLL(a, ABREAST) vstore(y + i + a * LANES, v[a]);
    }
    for (; i < count; i += LANES) {
        vec operand = moves ? load_some(operands + i, count - i) : fixed;
        store_some(y + i,
                   divides ? vcanonical(load_some(y + i, count - i) / operand)
                           : map_exp(load_some(x + i, count - i) - operand),
                   count - i);
    }
}

/* Goes through stretches in which either the line or the term stays the same. Short ones first
 * spread their operands out, and then go together. */
INLINE void scale_piece(bool divides, const softmax_job *it, int64_t task) {
    enum { SHORT = 16 * LANES, SPREAD = 1024 };
    const int64_t inner = it->of.inner, length = it->of.length, first = task * PIECE;
    const int64_t stretch = inner > 1 ? inner : length, per_slab = inner > 1 ? length : 1;
    const int64_t elements = it->of.outer * length * inner,
                  end = isobit_min(first + PIECE, elements);
    const int64_t ahead = isobit_min(elements, PIECE);
    const real *operands = (divides ? it->sums : it->shifts) + first / (length * inner) * inner;
    real spread[SPREAD + SHORT + LANES];
    int64_t skipped = first % stretch, turn = first / stretch % per_slab, waiting = 0;
    for (int64_t at = first, count = 0; at < end; at += count, skipped = 0) {
        count = isobit_min(end - at, stretch - skipped);
        const real *moving = inner > 1 ? operands + skipped : NULL;
        int64_t span = count;
        if (stretch < SHORT) {
            for (int64_t i = 0; i < count; i += LANES)
                vstore(spread + waiting + i,
                       inner > 1 ? load_some(moving + i, count - i) : vsplat(*operands));
            waiting += count, moving = spread, span = 0;
            if (waiting >= SPREAD || at + count == end) span = waiting, waiting = 0;
        }
        const int64_t start = at + count - span;
        if (span && moving)
            scale_stretch(divides, true, it->of.x + start, moving, span, ahead, it->y + start);
        else if (span)
            scale_stretch(divides, false, it->of.x + start, operands, span, ahead, it->y + start);
        if (++turn == per_slab) turn = 0, operands += inner;
    }
}

static void exp_piece(const void *job, int64_t task, isobit_worker *worker) {
    const lines *of = &((const softmax_job *)job)->of;
    scale_piece(false, job, task);
    isobit_advance(worker, isobit_min(PIECE, of->outer * of->length * of->inner - task * PIECE));
}

static void divide_piece(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    scale_piece(true, job, task);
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

/* A contiguous y holds the exponentials until they are divided; a strided one may be too narrow. */
static isobit_status run_passes(const softmax_job *it, isobit_context *context) {
    const lines *of = &it->of;
    const int64_t count = of->outer * of->inner, elements = count * of->length;
    const int64_t threads = threads_for_pass(context, 4 * elements);
    if (reduce_lines(of, LINE_MAX, NULL, it->shifts, context)) return isobit_stopped(context);
    for (int64_t i = 0; i < count; i += LANES)
        store_some(it->shifts + i, shift_for(load_some(it->shifts + i, count - i)), count - i);
    if (it->y && !of->strided) {
        lines exps = *of;
        exps.x = it->y;
        isobit_run_tasks(context, exp_piece, it, isobit_divide_up(elements, PIECE), threads, 0);
        reduce_lines(&exps, LINE_SUM, NULL, it->sums, context);
        return isobit_run_tasks(context, divide_piece, it, isobit_divide_up(elements, PIECE),
                                threads, 0);
    }
    isobit_status status = reduce_lines(of, LINE_SUM_OF_EXPS, it->shifts, it->sums, context);
    if (!it->y) return status;
    return isobit_run_tasks(context, divide_strided_piece, it,
                            isobit_divide_up(of->outer, PIECE_LINES) *
                                isobit_divide_up(of->length, ISOBIT_RUN),
                            threads, 0);
}

typedef struct block_job {
    softmax_job all;
    int64_t block_slabs, task_slabs;
} block_job;

static void run_blocks(const void *job, int64_t task, isobit_worker *worker) {
    const block_job *it = job;
    const int64_t end = isobit_min((task + 1) * it->task_slabs, it->all.of.outer);
    isobit_context own = isobit_task_context(worker);
    for (int64_t slab = task * it->task_slabs; slab < end; slab += it->block_slabs) {
        softmax_job block = it->all;
        const int64_t line = slab * block.of.inner;
        block.of.outer = slab;
        block.of.runs += run_elements(&block.of);
        block.of.outer = isobit_min(it->block_slabs, end - slab);
        block.of.x += line * block.of.length, block.shifts += line, block.sums += line;
        if (block.y) block.y += line * block.of.length;
        if (run_passes(&block, &own)) return;
    }
}

/* A block has a whole run for each lane, and a last one too if its lines are short. */
static isobit_status run_in_blocks(const softmax_job *all, isobit_context *context) {
    const lines *of = &all->of;
    const int64_t slab = of->length * of->inner;
    const int64_t threads = threads_for_pass(context, 4 * of->outer * slab);
    const int64_t multiple = of->inner > 1 || of->length >= LINE * ISOBIT_RUN ? 1
                             : of->length % ISOBIT_RUN                        ? LINE
                                                       : LINE * ISOBIT_RUN / of->length;
    block_job it = {*all, isobit_round_up(isobit_divide_up(BLOCK, slab), multiple), 0};
    if (of->strided || of->outer <= it.block_slabs * (2 * threads - 1))
        return run_passes(all, context);
    it.task_slabs = isobit_round_up(isobit_divide_up(of->outer, 8 * threads), it.block_slabs);
    return isobit_run_tasks(context, run_blocks, &it, isobit_divide_up(of->outer, it.task_slabs),
                            threads, 0);
}

/* `workspace` has two elements for each line, and its first half may be `results`. */
static isobit_status reduce_exps(const isobit_reduce_call *call, const lines *it, real *workspace,
                                 real *results, isobit_context *context) {
    const int64_t count = it->outer * it->inner;
    real *shifts = workspace, *sums = workspace + count;
    real *y = call->formula == ISOBIT_FORMULA_SOFTMAX ? call->y : NULL;
    isobit_status status =
        run_in_blocks(&(softmax_job){*it, shifts, sums, y, call->strided_y}, context);
    for (int64_t i = 0; !status && !y && i < count; i += LANES)
        store_some(
            results + i,
            vcanonical(map_log(load_some(sums + i, count - i)) + load_some(shifts + i, count - i)),
            count - i);
    return status;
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
