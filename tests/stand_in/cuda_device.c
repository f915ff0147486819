/* The stand-in driver: devices, contexts and planted errors. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stand_in/cuda_parts.h"

enum { MAX_DEVICES = 4, MAX_DEPTH = 8, NOT_INITIALIZED = 3, INVALID_DEVICE = 101 };

stand_in_state stand_in;
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pid_t owner;
static int fault;
static char contexts[MAX_DEVICES];
static _Thread_local int stack[MAX_DEPTH], depth;

void misuse(const char *function, const char *condition) {
    fprintf(stderr, "stand-in driver: %s needs %s\n", function, condition);
    abort();
}

static int64_t variable(const char *name, int64_t otherwise) {
    const char *value = getenv(name);
    return value ? strtoll(value, NULL, 10) : otherwise;
}

int enter(void) {
    REQUIRE(owner == getpid()); /* after cuInit, and not in a forked child */
    pthread_mutex_lock(&mutex);
    if (fault || stand_in.calls_to_error <= 0 || --stand_in.calls_to_error) return fault;
    if (stand_in.error >= ISOBIT_CUDA_ERROR_ILLEGAL_ADDRESS) fault = (int)stand_in.error;
    return (int)stand_in.error;
}

void leave(const int *entered) { (void)entered, pthread_mutex_unlock(&mutex); }

int current_device(void) {
    REQUIRE(depth > 0);
    return stack[depth - 1];
}

int architecture_of(int device) {
    const char *list = getenv("STAND_IN_ARCH");
    for (; list && device && strchr(list, ','); device--) list = strchr(list, ',') + 1;
    return list ? (int)strtol(list, NULL, 10) : 90;
}

int cuInit(unsigned flags) {
    int status = (int)variable("STAND_IN_INIT", 0);
    REQUIRE(flags == 0);
    if (status || owner) return status ? status : owner == getpid() ? 0 : NOT_INITIALIZED;
    owner = getpid();
    stand_in.memory_bytes = variable("STAND_IN_MEMORY", INT64_C(1) << 32);
    return 0;
}

int cuDriverGetVersion(int *version) {
    *version = (int)variable("STAND_IN_VERSION", 13000);
    return 0;
}

int cuGetExportTable(const void **table, const void *id) {
    (void)id;
    *table = NULL;
    return INVALID_VALUE;
}

int cuGetErrorName(int error, const char **name) {
    *name = NULL;
#define NAME_IF_ERROR(constant, value)                                                             \
    if (error == (value) && strstr(#constant, "CUDA_ERROR")) *name = #constant;
    CUDA_CONSTANTS(NAME_IF_ERROR)
    if (error == INVALID_HANDLE) *name = "CUDA_ERROR_INVALID_HANDLE";
    return *name ? 0 : INVALID_VALUE;
}

int cuDeviceGetCount(int *count) {
    ENTER();
    *count = (int)variable("STAND_IN_DEVICES", 1);
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    ENTER();
    *device = ordinal;
    return ordinal >= 0 && ordinal < variable("STAND_IN_DEVICES", 1) ? 0 : INVALID_DEVICE;
}

int cuDeviceGetName(char *name, int capacity, int device) {
    ENTER();
    snprintf(name, (size_t)capacity, "Host twin %d", architecture_of(device));
    return 0;
}

/* By default few multiprocessors, so that small cases reach the kernels for large ones. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    ENTER();
    switch (attribute) {
    case ISOBIT_CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = 1024; break;
    case ISOBIT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = (int)variable("STAND_IN_PROCESSORS", 4);
        break;
    case ISOBIT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = architecture_of(device) / 10;
        break;
    case ISOBIT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = architecture_of(device) % 10;
        break;
    case ISOBIT_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        *value = (int)variable("STAND_IN_POOLS", 1);
        break;
    default: return INVALID_VALUE;
    }
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    ENTER();
    REQUIRE(device >= 0 && device < MAX_DEVICES);
    *bytes = (size_t)stand_in.memory_bytes;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    ENTER();
    REQUIRE(device >= 0 && device < MAX_DEVICES);
    *context = &contexts[device];
    return 0;
}

int cuCtxPushCurrent_v2(void *context) {
    ENTER();
    uintptr_t device = (uintptr_t)context - (uintptr_t)contexts;
    REQUIRE(device < MAX_DEVICES && depth < MAX_DEPTH);
    stack[depth++] = (int)device;
    stand_in.pushed_contexts++;
    return 0;
}

int cuCtxPopCurrent_v2(void **context) {
    pthread_mutex_lock(&mutex);
    *context = &contexts[current_device()];
    depth--, stand_in.pushed_contexts--;
    pthread_mutex_unlock(&mutex);
    return 0;
}
