/* A checked quantized product, as backends receive it. */
#ifndef ISOBIT_QUANT_LINEAR_H
#define ISOBIT_QUANT_LINEAR_H

#include "dense/product.h"
#include "quant/packed.h"

#define RUN_SEGMENTS (ISOBIT_RUN / SEGMENT)

/* A quantized segment of x. The sums follow from the codes, and save the kernels some work. */
typedef struct isobit_activation {
    int8_t codes[SEGMENT];
    float scale, sum, half_sums[2];
    /* Where a CPU adds products in pairs of 16 bits, these start its sums. Element p is the sum of
     * the codes i with i / 2 % 2 = p: of all times -16, or of each half times -32. */
    int16_t whole_start[2], half_starts[2][2];
    int32_t unused;
} isobit_activation;

/* The start of a buffer of quantized activations, through which a call checks what it was given. */
typedef struct isobit_quantized_header {
    uint64_t mark;
    int64_t m, k, unused[5];
} isobit_quantized_header;

#define QUANTIZED_MARK UINT64_C(0x38692D7469626F69)

static inline isobit_quantized_header isobit_header_of(int64_t m, int64_t k) {
    return (isobit_quantized_header){.mark = QUANTIZED_MARK, .m = m, .k = k};
}

/* Quantized activations lie run after run; in a run, row after row. */
static inline int64_t isobit_activation_index(int64_t m, int64_t row, int64_t term) {
    return (term / ISOBIT_RUN * m + row) * RUN_SEGMENTS + term % ISOBIT_RUN / SEGMENT;
}

static inline int64_t isobit_activation_bytes(int64_t m, int64_t k) {
    return isobit_activation_index(m, 0, isobit_round_up(k, ISOBIT_RUN)) *
           (int64_t)sizeof(isobit_activation);
}

/* Kernels quantize as many rows at a time as fit in this, which bounds their workspace. */
static inline int64_t isobit_round_bytes(int64_t m, int64_t k) {
    return isobit_min(isobit_activation_bytes(m, k),
                      isobit_max(15 * ISOBIT_MIB, isobit_activation_bytes(1, k)));
}

#define LINEAR_SCRATCH_BYTES (ISOBIT_MIB) /* a thread's, beside the quantized activations */

static inline int64_t isobit_linear_bytes(int64_t m, int64_t k) {
    return LINEAR_SCRATCH_BYTES + isobit_round_bytes(m, k);
}

typedef struct isobit_linear_call {
    const isobit_kind_entry *kind;
    bool int8; /* never with a plain kind */
    int64_t m, k;
    int64_t begin, end; /* the rows of W that take part; none if there is nothing to do */
    const uint8_t *weights;
    int64_t row_bytes, rows_in_panels;
    bool in_strips; /* the weights were packed on a GPU */
    const char *x;
    const isobit_activation *quantized; /* if set, x is not read */
    char *y;
    int64_t x_row, y_row;           /* elements */
    isobit_activation *quantize_to; /* if set, the call only quantizes x, and has no weights */
    void *pack_to;                  /* if set, the call only packs resident weights, and has no x */
    void *workspace;                /* NULL, or isobit_linear_bytes, aligned to a cache line */
} isobit_linear_call;

#endif
