/* The definition of attention, bit for bit. */
#include "attention/attention.h"
#include "attention/formulas.h"
#include "attention/functions.h"
#include "numerics/half.h"

static real load(isobit_precision type, const char *array, int64_t index) {
    if (type == ISOBIT_F32) return ((const real *)array)[index];
    uint16_t half = 0;
    memcpy(&half, array + 2 * index, sizeof half);
    return f16_to_float(half);
}

static void store(isobit_precision type, char *page, int64_t index, real value) {
    if (type == ISOBIT_F32)
        ((real *)page)[index] = value;
    else
        ((uint16_t *)page)[index] = float_to_f16(value);
}

static void append(const isobit_attention_call *call, const isobit_attention_sequence *it,
                   int64_t row, int64_t head) {
    int64_t position = it->length - it->appended + row;
    int64_t key = row * call->k_steps.position + head * call->k_steps.head;
    int64_t value = row * call->v_steps.position + head * call->v_steps.head;
    char *page = isobit_head_page(call, it, head, position);
    for (int64_t e = 0; e < call->head_size; e++) {
        store(call->page_type, page, isobit_key_index(position, e),
              load(call->given_type, it->k, key + e));
        store(call->page_type, page, isobit_value_index(call->head_size, position, e),
              load(call->given_type, it->v, value + e));
    }
}

/* Over some keys: the largest score, and the sums of exp(score - peak) alone and times each value.
 */
typedef struct partial {
    real peak, total, sums[ISOBIT_MAX_HEAD_SIZE];
} partial;

static void attend_block(const isobit_attention_call *call, const isobit_attention_sequence *it,
                         int64_t kv_head, const real *q, int64_t begin, int64_t end,
                         partial *block) {
    real scores[BLOCK_KEYS], totals[CHAINS] = {0};
    *block = (partial){.peak = -REAL_LARGEST};
    for (int64_t key = begin; key < end; key++) {
        const char *page = isobit_head_page(call, it, kv_head, key);
        real score = 0;
        for (int64_t e = 0; e < call->head_size; e++)
            score = real_fma(q[e] * call->scale,
                             load(call->page_type, page, isobit_key_index(key, e)), score);
        scores[key - begin] = score;
        block->peak = vgreater(score, block->peak);
    }
    for (int64_t key = begin; key < end; key++) {
        const char *page = isobit_head_page(call, it, kv_head, key);
        real weight = softmax_weight(scores[key - begin] - block->peak);
        totals[(key - begin) % CHAINS] += weight;
        for (int64_t e = 0; e < call->head_size; e++) {
            real value = load(call->page_type, page, isobit_value_index(call->head_size, key, e));
            block->sums[e] = real_fma(weight, value, block->sums[e]);
        }
    }
    block->total = join_chains(totals);
}

static void merge(partial *all, const partial *block, int64_t head_size) {
    real peak = vgreater(block->peak, all->peak);
    real earlier = softmax_weight(all->peak - peak), later = softmax_weight(block->peak - peak);
    all->peak = peak;
    all->total = real_fma(block->total, later, all->total * earlier);
    for (int64_t e = 0; e < head_size; e++)
        all->sums[e] = real_fma(block->sums[e], later, all->sums[e] * earlier);
}

static bool attend(const isobit_attention_call *call, const isobit_attention_sequence *it,
                   int64_t query, int64_t head, isobit_worker *worker) {
    const real *q = it->q + query * call->q_steps.position + head * call->q_steps.head;
    real *y = it->y + query * call->y_steps.position + head * call->y_steps.head;
    isobit_seen_keys seen = isobit_keys_seen_by(call, it, query);
    int64_t kv_head = head / (call->heads / call->kv_heads);
    partial all, block;
    attend_block(call, it, kv_head, q, seen.begin, isobit_min(seen.begin + BLOCK_KEYS, seen.end),
                 &all);
    for (int64_t begin = seen.begin + BLOCK_KEYS; begin < seen.end; begin += BLOCK_KEYS) {
        attend_block(call, it, kv_head, q, begin, isobit_min(begin + BLOCK_KEYS, seen.end), &block);
        merge(&all, &block, call->head_size);
    }
    for (int64_t e = 0; e < call->head_size; e++) y[e] = real_canonical(all.sums[e] / all.total);
    return isobit_advance(worker, 2 * (seen.end - seen.begin) * call->head_size);
}

isobit_status VARIANT(isobit_reference_attention)(const void *given, isobit_context *context) {
    const isobit_attention_call *call = given;
    const isobit_attention_sequence *end = call->sequences + call->count;
    isobit_worker worker = {.context = context};
    context->total_work = isobit_attention_work(call);
    for (const isobit_attention_sequence *it = call->sequences; it < end; it++)
        for (int64_t i = 0; i < it->appended * call->kv_heads; i++)
            append(call, it, i / call->kv_heads, i % call->kv_heads);
    for (const isobit_attention_sequence *it = call->sequences; it < end; it++)
        for (int64_t i = 0; i < it->queries * call->heads; i++)
            if (!attend(call, it, i / call->heads, i % call->heads, &worker))
                return ISOBIT_CANCELLED;
    return ISOBIT_OK;
}
