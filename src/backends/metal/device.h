/* The one GPU, and what the kernels' host code does with it. */
#ifndef ISOBIT_METAL_DEVICE_H
#define ISOBIT_METAL_DEVICE_H

#include "maps/formulas.h"

#include "backends/metal/kernels/arguments.h"
#include "backends/metal/objc.h"
#include "dense/product.h"
#include "maps/maps.h"
#include "runtime/embedded.h"
#include "runtime/registry.h"
#include "runtime/system.h"

enum { METAL_DETAIL_BYTES = 256 };

/* The files in kernels/, for the ordinary library and for NAX's. */
extern const isobit_embedded isobit_metal_files, isobit_nax_files;

typedef struct metal_device {
    uint32_t failed_gates;
    char detail[METAL_DETAIL_BYTES];
    objc_id handle, queue; /* without a handle, there are no facts */
    isobit_device facts;
    isobit_version_pair darwin;
    int64_t max_buffer_bytes;
} metal_device;

/* Opens it, once. Never call this, or anything below, in a forked child. */
const metal_device *isobit_metal_device(void);

/* These give NULL and append why, or an object that the caller owns. */
objc_id isobit_metal_compile(const isobit_embedded *files, int major, int minor, char *problem,
                             size_t capacity);
objc_id isobit_metal_build_pipeline(objc_id library, const char *function, char *problem,
                                    size_t capacity);

/* A kernel's work on up to three buffers of floats, which the host and the GPU share. */
typedef struct metal_job {
    objc_id pipeline;
    int64_t counts[3]; /* of each buffer's elements; a count of 0 ends the list */
    objc_id buffers[3];
    float *data[3];
    char failure[METAL_DETAIL_BYTES]; /* set if the GPU failed */
} metal_job;

/* Whether the device has room for buffers of these sizes, in elements. */
bool isobit_metal_has_room(const double counts[3]);

/* Gets the buffers, or gives ISOBIT_ERROR_MEMORY. End the job either way. */
isobit_status isobit_metal_start_job(metal_job *job);
void isobit_metal_end_job(metal_job *job);

/* Runs `groups` threadgroups of `group_work` multiply-adds each, and waits. That takes several
 * launches, and the arguments' first field gets each one's first group. A failure gives
 * ISOBIT_ERROR_DEVICE. */
isobit_status isobit_metal_run_job(metal_job *job, void *arguments, size_t argument_bytes,
                                   int64_t groups, int64_t group_work, isobit_context *context);

/* Whole calls, on `job->pipeline`. They write their outputs only once the GPU is done. */
isobit_status isobit_metal_multiply(metal_job *job, const isobit_product *p,
                                    isobit_context *context);
isobit_status isobit_metal_apply(metal_job *job, const isobit_map_call *call,
                                 isobit_context *context);

/* A kernel's status for a job's. A failure of the GPU poisons the backend, and declines the call.
 */
isobit_status isobit_metal_poison_on_failure(const metal_job *job, isobit_status status,
                                             isobit_context *context);

/* Holds a GEMM pipeline to a known answer, or appends what went wrong. */
bool isobit_metal_check_product(objc_id pipeline, char *problem, size_t capacity);

#endif
