/* Chooses and launches GEMM's kernels. */
#include "backends/cuda/gemm.h"

#include "backends/cuda/kernels.h"
#include "backends/cuda/kernels/gemm.h"

_Static_assert(GEMM_RUN == ISOBIT_RUN && GEMM_PANEL_BYTES == ISOBIT_PANEL_BYTES, "one definition");

/* Up to this many rows, reading B once as it lies beats packing it for the tiles. */
enum { MOST_THIN_ROWS = 2 * THIN_ROWS };

bool isobit_cuda_gemm_pays(const isobit_request *request, const isobit_conditions *conditions) {
    double m = (double)request->shape[0], n = (double)request->shape[1];
    double k = (double)request->shape[2], size = (double)isobit_element_size(request->precision);
    double core_products_per_second = 2e11 / size;
    return isobit_cuda_pays(size * (m * k + k * n + 2 * m * n),
                            m * n * k / core_products_per_second, conditions);
}

static void launch(isobit_cuda_job *job, const isobit_product *p, const char *stem, int64_t blocks,
                   int threads, const void *args, size_t size) {
    isobit_cuda_launch_typed(job, "gemm", stem, p->precision, blocks, threads, args, size);
}

/* Both operands as the kernels see them: terms by lines, where a line is a row of A or a column of
 * B. */
static gemm_operand operand_a(const isobit_product *p) {
    return (gemm_operand){p->a, p->m, p->a_strides.column, p->a_strides.row, p->a_strides.batch};
}

static gemm_operand operand_b(const isobit_product *p) {
    return (gemm_operand){p->b, p->n, p->b_strides.row, p->b_strides.column, p->b_strides.batch};
}

/* A copy with adjacent lines, in whole vectors, and with `terms` of which the last are `padding`.
 */
static gemm_operand repack(isobit_cuda_job *job, const isobit_product *p, gemm_operand from,
                           int64_t packed_columns, int64_t terms, double padding) {
    int64_t lines =
        isobit_round_up(from.lines, GEMM_VECTOR_BYTES / isobit_element_size(p->precision));
    int64_t members = from.member_stride ? p->batch : 1;
    char *to = isobit_cuda_elements(job, p->precision, members, terms, lines);
    pack_args args = {from, p->k, packed_columns, to, terms, lines, padding};
    launch(job, p, "pack",
           members * isobit_divide_up(terms, PACK_SIDE) * isobit_divide_up(lines, PACK_SIDE),
           GEMM_THREADS, &args, sizeof args);
    return (gemm_operand){to, lines, lines, 1, members > 1 ? terms * lines : 0};
}

static void set_b(isobit_product *p, gemm_operand b) {
    p->b = b.data, p->packed_columns = 0;
    p->b_strides = (isobit_strides){b.term_stride, b.line_stride, b.member_stride};
}

static bool overlaps_c(const isobit_view *input, const isobit_view *c) {
    return input->data && c->data && isobit_views_may_overlap(input, c);
}

void isobit_cuda_bring_product(isobit_cuda_job *job, isobit_product *p) {
    int64_t size = isobit_element_size(p->precision);
    isobit_view a = {p->a, size, p->m, p->k, p->batch, p->a_strides, 0, 0};
    isobit_view b = {p->b, size, p->k, p->n, p->batch, p->b_strides, 0, 0};
    isobit_view c = {p->c, size, p->m, p->n, p->batch, p->c_strides, 0, 0};
    isobit_cuda_output_view(job, &c, p->beta != 0, p->low, p->high);
    p->c = (char *)c.data, p->c_strides = c.strides;
    if (!p->k) {
        p->a = p->b = NULL;
        return;
    }

    isobit_cuda_input_view(job, &a);
    p->a = a.data, p->a_strides = a.strides;
    if (overlaps_c(&a, &c)) {
        gemm_operand copy = repack(job, p, operand_a(p), 0, p->k, 0);
        p->a = copy.data, p->a_strides = (isobit_strides){1, copy.term_stride, copy.member_stride};
    }
    if (p->packed_columns) {
        p->b = isobit_cuda_input(job, p->b, p->k * p->packed_columns * size, size);
        set_b(p, repack(job, p, operand_b(p), p->packed_columns, p->k, 0));
        return;
    }
    isobit_cuda_input_view(job, &b);
    p->b = b.data, p->b_strides = b.strides;
    if (overlaps_c(&b, &c)) set_b(p, repack(job, p, operand_b(p), 0, p->k, 0));
}

static gemm_result result_of(const isobit_product *p) {
    return (gemm_result){
        p->c,   p->m,    p->n,     p->c_strides.row, p->c_strides.column, p->c_strides.batch,
        p->low, p->high, p->alpha, p->beta};
}

/* Adds `count` slices of sums into C: runs to their groups first, if that is what they are. */
static void combine(isobit_cuda_job *job, const isobit_product *p, const char *sums, int64_t count,
                    bool runs) {
    int64_t outputs = p->batch * p->m * p->n;
    combine_args args = {result_of(p), sums, NULL, outputs, count, count};
    if (runs && count > GEMM_RUN) {
        int64_t groups = isobit_divide_up(count, GEMM_RUN);
        args.to = isobit_cuda_elements(job, p->precision, groups, outputs, 1),
        args.per_sum = GEMM_RUN;
        launch(job, p, "combine", isobit_divide_up(groups * outputs, GEMM_THREADS), GEMM_THREADS,
               &args, sizeof args);
        args = (combine_args){args.result, args.to, NULL, outputs, groups, groups};
    }
    launch(job, p, "combine", isobit_divide_up(outputs, GEMM_THREADS), GEMM_THREADS, &args,
           sizeof args);
}

static void multiply_thin(isobit_cuda_job *job, const isobit_product *p) {
    int64_t runs = isobit_divide_up(p->k, GEMM_RUN);
    gemm_args args = {.result = result_of(p),
                      .a = operand_a(p),
                      .b = operand_b(p),
                      .k = p->k,
                      .batch = p->batch,
                      .slices = runs,
                      .sums = isobit_cuda_elements(job, p->precision, runs, p->batch * p->m, p->n)};
    int64_t blocks = isobit_divide_up(p->batch * runs * p->n, THIN_THREADS);
    launch(job, p, p->m == 1 ? "row" : "rows", blocks * isobit_divide_up(p->m, THIN_ROWS),
           THIN_THREADS, &args, sizeof args);
    combine(job, p, args.sums, runs, true);
}

static bool suits_tiles(const isobit_product *p, gemm_operand it, int64_t depth) {
    int64_t width = GEMM_VECTOR_BYTES / isobit_element_size(p->precision);
    return it.line_stride == 1 && p->k % depth == 0 &&
           (uintptr_t)it.data % GEMM_VECTOR_BYTES == 0 &&
           (it.lines | it.term_stride | it.member_stride) % width == 0;
}

static int64_t count_tiles(const isobit_product *p, int64_t rows, int64_t columns) {
    return p->batch * isobit_divide_up(p->m, rows) * isobit_divide_up(p->n, columns);
}

/* A product of (-0)(+0) changes no sum, not even the sign of a zero, so it can pad the terms. */
static void multiply_tiled(isobit_cuda_job *job, const isobit_product *p) {
    int64_t size = isobit_element_size(p->precision), depth = TILE_DEPTH_BYTES / size;
    int64_t processors = isobit_cuda_processors(job);
    gemm_args args = {.result = result_of(p),
                      .a = operand_a(p),
                      .b = operand_b(p),
                      .k = isobit_round_up(p->k, depth),
                      .batch = p->batch};
    if (!suits_tiles(p, args.a, depth)) args.a = repack(job, p, args.a, 0, args.k, -0.0);
    if (!suits_tiles(p, args.b, depth)) args.b = repack(job, p, args.b, 0, args.k, 0.0);

    int64_t tiles = count_tiles(p, LARGE_TILE_ROWS, LARGE_TILE_ROW_BYTES / size);
    bool large = isobit_min(p->m, p->n) > SMALL_TILE && 4 * tiles >= 3 * processors;
    if (!large) tiles = count_tiles(p, SMALL_TILE, SMALL_TILE);
    bool by_runs = !large && tiles < processors && p->k > 2 * GEMM_RUN;
    args.slice_terms = by_runs ? GEMM_RUN : ISOBIT_GROUP;
    args.slices = isobit_divide_up(p->k, args.slice_terms);
    if (args.slices > 1)
        args.sums = isobit_cuda_elements(job, p->precision, args.slices, p->batch * p->m, p->n);
    launch(job, p, large ? "large" : "small", tiles * args.slices, GEMM_THREADS, &args,
           sizeof args);
    if (args.slices > 1) combine(job, p, args.sums, args.slices, by_runs);
}

void isobit_cuda_multiply(isobit_cuda_job *job, isobit_product p) {
    if (job->status) return;
    bool thin = isobit_min(p.m, p.n) <= MOST_THIN_ROWS;
    if (thin ? p.m > p.n : isobit_abs(p.c_strides.row) < isobit_abs(p.c_strides.column))
        isobit_transpose_product(&p);
    if (!p.k)
        combine(job, &p, NULL, 0, false);
    else if (thin)
        multiply_thin(job, &p);
    else
        multiply_tiled(job, &p);
}

isobit_status isobit_cuda_gemm(const void *call, isobit_context *context) {
    isobit_product p = *(const isobit_product *)call;
    if (!p.batch) return ISOBIT_OK;
    isobit_cuda_job job = isobit_cuda_begin(context);
    isobit_cuda_bring_product(&job, &p);
    isobit_cuda_multiply(&job, p);
    return isobit_cuda_end(&job);
}
