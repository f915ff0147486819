/* Chooses and launches the quantized product's kernels. */
#include "quant/linear.h"

#include <stdio.h>
#include <string.h>

#include "backends/cuda/gemm.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/kernels/linear.h"

_Static_assert(LINEAR_RUN == ISOBIT_RUN && STRIP_ROWS == PANEL_ROWS, "one definition");
_Static_assert(sizeof(isobit_activation) == 64 && offsetof(isobit_activation, whole_start) == 48,
               "as activation_record");

/* The module that has a kind's own kernels: those of three plain kinds, and of all with strips. */
/* clang-format off */
static const char *const modules[] = {
    [ISOBIT_KIND_F32] = "linear_plain",
    [ISOBIT_KIND_F16] = "linear_plain",
    [ISOBIT_KIND_BF16] = "linear_plain",
    [ISOBIT_KIND_Q4_0] = "linear_simple",
    [ISOBIT_KIND_Q4_1] = "linear_simple",
    [ISOBIT_KIND_Q5_0] = "linear_simple",
    [ISOBIT_KIND_Q5_1] = "linear_simple",
    [ISOBIT_KIND_Q8_0] = "linear_simple",
    [ISOBIT_KIND_Q2_K] = "linear_k",
    [ISOBIT_KIND_Q3_K] = "linear_k",
    [ISOBIT_KIND_Q4_K] = "linear_k",
    [ISOBIT_KIND_Q5_K] = "linear_k",
    [ISOBIT_KIND_Q6_K] = "linear_k",
    [ISOBIT_KIND_IQ4_NL] = "linear_table",
    [ISOBIT_KIND_IQ4_XS] = "linear_table",
    [ISOBIT_KIND_MXFP4] = "linear_table",
};
/* clang-format on */

#define LISTED_ROW(kind, ...) [ISOBIT_KIND_##kind] = LISTED_##kind,
static const int listed_kinds[] = {ISOBIT_PLAIN_KINDS(LISTED_ROW) ISOBIT_CODED_KINDS(LISTED_ROW)};

/* Weights that must change their form do so in bands of this size for each multiprocessor. */
#define BAND_BYTES (2 * ISOBIT_MIB)

/* A request does not tell the kind, so a weight counts as a byte. */
bool isobit_cuda_linear_pays(const isobit_request *request, const isobit_conditions *conditions) {
    double m = (double)request->shape[0], n = (double)request->shape[1];
    double k = (double)request->shape[2], core_products_per_second = 9e10;
    return isobit_cuda_pays(n * k + 4 * m * (k + n), m * n * k / core_products_per_second,
                            conditions);
}

/* A call, or a band of its rows of W, with every array on the device. */
typedef struct layer {
    isobit_cuda_job *job;
    const isobit_kind_entry *kind;
    bool int8, in_strips;
    linear_args args;
    /* Workspace, where the route needs it. */
    void *strips;
    float *decoded, *sums;
} layer;

static int64_t count_runs(int64_t k) { return isobit_divide_up(k, ISOBIT_RUN); }
static int64_t count_strips(int64_t rows) { return isobit_divide_up(rows, STRIP_ROWS); }

#define LAUNCH(job, module, kernel, blocks, args)                                                  \
    isobit_cuda_launch(job, module, kernel, blocks, LINEAR_THREADS, &(args), sizeof(args))

static void launch_for_kind(const layer *it, const char *stem, int64_t blocks, int threads,
                            const void *args, size_t size) {
    const isobit_kind_entry *kind = it->kind;
    const char *split = kind->group == 16 ? "split_16" : "split_32";
    bool is_split = kind->split && !isobit_has_strips(kind);
    char kernel[48];
    snprintf(kernel, sizeof kernel, "linear_%s_%s", stem, is_split ? split : kind->name);
    isobit_cuda_launch(it->job, is_split ? "linear_split" : modules[kind->id], kernel, blocks,
                       threads, args, size);
}

static linear_convert_args conversion(const isobit_kind_entry *kind, const void *from, void *to,
                                      int64_t n, int64_t k) {
    return (linear_convert_args){from,
                                 to,
                                 listed_kinds[kind->id],
                                 n,
                                 k,
                                 isobit_kind_bytes(kind, k),
                                 isobit_kind_bytes(kind, ISOBIT_RUN)};
}

/* A row's share of the strips that make_strips gives. */
static int64_t strip_row_bytes(const isobit_kind_entry *kind, int64_t k) {
    return isobit_has_strips(kind) ? isobit_strip_row_bytes(kind, k)
                                   : count_runs(k) * SPLIT_RUN_WORDS * 4;
}

static void make_strips(isobit_cuda_job *job, const isobit_kind_entry *kind, const void *stored,
                        void *strips, int64_t n, int64_t k) {
    linear_convert_args args = conversion(kind, stored, strips, n, k);
    int64_t pieces = isobit_divide_up(strip_row_bytes(kind, k) / 4, STRIP_PACK_WORDS);
    if (isobit_has_strips(kind))
        LAUNCH(job, "linear_steps", "linear_pack", count_strips(n) * pieces, args);
    else
        LAUNCH(job, "linear_split", "linear_split", count_strips(n) * count_runs(k), args);
}

static void add_slices(isobit_cuda_job *job, linear_result to, const float *sums, int64_t count) {
    linear_add_args args = {to, sums, count};
    LAUNCH(job, "linear_steps", "linear_add", isobit_divide_up(to.m * to.n, LINEAR_THREADS), args);
}

static bool suits_matvec(const layer *it) {
    const linear_args *args = &it->args;
    if (it->kind->split) return it->int8 && args->result.m <= MATVEC_ROWS;
    uint64_t addresses = (uintptr_t)args->weights | (uintptr_t)args->x |
                         (uint64_t)(isobit_kind_bytes(it->kind, args->k) | 4 * args->x_row);
    return it->kind->words_end && args->result.m <= PLAIN_MATVEC_ROWS && addresses % 16 == 0;
}

static int64_t count_tiles(const linear_args *args) {
    return isobit_divide_up(args->result.m, MUL_MM_X_ROWS) *
           isobit_divide_up(args->skipped + args->result.n, MUL_MM_W_ROWS);
}

static int64_t count_slices(const linear_args *args) {
    return isobit_divide_up(count_runs(args->k), args->slice_runs);
}

static void multiply_tiled(const layer *it) {
    linear_args args = it->args;
    if (it->sums) args.result.y = it->sums, args.result.row_stride = args.result.n;
    launch_for_kind(it, "mul_mm", count_tiles(&args) * count_slices(&args), MUL_MM_THREADS, &args,
                    sizeof args);
    if (it->sums) add_slices(it->job, it->args.result, it->sums, count_slices(&args));
}

static void multiply_floats(const layer *it) {
    const linear_args *args = &it->args;
    const linear_result *to = &args->result;
    isobit_product p = {.m = to->m,
                        .n = to->n,
                        .k = args->k,
                        .batch = 1,
                        .precision = ISOBIT_F32,
                        .alpha = 1,
                        .a = args->x,
                        .b = args->weights,
                        .c = (char *)to->y,
                        .a_strides = {args->x_row, 1, 0},
                        .b_strides = {1, args->k, 0},
                        .c_strides = {to->row_stride, 1, 0},
                        .low = -ISOBIT_UNBOUNDED,
                        .high = ISOBIT_UNBOUNDED};
    if (it->decoded) {
        int64_t rows = args->skipped + to->n, across = isobit_divide_up(rows, WIDEN_SIDE);
        linear_convert_args decoding =
            conversion(it->kind, args->weights, it->decoded, rows, args->k);
        if (it->kind->split)
            launch_for_kind(it, "decode", across * count_runs(args->k), LINEAR_THREADS, &decoding,
                            sizeof decoding);
        else
            LAUNCH(it->job, "linear_plain", "linear_widen",
                   across * isobit_divide_up(args->k, WIDEN_SIDE), decoding);
        p.b = (const char *)(it->decoded + args->skipped);
        p.b_strides = (isobit_strides){count_strips(rows) * STRIP_ROWS, 1, 0};
    }
    isobit_cuda_multiply(it->job, p);
}

static void multiply_band(layer it, bool by_matvec) {
    linear_args *args = &it.args;
    if (it.strips) {
        make_strips(it.job, it.kind, args->weights, it.strips, args->result.n, args->k);
        args->weights = it.strips;
    }
    if (by_matvec)
        launch_for_kind(&it, "matvec", count_strips(args->skipped + args->result.n), LINEAR_THREADS,
                        args, sizeof *args);
    else if (it.int8)
        multiply_tiled(&it);
    else
        multiply_floats(&it);
}

/* Gets the workspace, and returns the rows of a band, of which the first has the skipped ones. */
static int64_t prepare_bands(layer *it, bool by_matvec) {
    linear_args *args = &it->args;
    int64_t processors = isobit_cuda_processors(it->job), k = args->k;
    int64_t strip_bytes = it->kind->split && !it->in_strips ? strip_row_bytes(it->kind, k) : 0;
    bool decodes = !it->int8 && !by_matvec && it->kind->id != ISOBIT_KIND_F32;
    int64_t row_bytes = strip_bytes + (decodes ? 4 * k : 0);
    int64_t band = count_strips(args->skipped + args->result.n) * STRIP_ROWS;
    if (row_bytes) {
        int64_t fitting = isobit_divide_up(processors * BAND_BYTES, row_bytes);
        band = isobit_min(band, isobit_round_up(fitting, MUL_MM_W_ROWS));
    }
    if (strip_bytes)
        it->strips = isobit_cuda_elements(it->job, ISOBIT_F32, band, strip_bytes / 4, 1);
    if (decodes) it->decoded = isobit_cuda_elements(it->job, ISOBIT_F32, band, k, 1);
    if (!it->int8 || by_matvec) return band;

    bool by_runs = count_tiles(args) < processors && k <= ISOBIT_GROUP;
    args->slice_runs = by_runs ? 1 : ISOBIT_RUN;
    if (count_slices(args) > 1)
        it->sums =
            isobit_cuda_elements(it->job, ISOBIT_F32, count_slices(args), args->result.m, band);
    return band;
}

static void multiply(layer it) {
    const linear_result whole = it.args.result;
    bool by_matvec = suits_matvec(&it);
    int64_t band = prepare_bands(&it, by_matvec), k = it.args.k;
    int64_t row_bytes = it.in_strips ? strip_row_bytes(it.kind, k) : isobit_kind_bytes(it.kind, k);
    /* GEMM gets workspace for each band, and a call that runs out must leave y as it was. */
    bool holds_back = it.decoded && band < it.args.skipped + whole.n;
    float *held = holds_back ? isobit_cuda_elements(it.job, ISOBIT_F32, whole.m, whole.n, 1) : NULL;
    linear_result *part = &it.args.result;
    if (held) part->y = held, part->row_stride = whole.n;
    it.job->context->total_work = (double)whole.n;
    for (int64_t left = whole.n; !it.job->status;) {
        part->n = isobit_min(left, band - it.args.skipped);
        multiply_band(it, by_matvec);
        left -= part->n;
        if (!left || !isobit_cuda_advance(it.job, part->n)) break;
        part->y += part->n, it.args.skipped = 0;
        it.args.weights = (const char *)it.args.weights + band * row_bytes;
    }
    if (held) add_slices(it.job, whole, held, 1);
}

/* The rows that take part, as they are stored, from weights that were packed on the host. */
static const uint8_t *unpack_rows(isobit_cuda_job *job, const isobit_linear_call *call) {
    int64_t size = call->row_bytes;
    uint8_t *stored = isobit_cuda_host_scratch(job, (call->end - call->begin) * size);
    for (int64_t j = call->begin; stored && j < call->end; j++) {
        uint8_t *to = stored + (j - call->begin) * size;
        if (j < call->rows_in_panels)
            isobit_unpack_row(call->kind, call->weights + j / PANEL_ROWS * PANEL_ROWS * size,
                              j % PANEL_ROWS, call->k / call->kind->block_values, to);
        else
            memcpy(to, call->weights + j * size, (size_t)size);
    }
    return stored;
}

static void bring_weights(layer *it, const isobit_linear_call *call) {
    if (call->in_strips) {
        it->args.skipped = call->begin % STRIP_ROWS;
        it->args.weights =
            call->weights + (call->begin - it->args.skipped) * strip_row_bytes(call->kind, call->k);
        return;
    }
    const uint8_t *stored = call->begin < call->rows_in_panels
                                ? unpack_rows(it->job, call)
                                : call->weights + call->begin * call->row_bytes;
    it->args.weights =
        isobit_cuda_input(it->job, stored, (call->end - call->begin) * call->row_bytes,
                          call->kind->split ? 1 : call->kind->block_bytes);
}

static isobit_view bring_x(isobit_cuda_job *job, const isobit_linear_call *call) {
    isobit_view x = {call->x, sizeof(float), call->m, call->k, 1, {call->x_row, 1, 0}, 0, 0};
    isobit_cuda_input_view(job, &x);
    return x;
}

static void quantize(isobit_cuda_job *job, const isobit_linear_call *call, void *to,
                     bool with_header) {
    isobit_view x = bring_x(job, call);
    linear_quantize_args args = {(const float *)x.data, to, call->m, call->k, x.strides.row, {0}};
    isobit_quantized_header header = isobit_header_of(call->m, call->k);
    _Static_assert(sizeof args.header == sizeof header, "the kernel writes all of it");
    if (with_header) memcpy(args.header, &header, sizeof header);
    int64_t down = isobit_divide_up(call->m, 4 * LINEAR_THREADS / LINEAR_RUN);
    LAUNCH(job, "linear_steps", "linear_quantize", count_runs(call->k) * down, args);
}

static void bring_activations(layer *it, const isobit_linear_call *call) {
    int64_t bytes = isobit_activation_bytes(call->m, call->k);
    if (!call->int8) {
        isobit_view x = bring_x(it->job, call);
        it->args.x = x.data, it->args.x_row = x.strides.row;
    } else if (call->quantized) {
        it->args.x = isobit_cuda_input(it->job, call->quantized, bytes, 1);
    } else {
        void *quantized = isobit_cuda_scratch(it->job, bytes);
        quantize(it->job, call, quantized, false);
        it->args.x = quantized;
    }
}

static void run_product(isobit_cuda_job *job, const isobit_linear_call *call) {
    int64_t n = call->end - call->begin;
    isobit_view y = {
        call->y + 4 * call->begin, sizeof(float), call->m, n, 1, {call->y_row, 1, 0}, 0, 0};
    isobit_cuda_output_view(job, &y, false, -ISOBIT_UNBOUNDED, ISOBIT_UNBOUNDED);
    layer it = {.job = job,
                .kind = call->kind,
                .int8 = call->int8,
                .in_strips = call->in_strips,
                .args = {.result = {(float *)y.data, call->m, n, y.strides.row}, .k = call->k}};
    if (!call->k) {
        add_slices(job, it.args.result, NULL, 0);
        return;
    }
    bring_weights(&it, call);
    bring_activations(&it, call);
    if (!job->status) multiply(it);
}

static void run_quantizing(isobit_cuda_job *job, const isobit_linear_call *call) {
    int64_t bytes = isobit_activation_bytes(call->m, call->k);
    bool resident = isobit_is_resident((isobit_quantized_header *)call->quantize_to - 1);
    if (bytes) quantize(job, call, isobit_cuda_output(job, call->quantize_to, bytes, 1), resident);
}

static void run_packing(isobit_cuda_job *job, const isobit_linear_call *call) {
    if (isobit_has_strips(call->kind))
        make_strips(job, call->kind, call->weights, call->pack_to, call->end, call->k);
    else
        isobit_cuda_copy(job, call->pack_to, call->weights, call->end * call->row_bytes);
}

isobit_status isobit_cuda_linear(const void *call, isobit_context *context) {
    const isobit_linear_call *it = call;
    isobit_cuda_job job = isobit_cuda_begin(context);
    if (it->quantize_to)
        run_quantizing(&job, it);
    else if (it->pack_to)
        run_packing(&job, it);
    else if (it->begin < it->end)
        run_product(&job, it);
    return isobit_cuda_end(&job);
}
