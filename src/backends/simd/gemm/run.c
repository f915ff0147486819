/* Runs a plan's tasks. Tasks are independent, so there is no barrier inside a product. */
#include <stdatomic.h>
#include <string.h>

#include "backends/simd/gemm/gemm.h"
#include "runtime/scratch.h"

#define UNSHARED_WORK 16384 /* vector multiply-adds that are over before planning would pay */
#define MIRROR_ROWS 64
#define FILLED_BYTES 4608 /* up to which a whole C costs less than a triangle's ragged tiles */
#define FOLD_BYTES_PER_THREAD (96 * ISOBIT_KIB)

/* Makes the product store its plain sums in a compact array. */
static void redirect(isobit_product *p, char *sums, double beta) {
    p->c = sums;
    p->c_strides = (isobit_strides){gemm_parts(p) * p->n, 1, 0};
    p->keeps_sums = true;
    p->alpha = 1;
    p->beta = beta;
}

/* The small route reads A again for each tile of B. With tiles of one cache line that is so often
 * that a transposed A must fit in L1. */
static bool suits_small_route(const isobit_product *p, const gemm_variant *variant) {
    if (!gemm_is_small(p, variant)) return false;
    if (p->k <= 32 || p->a_strides.column == 1 || p->n <= 4 * variant->tile_columns) return true;
    const int64_t size = isobit_element_size(p->precision);
    return variant->tile_columns * size > ISOBIT_CACHE_LINE || p->m * p->k * size < 32 * ISOBIT_KIB;
}

static void multiply_block(const gemm_plan *plan, const isobit_product *p, isobit_worker *worker) {
    gemm_route_fn *route = plan->variant->routes[plan->blocking.route];
    if (suits_small_route(p, plan->variant)) {
        plan->variant->small(p);
        isobit_advance(worker, p->m * p->n * p->k);
        return;
    }
    if (p->k <= ISOBIT_GROUP) {
        route(p, &plan->blocking, worker);
        return;
    }
    char *total = (char *)worker->scratch + plan->groups_offset;
    for (int64_t start = 0; start < p->k; start += ISOBIT_GROUP) {
        isobit_product group = *p;
        isobit_select_terms(&group, start, ISOBIT_GROUP);
        redirect(&group, total, start ? 1 : 0); /* fma(1, group, 1 * total) is their sum */
        route(&group, &plan->blocking, worker);
        if (!isobit_advance(worker, 0)) return;
    }
    plan->variant->finish(p, total);
}

static void run_whole(const void *job, int64_t task, isobit_worker *worker) {
    const gemm_plan *plan = job;
    (void)task;
    multiply_block(plan, &plan->product, worker);
}

static void run_block(const void *job, int64_t task, isobit_worker *worker) {
    const gemm_plan *plan = job;
    int64_t column = task % plan->column_blocks * plan->block_columns;
    int64_t row = task / plan->column_blocks % plan->row_blocks * plan->block_rows;
    int64_t first = task / (plan->column_blocks * plan->row_blocks) * plan->task_members;
    int64_t end = isobit_min(first + plan->task_members, plan->product.batch);
    isobit_product block = plan->product;
    isobit_select_block(&block, row, plan->block_rows, column, plan->block_columns);
    isobit_select_member(&block, first);
    if (plan->blocking.route == ROUTE_DOTS) {
        block.batch = end - first;
        plan->variant->routes[ROUTE_DOTS](&block, &plan->blocking, worker);
        return;
    }
    for (int64_t member = first; member < end && isobit_advance(worker, 0); member++) {
        if (member > first) isobit_select_member(&block, 1);
        multiply_block(plan, &block, worker);
    }
}

/* Some consecutive pieces of one product's sum, each with a slot for its own sums. */
typedef struct piece_round {
    const gemm_plan *plan;
    isobit_product product;
    int64_t first, count, per_task, slot_bytes;
    int64_t fold_bytes; /* of each slot, for one task of the fold */
    char *total, *group, *slots;
} piece_round;

static void run_pieces(const void *job, int64_t task, isobit_worker *worker) {
    const piece_round *round = job;
    const gemm_plan *plan = round->plan;
    int64_t first = task / plan->piece_parts * round->per_task;
    int64_t end = isobit_min(first + round->per_task, round->count);
    for (int64_t i = first; i < end && isobit_advance(worker, 0); i++) {
        isobit_product p = round->product;
        isobit_select_terms(&p, (round->first + i) * plan->piece, plan->piece);
        redirect(&p, round->slots + i * round->slot_bytes, 0);
        isobit_select_block(&p, 0, p.m, task % plan->piece_parts * plan->piece_columns,
                            plan->piece_columns);
        multiply_block(plan, &p, worker);
    }
}

/* Starts `sum` from its first term, or adds a later one. */
static void accumulate(const piece_round *round, char *sum, const char *term, int64_t offset,
                       bool first) {
    int64_t bytes = isobit_min(round->fold_bytes, round->slot_bytes - offset);
    if (first)
        memcpy(sum + offset, term + offset, (size_t)bytes);
    else
        round->plan->variant->add(sum + offset, term + offset,
                                  bytes / isobit_element_size(round->product.precision));
}

/* Adds the pieces in order, for one stretch of C. */
static void fold_pieces(const void *job, int64_t task, isobit_worker *worker) {
    const piece_round *round = job;
    int64_t piece = round->plan->piece, offset = task * round->fold_bytes;
    (void)worker;
    for (int64_t i = 0; i < round->count; i++) {
        int64_t start = (round->first + i) * piece, end = start + piece;
        accumulate(round, round->group, round->slots + i * round->slot_bytes, offset,
                   start % ISOBIT_GROUP == 0);
        if (end % ISOBIT_GROUP == 0 || end >= round->product.k)
            accumulate(round, round->total, round->group, offset, start < ISOBIT_GROUP);
    }
}

static isobit_status run_round(piece_round *round, isobit_context *context) {
    const gemm_plan *plan = round->plan;
    round->per_task = isobit_divide_up(round->count, 16 * plan->threads);
    int64_t tasks = isobit_divide_up(round->count, round->per_task) * plan->piece_parts;
    isobit_status status =
        isobit_run_tasks(context, run_pieces, round, tasks, plan->threads, plan->scratch_bytes);
    if (status) return status;
    tasks =
        isobit_clamp(round->count * round->slot_bytes / FOLD_BYTES_PER_THREAD, 1, plan->threads);
    round->fold_bytes = isobit_round_up(isobit_divide_up(round->slot_bytes, tasks), 256);
    tasks = isobit_divide_up(round->slot_bytes, round->fold_bytes);
    return isobit_run_tasks(context, fold_pieces, round, tasks, tasks, plan->scratch_bytes);
}

static isobit_status run_split(const gemm_plan *plan, isobit_context *context) {
    const isobit_product *whole = &plan->product;
    int64_t slot_bytes =
        gemm_parts(whole) * whole->m * whole->n * isobit_element_size(whole->precision);
    int64_t pieces = isobit_divide_up(whole->k, plan->piece);
    char *total = isobit_scratch_take((plan->round_pieces + 2) * slot_bytes);
    if (!total) return ISOBIT_ERROR_MEMORY;
    char *group = total + slot_bytes, *slots = group + slot_bytes;
    if (!isobit_product_is_whole(whole)) /* the fold also adds what no piece writes */
        memset(slots, 0, (size_t)(plan->round_pieces * slot_bytes));
    isobit_status status = ISOBIT_OK;
    for (int64_t member = 0; member < whole->batch && !status; member++) {
        piece_round round = {plan,           *whole,         .slot_bytes = slot_bytes,
                             .total = total, .group = group, .slots = slots};
        isobit_select_member(&round.product, member);
        for (; round.first < pieces && !status; round.first += round.count) {
            round.count = isobit_min(plan->round_pieces, pieces - round.first);
            status = run_round(&round, context);
        }
        if (!status) plan->variant->finish(&round.product, total);
    }
    isobit_scratch_give(total);
    return status;
}

#define PEEK(place) atomic_load_explicit(&(place), memory_order_relaxed)

/* Fetching ahead pays for a matrix in memory, as a model's weights are, and costs for one in L3, as
 * an iterative solver's is. So the process remembers how much it has read since it last met one.
 * Threads that race here can only guess wrong. */
static bool seems_cold(const isobit_product *p, const isobit_hardware *profile) {
    enum { REMEMBERED = 8, LEAST_BYTES = 128 * ISOBIT_KIB };
    static _Atomic(const char *) matrices[REMEMBERED];
    static _Atomic uint64_t read_before[REMEMBERED], read;
    const uint64_t bytes = (uint64_t)p->batch * (uint64_t)p->n * (uint64_t)p->k * sizeof(float);
    if (bytes < LEAST_BYTES) return false;
    int place = 0; /* its own, or else the oldest */
    for (int i = 1; i < REMEMBERED && PEEK(matrices[place]) != p->b; i++)
        if (PEEK(matrices[i]) == p->b || PEEK(read_before[i]) < PEEK(read_before[place])) place = i;
    const uint64_t now = atomic_fetch_add_explicit(&read, bytes, memory_order_relaxed);
    const uint64_t since =
        now - atomic_exchange_explicit(&read_before[place], now, memory_order_relaxed);
    return atomic_exchange_explicit(&matrices[place], p->b, memory_order_relaxed) != p->b ||
           since > (uint64_t)isobit_max(profile->l3_bytes / 2, profile->l2_bytes);
}

static isobit_status plan_and_run(const isobit_product *p, const gemm_variant *variant,
                                  isobit_context *context) {
    gemm_plan plan;
    isobit_plan_gemm(p, variant, context->conditions, &plan);
    if (plan.blocking.route == ROUTE_ACROSS && p->precision == ISOBIT_F32)
        plan.blocking.cold = seems_cold(&plan.product, context->conditions->profile);
    if (plan.piece) return run_split(&plan, context);
    int64_t tasks = plan.row_blocks * plan.column_blocks;
    if (tasks == 1 && plan.product.batch == 1)
        return isobit_run_tasks(context, run_whole, &plan, 1, 1, plan.scratch_bytes);
    tasks *= isobit_divide_up(plan.product.batch, plan.task_members);
    return isobit_run_tasks(context, run_block, &plan, tasks, plan.threads, plan.scratch_bytes);
}

/* Whether C is A times its own transpose, and large enough to gain by that. */
static bool is_symmetric(const isobit_product *p, const gemm_variant *variant) {
    isobit_strides a = p->a_strides, b = p->b_strides;
    return p->a == p->b && p->m == p->n && p->m > variant->tile_columns && p->k >= 32 &&
           a.row == b.column && a.column == b.row && a.batch == b.batch && p->beta == 0 &&
           p->c_strides.column == 1 && !p->packed_columns && isobit_product_is_whole(p) &&
           variant->mirror;
}

typedef struct mirror_job {
    const isobit_product *product;
    const gemm_variant *variant;
    int64_t bands;
} mirror_job;

/* The longest bands go first. */
static void mirror_band(const void *job, int64_t task, isobit_worker *worker) {
    const mirror_job *it = job;
    isobit_product p = *it->product;
    int64_t first = (it->bands - 1 - task % it->bands) * MIRROR_ROWS;
    isobit_select_member(&p, task / it->bands);
    it->variant->mirror(&p, first, isobit_min(first + MIRROR_ROWS, p.m));
    isobit_advance(worker, 0);
}

/* Multiplication commutes, so one triangle has the bits of the other. */
static isobit_status run_symmetric(const isobit_product *p, const gemm_variant *variant,
                                   isobit_context *context) {
    isobit_product lower = *p;
    lower.high = 0;
    isobit_status status = plan_and_run(&lower, variant, context);
    if (status) return status;
    mirror_job it = {p, variant, isobit_divide_up(p->m, MIRROR_ROWS)};
    context->scratch = &it; /* its tasks need none */
    return isobit_run_tasks(context, mirror_band, &it, p->batch * it.bands,
                            isobit_useful_threads(context, (double)(p->batch * p->m * p->m), 65536),
                            0);
}

/* Copies the elements that take part, between arrays whose rows are contiguous. */
static void copy_band(const isobit_product *p, char *to, int64_t to_row, const char *from,
                      int64_t from_row) {
    const int64_t size = isobit_element_size(p->precision);
    for (int64_t i = 0; i < p->m; i++) {
        const int64_t first = isobit_max(0, i + p->low), end = isobit_min(p->n, i + p->high + 1);
        if (first < end)
            memcpy(to + (i * to_row + first) * size, from + (i * from_row + first) * size,
                   (size_t)((end - first) * size));
    }
}

/* Takes a tiny triangle of C out of a whole product on the stack. False if it is not tiny. */
__attribute__((noinline)) static bool multiply_filled(const isobit_product *p,
                                                      const gemm_variant *variant) {
    _Alignas(ISOBIT_CACHE_LINE) char filled[FILLED_BYTES];
    if ((p->m | p->n | p->k) >= 64 || p->batch > 1 || p->c_strides.column != 1) return false;
    const int64_t bytes = p->m * p->n * isobit_element_size(p->precision);
    isobit_product whole = *p;
    whole.c = filled, whole.c_strides.row = p->n;
    whole.low = -ISOBIT_UNBOUNDED, whole.high = ISOBIT_UNBOUNDED;
    if (bytes > FILLED_BYTES || !gemm_is_small(&whole, variant)) return false;
    if (p->beta != 0 || p->beta_imaginary != 0) {
        memset(filled, 0, (size_t)bytes);
        copy_band(p, filled, p->n, p->c, p->c_strides.row);
    }
    variant->small(&whole);
    copy_band(p, p->c, p->c_strides.row, filled, p->n);
    return true;
}

isobit_status isobit_run_gemm(const isobit_product *p, const gemm_variant *variant,
                              isobit_context *context) {
    if (p->batch == 1 && suits_small_route(p, variant) &&
        (gemm_parts(p) * p->m * p->n * p->k <= UNSHARED_WORK * variant->lanes ||
         context->conditions->settings.threads == 1)) {
        variant->small(p);
        return ISOBIT_OK;
    }
    if (!isobit_product_is_whole(p) && multiply_filled(p, variant)) return ISOBIT_OK;
    context->total_work = isobit_product_work(p);
    return (is_symmetric(p, variant) ? run_symmetric : plan_and_run)(p, variant, context);
}
