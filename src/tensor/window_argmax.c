/* The entry point of max pooling with its indices. */
#include "tensor/window_argmax.h"

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "window/window.h"

isobit_status isobit_window_argmax(const isobit_window_args *args, int64_t *indices) {
    isobit_window_argmax_call call = {.indices = indices};
    const isobit_window_args *it = &call.args;
    isobit_status status = isobit_import_struct(&call.args, sizeof call.args, args);
    if (!status) status = isobit_check_precision(it->precision);
    if (!status) status = isobit_require_planes(it);
    if (!status)
        status = isobit_check_window(&call.args.window, it->height, it->width, call.places);
    if (status) return status;
    const int64_t *padding = it->window.padding;
    if ((double)(it->height + 2 * padding[0]) * (double)(it->width + 2 * padding[1]) >= 0x1p31)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "a padded plane is past the limit of 2^31 elements");

    const int64_t x[] = {it->images, it->channels, it->height, it->width};
    const int64_t y[] = {it->images, it->channels, call.places[0], call.places[1]};
    int64_t inputs = 0, sizes[] = {0, it->window.size[0] * it->window.size[1]};
    status = isobit_count_elements("x", x, ISOBIT_COUNT(x), &inputs);
    if (!status) status = isobit_count_elements("y", y, ISOBIT_COUNT(y), &sizes[0]);
    if (status) return status;
    int64_t size = isobit_element_size(it->precision);
    const isobit_extent arrays[] = {{"y", it->y, sizes[0] * size},
                                    {"indices", indices, sizes[0] * (int64_t)sizeof *indices},
                                    {"x", it->x, inputs * size}};
    if ((status = isobit_check_extents(arrays, ISOBIT_COUNT(arrays), 2, NULL))) return status;
    return isobit_dispatch_checked(ISOBIT_FORMULA_WINDOW_ARGMAX, it->precision, sizes,
                                   ISOBIT_ON_HOST, &call);
}
