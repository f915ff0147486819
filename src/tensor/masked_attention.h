/* A checked call of isobit_masked_attention. */
#ifndef ISOBIT_TENSOR_MASKED_ATTENTION_H
#define ISOBIT_TENSOR_MASKED_ATTENTION_H

#include <isobit/tensor.h>
#include <stdbool.h>

/* The arrays, in the order of the public struct. */
enum {
    AT_Q,
    AT_K,
    AT_V,
    AT_MASK,
    AT_Y,
    AT_LOGSUMEXP,
    AT_BY_Y,
    AT_BY_Q,
    AT_BY_K,
    AT_BY_V,
    AT_COUNT
};

/* A matrix for each sample and head. Strides count elements. */
typedef struct isobit_heads {
    void *data; /* NULL if it is not given, or empty */
    int64_t sample, head, row, column;
} isobit_heads;

typedef struct isobit_masked_attention_call {
    int64_t samples, heads, key_heads, queries, keys, width, value_width;
    bool causal, backward;
    double scale;
    isobit_heads arrays[AT_COUNT];
} isobit_masked_attention_call;

#endif
