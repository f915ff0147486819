/* Buffers and launches. A job has its own of both, so that threads share only the queue. */
#include "backends/metal/device.h"
#include "runtime/system.h"

enum { STORAGE_SHARED = 0, STATUS_COMPLETED = 4, MAX_GROUPS = 1 << 19 };

/* About 50 ms at an M1's peak. macOS ends a launch that keeps the display waiting, and a call can
 * only be cancelled between two. */
#define LAUNCH_WORK (INT64_C(1) << 36)

bool isobit_metal_has_room(const double counts[3]) {
    const metal_device *device = isobit_metal_device();
    double total = 0;
    for (int i = 0; i < 3; i++) {
        if (counts[i] * sizeof(float) > (double)device->max_buffer_bytes) return false;
        total += counts[i] * sizeof(float);
    }
    return total <= (double)device->facts.working_set_bytes;
}

isobit_status isobit_metal_start_job(metal_job *job) {
    isobit_status status = ISOBIT_OK;
    objc_id pool = open_pool();
    for (int i = 0; i < 3 && job->counts[i] && !status; i++) {
        job->buffers[i] = SEND(isobit_metal_device()->handle, new_buffer,
                               (uint64_t)job->counts[i] * sizeof(float), STORAGE_SHARED);
        job->data[i] = SEND(job->buffers[i], contents);
        if (!job->data[i]) status = ISOBIT_ERROR_MEMORY;
    }
    SEND(pool, drain);
    return status;
}

void isobit_metal_end_job(metal_job *job) {
    if (isobit_is_forked()) return; /* by a progress callback: the buffers are the parent's */
    for (int i = 0; i < 3; i++) isobit_release_objc(job->buffers[i]);
}

static bool launch(metal_job *job, const void *arguments, size_t argument_bytes, int64_t groups) {
    objc_id pool = open_pool();
    objc_id commands = SEND(isobit_metal_device()->queue, command_buffer);
    objc_id encoder = SEND(commands, encoder);
    if (encoder) {
        SEND(encoder, set_pipeline, job->pipeline);
        SEND(encoder, set_bytes, arguments, argument_bytes, 0);
        for (int i = 0; i < 3 && job->buffers[i]; i++)
            SEND(encoder, set_buffer, job->buffers[i], 0, (uint64_t)i + 1);
        SEND(encoder, dispatch, (metal_size){(uint64_t)groups, 1, 1},
             (metal_size){GPU_THREADS, 1, 1});
        SEND(encoder, end_encoding);
        SEND(commands, commit);
        SEND(commands, wait);
    }
    bool done = encoder && SEND(commands, status) == STATUS_COMPLETED;
    if (!done) {
        isobit_append(job->failure, sizeof job->failure, "the GPU failed: %s",
                      encoder ? "" : "it took no commands");
        isobit_append_objc_string(job->failure, sizeof job->failure,
                                  SEND(SEND(commands, error), description));
    }
    SEND(pool, drain);
    return done;
}

isobit_status isobit_metal_run_job(metal_job *job, void *arguments, size_t argument_bytes,
                                   int64_t groups, int64_t group_work, isobit_context *context) {
    isobit_worker worker = {.context = context};
    int64_t step = isobit_clamp(LAUNCH_WORK / group_work, 1, MAX_GROUPS);
    for (int64_t first = 0; first < groups; first += step) {
        int64_t count = isobit_min(step, groups - first);
        *(unsigned int *)arguments = (unsigned int)first;
        if (!launch(job, arguments, argument_bytes, count)) return ISOBIT_ERROR_DEVICE;
        if (!isobit_advance(&worker, count * group_work)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}
