/* The entry point of cubical persistence, and its result. */
#include <math.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_mode.h"
#include "topology/cubical/cubical.h"

/* Kernels may add this many pixels to each axis, and still count in 31 bits. */
enum { MARGINS = 4 };

struct isobit_image_bars {
    isobit_precision precision;
    double sign;
    int64_t count;
    image_diagram diagrams[];
};

static isobit_status check_options(const isobit_cubical_args *args) {
    if (args->construction != ISOBIT_CONSTRUCTION_CELLS &&
        args->construction != ISOBIT_CONSTRUCTION_VERTICES)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "construction %d is unknown",
                           (int)args->construction);
    if (args->rank < 1 || args->rank > MAX_IMAGE_RANK)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the image has %d axes, but must have 1 to 3",
                           args->rank);
    if (args->max_dim < 0 || args->max_dim >= args->rank)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "max_dim is %d, but an image of %d axes has the dimensions 0 to %d",
                           args->max_dim, args->rank, args->rank - 1);
    isobit_status status = isobit_check_precision(args->precision);
    return status ? status : isobit_require_host("pixels", args->pixels);
}

static isobit_status take_shape(const isobit_cubical_args *args, isobit_cubical_call *call) {
    int64_t all = 0;
    isobit_status status =
        isobit_count_elements("the shape", args->shape, args->rank, &call->image_pixels);
    if (!status)
        status =
            isobit_count_elements("images", (int64_t[]){args->images, call->image_pixels}, 2, &all);
    if (status) return status;
    if (all && !args->pixels) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "pixels is a null pointer");
    call->images = all ? args->images : 0;
    double padded = 1;
    for (int32_t axis = args->rank - 1; axis >= 0; axis--) {
        if (args->shape[axis] < 2) continue;
        call->shape[MAX_IMAGE_RANK - ++call->rank] = args->shape[axis];
        padded *= (double)(args->shape[axis] + MARGINS);
    }
    if (all && padded * (call->rank < 2 ? 1 + MARGINS : 1) > 2e9)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                           "the image is past the limit of 2e9 pixels, with its margins");
    return ISOBIT_OK;
}

static isobit_status check_pixels(const isobit_cubical_call *call) {
    const isobit_distance_definition *definition = definition_in(call->precision);
    for (int64_t image = 0; image < call->images; image++) {
        const char *pixels = image_at(call, image);
        if (!(definition->classify(pixels, call->image_pixels) & HAS_NON_FINITE)) continue;
        for (int64_t pixel = 0; pixel < call->image_pixels; pixel++)
            if (!(level_at(call, pixels, pixel) > -INFINITY))
                return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                                   "pixel %" PRId64 " of image %" PRId64
                                   " is %g: it must be finite, or %g to leave it out",
                                   pixel, image, load_real(call->precision, pixels, pixel),
                                   call->sign * INFINITY);
    }
    return ISOBIT_OK;
}

bool isobit_arrange_image_diagram(const isobit_cubical_call *call, int64_t image, int32_t dim,
                                  isobit_context *context) {
    image_diagram *it = &call->diagrams[image * call->dims + dim];
    const char *pixels = image_at(call, image);
    const int64_t count = it->pairs.count;
    isobit_edge *pairs = it->pairs.items;
    int64_t ordered = 1;
    while (ordered < count && pairs[ordered - 1].word[0] <= pairs[ordered].word[0]) ordered++;
    if (ordered < count) isobit_sort_edges(pairs, count, BY_LENGTH, context);
    double *deaths = it->deaths = isobit_take_unset(call->budget, count, sizeof *deaths);
    if (!deaths) return false;
    for (int64_t k = 0; k < count; k++)
        deaths[k] =
            edge_j(pairs[k]) == NO_PIXEL ? INFINITY : level_at(call, pixels, edge_j(pairs[k]));
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        uint64_t birth = pairs[first].word[0];
        while (end < count && pairs[end].word[0] == birth) end++;
        if (end - first == 1) continue;
        for (int64_t k = first; k < end; k++) pairs[k].word[0] = order_bits(deaths[k]);
        isobit_sort_edges(pairs + first, end - first, BY_LENGTH, NULL);
        for (int64_t k = first; k < end; k++)
            deaths[k] = value_from_order(pairs[k].word[0]), pairs[k].word[0] = birth;
    }
    return true;
}

static isobit_status compute(const isobit_cubical_args *args, isobit_budget *budget,
                             isobit_image_bars **bars) {
    isobit_cubical_call call = {.precision = args->precision,
                                .by_vertices = args->construction == ISOBIT_CONSTRUCTION_VERTICES,
                                .pixels = args->pixels,
                                .sign = args->superlevel ? -1 : 1,
                                .shape = {1, 1, 1},
                                .dims = args->max_dim + 1,
                                .budget = budget};
    isobit_status status = take_shape(args, &call);
    if (!status) status = check_pixels(&call);
    if (status) return status;
    int64_t count = args->images * call.dims;
    *bars = isobit_take(budget, 1, (int64_t)sizeof **bars + count * (int64_t)sizeof(image_diagram));
    if (!*bars) return ISOBIT_ERROR_LIMIT;
    (*bars)->precision = call.precision, (*bars)->sign = call.sign, (*bars)->count = count;
    call.diagrams = (*bars)->diagrams;
    isobit_request request = {ISOBIT_FORMULA_CUBICAL, call.precision, call.shape, ISOBIT_ON_HOST};
    return isobit_dispatch_call(&request, &call);
}

isobit_status isobit_cubical(const isobit_cubical_args *args, isobit_image_bars **bars) {
    isobit_cubical_args own;
    isobit_budget budget;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (!status) status = check_options(&own);
    if (!status) status = isobit_open_budget(&budget, own.memory_limit);
    if (status) return status;
    if (!bars) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the result is a null pointer");

    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_image_bars *found = NULL;
    status = isobit_close_budget(&budget, compute(&own, &budget, &found),
                                 "use smaller images, ask for fewer dimensions");
    isobit_leave_float_mode(mode);
    if (status)
        isobit_image_bars_free(found);
    else
        *bars = found;
    return status;
}

int64_t isobit_image_bars_count(const isobit_image_bars *bars) {
    int64_t count = 0;
    for (int64_t d = 0; bars && d < bars->count; d++) count += bars->diagrams[d].pairs.count;
    return count;
}

isobit_status isobit_image_bars_copy(const isobit_image_bars *bars, int64_t *counts,
                                     void *intervals, int64_t *pixels) {
    if (!bars) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the bars are a null pointer");
    isobit_status status = isobit_require_host("counts", counts);
    if (!status) status = isobit_require_host("intervals", intervals);
    if (!status) status = isobit_require_host("pixels", pixels);
    if (status) return status;
    isobit_float_mode mode = isobit_enter_float_mode(); /* a value may be subnormal */
    for (int64_t d = 0, place = 0; d < bars->count; d++) {
        const image_diagram *it = &bars->diagrams[d];
        const isobit_edge *pairs = it->pairs.items;
        if (counts) counts[d] = it->pairs.count;
        for (int64_t k = 0; k < it->pairs.count; k++, place += 2) {
            if (pixels) pixels[place] = edge_i(pairs[k]), pixels[place + 1] = edge_j(pairs[k]);
            if (!intervals) continue;
            double birth = value_from_order(pairs[k].word[0]);
            store_real(bars->precision, intervals, place, bars->sign * birth + 0.0);
            store_real(bars->precision, intervals, place + 1, bars->sign * it->deaths[k] + 0.0);
        }
    }
    isobit_leave_float_mode(mode);
    return ISOBIT_OK;
}

void isobit_image_bars_free(isobit_image_bars *bars) {
    for (int64_t d = 0; bars && d < bars->count; d++) {
        isobit_release(NULL, &bars->diagrams[d].pairs);
        isobit_give(NULL, bars->diagrams[d].deaths);
    }
    isobit_give(NULL, bars);
}
