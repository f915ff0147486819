/* The thread's stream, and the device's side of runtime/buffer.c. */
#include "backends/cuda/job.h"
#include "backends/cuda/kernels.h"
#include "runtime/thread_locals.h"

void isobit_cuda_set_stream(void *stream) {
    isobit_thread_locals *own = isobit_locals();
    if (own) own->gpu_stream = stream;
}

void *isobit_cuda_get_stream(void) {
    const isobit_thread_locals *own = isobit_locals();
    return own ? own->gpu_stream : NULL;
}

const char *isobit_cuda_build_arch(int32_t index) {
    static const char *const targets[] = {"sm_75", "sm_80", "sm_90", "sm_120"};
    return ISOBIT_WITH_CUDA && index >= 0 && index < ISOBIT_COUNT(targets) ? targets[index] : NULL;
}

#if ISOBIT_WITH_CUDA
isobit_status isobit_cuda_operate(isobit_buffer_operation operation, isobit_context *context) {
    const isobit_driver_api *api = &isobit_driver.api;
    isobit_cuda_job job = isobit_cuda_begin(context);
    if (!job.status && operation.action == ISOBIT_BUFFER_ALLOCATE) {
        void *address = NULL;
        isobit_cuda_check(&job, api->cuMemAlloc_v2(&address, (size_t)operation.bytes),
                          "an allocation");
        operation.buffer->address = address;
    }
    if (!job.status && operation.action == ISOBIT_BUFFER_IDENTIFY) {
        int device = -1;
        int error = api->cuPointerGetAttribute(&device, ISOBIT_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                               operation.buffer->address);
        if (isobit_cuda_is_fault(error)) isobit_cuda_check(&job, error, "a query");
        if (error || device != operation.buffer->device)
            isobit_cuda_fail(&job, ISOBIT_ERROR_ARGUMENT, "the address is not on that GPU");
    }
    if (operation.action == ISOBIT_BUFFER_COPY)
        isobit_cuda_copy(&job, operation.to, operation.from, operation.bytes);
    if (operation.action == ISOBIT_BUFFER_WAIT) isobit_cuda_sync(&job);
    return isobit_cuda_end(&job);
}

/* Whatever the thread's settings. After a fault or a fork, the memory is beyond reach. */
void isobit_cuda_release(const isobit_buffer *buffer) {
    const isobit_driver_api *api = &isobit_driver.api;
    const char *detail = NULL;
    isobit_cuda_device *device =
        isobit_open_device(buffer->device, &(isobit_settings){.cuda = ISOBIT_SWITCH_ON}, &detail);
    if (!device) return;
    isobit_context context = {0};
    isobit_cuda_job job = isobit_cuda_begin_on(device, &context);
    if (!job.status) isobit_cuda_check(&job, api->cuCtxSynchronize(), "a kernel");
    if (!job.status) isobit_cuda_check(&job, api->cuMemFree_v2(buffer->address), "freeing");
    isobit_cuda_end(&job);
}
#endif
