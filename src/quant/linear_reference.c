/* The definition of the quantized product, bit for bit. Compiled without contraction: each operator
 * and each fmaf rounds once, to nearest even. Runs and groups are added as in GEMM. */
#include "numerics/real.h"
#include "quant/formulas.h"
#include "quant/linear.h"

enum { MOST_RUN_BYTES = ISOBIT_RUN * F64_BYTES };

/* A NaN or an infinity makes the scale NaN, and so its whole row of y. */
static isobit_activation quantize(const real *x) {
    isobit_activation q = {0};
    float peak = 0;
    for (int i = 0; i < SEGMENT; i++) {
        if (!isfinite(x[i])) return (isobit_activation){.scale = REAL_NAN};
        if (fabsf(x[i]) > peak) peak = fabsf(x[i]);
    }
    if (peak < SMALLEST_PEAK) return q;
    q.scale = peak / 127;
    float factor = 127 / peak;
    for (int i = 0; i < SEGMENT; i++) q.codes[i] = (int8_t)rintf(x[i] * factor);
    return q;
}

/* The segment's sum, in units of the activations' scale. Its integers are exact, also as floats. */
static float segment_sum(const isobit_kind_entry *kind, const isobit_segment *w, const int8_t *x) {
    float sum = 0;
    for (int g = 0; g < SEGMENT / kind->group; g++) {
        int products = 0, codes = 0;
        for (int i = g * kind->group; i < (g + 1) * kind->group; i++)
            products += w->codes[i] * x[i], codes += x[i];
        sum = g ? fmaf(w->scale[g], (float)products, sum) : w->scale[g] * (float)products;
        if (kind->has_offset) sum = fmaf(w->offset[g], (float)codes, sum);
    }
    return sum;
}

static const real *x_at(const isobit_linear_call *call, int64_t i, int64_t term) {
    return (const real *)call->x + i * call->x_row + term;
}

static float int8_run(const isobit_linear_call *call, const uint8_t *blocks, int64_t i,
                      int64_t start, int64_t length) {
    isobit_segment w[RUN_SEGMENTS];
    call->kind->split(blocks, length / call->kind->block_values, w);
    float sum = 0;
    for (int64_t l = 0; l < length; l += SEGMENT) {
        isobit_activation q = call->quantized
                                  ? call->quantized[isobit_activation_index(call->m, i, start + l)]
                                  : quantize(x_at(call, i, start + l));
        sum = fmaf(segment_sum(call->kind, &w[l / SEGMENT], q.codes), q.scale, sum);
    }
    return sum;
}

static float f32_run(const isobit_linear_call *call, const uint8_t *blocks, int64_t i,
                     int64_t start, int64_t length) {
    float w[ISOBIT_RUN], sum = 0;
    isobit_decode(call->kind, blocks, length, w);
    const real *x = x_at(call, i, start);
    for (int64_t l = 0; l < length; l++) sum = fmaf(x[l], w[l], sum);
    return sum;
}

static float run_sum(const isobit_linear_call *call, int64_t i, int64_t j, int64_t start) {
    int64_t length = isobit_min(ISOBIT_RUN, call->k - start);
    int64_t offset = isobit_kind_bytes(call->kind, start);
    const uint8_t *blocks = call->weights + j * call->row_bytes + offset;
    uint8_t unpacked[MOST_RUN_BYTES];
    if (j < call->rows_in_panels) {
        const uint8_t *panel = call->weights + j / PANEL_ROWS * PANEL_ROWS * call->row_bytes;
        isobit_unpack_row(call->kind, panel + PANEL_ROWS * offset, j % PANEL_ROWS,
                          length / call->kind->block_values, unpacked);
        blocks = unpacked;
    }
    return (call->int8 ? int8_run : f32_run)(call, blocks, i, start, length);
}

/* -0 plus any number is that number, so each sum starts from its first term. */
static float element(const isobit_linear_call *call, int64_t i, int64_t j, isobit_worker *worker) {
    float total = call->k ? -0.0F : 0;
    for (int64_t first = 0; first < call->k; first += ISOBIT_GROUP) {
        int64_t end = isobit_min(first + ISOBIT_GROUP, call->k);
        float group = -0.0F;
        for (int64_t start = first; start < end; start += ISOBIT_RUN)
            group += run_sum(call, i, j, start);
        total += group;
        if (!isobit_advance(worker, end - first)) break;
    }
    return real_canonical(total);
}

static isobit_activation with_sums(isobit_activation q) {
    for (int i = 0; i < SEGMENT; i++) {
        int16_t *whole = &q.whole_start[i / 2 % 2], *half = &q.half_starts[i / 16][i / 2 % 2];
        q.sum += (float)q.codes[i], q.half_sums[i / 16] += (float)q.codes[i];
        *whole = (int16_t)(*whole - 16 * q.codes[i]), *half = (int16_t)(*half - 32 * q.codes[i]);
    }
    return q;
}

isobit_status VARIANT(isobit_reference_linear)(const void *call, isobit_context *context) {
    const isobit_linear_call *it = call;
    isobit_worker worker = {.context = context};
    context->total_work = (double)it->m * (double)(it->end - it->begin) * (double)it->k;
    for (int64_t i = 0; it->quantize_to && it->k && i < it->m; i++)
        for (int64_t l = 0; l < it->k; l += SEGMENT)
            it->quantize_to[isobit_activation_index(it->m, i, l)] =
                with_sums(quantize(x_at(it, i, l)));
    for (int64_t j = it->begin; j < it->end; j++) {
        for (int64_t i = 0; i < it->m; i++) {
            ((real *)it->y)[i * it->y_row + j] = element(it, i, j, &worker);
            if (isobit_stopped(context)) return ISOBIT_CANCELLED;
        }
    }
    return ISOBIT_OK;
}
