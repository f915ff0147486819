/* Formulas on batches of images: 2-D convolution, pooling and batch normalization. Arrays are
 * contiguous, as images x channels x height x width, and may lie at any address. An output must
 * overlap nothing else. */
#ifndef ISOBIT_WINDOW_H
#define ISOBIT_WINDOW_H

#include <isobit/core.h>

/* Each pair is (height, width). A stride or dilation of 0 stands for 1. Padding is on both sides.
 */
typedef struct isobit_window {
    int64_t size[2];
    int64_t stride[2];
    int64_t padding[2];
    int64_t dilation[2];
} isobit_window;

/* The places that a window takes in an image. It must fit at least once. */
ISOBIT_API isobit_status isobit_window_places(const isobit_window *window, int64_t height,
                                              int64_t width, int64_t *rows, int64_t *columns);

/* Padding counts as minus infinity for the maximum. For the others it is zeros, which the mean
 * counts. */
typedef enum isobit_pooling {
    ISOBIT_POOLING_MAX = 1,
    ISOBIT_POOLING_MEAN = 2,
    ISOBIT_POOLING_SUM = 3
} isobit_pooling;

typedef struct isobit_window_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_pooling pooling; /* for a reduction */
    int64_t images, channels, height, width;
    isobit_window window;
    const void *x;
    void *y; /* images x channels (or outputs) x rows x columns */
    /* For a product: */
    int64_t outputs, groups; /* 0 groups stands for 1 */
    const void *weights;     /* outputs x (channels / groups) x the window's size */
    const void *bias;        /* one for each output, or NULL */
    /* If set, the second axis of x, y, the weights and their gradients is stored last. Each element
     * has the same bits. Pooling refuses it. */
    int64_t channels_last;
} isobit_window_args;

/* Convolution as neural networks mean it, without a flip: the bits of GEMM on the unfolded image,
 * whose padding is zeros. The bias is added afterwards. */
ISOBIT_API isobit_status isobit_window_product(const isobit_window_args *args);
ISOBIT_API isobit_status isobit_window_reduce(const isobit_window_args *args);

/* The gradients of a product by x and by its weights, with the bits of a graph's. `args` is the
 * product's, but y holds the gradient of its result, and is only read. A gradient that is NULL is
 * left out. That by x does not read x, nor that by the weights them, and the bias plays no part. */
ISOBIT_API isobit_status isobit_window_gradient(const isobit_window_args *args, void *by_x,
                                                void *by_weights);

/* y = (x - mean) * (scale / sqrt(variance + epsilon)) + bias, with one of each for a channel. */
typedef struct isobit_batch_norm_args {
    size_t struct_size;
    isobit_precision precision;
    /* If set, mean and variance are outputs: the batch's own, divided by its size. */
    int32_t training;
    int64_t images, channels, pixels;
    const void *x;
    const void *scale;
    const void *bias;
    void *mean;
    void *variance;
    double epsilon; /* rounded to `precision` first */
    void *y;
} isobit_batch_norm_args;

ISOBIT_API isobit_status isobit_batch_norm(const isobit_batch_norm_args *args);

#endif
