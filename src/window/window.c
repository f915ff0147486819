/* The entry points of the formulas on images. */
#include "window/window.h"

#include <string.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"

#define MOST_WINDOW_NUMBER (INT64_C(1) << 24) /* keeps their products clear of overflow */

static isobit_status check_number(const char *name, int64_t value, int64_t least) {
    if (value >= least && value <= MOST_WINDOW_NUMBER) return ISOBIT_OK;
    return ISOBIT_FAIL(value < least ? ISOBIT_ERROR_ARGUMENT : ISOBIT_ERROR_LIMIT,
                       "the window's %s is %" PRId64 ", outside %" PRId64 " to 2^24", name, value,
                       least);
}

isobit_status isobit_check_window(isobit_window *window, int64_t height, int64_t width,
                                  int64_t places[2]) {
    for (int axis = 0; axis < 2; axis++) {
        int64_t length = axis ? width : height;
        if (!window->stride[axis]) window->stride[axis] = 1;
        if (!window->dilation[axis]) window->dilation[axis] = 1;
        isobit_status status = isobit_check_size(axis ? "width" : "height", length);
        if (!status) status = check_number("size", window->size[axis], 1);
        if (!status) status = check_number("stride", window->stride[axis], 1);
        if (!status) status = check_number("padding", window->padding[axis], 0);
        if (!status) status = check_number("dilation", window->dilation[axis], 1);
        if (status) return status;
        int64_t reach = (window->size[axis] - 1) * window->dilation[axis] + 1,
                padded = length + 2 * window->padding[axis];
        if (reach > padded)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "the window spans %" PRId64 " %s, but the padded image has %" PRId64,
                               reach, axis ? "columns" : "rows", padded);
        places[axis] = (padded - reach) / window->stride[axis] + 1;
    }
    return ISOBIT_OK;
}

isobit_status isobit_require_planes(const isobit_window_args *pooling) {
    if (!pooling->channels_last) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pooling does not take channels_last");
}

isobit_status isobit_window_places(const isobit_window *window, int64_t height, int64_t width,
                                   int64_t *rows, int64_t *columns) {
    if (!window || !rows || !columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a pointer is null");
    isobit_window own = *window;
    int64_t places[2];
    isobit_status status = isobit_check_window(&own, height, width, places);
    if (!status) *rows = places[0], *columns = places[1];
    return status;
}

isobit_request isobit_window_request(isobit_formula formula, const isobit_window_call *call,
                                     int64_t shape[4]) {
    int64_t pixels = call->rows * call->columns, terms = isobit_window_terms(call);
    const int64_t product[4] = {call->images, call->outputs, pixels, terms},
                  reduction[4] = {call->images * call->channels, pixels, terms};
    memcpy(shape, formula == ISOBIT_FORMULA_WINDOW_REDUCE ? reduction : product, sizeof product);
    return (isobit_request){formula, call->precision, shape, ISOBIT_ON_HOST};
}

static isobit_status measure(isobit_extent *array, isobit_precision precision,
                             const int64_t sizes[4]) {
    isobit_status status = isobit_count_elements(array->name, sizes, 4, &array->bytes);
    array->bytes *= isobit_element_size(precision);
    return status;
}

static isobit_status check_groups(const isobit_window_args *args) {
    if (args->groups > 0 && args->channels % args->groups == 0 && args->outputs % args->groups == 0)
        return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "%" PRId64 " groups do not divide %" PRId64 " channels and %" PRId64
                       " outputs",
                       args->groups, args->channels, args->outputs);
}

enum { Y, X, WEIGHTS, BIAS, ARRAYS };

/* Only what a wanted gradient reads has to be there. */
static isobit_status check_gradients(const isobit_extent *given, void *by_x, void *by_weights) {
    isobit_extent arrays[] = {{"by_x", by_x, by_x ? given[X].bytes : 0},
                              {"by_weights", by_weights, by_weights ? given[WEIGHTS].bytes : 0},
                              given[Y],
                              given[X],
                              given[WEIGHTS]};
    if (!by_weights) arrays[2 + X].bytes = 0;
    if (!by_x) arrays[2 + WEIGHTS].bytes = 0;
    return isobit_check_extents(arrays, ISOBIT_COUNT(arrays), 2, NULL);
}

static isobit_status run_window(isobit_formula formula, const isobit_window_args *args, void *by_x,
                                void *by_weights) {
    isobit_window_args it;
    int64_t places[2];
    bool product = formula != ISOBIT_FORMULA_WINDOW_REDUCE;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (!status) status = isobit_check_precision(it.precision);
    if (!status) status = isobit_check_window(&it.window, it.height, it.width, places);
    if (status) return status;
    if (!product && (it.pooling < ISOBIT_POOLING_MAX || it.pooling > ISOBIT_POOLING_SUM))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pooling %d is unknown", (int)it.pooling);
    if (!product && (status = isobit_require_planes(&it))) return status;
    if (!product) it.groups = it.outputs = it.channels, it.weights = it.bias = NULL;
    if (it.groups == 0) it.groups = 1;

    isobit_extent arrays[] = {
        {"y", it.y, 0}, {"x", it.x, 0}, {"weights", it.weights, 0}, {"bias", it.bias, 0}};
    const int64_t *size = it.window.size;
    status =
        measure(&arrays[X], it.precision, (int64_t[]){it.images, it.channels, it.height, it.width});
    if (!status)
        status = measure(&arrays[Y], it.precision,
                         (int64_t[]){it.images, it.outputs, places[0], places[1]});
    if (!status) status = check_groups(&it);
    if (!status && product)
        status = measure(&arrays[WEIGHTS], it.precision,
                         (int64_t[]){it.outputs, it.channels / it.groups, size[0], size[1]});
    if (!status && it.bias) arrays[BIAS].bytes = it.outputs * isobit_element_size(it.precision);
    if (!status)
        status = formula == ISOBIT_FORMULA_WINDOW_GRADIENT
                     ? check_gradients(arrays, by_x, by_weights)
                     : isobit_check_extents(arrays, ARRAYS, 1, NULL);
    if (status) return status;
    isobit_window_call call = {it.precision, it.pooling, it.images,  it.channels, it.height,
                               it.width,     it.window,  places[0],  places[1],   it.outputs,
                               it.groups,    it.x,       it.weights, it.bias,     .y = it.y};
    call.by_x = by_x, call.by_weights = by_weights, call.channels_last = it.channels_last != 0;
    int64_t shape[4];
    isobit_request request = isobit_window_request(formula, &call, shape);
    return isobit_dispatch_checked(formula, it.precision, request.shape, request.place, &call);
}

isobit_status isobit_window_product(const isobit_window_args *args) {
    return run_window(ISOBIT_FORMULA_WINDOW_PRODUCT, args, NULL, NULL);
}

isobit_status isobit_window_gradient(const isobit_window_args *args, void *by_x, void *by_weights) {
    return run_window(ISOBIT_FORMULA_WINDOW_GRADIENT, args, by_x, by_weights);
}

isobit_status isobit_window_reduce(const isobit_window_args *args) {
    return run_window(ISOBIT_FORMULA_WINDOW_REDUCE, args, NULL, NULL);
}

isobit_status isobit_batch_norm(const isobit_batch_norm_args *args) {
    isobit_batch_norm_args it;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (!status) status = isobit_check_precision(it.precision);
    if (status) return status;
    int64_t shape[] = {it.images, it.channels, it.pixels}, count = 0,
            size = isobit_element_size(it.precision);
    status = isobit_count_elements("x", shape, ISOBIT_COUNT(shape), &count);
    if (status) return status;
    int64_t each = it.channels * size;
    isobit_extent arrays[] = {{"y", it.y, count * size},       {"mean", it.mean, each},
                              {"variance", it.variance, each}, {"x", it.x, count * size},
                              {"scale", it.scale, each},       {"bias", it.bias, each}};
    status = isobit_check_extents(arrays, ISOBIT_COUNT(arrays), it.training ? 3 : 1, NULL);
    return status ? status
                  : isobit_dispatch_checked(ISOBIT_FORMULA_BATCH_NORM, it.precision, shape,
                                            ISOBIT_ON_HOST, &it);
}
