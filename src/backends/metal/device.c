/* Finds the GPU and its facts, and compiles for it. */
#include "backends/metal/device.h"

#include <pthread.h>

#include "backends/metal/nax.h"
#include "runtime/profile.h"

enum { FAMILY_APPLE7 = 1007, MATH_MODE_SAFE = 0, MATH_FUNCTIONS_PRECISE = 1 };

static metal_device device;

/* The list comes first: asking for the default wakes a laptop's second GPU, and gives nil in some
 * sessions without a display. Apple's chips have one GPU. */
static objc_id find_handle(void) {
    objc_id all = isobit_objc.copy_all_devices();
    objc_id first = SEND(SEND(all, first_object), retain);
    SEND(all, release);
    return first ? first : isobit_objc.create_default_device();
}

static void read_facts(void) {
    isobit_device *facts = &device.facts;
    facts->backend = ISOBIT_BACKEND_METAL;
    isobit_append_objc_string(facts->name, sizeof facts->name, SEND(device.handle, name));
    if (RESPONDS(device.handle, architecture)) /* from macOS 14 */
        isobit_append_objc_string(facts->architecture, sizeof facts->architecture,
                                  SEND(SEND(device.handle, architecture), name));
    isobit_parse_gpu_architecture(facts);
    facts->memory_bytes = isobit_profile()->memory_bytes;
    facts->working_set_bytes = (int64_t)SEND(device.handle, working_set);
    facts->threads_per_group = (int64_t)SEND_FOR_STRUCT(device.handle, max_threads).width;
    device.max_buffer_bytes = (int64_t)SEND(device.handle, max_buffer);
    device.darwin = isobit_kernel_release();
}

/* Why the GPU cannot serve, or NULL. */
static const char *open_handle(void) {
    device.handle = find_handle();
    if (!device.handle) return "Metal found no GPU";
    read_facts();
    if (!RESPONDS(device.handle, supports_family) ||
        !SEND(device.handle, supports_family, FAMILY_APPLE7))
        return "the GPU has no SIMD-group matrices, which came with the M1";
    device.queue = SEND(device.handle, new_queue);
    return device.queue ? NULL : "the GPU gave no command queue";
}

static void open_device(void) {
    if (!isobit_open_objc(device.detail, sizeof device.detail)) {
        device.failed_gates = ISOBIT_BIT(ISOBIT_GATE_LIBRARY);
        return;
    }
    objc_id pool = open_pool();
    const char *problem = open_handle();
    SEND(pool, drain);
    if (!problem) return;
    device.failed_gates = ISOBIT_BIT(ISOBIT_GATE_DEVICE);
    isobit_append(device.detail, sizeof device.detail, "%s", problem);
}

const metal_device *isobit_metal_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_device);
    return &device;
}

/* Fast math is the default, and the language's version would follow the program's SDK. */
static objc_id new_options(int major, int minor) {
    objc_id options = SEND(isobit_objc.options_class, make);
    if (RESPONDS(options, set_math_mode)) { /* from macOS 15 */
        SEND(options, set_math_mode, MATH_MODE_SAFE);
        SEND(options, set_math_functions, MATH_FUNCTIONS_PRECISE);
    } else {
        SEND(options, set_fast_math, false);
    }
    SEND(options, set_language, (uint64_t)major << 16 | (uint64_t)minor);
    return options;
}

/* A source string cannot include our files, so it is all of them in a row. */
static objc_id join(const isobit_embedded *files) {
    objc_id text = SEND(isobit_objc.string_class, string, files->texts[0]);
    for (int i = 1; i < files->count; i++) {
        objc_id next = SEND(isobit_objc.string_class, string, files->texts[i]);
        text = next ? SEND(text, append, next) : NULL;
    }
    return text;
}

objc_id isobit_metal_compile(const isobit_embedded *files, int major, int minor, char *problem,
                             size_t capacity) {
    objc_id pool = open_pool(), options = new_options(major, minor), error = NULL;
    objc_id text = join(files);
    objc_id library =
        options && text ? SEND(device.handle, new_library, text, options, &error) : NULL;
    if (!library) { /* with a library, the error holds warnings */
        isobit_append(problem, capacity, "the kernels did not compile: ");
        isobit_append_objc_string(problem, capacity, SEND(error, description));
    }
    SEND(options, release);
    SEND(pool, drain);
    return library;
}

objc_id isobit_metal_build_pipeline(objc_id library, const char *function, char *problem,
                                    size_t capacity) {
    objc_id pool = open_pool(), error = NULL;
    objc_id kernel = SEND(library, new_function, SEND(isobit_objc.string_class, string, function));
    objc_id pipeline = kernel ? SEND(device.handle, new_pipeline, kernel, &error) : NULL;
    if (!pipeline) {
        isobit_append(problem, capacity, "no pipeline for %s: %s", function,
                      kernel ? "" : "the library lacks it");
        isobit_append_objc_string(problem, capacity, SEND(error, description));
    } else if (SEND(pipeline, pipeline_lanes) != GPU_LANES ||
               SEND(pipeline, pipeline_threads) < GPU_THREADS) {
        isobit_append(problem, capacity, "%s cannot have %d threads in groups of %d", function,
                      GPU_THREADS, GPU_LANES);
        SEND(pipeline, release);
        pipeline = NULL;
    }
    SEND(kernel, release);
    SEND(pool, drain);
    return pipeline;
}
