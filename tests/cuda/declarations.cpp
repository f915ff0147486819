/* Compiles only if our declarations agree with the toolkit's headers. test_cuda_toolkit.py does. */
#include <cublas_v2.h>
#include <cuda.h>
#include <nvrtc.h>

#include <cstddef>
#include <type_traits>

#include "backends/cublas/api.h"

/* We write int for an enum, and void * for a handle or a device address. */
template <typename Ours, typename Theirs> constexpr bool agrees() {
    using O = std::remove_cv_t<Ours>;
    using T = std::remove_cv_t<Theirs>;
    if constexpr (std::is_same_v<O, isobit_pool_properties>)
        return std::is_same_v<T, CUmemPoolProps>;
    else if constexpr (std::is_enum_v<T>)
        return std::is_same_v<O, int> && sizeof(T) == sizeof(int);
    else if constexpr (std::is_same_v<O, void *> || std::is_same_v<O, const void *>)
        return std::is_same_v<T, CUdeviceptr> || std::is_same_v<T, O> ||
               (std::is_pointer_v<T> && std::is_class_v<std::remove_pointer_t<T>>);
    else if constexpr (std::is_pointer_v<O> && std::is_pointer_v<T>)
        return agrees<std::remove_pointer_t<O>, std::remove_pointer_t<T>>();
    else
        return std::is_same_v<O, T>;
}

template <typename... Ours, typename Status, typename... Theirs>
constexpr bool agree(int (*)(Ours...), Status (*)(Theirs...)) {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
        return agrees<int, Status>() && (agrees<Ours, Theirs>() && ...);
    return false;
}

static_assert(!agree((int (*)(int *)) nullptr, cuInit));
static_assert(!agree((int (*)(int *, int)) nullptr, cuDeviceTotalMem_v2));
static_assert(!agree((int (*)(void *, size_t)) nullptr, cuMemAlloc_v2));
static_assert(!agree((int (*)(void **)) nullptr, cuMemAlloc_v2));

/* A name that the headers redirect is an older version of the function. */
#define TEXT(name) #name
#define CHECK_FUNCTION(name, ...)                                                                  \
    static_assert(agree((int (*)(__VA_ARGS__)) nullptr, name), #name);                             \
    static_assert(sizeof #name == sizeof TEXT(name), #name);
DRIVER_FUNCTIONS(CHECK_FUNCTION)
NVRTC_FUNCTIONS(CHECK_FUNCTION)
CUBLAS_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, value) static_assert((name) == (value), #name);
CUDA_CONSTANTS(CHECK_CONSTANT)
CUBLAS_CONSTANTS(CHECK_CONSTANT)
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0);
static_assert(CU_LAUNCH_PARAM_END_AS_INT == 0 && CU_MEM_HANDLE_TYPE_NONE == 0);

#define CHECK_FIELD(ours, theirs)                                                                  \
    static_assert(offsetof(isobit_pool_properties, ours) == offsetof(CUmemPoolProps, theirs));
CHECK_FIELD(allocation_type, allocType)
CHECK_FIELD(handle_types, handleTypes)
CHECK_FIELD(location_type, location.type)
CHECK_FIELD(location, location.id)
static_assert(sizeof(isobit_pool_properties) == sizeof(CUmemPoolProps));
