/* The parts of NVIDIA's driver and of NVRTC that the backend calls, so that it builds without the
 * toolkit. tests/python/test_cuda_toolkit.py holds each to the toolkit's headers. Every function
 * returns a status that is 0 for success; handles are void pointers, and so are device addresses.
 */
#ifndef ISOBIT_BACKENDS_CUDA_API_H
#define ISOBIT_BACKENDS_CUDA_API_H

#include <stddef.h>

#define CUDA_CONSTANTS(X)                                                                          \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                                           \
    X(CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                                                        \
    X(CUDA_ERROR_CONTAINED, 226)                                                                   \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                             \
    X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                                                     \
    X(CUDA_ERROR_NOT_PERMITTED, 800)                                                               \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                                      \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                                                       \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911)                                                             \
    X(CUDA_ERROR_UNKNOWN, 999)                                                                     \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                                                                \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                                \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                             \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                            \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                              \
    X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                                        \
    X(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                                                    \
    X(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

#define DEFINE_CONSTANT(name, value) ISOBIT_##name = (value),
enum { CUDA_CONSTANTS(DEFINE_CONSTANT) };

/* CUmemPoolProps */
typedef struct isobit_pool_properties {
    int allocation_type, handle_types, location_type, location;
    size_t unused[9];
} isobit_pool_properties;

/* By the names that the libraries export. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, unsigned flags)                                                                      \
    X(cuDriverGetVersion, int *version)                                                            \
    X(cuGetErrorName, int error, const char **name)                                                \
    X(cuDeviceGetCount, int *count)                                                                \
    X(cuDeviceGet, int *device, int ordinal)                                                       \
    X(cuDeviceGetName, char *name, int capacity, int device)                                       \
    X(cuDeviceGetAttribute, int *value, int attribute, int device)                                 \
    X(cuDeviceTotalMem_v2, size_t *bytes, int device)                                              \
    X(cuDevicePrimaryCtxRetain, void **context, int device)                                        \
    X(cuCtxPushCurrent_v2, void *context)                                                          \
    X(cuCtxPopCurrent_v2, void **context)                                                          \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuPointerGetAttribute, void *value, int attribute, const void *address)                      \
    X(cuMemGetInfo_v2, size_t *available, size_t *total)                                           \
    X(cuMemAlloc_v2, void **address, size_t bytes)                                                 \
    X(cuMemFree_v2, void *address)                                                                 \
    X(cuMemPoolCreate, void **pool, const isobit_pool_properties *properties)                      \
    X(cuMemPoolSetAttribute, void *pool, int attribute, void *value)                               \
    X(cuMemAllocFromPoolAsync, void **address, size_t bytes, void *pool, void *stream)             \
    X(cuMemFreeAsync, void *address, void *stream)                                                 \
    X(cuMemcpyAsync, void *to, const void *from, size_t bytes, void *stream)                       \
    X(cuMemsetD8Async, void *to, unsigned char value, size_t bytes, void *stream)                  \
    X(cuModuleLoadData, void **module, const void *image)                                          \
    X(cuModuleGetFunction, void **function, void *module, const char *name)                        \
    X(cuLaunchKernel, void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,     \
      unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,           \
      void *stream, void **parameters, void **extra)                                               \
    X(cuStreamSynchronize, void *stream)

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcVersion, int *major, int *minor)                                                        \
    X(nvrtcGetNumSupportedArchs, int *count)                                                       \
    X(nvrtcGetSupportedArchs, int *architectures)                                                  \
    X(nvrtcCreateProgram, void **program, const char *text, const char *name, int header_count,    \
      const char *const *header_texts, const char *const *header_names)                            \
    X(nvrtcCompileProgram, void *program, int option_count, const char *const *options)            \
    X(nvrtcGetProgramLogSize, void *program, size_t *bytes)                                        \
    X(nvrtcGetProgramLog, void *program, char *log)                                                \
    X(nvrtcGetCUBINSize, void *program, size_t *bytes)                                             \
    X(nvrtcGetCUBIN, void *program, char *image)                                                   \
    X(nvrtcDestroyProgram, void **program)
/* clang-format on */

/* For a struct of a list's functions, and the names that isobit_bind_symbols fills it from. */
#define FUNCTION_FIELD(name, ...) int (*(name))(__VA_ARGS__);
#define FUNCTION_NAME(name, ...) #name,

typedef struct isobit_driver_api {
    DRIVER_FUNCTIONS(FUNCTION_FIELD)
} isobit_driver_api;

typedef struct isobit_nvrtc_api {
    NVRTC_FUNCTIONS(FUNCTION_FIELD)
} isobit_nvrtc_api;

#endif
