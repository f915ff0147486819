/* A checked windowed call, as backends receive it. Batch normalization keeps its public form. */
#ifndef ISOBIT_WINDOW_WINDOW_H
#define ISOBIT_WINDOW_WINDOW_H

#include <isobit/window.h>

#include "dense/product.h"
#include "runtime/registry.h"

#define FEWEST_TILE_OUTPUTS 4 /* in a group, for kernels to put them in lanes and read `packed` */

/* Finishes elements `begin` to `end` of y in place, while they are in cache. Any thread may run it.
 */
typedef struct isobit_epilogue {
    void (*run)(const void *user, int64_t begin, int64_t end);
    const void *user;
} isobit_epilogue;

typedef struct isobit_window_call {
    isobit_precision precision;
    isobit_pooling pooling;
    int64_t images, channels, height, width;
    isobit_window window;    /* with no zero stride or dilation */
    int64_t rows, columns;   /* of y */
    int64_t outputs, groups; /* in a reduction, both are the channels */
    const void *x, *weights, *bias;
    const void *packed; /* optional: each group's weights, transposed and packed as GEMM's B */
    void *y;
    isobit_epilogue epilogue; /* optional */
} isobit_window_call;

/* The terms of one sum. */
static inline int64_t isobit_window_terms(const isobit_window_call *call) {
    return call->channels / call->groups * call->window.size[0] * call->window.size[1];
}

static inline int64_t isobit_window_results(const isobit_window_call *call) {
    return call->images * call->outputs * call->rows * call->columns;
}

/* Fills in the defaults, and gives the places along each axis. */
isobit_status isobit_check_window(isobit_window *window, int64_t height, int64_t width,
                                  int64_t places[2]);

/* `formula` is the product or the reduction. The request points to `shape`. */
isobit_request isobit_window_request(isobit_formula formula, const isobit_window_call *call,
                                     int64_t shape[4]);

#endif
