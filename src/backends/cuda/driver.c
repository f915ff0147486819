#include "backends/cuda/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include <isobit/backends.h>

#include "backends/cuda/libraries.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

isobit_cuda_driver isobit_driver;

static uint32_t failed_gate;
static char problem[256], poison[256];
static atomic_bool started, forked, poisoned;

const char *isobit_cuda_error_name(int error) {
    const char *name = NULL;
    return isobit_driver.api.cuGetErrorName(error, &name) == 0 ? name : "an unknown error";
}

/* The 700s are a kernel's faults, but for one that is found before a launch. */
bool isobit_cuda_is_fault(int error) {
    if (error >= ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS && error < ISOBIT_CUDA_ERROR_NOT_PERMITTED)
        return error != ISOBIT_CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    return error == ISOBIT_CUDA_ERROR_ECC_UNCORRECTABLE ||
           error == ISOBIT_CUDA_ERROR_NVLINK_UNCORRECTABLE ||
           error == ISOBIT_CUDA_ERROR_CONTAINED ||
           error == ISOBIT_CUDA_ERROR_MPS_CLIENT_TERMINATED ||
           error == ISOBIT_CUDA_ERROR_EXTERNAL_DEVICE || error == ISOBIT_CUDA_ERROR_UNKNOWN;
}

void isobit_cuda_poison(const char *cause) {
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&claimed)) return;
    snprintf(poison, sizeof poison, "the device faulted: %s", cause);
    poisoned = true;
}

static int read_facts(int ordinal, isobit_gpu_facts *facts) {
    const isobit_driver_api *api = &isobit_driver.api;
    int major = 0, minor = 0;
    const struct {
        int *value, attribute;
    } wanted[] = {{&major, ISOBIT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
                  {&minor, ISOBIT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
                  {&facts->multiprocessors, ISOBIT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
                  {&facts->threads_per_block, ISOBIT_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
                  {&facts->has_pools, ISOBIT_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED}};
    int error = api->cuDeviceGet(&facts->handle, ordinal);
    if (!error) error = api->cuDeviceGetName(facts->name, sizeof facts->name - 1, facts->handle);
    if (!error) error = api->cuDeviceTotalMem_v2(&facts->memory_bytes, facts->handle);
    for (int i = 0; i < ISOBIT_COUNT(wanted) && !error; i++)
        error = api->cuDeviceGetAttribute(wanted[i].value, wanted[i].attribute, facts->handle);
    facts->architecture = 10 * major + minor;
    return error;
}

static int start(void) {
    int count = 0, error = isobit_driver.api.cuInit(0);
    if (!error) error = isobit_driver.api.cuDeviceGetCount(&count);
    if (!error && !count) error = ISOBIT_CUDA_ERROR_NO_DEVICE;
    count = (int)isobit_min(count, ISOBIT_MAX_GPUS);
    for (int i = 0; i < count && !error; i++) error = read_facts(i, &isobit_driver.devices[i]);
    if (!error) isobit_driver.device_count = count;
    return error;
}

static uint32_t find_failed_gate(void) {
    static const char *const names[] = {DRIVER_FUNCTIONS(FUNCTION_NAME) NULL};
    const char *why = NULL;
    void *library = isobit_open_library("libcuda.so.1", false, &why);
    if (!library) return FAIL_GATE(problem, LIBRARY, "no NVIDIA driver: %s", why);
    const char *missing = isobit_bind_symbols(library, names, &isobit_driver.api);
    if (missing) return FAIL_GATE(problem, LIBRARY, "the driver is too old: it has no %s", missing);

    int version = 0, error = isobit_driver.api.cuDriverGetVersion(&version);
    isobit_driver.toolkit = version / 1000;
    if (!error && isobit_driver.toolkit < ISOBIT_OLDEST_TOOLKIT)
        return FAIL_GATE(problem, LIBRARY,
                         "the driver is too old: it is for CUDA %d.%d, and %d is needed",
                         version / 1000, version % 1000 / 10, ISOBIT_OLDEST_TOOLKIT);
    started = true;
    if (!error) error = start();
    started = !error;
    if (error == ISOBIT_CUDA_ERROR_STUB_LIBRARY)
        return FAIL_GATE(problem, LIBRARY, "libcuda.so.1 is the toolkit's stub, not a driver");
    if (error == ISOBIT_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return FAIL_GATE(problem, LIBRARY, "libcuda.so.1 does not match the kernel's driver");
    if (error == ISOBIT_CUDA_ERROR_NO_DEVICE)
        return FAIL_GATE(problem, DEVICE, "the driver sees no GPU");
    if (error)
        return FAIL_GATE(problem, DEVICE, "the driver did not start: %s",
                         isobit_cuda_error_name(error));
    return 0;
}

static void after_fork(void) { forked = started; }

static void open_once(void) {
    pthread_atfork(NULL, NULL, after_fork);
    failed_gate = find_failed_gate();
}

uint32_t isobit_open_driver(const char **detail) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (forked) {
        *detail = "this process was forked after its parent opened the GPU";
        return ISOBIT_BIT(ISOBIT_GATE_FORKED);
    }
    pthread_once(&once, open_once);
    bool faulted = poisoned;
    *detail = faulted ? poison : problem;
    return faulted ? ISOBIT_BIT(ISOBIT_GATE_POISONED) : failed_gate;
}

bool isobit_cuda_describe(int32_t index, isobit_device *device) {
    const char *detail = NULL;
    isobit_open_driver(&detail);
    if (index >= isobit_driver.device_count) return false;
    const isobit_gpu_facts *facts = &isobit_driver.devices[index];
    snprintf(device->name, sizeof device->name, "%s", facts->name);
    snprintf(device->architecture, sizeof device->architecture, "sm_%d", facts->architecture);
    device->memory_bytes = (int64_t)facts->memory_bytes;
    device->threads_per_group = facts->threads_per_block;
    return true;
}
