/* One call's work on a GPU: workspace, copies and launches, in the order of the thread's stream.
 *
 * The first failure is kept in the job, and turns every later step into nothing, so only the end
 * needs a check. A step that gives memory then gives NULL. Get all workspace before writing to a
 * resident output, since running out of it is a refusal. */
#ifndef ISOBIT_BACKENDS_CUDA_JOB_H
#define ISOBIT_BACKENDS_CUDA_JOB_H

#include "backends/cuda/device.h"
#include "dense/view.h"
#include "runtime/context.h"

typedef struct isobit_cuda_job {
    isobit_context *context;
    isobit_cuda_device *device; /* NULL if the job failed to begin */
    void *stream;
    isobit_status status;
    bool touches_host; /* a queued copy may still be using host memory */
    bool has_waited;
    struct isobit_cuda_allocation *allocations;
} isobit_cuda_job;

/* On the GPU of the call's resident arrays, or else on the first. */
isobit_cuda_job isobit_cuda_begin(isobit_context *context);

/* For the set-up: on a device that is not set up yet, and on the default stream. */
isobit_cuda_job isobit_cuda_begin_on(isobit_cuda_device *device, isobit_context *context);

/* Delivers the outputs if all went well, releases the workspace, and gives the kernel's status. Out
 * of memory and a driver's refusal decline the call. A fault poisons the backend; it declines a
 * call on host data, whose inputs are intact, and is ISOBIT_ERROR_DEVICE for any other. */
isobit_status isobit_cuda_end(isobit_cuda_job *job);

/* Fails the job, unless it has failed already. The reason is copied. */
void isobit_cuda_fail(isobit_cuda_job *job, isobit_status status, const char *reason);

/* Takes note of a driver's status. Returns whether the job is still sound. */
bool isobit_cuda_check(isobit_cuda_job *job, int error, const char *step);

/* Workspace on the device, aligned to 256 bytes and not cleared; and on the host. Both last until
 * the job ends. */
void *isobit_cuda_scratch(isobit_cuda_job *job, int64_t bytes);
void *isobit_cuda_host_scratch(isobit_cuda_job *job, int64_t bytes);

/* Workspace on the device for a x b x c elements, a product that may overflow. */
void *isobit_cuda_elements(isobit_cuda_job *job, isobit_precision precision, int64_t a, int64_t b,
                           int64_t c);

/* The multiprocessors that a plan should fill. */
static inline int64_t isobit_cuda_processors(const isobit_cuda_job *job) {
    return job->context->conditions->one_multiprocessor ? 1 : job->device->facts->multiprocessors;
}

/* The device's free memory. It waits, so that earlier calls' workspace is counted as free. */
int64_t isobit_cuda_available(isobit_cuda_job *job);

/* Where kernels find an array: in place if it is resident, else in a copy. A resident array that is
 * not a multiple of `alignment` is refused. NULL data gives NULL. */
const void *isobit_cuda_input(isobit_cuda_job *job, const void *data, int64_t bytes,
                              int64_t alignment);

/* The same for an output. A host array is written at the end, once every kernel has finished. */
void *isobit_cuda_output(isobit_cuda_job *job, void *data, int64_t bytes, int64_t alignment);

/* The same for strided arrays, which get a new address and strides. Of a host output, only the
 * elements with low <= column - row <= high are written; with `keep` it is an input too. */
void isobit_cuda_input_view(isobit_cuda_job *job, isobit_view *view);
void isobit_cuda_output_view(isobit_cuda_job *job, isobit_view *view, bool keep, int64_t low,
                             int64_t high);

/* Between any two places. Host memory must stay as it is until the job has waited or ended. */
void isobit_cuda_copy(isobit_cuda_job *job, void *to, const void *from, int64_t bytes);
void isobit_cuda_clear(isobit_cuda_job *job, void *to, int64_t bytes);

/* Queues `kernel` of kernels/MODULE.cu, which takes one struct by value. No blocks is no launch. */
void isobit_cuda_launch(isobit_cuda_job *job, const char *module, const char *kernel,
                        int64_t blocks, int threads, const void *args, size_t args_size);

/* The same for FAMILY_STEM_TYPE of kernels/FAMILY_TYPE.cu. A type with no such file declines. */
void isobit_cuda_launch_typed(isobit_cuda_job *job, const char *family, const char *stem,
                              isobit_precision precision, int64_t blocks, int threads,
                              const void *args, size_t args_size);

/* Waits for all that is queued, even if the job has failed, since its copies may still be using
 * memory that the caller will free. Returns whether the job is still sound. */
bool isobit_cuda_sync(isobit_cuda_job *job);

/* Between the parts of a long call, some tens of milliseconds apart: if progress is watched, waits
 * and reports `work`. Returns whether to go on. */
bool isobit_cuda_advance(isobit_cuda_job *job, int64_t work);

#endif
