/* The entry point of resampling along one axis. */
#include <isobit/tensor.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"

static isobit_status check_indices(const isobit_resample_args *it, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (it->indices[i] < -1 || it->indices[i] >= it->inputs)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                               "index %" PRId64 " is outside the %" PRId64 " inputs",
                               it->indices[i], it->inputs);
    return ISOBIT_OK;
}

isobit_status isobit_resample(const isobit_resample_args *args) {
    isobit_resample_args it;
    isobit_status status = isobit_import_struct(&it, sizeof it, args);
    if (!status) status = isobit_check_precision(it.precision);
    if (status) return status;
    int64_t inputs = 0, entries = 0, sizes[] = {0, it.taps};
    status = isobit_count_elements("x", (int64_t[]){it.outer, it.inputs, it.inner}, 3, &inputs);
    if (!status)
        status =
            isobit_count_elements("y", (int64_t[]){it.outer, it.outputs, it.inner}, 3, &sizes[0]);
    if (!status)
        status = isobit_count_elements("indices", (int64_t[]){it.taps, it.outputs}, 2, &entries);
    if (status) return status;
    if (!it.taps) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "a result needs at least one tap");
    const int64_t size = isobit_element_size(it.precision);
    const isobit_extent arrays[] = {{"y", it.y, sizes[0] * size},
                                    {"x", it.x, inputs * size},
                                    {"indices", it.indices, entries * (int64_t)sizeof *it.indices},
                                    {"weights", it.weights, entries * (int64_t)sizeof *it.weights}};
    status = isobit_check_extents(arrays, ISOBIT_COUNT(arrays), 1, NULL);
    if (!status) status = check_indices(&it, entries);
    return status ? status
                  : isobit_dispatch_checked(ISOBIT_FORMULA_RESAMPLE, it.precision, sizes,
                                            ISOBIT_ON_HOST, &it);
}
