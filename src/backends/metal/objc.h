/* Objective-C messages from plain C.
 *
 * An object from `new`, `Create` or `Copy` is ours to release. Any other belongs to the pool that
 * is open, and a thread must open one before it sends anything. */
#ifndef ISOBIT_METAL_OBJC_H
#define ISOBIT_METAL_OBJC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct objc_object *objc_id;
typedef const struct objc_selector *objc_sel;
typedef signed char objc_bool; /* BOOL on x86-64; arm64's bool has the same byte */

typedef struct metal_size {
    uint64_t width, height, depth;
} metal_size;

/* Every message that we send: its name here, its selector, its result and its arguments. */
/* clang-format off */
#define OBJC_MESSAGES(X)                                                                           \
    X(make, "new", objc_id)                                                                        \
    X(retain, "retain", objc_id)                                                                   \
    X(release, "release", void)                                                                    \
    X(drain, "drain", void)                                                                        \
    X(responds, "respondsToSelector:", objc_bool, objc_sel)                                        \
    X(string, "stringWithUTF8String:", objc_id, const char *)                                      \
    X(append, "stringByAppendingString:", objc_id, objc_id)                                        \
    X(utf8, "UTF8String", const char *)                                                            \
    X(description, "localizedDescription", objc_id)                                                \
    X(first_object, "firstObject", objc_id)                                                        \
    X(name, "name", objc_id)                                                                       \
    X(architecture, "architecture", objc_id)                                                       \
    X(working_set, "recommendedMaxWorkingSetSize", uint64_t)                                       \
    X(max_buffer, "maxBufferLength", uint64_t)                                                     \
    X(max_threads, "maxThreadsPerThreadgroup", metal_size)                                         \
    X(supports_family, "supportsFamily:", objc_bool, int64_t)                                      \
    X(set_math_mode, "setMathMode:", void, int64_t)                                                \
    X(set_math_functions, "setMathFloatingPointFunctions:", void, int64_t)                         \
    X(set_fast_math, "setFastMathEnabled:", void, objc_bool)                                       \
    X(set_language, "setLanguageVersion:", void, uint64_t)                                         \
    X(new_library, "newLibraryWithSource:options:error:", objc_id, objc_id, objc_id, objc_id *)    \
    X(new_function, "newFunctionWithName:", objc_id, objc_id)                                      \
    X(new_pipeline, "newComputePipelineStateWithFunction:error:", objc_id, objc_id, objc_id *)     \
    X(pipeline_threads, "maxTotalThreadsPerThreadgroup", uint64_t)                                 \
    X(pipeline_lanes, "threadExecutionWidth", uint64_t)                                            \
    X(new_buffer, "newBufferWithLength:options:", objc_id, uint64_t, uint64_t)                     \
    X(contents, "contents", void *)                                                                \
    X(new_queue, "newCommandQueue", objc_id)                                                       \
    X(command_buffer, "commandBuffer", objc_id)                                                    \
    X(encoder, "computeCommandEncoder", objc_id)                                                   \
    X(set_pipeline, "setComputePipelineState:", void, objc_id)                                     \
    X(set_bytes, "setBytes:length:atIndex:", void, const void *, uint64_t, uint64_t)               \
    X(set_buffer, "setBuffer:offset:atIndex:", void, objc_id, uint64_t, uint64_t)                  \
    X(dispatch, "dispatchThreadgroups:threadsPerThreadgroup:", void, metal_size, metal_size)       \
    X(end_encoding, "endEncoding", void)                                                           \
    X(commit, "commit", void)                                                                      \
    X(wait, "waitUntilCompleted", void)                                                            \
    X(status, "status", uint64_t)                                                                  \
    X(error, "error", objc_id)
/* clang-format on */

/* objc_msgSend must be called through the method's own type, which is never variadic. */
#define OBJC_DECLARE(message, selector, result, ...)                                               \
    typedef result objc_##message##_fn(objc_id, objc_sel, ##__VA_ARGS__);
OBJC_MESSAGES(OBJC_DECLARE)

typedef void objc_entry_fn(void);

#define OBJC_FIELD(message, ...) objc_sel message;
typedef struct objc_runtime {
    objc_entry_fn *send;
    objc_entry_fn *send_for_struct; /* for a result of more than 16 bytes */
    objc_id pool_class, string_class, options_class;
    objc_id (*copy_all_devices)(void), (*create_default_device)(void);
    struct {
        OBJC_MESSAGES(OBJC_FIELD)
    } selectors;
} objc_runtime;

extern objc_runtime isobit_objc;

/* Fills in isobit_objc, or gives false and appends why. */
bool isobit_open_objc(char *problem, size_t capacity);

#define SEND_BY(entry, receiver, message, ...)                                                     \
    ((objc_##message##_fn *)isobit_objc.entry)(receiver, isobit_objc.selectors.message,            \
                                               ##__VA_ARGS__)

/* A message to nil does nothing, and gives zero. That does not hold for a struct. */
#define SEND(receiver, ...) SEND_BY(send, receiver, __VA_ARGS__)
#define SEND_FOR_STRUCT(receiver, message) SEND_BY(send_for_struct, receiver, message)
#define RESPONDS(receiver, message) SEND(receiver, responds, isobit_objc.selectors.message)

static inline objc_id open_pool(void) { return SEND(isobit_objc.pool_class, make); }

/* Releases an object, which may be nil, in a pool of its own. */
void isobit_release_objc(objc_id object);

/* Appends one line of an NSString, which may be nil: its first error, or else its first. */
void isobit_append_objc_string(char *text, size_t capacity, objc_id string);

#endif
