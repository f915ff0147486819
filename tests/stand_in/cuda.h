/* A stand-in for NVIDIA's driver, built as libcuda.so.1, which launches the host twin.
 *
 * It is stricter than a GPU. Queued work runs only when its own stream is waited for. The host
 * cannot touch device memory, a kernel gets no address outside it, and new memory holds NaNs.
 * Misuse ends the program with a message.
 *
 * Variables describe the machine: STAND_IN_INIT (cuInit's status), STAND_IN_VERSION (13000),
 * STAND_IN_DEVICES (1), STAND_IN_ARCH (90; or a list such as 90,80), STAND_IN_PROCESSORS (4),
 * STAND_IN_POOLS (1) and STAND_IN_MEMORY (bytes). STAND_IN_SPOIL names a kernel that then does
 * nothing. With STAND_IN_LIST_IDLE, the kernels that never ran are printed at exit. */
#ifndef ISOBIT_TESTS_STAND_IN_CUDA_H
#define ISOBIT_TESTS_STAND_IN_CUDA_H

#include <stdint.h>

#include "backends/cuda/api.h"

#pragma GCC visibility push(default)

#define DECLARE_FUNCTION(name, ...) int name(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE_FUNCTION)
NVRTC_FUNCTIONS(DECLARE_FUNCTION)

/* Its streams do not wait for the default one. */
int cuStreamCreate(void **stream, unsigned flags);

/* The real NVRTC asks any driver that it finds for this, and here gets an error. */
int cuGetExportTable(const void **table, const void *id);

typedef struct stand_in_state {
    /* Tests may set these. */
    int64_t descending;     /* the order of blocks and threads */
    int64_t architecture;   /* if not 0, what kernels see */
    int64_t memory_bytes;   /* of each device */
    int64_t calls_to_error; /* if positive, counts down; the call that reaches 0 gives `error` */
    int64_t error;          /* a fault sticks, and cuts a copy short */
    /* It counts these. */
    int64_t launches, uploaded_bytes, downloaded_bytes, allocations, allocated_bytes, peak_bytes;
    int64_t queued, pushed_contexts;
    void *last_stream;
    const char *last_kernel;
    int64_t pooled_bytes; /* freed to a pool since the last wait, and so not yet reported free */
} stand_in_state;

extern stand_in_state stand_in;

/* How often a kernel has been launched. */
int64_t stand_in_launches_of(const char *kernel);

/* A kernel of a module whose name starts so, and which was never launched; or NULL. */
const char *stand_in_idle_kernel(const char *module_start);

/* For the other stand-ins: queues `work` on a copy of `data`. Returns a driver's status. */
int stand_in_enqueue(void *stream, void (*work)(const void *data), const void *data, size_t bytes);

/* Whether a range lies within one allocation of the current device. */
int stand_in_is_on_device(const void *first, size_t bytes);

#pragma GCC visibility pop

#endif
