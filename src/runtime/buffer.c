/* The entry points of buffers. The cuda backend does their work on the device. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"

static void release(const isobit_buffer *buffer) {
    isobit_find_backend(ISOBIT_BACKEND_CUDA)->gpu->release(buffer);
}

static isobit_status run_on_device(int32_t device, isobit_buffer_operation operation) {
    const isobit_backend_entry *cuda = isobit_find_backend(ISOBIT_BACKEND_CUDA);
    isobit_context context = {.conditions = &isobit_this_thread()->conditions,
                              .place = {.resident = true, .device = device}};
    if (isobit_is_ready(cuda, context.conditions)) return cuda->gpu->operate(operation, &context);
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
    isobit_buffer *made = malloc(sizeof *made);
    if (!made) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a buffer");
    *made = wanted;
    if (made->owned || made->bytes)
        status = run_on_device(
            made->device, (isobit_buffer_operation){.action = made->owned ? ISOBIT_BUFFER_ALLOCATE
                                                                          : ISOBIT_BUFFER_IDENTIFY,
                                                    .buffer = made,
                                                    .bytes = made->bytes ? made->bytes : 1});
    if (!status && !isobit_enlist_buffer(made)) {
        if (made->owned) release(made);
        status = ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a buffer");
    }
    if (status)
        free(made);
    else
        *buffer = made;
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
    return run_on_device(buffer->device,
                         (isobit_buffer_operation){ISOBIT_BUFFER_COPY, NULL, writing ? there : host,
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
    return run_on_device(device, (isobit_buffer_operation){.action = ISOBIT_BUFFER_WAIT});
}
