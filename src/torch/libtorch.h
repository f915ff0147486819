/* What is used of PyTorch. The functions come from isobit/torch/_repeatable/native.py, in this
 * order.
 *
 * Those on tensors and threads are of its stable C interface. That cannot register an operator with
 * a Scalar, such as addmm, so the rest is of its C++ classes, as they lie in memory on Linux. The
 * Python side uses that part only with the releases that it knows. */
#ifndef ISOBIT_TORCH_LIBTORCH_H
#define ISOBIT_TORCH_LIBTORCH_H

#include <stddef.h>
#include <stdint.h>

/* c10::IValue. With a tensor, its address is that of an at::Tensor. */
typedef struct torch_value {
    union {
        int64_t integer;
        double number;
        uint8_t truth;
        void *object;
    } as;
    uint32_t tag;
} torch_value;

enum { TAG_NONE = 0, TAG_TENSOR = 1, TAG_DOUBLE = 3, TAG_INT = 5, TAG_BOOL = 10 };
enum { TAG_STRING = 12, TAG_LIST = 14 };

/* std::vector<c10::IValue> */
typedef struct torch_values {
    torch_value *begin, *end, *limit;
} torch_values;

/* c10::intrusive_ptr_target */
typedef struct torch_object {
    const void *virtual_table;
    uint32_t references, weak_references;
} torch_object;

typedef struct torch_list {
    torch_object base;
    torch_values items;
} torch_list;

typedef struct torch_string {
    torch_object base;
    const char *text;
    size_t length;
} torch_string;

typedef void torch_boxed_fn(void *functor, const void *operator_handle, uint64_t keys,
                            torch_values *stack);

/* The start of c10::KernelFunction. */
typedef struct torch_kernel {
    void *functor;
    torch_boxed_fn *call;
} torch_kernel;

typedef void torch_range_fn(int64_t begin, int64_t end, void *work);

typedef struct libtorch {
    int32_t (*get_num_threads)(uint32_t *count);
    int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain, torch_range_fn *,
                            void *work);
    int32_t (*is_defined)(const void *tensor, _Bool *defined);
    int32_t (*get_dtype)(const void *tensor, int32_t *type);
    size_t (*dtype_element_size)(int32_t type);
    int32_t (*get_dim)(const void *tensor, int64_t *rank);
    int32_t (*get_sizes)(const void *tensor, const int64_t **sizes);
    int32_t (*get_strides)(const void *tensor, const int64_t **strides);
    int32_t (*get_storage_offset)(const void *tensor, int64_t *offset);
    int32_t (*get_data_ptr)(const void *tensor, char **data);
    int32_t (*empty_strided)(int64_t rank, const int64_t *sizes, const int64_t *strides,
                             int32_t type, int32_t device_type, int32_t device, void ***tensor);
    int32_t (*new_uninitialized_tensor)(void ***tensor);
    int32_t (*delete_tensor_object)(void **tensor);
    int32_t (*delete_c10_value_object)(torch_value *value);
    int32_t (*cpu_randint)(int64_t high, const int64_t *sizes, int64_t rank, int32_t *type,
                           int32_t *layout, int32_t *device_type, int32_t device, int32_t *pinned,
                           void ***tensor);
    void (*omp_set_num_threads)(int count); /* of the calling thread's teams */

    void *(*operator_new)(size_t bytes);
    void (*operator_delete)(void *memory);
    _Bool (*is_negated)(
        const void *tensor); /* lazily, which a few operators leave to their kernels */
    /* torch::CppFunction's constructor, with no signature or schema, and its destructor. */
    void (*make_function)(void *function, void *kernel, void *type, uint64_t has_type,
                          void *schema);
    void (*destroy_function)(void *function);
    void *(*library_impl)(void *library, const char *name, void *function, int32_t verify_only);
} libtorch;

extern libtorch torch;

#endif
