/* A checked windowed call, as backends receive it. Batch normalization keeps its public form. */
#ifndef ISOBIT_WINDOW_WINDOW_H
#define ISOBIT_WINDOW_WINDOW_H

#include <isobit/window.h>

#include "dense/product.h"
#include "numerics/variant.h"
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
    void *by_x, *by_weights;  /* a gradient's results, each optional; y is then what it is given */
    bool channels_last;       /* never with `packed`, an epilogue or a reduction */
} isobit_window_call;

/* x, y and the weights are each a stack of `planes` planes for every image or output. Gives where a
 * pixel lies, with the planes counted through the whole stack. */
static inline int64_t isobit_window_address(const isobit_window_call *call, int64_t planes,
                                            int64_t pixels, int64_t plane, int64_t pixel) {
    if (!call->channels_last) return plane * pixels + pixel;
    return (plane / planes * pixels + pixel) * planes + plane % planes;
}

/* The terms of one sum. */
static inline int64_t isobit_window_terms(const isobit_window_call *call) {
    return call->channels / call->groups * call->window.size[0] * call->window.size[1];
}

static inline int64_t isobit_window_results(const isobit_window_call *call) {
    return call->images * call->outputs * call->rows * call->columns;
}

/* Whether kernels take it with a few shifted copies of its rows. */
static inline bool isobit_window_is_compact(const isobit_window_call *call) {
    const isobit_window *it = &call->window;
    bool compact =
        isobit_window_terms(call) <= ISOBIT_GROUP && call->outputs / call->groups <= ISOBIT_GROUP;
    for (int axis = 0; axis < 2; axis++)
        compact &= (it->size[axis] - 1) * it->dilation[axis] < 64 && it->padding[axis] <= 64 &&
                   it->stride[axis] <= 32;
    return compact;
}

/* The place along an axis at which a tap meets a pixel, or -1. */
static inline int64_t isobit_window_place(const isobit_window_call *call, int axis, int64_t tap,
                                          int64_t pixel) {
    const isobit_window *window = &call->window;
    int64_t corner = pixel + window->padding[axis] - tap * window->dilation[axis];
    int64_t place = corner / window->stride[axis];
    bool meets = corner >= 0 && corner % window->stride[axis] == 0;
    return meets && place < (axis ? call->columns : call->rows) ? place : -1;
}

/* One element of a gradient, by its definition: of that by x, or else by the weights. */
typedef double isobit_window_gradient_fn(const isobit_window_call *call, bool by_x, int64_t address,
                                         isobit_worker *worker);
ISOBIT_DECLARE_VARIANTS(isobit_window_gradient_fn, isobit_define_window_gradient, scalar,
                        ISOBIT_REAL_TYPES)

static inline double isobit_window_gradient_work(const isobit_window_call *call) {
    return (double)isobit_window_results(call) * (double)isobit_window_terms(call) *
           (!!call->by_x + !!call->by_weights);
}

/* Fills in the defaults, and gives the places along each axis. */
isobit_status isobit_check_window(isobit_window *window, int64_t height, int64_t width,
                                  int64_t places[2]);

isobit_status isobit_require_planes(const isobit_window_args *pooling);

/* For the product, its gradient or the reduction. The request points to `shape`. */
isobit_request isobit_window_request(isobit_formula formula, const isobit_window_call *call,
                                     int64_t shape[4]);

#endif
