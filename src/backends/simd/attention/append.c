/* Writes keys and values into pages. */
#include <string.h>

#include "backends/simd/attention/attention.h"
#include "backends/simd/attention/vectors.h"
#include "numerics/vector/transpose.h"

INLINE void store_f16(uint16_t *to, vec v) {
#if defined(__AVX512F__)
    _mm256_storeu_si256((void *)to, _mm512_maskz_cvtps_ph(0xFFFF, v, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
#else
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
#endif
}

/* A row: itself, or rounded in `room`. */
INLINE const char *in_f16(const isobit_attention_call *call, const char *row, uint16_t *room) {
    if (call->given_type == ISOBIT_F16) return row;
    for (int64_t e = 0, left = call->head_size; left > 0; e += LANES, left -= LANES) {
        const real *from = (const real *)row + e;
        store_f16(room + e, load_some(from, left));
    }
    return (const char *)room;
}

INLINE void append_f16_key(int64_t head_size, const char *key, uint16_t *page, int64_t position) {
    uint16_t *to = page + isobit_key_index(position, 0);
    for (int64_t e = 0; e < head_size; e++) memcpy(to + e * PAGE_POSITIONS, key + 2 * e, 2);
}

INLINE void append_value(int64_t size, int64_t head_size, const char *value, char *page,
                         int64_t position) {
    for (int64_t e = 0; e < head_size; e += PAGE_POSITIONS) {
        char *to = page + isobit_value_index(head_size, position, e) * size;
        if (head_size - e >= PAGE_POSITIONS) {
            memcpy(to, value + e * size, (size_t)(PAGE_POSITIONS * size));
        } else { /* stale lanes would change no result, but could be subnormal and slow */
            memset(to, 0, (size_t)(PAGE_POSITIONS * size));
            memcpy(to, value + e * size, (size_t)((head_size - e) * size));
        }
    }
}

/* Rows that go to one page. */
static void append_rows(const isobit_attention_call *call, const char *k, const char *v,
                        int64_t rows, char *page, int64_t position) {
    const int64_t size = call->head_size;
    if (call->page_type == ISOBIT_F32) {
        transpose_matrix((const real *)k, call->k_steps.position, rows, size,
                         (real *)page + isobit_key_index(position, 0), PAGE_POSITIONS);
        for (int64_t i = 0; i < rows; i++)
            append_value(4, size, v + i * call->v_steps.position * 4, page, position + i);
        return;
    }
    const int64_t given_size = isobit_element_size(call->given_type);
    uint16_t rounded[2][ISOBIT_MAX_HEAD_SIZE];
    for (int64_t i = 0; i < rows; i++) {
        const char *key = in_f16(call, k + i * call->k_steps.position * given_size, rounded[0]);
        const char *value = in_f16(call, v + i * call->v_steps.position * given_size, rounded[1]);
        append_f16_key(size, key, (uint16_t *)page, position + i);
        append_value(2, size, value, page, position + i);
    }
}

void append_to_pages(const isobit_attention_call *call, const isobit_attention_sequence *sequence,
                     int64_t kv_head) {
    const int64_t given_size = isobit_element_size(call->given_type);
    for (int64_t row = 0, rows = 0; row < sequence->appended; row += rows) {
        int64_t position = sequence->length - sequence->appended + row;
        int64_t k = row * call->k_steps.position + kv_head * call->k_steps.head;
        int64_t v = row * call->v_steps.position + kv_head * call->v_steps.head;
        rows = isobit_min(sequence->appended - row, PAGE_POSITIONS - position % PAGE_POSITIONS);
        append_rows(call, sequence->k + k * given_size, sequence->v + v * given_size, rows,
                    isobit_head_page(call, sequence, kv_head, position), position);
    }
}
