#include "maps/maps.h"

#include "backends/cuda/job.h"
#include "backends/cuda/kernels.h"
#include "backends/cuda/kernels/maps.h"

/* One core computes a map about as fast as the bus would carry its arrays. */
bool isobit_cuda_map_pays(const isobit_request *request, const isobit_conditions *conditions) {
    (void)request, (void)conditions;
    return false;
}

isobit_status isobit_cuda_map(const void *erased, isobit_context *context) {
    const isobit_map_call *call = erased;
    if (!call->count) return ISOBIT_OK;
    int64_t size = isobit_element_size(call->precision), bytes = call->count * size;
    isobit_cuda_job job = isobit_cuda_begin(context);
    map_args args = {
        .count = call->count, .x_step = call->x_step, .exponent_step = call->exponent_step};
    args.x = isobit_cuda_input(&job, call->x, call->x_step ? bytes : size, size);
    args.exponent =
        isobit_cuda_input(&job, call->exponent, call->exponent_step ? bytes : size, size);
    args.y = isobit_cuda_output(&job, call->y, bytes, size);

    isobit_cuda_launch_typed(&job, "maps", isobit_find_formula(call->formula)->name,
                             call->precision, isobit_divide_up(bytes, MAP_BLOCK_BYTES), MAP_THREADS,
                             &args, sizeof args);
    return isobit_cuda_end(&job);
}
