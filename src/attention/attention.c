/* Attention's entry point, which gives keys and values pages for the time of the call. */
#include "attention/attention.h"

#include <stdlib.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/system.h"

double isobit_attention_work(const isobit_attention_call *call) {
    double pairs = 0;
    for (int64_t i = 0; i < call->count; i++) {
        const isobit_attention_sequence *it = &call->sequences[i];
        isobit_seen_keys middle = isobit_keys_seen_by(call, it, it->queries / 2);
        pairs += (double)it->queries * (double)(middle.end - middle.begin);
    }
    return 2 * pairs * (double)call->heads * (double)call->head_size;
}

#define SHAPE_OF(call)                                                                             \
    ((int64_t[]){(call)->count, (call)->heads, (call)->kv_heads, (call)->head_size})

isobit_status isobit_attention_child(isobit_parent parent, const isobit_attention_call *call) {
    isobit_request request = {ISOBIT_FORMULA_ATTENTION, ISOBIT_F32, SHAPE_OF(call), ISOBIT_ON_HOST};
    return isobit_dispatch_child(parent, &request, call);
}

static isobit_status check_shape(const isobit_attention_args *it) {
    int64_t count = 0;
    isobit_status status = isobit_count_elements(
        "q", (int64_t[]){it->batch, it->queries, it->heads, it->head_size}, 4, &count);
    if (!status)
        status = isobit_count_elements(
            "k", (int64_t[]){it->batch, it->keys, it->kv_heads, it->head_size}, 4, &count);
    if (!status) status = isobit_check_size("window", it->window);
    if (status) return status;
    if (it->kv_type != ISOBIT_F32 && it->kv_type != ISOBIT_F16) {
        isobit_refuse_type(it->kv_type, ISOBIT_BIT(ISOBIT_F32) | ISOBIT_BIT(ISOBIT_F16));
        return ISOBIT_ERROR_ARGUMENT;
    }
    if (it->head_size > ISOBIT_MAX_HEAD_SIZE)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "head_size is %" PRId64 ", past the limit of %d",
                           it->head_size, ISOBIT_MAX_HEAD_SIZE);
    if (it->kv_heads > 1 << 20)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "kv_heads is past the limit of 2^20");
    if (it->kv_heads == 0 || it->heads % it->kv_heads)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%" PRId64 " query heads cannot share %" PRId64 " key heads evenly",
                           it->heads, it->kv_heads);
    if (it->window && !it->causal)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a window needs causal attention");
    if (it->queries && it->keys < (it->causal ? it->queries : 1))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the first of %" PRId64 " queries would see none of %" PRId64 " keys",
                           it->queries, it->keys);
    return ISOBIT_OK;
}

/* Fills in the steps of a contiguous array. An output's axes must not interleave. */
static isobit_status measure(isobit_extent *extent, isobit_head_steps *steps,
                             const int64_t shape[4], isobit_precision type, bool is_output) {
    if (!steps->batch && !steps->position && !steps->head)
        *steps = (isobit_head_steps){shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3]};
    const int64_t step[] = {steps->batch, steps->position, steps->head};
    int64_t reach[3], span = shape[3];
    if (!shape[0] || !shape[1] || !shape[2] || !shape[3]) return ISOBIT_OK;
    for (int i = 0; i < 3; i++) {
        if (step[i] < 0)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s has a negative step", extent->name);
        isobit_status status =
            isobit_count_elements(extent->name, (int64_t[]){shape[i] - 1, step[i]}, 2, &reach[i]);
        if (status) return status;
        span += reach[i];
    }
    for (int i = 0; is_output && i < 3; i++) {
        int64_t inner = shape[3];
        for (int j = 0; j < 3; j++) inner += j != i && step[j] <= step[i] ? reach[j] : 0;
        if (shape[i] > 1 && step[i] < inner)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s overlaps itself", extent->name);
    }
    extent->bytes = span * isobit_element_size(type);
    return ISOBIT_OK;
}

static isobit_status check_operands(isobit_attention_args *it) {
    const int64_t queries[] = {it->batch, it->queries, it->heads, it->head_size};
    const int64_t keys[] = {it->batch, it->keys, it->kv_heads, it->head_size};
    isobit_extent all[] = {{"y", it->y, 0}, {"q", it->q, 0}, {"k", it->k, 0}, {"v", it->v, 0}};
    isobit_status status = measure(&all[0], &it->y_steps, queries, ISOBIT_F32, true);
    if (!status) status = measure(&all[1], &it->q_steps, queries, ISOBIT_F32, false);
    if (!status) status = measure(&all[2], &it->k_steps, keys, it->kv_type, false);
    if (!status) status = measure(&all[3], &it->v_steps, keys, it->kv_type, false);
    return status ? status : isobit_check_extents(all, ISOBIT_COUNT(all), 1, NULL);
}

/* The sequences, their tables and their pages, as one block for free; or NULL. Positions count from
 * the first key that is seen. */
static isobit_attention_sequence *make_sequences(const isobit_attention_args *it) {
    int64_t unseen = it->window ? isobit_max(0, it->keys - it->queries + 1 - it->window) : 0;
    int64_t length = it->keys - unseen, pages = isobit_divide_up(length, PAGE_POSITIONS);
    isobit_slabs slabs = isobit_slabs_of(it->kv_type, it->head_size, it->kv_heads);
    int64_t own_bytes =
        (int64_t)sizeof(isobit_attention_sequence) + pages * (int64_t)sizeof(char *);
    int64_t front = isobit_round_up(it->batch * own_bytes, ISOBIT_CACHE_LINE);
    isobit_attention_sequence *all =
        isobit_allocate(front + isobit_slabs_bytes(slabs, it->batch * pages));
    if (!all) return NULL;
    char **table = (char **)(all + it->batch);
    for (int64_t i = 0; i < it->batch * pages; i++)
        table[i] = (char *)all + front + isobit_page_offset(slabs, i);
    int64_t size = isobit_element_size(it->kv_type);
    for (int64_t i = 0; i < it->batch; i++)
        all[i] = (isobit_attention_sequence){
            .length = length,
            .queries = it->queries,
            .appended = length,
            .q = it->q + i * it->q_steps.batch,
            .k = (const char *)it->k +
                 (i * it->k_steps.batch + unseen * it->k_steps.position) * size,
            .v = (const char *)it->v +
                 (i * it->v_steps.batch + unseen * it->v_steps.position) * size,
            .y = it->y + i * it->y_steps.batch,
            .pages = table + i * pages};
    return all;
}

isobit_status isobit_attention(const isobit_attention_args *args) {
    isobit_attention_args it;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (!status) status = check_shape(&it);
    if (!status) status = check_operands(&it);
    if (status) return status;
    if (!it.queries || !it.heads || !it.head_size) it.batch = 0;
    isobit_attention_sequence *sequences = make_sequences(&it);
    if (!sequences) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the keys and values");
    isobit_attention_call call = {.sequences = sequences,
                                  .count = it.batch,
                                  .heads = it.heads,
                                  .kv_heads = it.kv_heads,
                                  .head_size = it.head_size,
                                  .window = it.window,
                                  .causal = it.causal != 0,
                                  .scale = it.scale,
                                  .given_type = it.kv_type,
                                  .page_type = it.kv_type,
                                  .q_steps = it.q_steps,
                                  .k_steps = it.k_steps,
                                  .v_steps = it.v_steps,
                                  .y_steps = it.y_steps};
    status = isobit_dispatch_checked(ISOBIT_FORMULA_ATTENTION, ISOBIT_F32, SHAPE_OF(&call),
                                     ISOBIT_ON_HOST, &call);
    free(sequences);
    return status;
}
