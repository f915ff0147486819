#include "backends/cuda/device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <isobit/backends.h>

#include "runtime/error.h"
#include "runtime/float_mode.h"
#include "runtime/records.h"

/* A pool keeps this share of the device's memory between calls, so that most allocate nothing. */
enum { KEPT_SHARE = 32 };

static isobit_cuda_device devices[ISOBIT_MAX_GPUS];

static int make_pool(isobit_cuda_device *device) {
    const isobit_driver_api *api = &isobit_driver.api;
    isobit_pool_properties properties = {.allocation_type = ISOBIT_CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location_type = ISOBIT_CU_MEM_LOCATION_TYPE_DEVICE,
                                         .location = device->index};
    uint64_t kept = device->facts->memory_bytes / KEPT_SHARE;
    int error = api->cuCtxPushCurrent_v2(device->context);
    if (error) return error;
    error = api->cuMemPoolCreate(&device->pool, &properties);
    if (!error)
        error = api->cuMemPoolSetAttribute(device->pool, ISOBIT_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                                           &kept);
    void *popped = NULL;
    api->cuCtxPopCurrent_v2(&popped);
    return error;
}

static uint32_t set_up(isobit_cuda_device *device) {
    const isobit_gpu_facts *facts = device->facts;
    if (facts->architecture < ISOBIT_OLDEST_ARCHITECTURE)
        return FAIL_GATE(device->detail, DEVICE, "%s is sm_%d, and sm_%d or later is needed",
                         facts->name, facts->architecture, ISOBIT_OLDEST_ARCHITECTURE);
    if (!facts->has_pools)
        return FAIL_GATE(device->detail, DEVICE, "%s has no memory pools", facts->name);
    isobit_compiler *compiler = &device->compiler;
    if (isobit_open_compiler(isobit_driver.toolkit, facts->architecture, compiler))
        return FAIL_GATE(device->detail, LIBRARY, "%.300s", isobit_last_error());
    snprintf(device->identity, sizeof device->identity, "%s (sm_%d), NVRTC %d.%d, kernels %s",
             facts->name, facts->architecture, compiler->major, compiler->minor,
             isobit_cuda_sources.digest);

    device->modules = calloc((size_t)isobit_cuda_sources.count, sizeof *device->modules);
    int error = device->modules
                    ? isobit_driver.api.cuDevicePrimaryCtxRetain(&device->context, facts->handle)
                    : ISOBIT_CUDA_ERROR_OUT_OF_MEMORY;
    if (!error) error = make_pool(device);
    if (error)
        return FAIL_GATE(device->detail, DEVICE, "%s did not open: %s", facts->name,
                         isobit_cuda_error_name(error));

    bool wrong = false;
    const char *failure = isobit_self_check(device, &wrong);
    if (failure && wrong) return FAIL_GATE(device->detail, SELF_CHECK, "%.300s", failure);
    if (failure)
        return FAIL_GATE(device->detail, DEVICE, "the self-check did not run: %.300s", failure);
    snprintf(device->detail, sizeof device->detail, "%s", device->identity);
    return 0;
}

/* A forked child never gets here, so it cannot meet a mutex that its parent held. */
static uint32_t open_device(int32_t index, const char **detail) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    uint32_t gates = isobit_open_driver(detail);
    if (gates) return gates;
    *detail = "there is no such GPU";
    if (index < 0 || index >= isobit_driver.device_count) return ISOBIT_BIT(ISOBIT_GATE_DEVICE);
    isobit_cuda_device *device = &devices[index];
    if (!device->is_set_up) {
        pthread_mutex_lock(&mutex);
        if (!device->is_set_up) {
            isobit_float_mode mode = isobit_enter_float_mode();
            device->index = index, device->facts = &isobit_driver.devices[index];
            device->gates = set_up(device);
            device->is_set_up = true;
            isobit_leave_float_mode(mode);
        }
        pthread_mutex_unlock(&mutex);
    }
    *detail = device->detail;
    return device->gates;
}

uint32_t isobit_cuda_set_up(const char **detail) { return open_device(0, detail); }

const char *isobit_cuda_identity(void) { return devices[0].identity; }

isobit_cuda_device *isobit_open_device(int32_t index, const isobit_settings *settings,
                                       const char **detail) {
    if (open_device(index, detail)) return NULL;
    isobit_cuda_device *device = &devices[index];
    if (settings->cuda == ISOBIT_SWITCH_ON || strcmp(device->identity, devices[0].identity) == 0 ||
        isobit_has_record("cuda", device->identity))
        return device;
    *detail = "unmeasured: this GPU is not of the first one's model. Run `isobit verify --record` "
              "with CUDA_VISIBLE_DEVICES naming it alone";
    return NULL;
}

static int load(isobit_cuda_device *device, int index) {
    isobit_cuda_module *module = &device->modules[index];
    if (module->handle) return 0;
    if (module->failure) return ISOBIT_FAIL(0, "%s", module->failure);
    char *image = NULL;
    isobit_status status = isobit_module_image(&device->compiler, index, &image);
    if (status == ISOBIT_ERROR_MEMORY) return ISOBIT_CUDA_ERROR_OUT_OF_MEMORY;
    if (status) {
        module->failure = strdup(isobit_last_error());
        return 0;
    }
    void *handle = NULL;
    int error = isobit_driver.api.cuModuleLoadData(&handle, image);
    free(image);
    if (!error) module->handle = handle;
    return error;
}

int isobit_load_module(isobit_cuda_device *device, const char *name, void **handle) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int index = isobit_find_module(name), error = 0;
    *handle = NULL;
    if (index < 0) return ISOBIT_FAIL(0, "there is no module %s", name);
    if (!device->modules[index].handle) {
        pthread_mutex_lock(&mutex);
        error = load(device, index);
        pthread_mutex_unlock(&mutex);
    }
    *handle = device->modules[index].handle;
    return error;
}
