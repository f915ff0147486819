/* Chooses how to run a product. No choice here changes a bit: all routes follow the reference's
 * order. The constants come from `make bench` on the hardware in docs/benchmarks.md. */
#include "backends/simd/gemm/gemm.h"
#include "runtime/check.h"
#include "runtime/profile.h"

#define STREAM_MAX_ROWS 16
#define PAGE_BYTES 4096 /* past which the CPU does not prefetch */
#define NEAR_BYTES 256  /* the stride up to which the CPU prefetches well by itself */
#define TASK_SCRATCH_BYTES (6 * ISOBIT_MIB) /* for packed A and for sums, each */
#define ROUND_BYTES (2 * ISOBIT_MIB)        /* for the pieces' sums between two folds */
#define CYCLES_PER_THREAD 6000              /* less work does not pay for handing it over */

typedef struct machine {
    int64_t size, parts, lanes, tile_columns, l1, l2;
    bool uneven; /* whether some threads are much slower */
} machine;

static bool shares_cache_sets(int64_t stride_bytes) {
    return (stride_bytes + ISOBIT_CACHE_LINE / 2) % 2048 <= ISOBIT_CACHE_LINE;
}

static bool b_fits_l1(const isobit_product *p, const machine *on) {
    return p->m <= 256 && p->k <= ISOBIT_RUN && p->n * p->k * on->size <= on->l1 / 2;
}

/* Cycles that the tiled route spends beyond its multiply-adds, with C's rows as the vectors. */
static double tiled_overhead(int64_t m, int64_t n, int64_t k, isobit_strides b, isobit_strides c,
                             const machine *on) {
    double lanes = (double)on->lanes;
    double idle_lanes = (double)(-n & (on->lanes - 1)) + (n <= on->lanes ? lanes / 2 : 0);
    double packing = b.column == 1 ? 1.5 / lanes : b.row == 1 ? 2.5 / lanes : 1.5;
    return (double)(on->parts * m) * (double)k * idle_lanes / (2 * lanes) +
           (double)n * (double)k * packing + (c.column == 1 ? 0 : (double)m * (double)n * 3);
}

static gemm_route thin_route(int64_t m, int64_t n, int64_t k, isobit_strides b, const machine *on) {
    if (on->parts * m > STREAM_MAX_ROWS) return ROUTE_TILED;
    if (b.column == 1 && n >= 4 * on->lanes &&
        (on->parts * m <= 2 || (n >= 32 * on->lanes && k > on->l2 / (n * on->size))))
        return ROUTE_STREAM;
    if (b.row == 1 && m <= ACROSS_MAX_ROWS && n >= on->lanes && k >= 4) return ROUTE_ACROSS;
    return ROUTE_TILED;
}

/* For a C that is too small for tiles, or a B that is. */
static gemm_route narrow_route(const isobit_product *p, const machine *on) {
    bool adjacent = p->a_strides.column == 1 && p->b_strides.row == 1;
    if (adjacent && p->m <= p->n && p->m <= ACROSS_MAX_ROWS && p->n < on->lanes &&
        p->k >= on->lanes * ISOBIT_RUN)
        return ROUTE_DOT;
    if (on->parts == 1 && p->b_strides.column == 1 && p->m <= RUNS_MAX_ROWS &&
        p->n <= 2 * on->lanes && p->k >= 2 * ISOBIT_RUN && !adjacent)
        return ROUTE_RUNS;
    if (p->m < 128 || !isobit_product_is_whole(p) || p->c_strides.column != 1) return ROUTE_TILED;
    bool tiny_b = on->parts * p->n > 2 && p->k <= 32 && p->n <= on->tile_columns;
    return tiny_b || gemm_is_interleaved(p) ? ROUTE_TALL : ROUTE_TILED;
}

/* A batch that shares B, and whose As and Cs continue each other's rows, is one taller product. */
static bool stack_rows(isobit_product *p) {
    if (p->b_strides.batch != 0 || !isobit_product_is_whole(p)) return false;
    if (p->m == 1) {
        p->a_strides.row = p->a_strides.batch;
        p->c_strides.row = p->c_strides.batch;
    } else if (p->a_strides.batch != p->m * p->a_strides.row ||
               p->c_strides.batch != p->m * p->c_strides.row) {
        return false;
    }
    p->m *= p->batch;
    p->batch = 1;
    p->low = -ISOBIT_UNBOUNDED, p->high = ISOBIT_UNBOUNDED;
    return true;
}

static void merge_batch(isobit_product *p) {
    if (stack_rows(p) || p->packed_columns) return;
    isobit_transpose_product(p);
    stack_rows(p);
    isobit_transpose_product(p);
}

/* Also transposes the product, if the route wants it so. */
static gemm_route choose_route(isobit_product *p, const machine *on) {
    if (p->packed_columns) return ROUTE_TILED;
    if (p->m == 1 && p->n == 1) {
        bool in_lanes = p->batch >= on->lanes && p->k < on->lanes * ISOBIT_RUN &&
                        p->a_strides.column == 1 && p->b_strides.row == 1;
        return in_lanes ? ROUTE_DOTS : ROUTE_DOT;
    }
    for (int turn = 0; turn < 2; turn++, isobit_transpose_product(p))
        if (narrow_route(p, on) != ROUTE_TILED) return narrow_route(p, on);
    isobit_strides a_as_b = isobit_transposed(p->a_strides);
    bool tall = p->n < p->m;
    gemm_route route = tall ? thin_route(p->n, p->m, p->k, a_as_b, on)
                            : thin_route(p->m, p->n, p->k, p->b_strides, on);
    bool transpose = tall;
    if (route == ROUTE_TILED && p->c_strides.column == 1 && on->parts * p->m <= 2 * TILE_ROWS &&
        b_fits_l1(p, on))
        transpose = false;
    else if (route == ROUTE_TILED)
        transpose = tiled_overhead(p->n, p->m, p->k, a_as_b, isobit_transposed(p->c_strides), on) <
                    tiled_overhead(p->m, p->n, p->k, p->b_strides, p->c_strides, on);
    if (transpose) isobit_transpose_product(p);
    return route;
}

/* A thread per CYCLES_PER_THREAD of multiply-adds and reads, thinning out as their number grows,
 * since they all count themselves in and out in one place. */
static int64_t useful_threads(const isobit_product *p, const machine *on, int64_t limit) {
    if (limit == 1 || (p->m | p->n | p->k | p->batch) < 16) return 1;
    double m = (double)p->m, n = (double)p->n, k = (double)p->k;
    double products = (double)on->parts * m * n * k / 2;
    double cycles = (double)p->batch * (products + (m + n) * k + m * n) / (double)on->lanes;
    int64_t threads = 1;
    while (threads < limit &&
           cycles >= CYCLES_PER_THREAD * (double)(threads + 1) * (1 + (double)threads / 64))
        threads++;
    return threads;
}

/* What is left to each of several threads. */
static void share_machine(const isobit_hardware *profile, int64_t threads, machine *on) {
    int64_t l2 = isobit_l2_share(profile, threads);
    if (l2) on->l2 = isobit_clamp(l2, 256 * ISOBIT_KIB, on->l2);
    on->uneven = isobit_threads_are_uneven(profile, threads);
}

/* The size of the parts when `total` is cut evenly into at least `parts`, none above `most`. */
static int64_t even_part(int64_t total, int64_t parts, int64_t most, int64_t multiple) {
    if (parts == 1 && total <= most) return total;
    most = isobit_max(multiple, most / multiple * multiple);
    parts = isobit_max(parts, isobit_divide_up(total, most));
    return isobit_min(total, isobit_round_up(isobit_divide_up(total, parts), multiple));
}

/* Into how many stretches a streamed B's rows are cut, so that few runs still keep all the threads
 * busy. Each is at least a page. */
static int64_t stream_parts(const gemm_plan *plan, const machine *on) {
    int64_t runs = isobit_divide_up(plan->product.k, ISOBIT_RUN), best = 1;
    int64_t most = isobit_min(plan->product.n * on->size / PAGE_BYTES, plan->threads);
    for (int64_t parts = 2; parts <= most; parts++) {
        int64_t turns = isobit_divide_up(runs * parts, plan->threads);
        if (20 * turns * best < 19 * isobit_divide_up(runs * best, plan->threads) * parts)
            best = parts;
    }
    return best;
}

/* Splitting k pays when C is small beside the operands: each thread then reads only its own terms,
 * in long stretches of memory. */
static void split_terms(gemm_plan *plan, const machine *on) {
    const isobit_product *p = &plan->product;
    gemm_route route = plan->blocking.route;
    bool small_c = route == ROUTE_STREAM
                       ? p->m <= 4 && p->n <= 16384
                       : p->m <= 256 && p->n <= 256 && p->k >= 16 * isobit_max(p->m, p->n);
    if (!small_c || p->batch >= plan->threads) return;
    /* Cutting such a B between its columns alone would leave each thread under a page a row. */
    bool is_narrow = route == ROUTE_STREAM && p->n * on->size < PAGE_BYTES * plan->threads;
    int64_t runs = p->k / ISOBIT_RUN, parts = is_narrow ? stream_parts(plan, on) : 1;
    bool has_enough = runs >= 2 && runs * parts >= (is_narrow ? 1 : 2) * plan->threads;
    int64_t pieces =
        ROUND_BYTES * isobit_min(plan->threads, 4) / (on->parts * p->m * p->n * on->size);
    if (!has_enough || pieces < isobit_min(runs, 2 * plan->threads)) return;
    if (route == ROUTE_DOT && p->k <= ISOBIT_GROUP) return;
    bool by_groups = route == ROUTE_DOT || p->k >= 8 * ISOBIT_GROUP * plan->threads;
    plan->piece = by_groups ? ISOBIT_GROUP : ISOBIT_RUN;
    plan->round_pieces = isobit_min(pieces, isobit_divide_up(p->k, plan->piece));
    plan->piece_columns = even_part(p->n, parts, ISOBIT_MAX_SIZE, on->tile_columns);
    plan->piece_parts = isobit_divide_up(p->n, plan->piece_columns);
}

/* Cuts C into the grid that should finish soonest. Each block repeats some reading and packing, but
 * more blocks than threads let a fast core make up for a slow one. Times are in multiply-adds for
 * each term. */
static void choose_grid(const gemm_plan *plan, const machine *on, int64_t *row_parts,
                        int64_t *column_parts) {
    const isobit_product *p = &plan->product;
    const gemm_blocking *blocking = &plan->blocking;
    bool by_rows = blocking->route == ROUTE_TILED || blocking->route == ROUTE_TALL;
    int64_t strips = by_rows ? isobit_divide_up(p->m, TILE_ROWS) : 1;
    int64_t tiles = isobit_divide_up(p->n, on->tile_columns);
    /* Cutting between columns costs most: neighbours then also contend for cache lines of C. */
    double a_cost = blocking->route == ROUTE_TILED ? 32 : 6, b_cost = 10;
    if (blocking->route == ROUTE_STREAM) a_cost = 200; /* for its shorter stretches of memory */
    double task_cost = 2e4 / (double)p->k,
           unevenness = isobit_product_is_whole(p) && !on->uneven ? 0.08 : 1;
    double best = 0;
    for (int64_t share = 1; share <= 8; share *= 2) {
        int64_t tasks = share * plan->threads;
        for (int64_t rows = 1; rows <= isobit_min(tasks, strips); rows += 1 + rows / 8) {
            int64_t columns = isobit_min(tasks / rows, tiles);
            double height = (double)isobit_min(p->m, isobit_divide_up(strips, rows) * TILE_ROWS);
            double width = (double)(isobit_divide_up(tiles, columns) * on->tile_columns);
            double time = (height * width + a_cost * height + b_cost * width + task_cost) *
                          ((double)share + unevenness);
            if (best == 0 || time < best) best = time, *row_parts = rows, *column_parts = columns;
        }
    }
}

static void choose_blocks(gemm_plan *plan, const machine *on) {
    const isobit_product *p = &plan->product;
    const gemm_blocking *blocking = &plan->blocking;
    bool tiled = blocking->route == ROUTE_TILED;
    int64_t row_parts = 1, column_parts = 1;
    if (plan->threads > 1 && !plan->piece && p->batch < 4 * plan->threads)
        choose_grid(plan, on, &row_parts, &column_parts);
    int64_t most_rows = ISOBIT_MAX_SIZE, most_columns = ISOBIT_MAX_SIZE;
    if (tiled && blocking->pack_a) most_rows = TASK_SCRATCH_BYTES / (blocking->depth * on->size);
    if (p->k > ISOBIT_GROUP) {
        most_rows = isobit_min(most_rows, 256), most_columns = 512;
    } else if (tiled && blocking->sums_apart && p->k > blocking->depth) {
        most_rows = isobit_min(most_rows, on->parts > 1 ? 512 : 2048);
        most_columns = TASK_SCRATCH_BYTES / (on->parts * isobit_min(p->m, most_rows) * on->size);
    }
    plan->block_rows = even_part(p->m, row_parts, most_rows, TILE_ROWS);
    plan->block_columns = even_part(p->n, column_parts, most_columns, on->tile_columns);
    plan->row_blocks = plan->block_rows == p->m ? 1 : isobit_divide_up(p->m, plan->block_rows);
    plan->column_blocks =
        plan->block_columns == p->n ? 1 : isobit_divide_up(p->n, plan->block_columns);
    plan->task_members =
        plan->threads == 1 ? p->batch : isobit_divide_up(p->batch, 8 * plan->threads);
}

static void choose_tiled_passes(const isobit_product *p, const machine *on, int64_t k,
                                gemm_blocking *blocking) {
    /* Past one group, the route's C is the running total, with beta = 1. */
    blocking->sums_apart = k > ISOBIT_RUN && (p->beta != 0 || p->c_strides.column != 1 ||
                                              p->k > ISOBIT_GROUP || on->parts > 1);
    blocking->depth = ISOBIT_RUN;
    blocking->pack_b = !p->packed_columns && p->b_strides.column != 1;
    if (b_fits_l1(p, on)) return;

    /* An operand is packed if its terms lie far apart, or its rows would share cache sets. */
    int64_t a_step = isobit_abs(p->a_strides.column) * on->size;
    int64_t a_row = isobit_abs(p->a_strides.row) * on->size;
    int64_t b_step = isobit_abs(p->b_strides.row) * on->size;
    blocking->pack_a = p->a_strides.column == 1 ? shares_cache_sets(a_row) && p->n >= 256
                                                : a_step > NEAR_BYTES && a_row < a_step;
    blocking->b_is_near = p->k <= on->l2 / 2 / (p->n * on->size) && !shares_cache_sets(b_step);
    blocking->pack_b |=
        b_step > NEAR_BYTES && on->parts * p->m > TILE_ROWS * (1 + blocking->b_is_near);

    blocking->a_stays = p->m <= on->l2 / 2 / (ISOBIT_RUN * on->size) && p->n > 32;
    if (blocking->a_stays) {
        blocking->width = isobit_max(NEAR_BYTES / on->size, on->tile_columns);
        return;
    }
    /* A narrow B takes several runs at a pass, so that A is read in long stretches. */
    int64_t budget = on->l2 * 3 / 8 / on->size; /* elements in a block of B */
    if (a_step == on->size && !p->packed_columns) {
        int64_t runs = budget / (ISOBIT_RUN * isobit_round_up(p->n, on->tile_columns));
        blocking->depth *= isobit_max(runs, 1);
    }
    blocking->width = budget / isobit_min(blocking->depth, isobit_max(k, 32));
}

static int64_t reserve(gemm_plan *plan, int64_t elements, const machine *on) {
    int64_t offset = plan->scratch_bytes; /* with a line to spare, for reads of whole vectors */
    plan->scratch_bytes +=
        isobit_round_up(elements * on->size + 1, ISOBIT_CACHE_LINE) + ISOBIT_CACHE_LINE;
    return offset;
}

static void lay_out_scratch(gemm_plan *plan, const machine *on, int64_t k) {
    gemm_blocking *blocking = &plan->blocking;
    int64_t rows = plan->block_rows, columns = plan->block_columns;
    int64_t depth = isobit_min(blocking->depth, k);
    blocking->width = even_part(columns, 1, blocking->width, on->tile_columns);
    int64_t padded_width = isobit_round_up(blocking->width, 64);
    if (blocking->route == ROUTE_TILED) {
        blocking->b_offset =
            reserve(plan, depth * (blocking->pack_b ? padded_width : on->tile_columns), on);
        if (blocking->pack_a) blocking->a_offset = reserve(plan, rows * (depth + 16), on);
        if (blocking->sums_apart)
            blocking->sums_offset =
                reserve(plan, (k > depth ? on->parts * rows : TILE_ROWS) * columns, on);
    } else if (blocking->route == ROUTE_STREAM) {
        blocking->a_offset = reserve(plan, rows * 8, on);
        blocking->sums_offset = reserve(plan, 2 * on->parts * rows * (padded_width + 16), on);
    } else if (blocking->route == ROUTE_ACROSS) {
        if (blocking->pack_a) blocking->a_offset = reserve(plan, rows * k, on);
        if (blocking->crowded)
            blocking->sums_offset = reserve(plan, k / ISOBIT_RUN * 2 * on->lanes, on);
    }
    if (plan->product.k > ISOBIT_GROUP && !plan->piece)
        plan->groups_offset = reserve(plan, on->parts * rows * columns, on);
}

static bool is_amd_with_avx512(const isobit_hardware *profile, const machine *on) {
    return on->lanes * on->size == ISOBIT_CACHE_LINE && isobit_is_amd(profile);
}

/* For the stream route. More give longer stretches of B, but AMD's cores with AVX-512 run up to
 * half again as fast if the chains stay in L1. */
static int64_t chain_bytes(const isobit_hardware *profile, const machine *on) {
    return is_amd_with_avx512(profile, on) ? on->l1 / 2 : 2 * on->l1;
}

void isobit_plan_gemm(const isobit_product *product, const gemm_variant *variant,
                      const isobit_conditions *conditions, gemm_plan *plan) {
    const isobit_hardware *profile = conditions->profile;
    machine on = {isobit_element_size(product->precision),
                  gemm_parts(product),
                  variant->lanes,
                  variant->tile_columns,
                  isobit_clamp(profile->l1_bytes, 32 * ISOBIT_KIB, 128 * ISOBIT_KIB),
                  isobit_clamp(profile->l2_bytes ? profile->l2_bytes : 512 * ISOBIT_KIB,
                               256 * ISOBIT_KIB, 2 * ISOBIT_MIB),
                  false};
    isobit_product *p = &plan->product;
    gemm_blocking *blocking = &plan->blocking;
    *p = *product;
    if (p->batch > 1) merge_batch(p);
    plan->variant = variant;
    plan->scratch_bytes = plan->groups_offset = plan->piece = plan->round_pieces = 0;
    *blocking = (gemm_blocking){.route = choose_route(p, &on), .width = p->n};
    plan->threads = useful_threads(p, &on, conditions->settings.threads);
    if (plan->threads > 1) {
        share_machine(profile, plan->threads, &on);
        split_terms(plan, &on);
    }

    int64_t k = isobit_min(p->k, plan->piece ? plan->piece : ISOBIT_GROUP); /* as a route sees it */
    if (blocking->route == ROUTE_TILED) choose_tiled_passes(p, &on, k, blocking);
    if (blocking->route == ROUTE_STREAM)
        blocking->width = chain_bytes(profile, &on) / (on.parts * p->m * on.size);
    if (blocking->route == ROUTE_ACROSS) blocking->pack_a = p->a_strides.column != 1;
    blocking->crowded = shares_cache_sets(isobit_abs(p->b_strides.column) * on.size);
    blocking->fetches_staggered = blocking->route == ROUTE_ACROSS &&
                                  (p->precision == ISOBIT_F32 || is_amd_with_avx512(profile, &on));
    blocking->far = p->b_strides.column == p->k && p->k * on.size <= 1024 &&
                    (double)p->batch * (double)p->n * (double)(p->k * on.size) > (double)on.l2;
    choose_blocks(plan, &on);
    lay_out_scratch(plan, &on, k);
}
