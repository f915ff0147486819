/* The driver, and what it says of each device. Opening it makes no context. */
#ifndef ISOBIT_BACKENDS_CUDA_DRIVER_H
#define ISOBIT_BACKENDS_CUDA_DRIVER_H

#include <isobit/hardware.h>
#include <stdbool.h>

#include "backends/cuda/api.h"

/* Formats the reason into the array `text`, and gives the gate as a set. */
#define FAIL_GATE(text, gate, ...)                                                                 \
    (snprintf(text, sizeof(text), __VA_ARGS__), ISOBIT_BIT(ISOBIT_GATE_##gate))

enum { ISOBIT_MAX_GPUS = 32, ISOBIT_OLDEST_ARCHITECTURE = 75 };

typedef struct isobit_gpu_facts {
    int handle;
    int architecture; /* 90 for sm_90 */
    int multiprocessors, threads_per_block, has_pools;
    size_t memory_bytes;
    char name[256];
} isobit_gpu_facts;

/* Constant once isobit_open_driver has returned. */
typedef struct isobit_cuda_driver {
    isobit_driver_api api;
    int toolkit; /* the newest major version that it runs */
    int device_count;
    isobit_gpu_facts devices[ISOBIT_MAX_GPUS];
} isobit_cuda_driver;

extern isobit_cuda_driver isobit_driver;

/* Opens it once. Returns the failed gates, with a lasting description. They can change afterwards,
 * to poisoned or forked. */
uint32_t isobit_open_driver(const char **detail);

const char *isobit_cuda_error_name(int error);

/* Whether an error leaves the process's context unusable. */
bool isobit_cuda_is_fault(int error);

/* Closes the backend for good. The first cause is kept. */
void isobit_cuda_poison(const char *cause);

bool isobit_cuda_describe(int32_t index, isobit_device *device);

#endif
