/* The product y = x W^T of m x k activations and n x k weights in any storage kind: an engine's
 * matrix-vector and matrix-matrix products alike. A row of y has the same bits alone or in any
 * batch, from packed weights or stored ones, whole or by ranges. */
#ifndef ISOBIT_LINEAR_H
#define ISOBIT_LINEAR_H

#include <isobit/quant.h>

typedef enum isobit_activations {
    ISOBIT_ACTIVATIONS_INT8 = 1, /* quantized, 32 at a time. Kinds of plain numbers ignore it. */
    ISOBIT_ACTIVATIONS_F32 = 2   /* the bits of GEMM on the decoded weights */
} isobit_activations;

/* A copy of weights, of the same size, laid out for the kernels. It is immutable, so threads may
 * share it, and it serves under any settings. */
typedef struct isobit_packed_weights isobit_packed_weights;

/* Packs `experts` matrices of n x k that follow each other: 1 for a plain matrix. If the blocks are
 * on a GPU (isobit/cuda.h), so is the copy. It is then padded a little, serves only the cuda
 * backend, and is ready for any stream when this returns. */
ISOBIT_API isobit_status isobit_pack_weights(isobit_kind kind, const void *blocks, int64_t experts,
                                             int64_t n, int64_t k, isobit_packed_weights **packed);
ISOBIT_API void isobit_packed_weights_free(isobit_packed_weights *packed);

/* Quantizes activations once, for several products. `buffer` is aligned to 8 bytes and has the size
 * that the first call gives. Its content is not a stored format: it serves this process only.
 * x and the buffer may be on a GPU. There the buffer is aligned to 16 bytes, and isobit_linear
 * cannot check that it was written for the same m and k. */
ISOBIT_API isobit_status isobit_quantized_activations_bytes(int64_t m, int64_t k, int64_t *bytes);
ISOBIT_API isobit_status isobit_quantize_activations(int64_t m, int64_t k, const float *x,
                                                     int64_t x_row, void *buffer, int64_t bytes);

typedef struct isobit_range {
    int64_t begin, end; /* `end` is not included */
} isobit_range;

/* x, y and the blocks may lie at any address. y and the workspace must overlap nothing else. Any
 * array but the workspace may be on a GPU, where plain numbers are aligned to their size. */
typedef struct isobit_linear_args {
    size_t struct_size;
    isobit_kind kind;
    isobit_activations activations;
    int64_t m, n, k;
    const void *blocks;
    const isobit_packed_weights *packed; /* if set, stands in for `blocks` */
    int64_t experts, expert; /* of a rank-3 tensor: how many n x k matrices, and which. Else 0. */
    const float *x;
    int64_t x_row;             /* elements from a row to the next; 0 stands for k */
    const void *quantized;     /* if set, stands in for `x` wherever activations are quantized */
    float *y;                  /* all m x n of it, also with a range */
    int64_t y_row;             /* 0 stands for n */
    const isobit_range *range; /* if set, only these rows of W, and so these columns of y */
    void *workspace;           /* if set, a call on the CPU allocates nothing in this thread */
    int64_t workspace_bytes;
} isobit_linear_args;

/* The workspace that is enough for up to m rows of k activations, with any weights and settings. */
ISOBIT_API isobit_status isobit_linear_workspace_bytes(int64_t m, int64_t k, int64_t *bytes);

ISOBIT_API isobit_status isobit_linear(const isobit_linear_args *args);

#endif
