/* A GPU that is set up to serve: its context, compiler, modules and self-check. */
#ifndef ISOBIT_BACKENDS_CUDA_DEVICE_H
#define ISOBIT_BACKENDS_CUDA_DEVICE_H

#include <stdatomic.h>

#include "backends/cuda/compiler.h"
#include "backends/cuda/driver.h"
#include "runtime/settings.h"

typedef struct isobit_cuda_module {
    void *_Atomic handle;
    char *failure; /* why it did not compile, so that no later call tries again */
} isobit_cuda_module;

typedef struct isobit_cuda_device {
    int32_t index;
    const isobit_gpu_facts *facts;
    void *context; /* the primary one, which the CUDA runtime uses too */
    void *pool;    /* of workspace */
    isobit_compiler compiler;
    isobit_cuda_module *modules; /* one for each source */
    char identity[384];

    atomic_bool is_set_up;
    uint32_t gates;
    char detail[384];
} isobit_cuda_device;

/* Sets a device up once. Returns it, or NULL and a lasting `detail` if it cannot serve, or is not
 * admitted under these settings as the first device is. */
isobit_cuda_device *isobit_open_device(int32_t index, const isobit_settings *settings,
                                       const char **detail);

/* A module's handle, loaded at its first use. The device's context is current. Returns a driver's
 * error; or 0 and a NULL handle, with the thread's message set. */
int isobit_load_module(isobit_cuda_device *device, const char *name, void **handle);

/* Why the device did not give a known answer, or NULL. `wrong` is set if it ran and gave
 * another. */
const char *isobit_self_check(isobit_cuda_device *device, bool *wrong);

/* The backend's entry: these speak of device 0. */
uint32_t isobit_cuda_set_up(const char **detail);
const char *isobit_cuda_identity(void);

#endif
