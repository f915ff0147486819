/* The public side of residency: buffers and streams. */
#include <inttypes.h>
#include <stdlib.h>

#include "backends/cuda/job.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"

static _Thread_local void *own_stream;

void isobit_cuda_set_stream(void *stream) { own_stream = stream; }
void *isobit_cuda_get_stream(void) { return own_stream; }

const char *isobit_cuda_build_arch(int32_t index) {
    static const char *const targets[] = {"sm_75", "sm_80", "sm_90", "sm_120"};
    return ISOBIT_WITH_CUDA && index >= 0 && index < ISOBIT_COUNT(targets) ? targets[index] : NULL;
}

typedef enum action { ALLOCATE, IDENTIFY, COPY, WAIT } action;

typedef struct buffer_operation {
    action action;
    isobit_buffer *buffer;
    void *to;
    const void *from;
    int64_t bytes;
} buffer_operation;

#if ISOBIT_WITH_CUDA
static isobit_status run_operation(buffer_operation it, isobit_context *context) {
    const isobit_driver_api *api = &isobit_driver.api;
    isobit_cuda_job job = isobit_cuda_begin(context);
    if (!job.status && it.action == ALLOCATE) {
        void *address = NULL;
        isobit_cuda_check(&job, api->cuMemAlloc_v2(&address, (size_t)it.bytes), "an allocation");
        it.buffer->address = address;
    }
    if (!job.status && it.action == IDENTIFY) {
        int device = -1;
        int error = api->cuPointerGetAttribute(&device, ISOBIT_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                               it.buffer->address);
        if (isobit_cuda_is_fault(error)) isobit_cuda_check(&job, error, "a query");
        if (error || device != it.buffer->device)
            isobit_cuda_fail(&job, ISOBIT_ERROR_ARGUMENT, "the address is not on that GPU");
    }
    if (it.action == COPY) isobit_cuda_copy(&job, it.to, it.from, it.bytes);
    if (it.action == WAIT) isobit_cuda_sync(&job);
    return isobit_cuda_end(&job);
}

/* Whatever the thread's settings. After a fault or a fork, the memory is beyond reach. */
static void release(const isobit_buffer *buffer) {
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
#else /* the gates stop every call before these */
#define run_operation(it, context) ((void)(it), (void)(context), ISOBIT_ERROR_BACKEND)
#define release(buffer) ((void)(buffer))
#endif

static isobit_status run_on_device(int32_t device, buffer_operation it) {
    const isobit_backend_entry *cuda = isobit_find_backend(ISOBIT_BACKEND_CUDA);
    isobit_context context = {.conditions = &isobit_this_thread()->conditions,
                              .place = {true, device}};
    if (isobit_is_ready(cuda, context.conditions)) return run_operation(it, &context);
    isobit_readiness readiness = isobit_check_gates(cuda, context.conditions);
    char gates[128] = "";
    isobit_append_names(gates, sizeof gates, ISOBIT_NAMES_GATE, readiness.gates);
    return ISOBIT_FAIL(ISOBIT_ERROR_BACKEND, "the cuda backend is not ready: %s: %s", gates,
                       readiness.detail);
}

static isobit_status make_buffer(isobit_buffer wanted, isobit_buffer **buffer) {
    if (!buffer) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "buffer is a null pointer");
    isobit_status status = isobit_check_size("bytes", wanted.bytes);
    if (status) return status;
    isobit_buffer *it = malloc(sizeof *it);
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a buffer");
    *it = wanted;
    if (it->owned || it->bytes)
        status =
            run_on_device(it->device, (buffer_operation){.action = it->owned ? ALLOCATE : IDENTIFY,
                                                         .buffer = it,
                                                         .bytes = it->bytes ? it->bytes : 1});
    if (!status && !isobit_enlist_buffer(it)) {
        if (it->owned) release(it);
        status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a buffer");
    }
    if (status)
        free(it);
    else
        *buffer = it;
    return status;
}

isobit_status isobit_buffer_create(int32_t device, int64_t bytes, isobit_buffer **buffer) {
    return make_buffer((isobit_buffer){NULL, bytes, device, true}, buffer);
}

isobit_status isobit_buffer_wrap(int32_t device, void *address, int64_t bytes,
                                 isobit_buffer **buffer) {
    return make_buffer((isobit_buffer){address, bytes, device, false}, buffer);
}

void isobit_buffer_free(isobit_buffer *buffer) {
    if (!buffer) return;
    isobit_delist_buffer(buffer);
    if (buffer->owned) release(buffer);
    free(buffer);
}

void *isobit_buffer_address(const isobit_buffer *buffer) { return buffer ? buffer->address : NULL; }

static isobit_status transfer(const isobit_buffer *buffer, int64_t offset, void *host,
                              int64_t bytes, bool writing) {
    if (!buffer || (!host && bytes))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the buffer or the host's array is a null pointer");
    if (offset < 0 || bytes < 0 || offset > buffer->bytes - bytes)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "%" PRId64 " bytes from %" PRId64 " are not within a buffer of %" PRId64,
                           bytes, offset, buffer->bytes);
    if (!bytes) return ISOBIT_OK;
    char *there = buffer->address + offset;
    return run_on_device(buffer->device, (buffer_operation){COPY, NULL, writing ? there : host,
                                                            writing ? host : there, bytes});
}

isobit_status isobit_buffer_write(isobit_buffer *buffer, int64_t offset, const void *from,
                                  int64_t bytes) {
    return transfer(buffer, offset, (void *)from, bytes, true);
}

isobit_status isobit_buffer_read(const isobit_buffer *buffer, int64_t offset, void *to,
                                 int64_t bytes) {
    return transfer(buffer, offset, to, bytes, false);
}

isobit_status isobit_cuda_wait(int32_t device) {
    return run_on_device(device, (buffer_operation){.action = WAIT});
}
