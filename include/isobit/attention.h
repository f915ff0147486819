/* The formulas of a transformer, on f32 in host memory: norms, rotary embedding, gated linear units
 * and attention. docs/attention.md defines them. A row's result never depends on the other rows.
 *
 * A field that ends in `_row` counts the elements from a row to the next, and 0 stands for the
 * length of a row. But for attention, y may be x itself, with the same step. Otherwise y must
 * overlap no input. */
#ifndef ISOBIT_ATTENTION_H
#define ISOBIT_ATTENTION_H

#include <isobit/core.h>

#define ISOBIT_MAX_HEAD_SIZE 256

typedef enum isobit_row_norm {
    ISOBIT_ROW_NORM_RMS = 1,  /* x / sqrt(mean(x^2) + epsilon) */
    ISOBIT_ROW_NORM_LAYER = 2 /* the same, of x less its mean */
} isobit_row_norm;

typedef struct isobit_normalize_args {
    size_t struct_size;
    isobit_row_norm norm;
    float epsilon;
    int64_t rows, columns;
    const float *x;
    int64_t x_row;
    const float *weight; /* a factor for each column, or NULL */
    const float *bias;   /* added last, or NULL */
    float *y;
    int64_t y_row;
} isobit_normalize_args;

ISOBIT_API isobit_status isobit_normalize(const isobit_normalize_args *args);

/* Frequency i is base^(-i / pairs), divided by `factor` unless that is 0. If `original_context` is
 * set, the scaling is Llama 3's: a pair that turns over `high_turns` times in that many positions
 * keeps its frequency, one that turns under `low_turns` times is divided, and the rest blend. */
typedef struct isobit_rotary_scale {
    size_t struct_size;
    double base, factor;
    double original_context, low_turns, high_turns;
} isobit_rotary_scale;

ISOBIT_API isobit_status isobit_rotary_frequencies(const isobit_rotary_scale *scale, int64_t pairs,
                                                   float *frequencies);

typedef enum isobit_rotary_pairing {
    ISOBIT_ROTARY_PAIRING_HALVES = 1,  /* elements i and i + pairs, as in transformers' Llama */
    ISOBIT_ROTARY_PAIRING_ADJACENT = 2 /* elements 2 i and 2 i + 1, as in Meta's */
} isobit_rotary_pairing;

/* A row is `heads` of `head_size` elements. Each head's first `pairs` turn by the row's position
 * times their frequency, and the rest of it is copied. */
typedef struct isobit_rotary_args {
    size_t struct_size;
    int64_t rows, heads, head_size;
    isobit_rotary_pairing pairing;
    int32_t pairs;
    const int64_t *positions; /* one for each row, within 2^24 of 0 */
    const float *frequencies; /* one for each pair */
    const float *x;
    int64_t x_row;
    float *y;
    int64_t y_row;
} isobit_rotary_args;

ISOBIT_API isobit_status isobit_rotary(const isobit_rotary_args *args);

typedef enum isobit_nonlinearity {
    ISOBIT_NONLINEARITY_SILU = 1,
    ISOBIT_NONLINEARITY_GELU = 2,
    ISOBIT_NONLINEARITY_GELU_TANH = 3
} isobit_nonlinearity;

/* y = f(x) * up, or f(x) if `up` is NULL. */
typedef struct isobit_glu_args {
    size_t struct_size;
    isobit_nonlinearity nonlinearity;
    int64_t rows, columns;
    const float *x;
    int64_t x_row;
    const float *up;
    int64_t up_row;
    float *y;
    int64_t y_row;
} isobit_glu_args;

ISOBIT_API isobit_status isobit_glu(const isobit_glu_args *args);

/* The elements from one member of a batch, one position and one head to the next. None is
 * negative. Three zeros stand for a contiguous [batch][position][head][head_size]. */
typedef struct isobit_head_steps {
    int64_t batch, position, head;
} isobit_head_steps;

/* y = softmax(scale q k^T) v, over the keys that each query sees. Query head h reads key and value
 * head h / (heads / kv_heads). The queries are the last positions: query i is at position
 * keys - queries + i. A key that a query does not see takes no part in its result, whatever it
 * holds. The call makes one copy of the keys and values that are seen. */
typedef struct isobit_attention_args {
    size_t struct_size;
    int64_t batch, queries, keys, heads, kv_heads, head_size;
    isobit_precision kv_type; /* of k and v: ISOBIT_F32 or ISOBIT_F16 */
    float scale;              /* usually 1 / sqrt(head_size) */
    int64_t causal;           /* if not 0, a query sees no later position */
    int64_t window;           /* if not 0, a causal query sees this many positions, with its own */
    const float *q;
    const void *k;
    const void *v;
    float *y;
    isobit_head_steps q_steps, k_steps, v_steps, y_steps;
} isobit_attention_args;

ISOBIT_API isobit_status isobit_attention(const isobit_attention_args *args);

#endif
