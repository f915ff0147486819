#include "backends/cuda/job.h"

#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/allocation.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/thread_locals.h"

static const isobit_driver_api *const api = &isobit_driver.api;

void isobit_cuda_fail(isobit_cuda_job *job, isobit_status status, const char *reason) {
    if (job->status) return;
    job->status = status;
    isobit_set_error("%s", reason);
    isobit_thread_locals *own = isobit_locals();
    if (own) snprintf(own->gpu_refusal, sizeof own->gpu_refusal, "%.383s", own->message);
    job->context->refusal = own ? own->gpu_refusal : "no memory for the reason";
}

bool isobit_cuda_check(isobit_cuda_job *job, int error, const char *step) {
    if (!error) return !job->status;
    char reason[192];
    snprintf(reason, sizeof reason, "%s in %s", isobit_cuda_error_name(error), step);
    if (isobit_cuda_is_fault(error)) {
        isobit_cuda_poison(reason);
        isobit_cuda_fail(
            job, job->context->place.resident ? ISOBIT_ERROR_DEVICE : ISOBIT_ERROR_BACKEND, reason);
    } else if (error == ISOBIT_CUDA_ERROR_OUT_OF_MEMORY) {
        isobit_cuda_fail(job, ISOBIT_ERROR_MEMORY, "the GPU is out of memory");
    } else {
        isobit_cuda_fail(job, ISOBIT_ERROR_BACKEND, reason);
    }
    return false;
}

isobit_cuda_job isobit_cuda_begin_on(isobit_cuda_device *device, isobit_context *context) {
    isobit_cuda_job job = {.context = context};
    context->threads_used = 0;
    if (isobit_cuda_check(&job, api->cuCtxPushCurrent_v2(device->context), "entering the context"))
        job.device = device;
    return job;
}

isobit_cuda_job isobit_cuda_begin(isobit_context *context) {
    const char *detail = NULL;
    isobit_cuda_device *device =
        isobit_open_device(context->place.device, &context->conditions->settings, &detail);
    isobit_cuda_job job = {.context = context};
    if (device)
        job = isobit_cuda_begin_on(device, context);
    else
        isobit_cuda_fail(&job, ISOBIT_ERROR_BACKEND, detail);
    job.stream = isobit_cuda_get_stream();
    return job;
}

/* Returns whether any was on the device. */
static bool free_allocations(isobit_cuda_job *job) {
    bool any = false;
    while (job->allocations) {
        isobit_cuda_allocation *it = job->allocations;
        job->allocations = it->next;
        if (it->on_device) api->cuMemFreeAsync(it->on_device, job->stream), any = true;
        free(it->on_host);
        free(it);
    }
    return any;
}

isobit_status isobit_cuda_end(isobit_cuda_job *job) {
    if (!job->device) return job->status;
    isobit_cuda_download_outputs(job);
    if (job->touches_host) isobit_cuda_sync(job);
    /* The pool shrinks to its share only at a wait that follows the frees. An error in that one is
     * left to the next call: the results are out, and may have replaced an input. */
    if (free_allocations(job) && job->has_waited) api->cuStreamSynchronize(job->stream);
    void *popped = NULL;
    api->cuCtxPopCurrent_v2(&popped);
    return job->status;
}

isobit_cuda_allocation *isobit_cuda_allocate(isobit_cuda_job *job, int64_t device_bytes) {
    isobit_cuda_allocation *it = job->status ? NULL : calloc(1, sizeof *it);
    if (!it) {
        isobit_cuda_fail(job, ISOBIT_ERROR_MEMORY, "no memory for its workspace");
        return NULL;
    }
    it->next = job->allocations, it->bytes = device_bytes;
    job->allocations = it;
    if (!device_bytes) return it;
    void *address = NULL;
    int error = device_bytes < 0 ? ISOBIT_CUDA_ERROR_OUT_OF_MEMORY
                                 : api->cuMemAllocFromPoolAsync(&address, (size_t)device_bytes,
                                                                job->device->pool, job->stream);
    if (!isobit_cuda_check(job, error, "an allocation")) return NULL;
    it->on_device = address;
    return it;
}

void *isobit_cuda_scratch(isobit_cuda_job *job, int64_t bytes) {
    isobit_cuda_allocation *it = isobit_cuda_allocate(job, bytes ? bytes : 1);
    return it ? it->on_device : NULL;
}

void *isobit_cuda_elements(isobit_cuda_job *job, isobit_precision precision, int64_t a, int64_t b,
                           int64_t c) {
    int64_t bytes = isobit_element_size(precision);
    bool overflows = __builtin_mul_overflow(bytes, a, &bytes) ||
                     __builtin_mul_overflow(bytes, b, &bytes) ||
                     __builtin_mul_overflow(bytes, c, &bytes);
    return isobit_cuda_scratch(job, overflows ? -1 : bytes);
}

void *isobit_cuda_host_scratch(isobit_cuda_job *job, int64_t bytes) {
    isobit_cuda_allocation *it = isobit_cuda_allocate(job, 0);
    if (it) it->on_host = isobit_allocate(bytes);
    if (it && it->on_host) return it->on_host;
    isobit_cuda_fail(job, ISOBIT_ERROR_MEMORY, "no memory for its workspace");
    return NULL;
}

int64_t isobit_cuda_available(isobit_cuda_job *job) {
    size_t available = 0, total = 0;
    if (isobit_cuda_sync(job))
        isobit_cuda_check(job, api->cuMemGetInfo_v2(&available, &total), "a query");
    return (int64_t)available;
}

static bool is_on_device(const isobit_cuda_job *job, const void *address) {
    for (const isobit_cuda_allocation *it = job->allocations; it; it = it->next)
        if ((uintptr_t)address - (uintptr_t)it->on_device < (uintptr_t)it->bytes) return true;
    return isobit_is_resident(address);
}

void isobit_cuda_copy(isobit_cuda_job *job, void *to, const void *from, int64_t bytes) {
    if (job->status || !bytes) return;
    job->touches_host = job->touches_host || !is_on_device(job, to) || !is_on_device(job, from);
    isobit_cuda_check(job, api->cuMemcpyAsync(to, from, (size_t)bytes, job->stream), "a copy");
}

void isobit_cuda_clear(isobit_cuda_job *job, void *to, int64_t bytes) {
    if (job->status || !bytes) return;
    isobit_cuda_check(job, api->cuMemsetD8Async(to, 0, (size_t)bytes, job->stream), "clearing");
}

static void *find_function(isobit_cuda_job *job, const char *module, const char *kernel) {
    void *handle = NULL, *function = NULL;
    if (!isobit_cuda_check(job, isobit_load_module(job->device, module, &handle), module))
        return NULL;
    if (!handle) {
        isobit_cuda_fail(job, ISOBIT_ERROR_BACKEND, isobit_last_error());
        return NULL;
    }
    int error = api->cuModuleGetFunction(&function, handle, kernel);
    return isobit_cuda_check(job, error, kernel) ? function : NULL;
}

void isobit_cuda_launch(isobit_cuda_job *job, const char *module, const char *kernel,
                        int64_t blocks, int threads, const void *args, size_t args_size) {
    if (blocks > INT32_MAX)
        isobit_cuda_fail(job, ISOBIT_ERROR_BACKEND, "size: more than 2^31 blocks of threads");
    void *function = job->status || !blocks ? NULL : find_function(job, module, kernel);
    if (!function) return;
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    void *extra[] = {(void *)ISOBIT_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, (void *)args,
                     (void *)ISOBIT_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &args_size, NULL};
    /* NOLINTEND(performance-no-int-to-ptr) */
    int error = api->cuLaunchKernel(function, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1, 0,
                                    job->stream, NULL, extra);
    isobit_cuda_check(job, error, kernel);
}

void isobit_cuda_launch_typed(isobit_cuda_job *job, const char *family, const char *stem,
                              isobit_precision precision, int64_t blocks, int threads,
                              const void *args, size_t args_size) {
    const char *type = isobit_type_of(precision)->name;
    char module[32], kernel[48];
    snprintf(module, sizeof module, "%s_%s", family, type);
    snprintf(kernel, sizeof kernel, "%s_%s_%s", family, stem, type);
    isobit_cuda_launch(job, module, kernel, blocks, threads, args, args_size);
}

bool isobit_cuda_sync(isobit_cuda_job *job) {
    if (!job->device) return false;
    int error = api->cuStreamSynchronize(job->stream);
    job->has_waited = true;
    if (!error) job->touches_host = false;
    return isobit_cuda_check(job, error, "a kernel");
}

bool isobit_cuda_advance(isobit_cuda_job *job, int64_t work) {
    if (!job->context->progress || !isobit_cuda_sync(job)) return !job->status;
    isobit_worker worker = {.context = job->context, .unreported = work};
    isobit_report(&worker);
    if (isobit_stopped(job->context)) job->status = ISOBIT_CANCELLED;
    return !job->status;
}
