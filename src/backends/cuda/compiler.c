#include "backends/cuda/compiler.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/libraries.h"
#include "runtime/digest.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

#define KERNELS "backends/cuda/kernels/"
enum { MAX_TARGETS = 128 };

/* No contraction, no flushing, and real division and square roots. */
static const char options[][40] = {"--fmad=false",
                                   "--ftz=false",
                                   "--prec-div=true",
                                   "--prec-sqrt=true",
                                   "--std=c++17",
                                   "--device-int128",
                                   "--device-as-default-execution-space"};

/* The GPU's own, or else the first of its major version, or 0. A target in between may be an
 * embedded GPU's (sm_87, sm_101), whose code runs on no other. */
static int best_target(const isobit_nvrtc_api *api, int architecture) {
    int count = 0, targets[MAX_TARGETS], best = 0;
    if (api->nvrtcGetNumSupportedArchs(&count) || count > MAX_TARGETS ||
        api->nvrtcGetSupportedArchs(targets))
        return 0;
    for (int i = 0; i < count; i++)
        if ((targets[i] == architecture || targets[i] == architecture / 10 * 10) &&
            targets[i] > best)
            best = targets[i];
    return best;
}

/* NVRTC opens its built-ins by name at its first compilation. The wheel of 13.0 has no run path, so
 * the loader finds them only if they are open already. */
static void open_builtins(const isobit_compiler *it) {
    char folder[PATH_MAX], file[64];
    snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", it->major, it->minor);
    if (isobit_folder_of((void *)it->api.nvrtcVersion, folder, sizeof folder))
        isobit_open_library_under(folder, file);
}

isobit_status isobit_open_compiler(int toolkit, int architecture, isobit_compiler *it) {
    static const char *const names[] = {NVRTC_FUNCTIONS(FUNCTION_NAME) NULL};
    int newest = (int)isobit_min(toolkit, ISOBIT_NEWEST_TOOLKIT);
    isobit_set_error("no libnvrtc.so.%d: install NVRTC, as with `pip install isobit[cuda%d]`",
                     newest, newest);
    for (int major = newest; major >= ISOBIT_OLDEST_TOOLKIT; major--) {
        it->library = isobit_open_toolkit_library("nvrtc", major);
        if (!it->library || isobit_bind_symbols(it->library, names, &it->api) ||
            it->api.nvrtcVersion(&it->major, &it->minor))
            continue;
        it->target = best_target(&it->api, architecture);
        if (it->target) {
            open_builtins(it);
            return ISOBIT_OK;
        }
        isobit_set_error("NVRTC %d.%d cannot compile for sm_%d", it->major, it->minor,
                         architecture);
    }
    return ISOBIT_ERROR_BACKEND;
}

static int find_source(const char *name, const char *ending) {
    size_t folder = strlen(KERNELS), length = strlen(name);
    for (int i = 0; i < isobit_cuda_sources.count; i++) {
        const char *path = isobit_cuda_sources.names[i];
        if (strncmp(path, KERNELS, folder) == 0 && strncmp(path + folder, name, length) == 0 &&
            strcmp(path + folder + length, ending) == 0)
            return i;
    }
    return -1;
}

int isobit_find_module(const char *name) { return find_source(name, ".cu"); }

/* NVRTC has no standard headers, so standard.cuh stands in for each. */
static int create_program(const isobit_nvrtc_api *api, int module, void **program) {
    static const char *const standard[] = {"float.h", "math.h", "stdbool.h", "stdint.h",
                                           "string.h"};
    const isobit_embedded *all = &isobit_cuda_sources;
    size_t capacity = (size_t)all->count + ISOBIT_COUNT(standard);
    const char **names = malloc(2 * capacity * sizeof *names);
    if (!names) return ISOBIT_NVRTC_ERROR_OUT_OF_MEMORY;
    const char **texts = names + capacity;
    int count = 0;
    for (int i = 0; i < ISOBIT_COUNT(standard); i++)
        names[count] = standard[i], texts[count++] = all->texts[find_source("standard", ".cuh")];
    for (int i = 0; i < all->count; i++)
        if (i != module) names[count] = all->names[i], texts[count++] = all->texts[i];
    int error = api->nvrtcCreateProgram(program, all->texts[module],
                                        all->names[module] + strlen(KERNELS), count, texts, names);
    free(names);
    return error;
}

isobit_status isobit_compile_module(const isobit_compiler *it, int module, const char *option,
                                    void **program) {
    char target[32];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d", it->target);
    const char *all[ISOBIT_COUNT(options) + 2] = {target};
    int count = 1;
    for (int i = 0; i < ISOBIT_COUNT(options); i++) all[count++] = options[i];
    if (option) all[count++] = option;

    *program = NULL;
    int error = create_program(&it->api, module, program);
    if (!error) error = it->api.nvrtcCompileProgram(*program, count, all);
    if (!error) return ISOBIT_OK;
    if (error == ISOBIT_NVRTC_ERROR_OUT_OF_MEMORY)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory to compile a kernel");
    size_t bytes = 0;
    char *log =
        *program && !it->api.nvrtcGetProgramLogSize(*program, &bytes) ? calloc(bytes + 1, 1) : NULL;
    if (log) it->api.nvrtcGetProgramLog(*program, log);
    isobit_set_error("NVRTC %d.%d did not compile %s (error %d): %.200s", it->major, it->minor,
                     isobit_cuda_sources.names[module] + strlen(KERNELS), error, log ? log : "");
    free(log);
    return ISOBIT_ERROR_BACKEND;
}

/* A cached file is the cubin and then this. A file that fails it is compiled anew. */
typedef struct seal {
    char format[16];
    uint64_t digest;
} seal;

static seal seal_for(const void *image, int64_t bytes) {
    return (seal){"isobit-cubin 1", isobit_digest(image, bytes)};
}

/* The name holds all that the code depends on. */
static bool find_cached(const isobit_compiler *it, int module, char path[PATH_MAX]) {
    char name[256];
    snprintf(name, sizeof name, "kernels/%s-%016" PRIx64 "-nvrtc%d.%d-sm_%d/%sbin",
             isobit_cuda_sources.digest, isobit_digest(options, sizeof options), it->major,
             it->minor, it->target, isobit_cuda_sources.names[module] + strlen(KERNELS));
    return isobit_user_path("XDG_CACHE_HOME", ".cache", name, path, PATH_MAX);
}

static char *read_cached(const char *path) {
    const uint8_t *file = NULL;
    int64_t size = 0;
    if (isobit_map_file(path, &file, &size)) return NULL;
    int64_t bytes = size - (int64_t)sizeof(seal);
    char *image = bytes > 0 ? malloc((size_t)size) : NULL;
    if (image) memcpy(image, file, (size_t)size);
    isobit_unmap_file(file, size);
    if (!image) return NULL;
    seal expected = seal_for(image, bytes);
    if (memcmp(image + bytes, &expected, sizeof expected) == 0) return image;
    free(image);
    return NULL;
}

static isobit_status take_image(const isobit_nvrtc_api *api, void *program, char **image,
                                size_t *bytes) {
    *image = api->nvrtcGetCUBINSize(program, bytes) ? NULL : malloc(*bytes + sizeof(seal));
    if (*image && api->nvrtcGetCUBIN(program, *image) == 0) return ISOBIT_OK;
    free(*image);
    *image = NULL;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for a compiled kernel");
}

isobit_status isobit_module_image(const isobit_compiler *it, int module, char **image) {
    char path[PATH_MAX];
    bool has_cache = find_cached(it, module, path);
    *image = has_cache ? read_cached(path) : NULL;
    if (*image) return ISOBIT_OK;

    void *program = NULL;
    size_t bytes = 0;
    isobit_status status = isobit_compile_module(it, module, NULL, &program);
    if (!status) status = take_image(&it->api, program, image, &bytes);
    if (program) it->api.nvrtcDestroyProgram(&program);
    if (status || !has_cache) return status;
    seal made = seal_for(*image, (int64_t)bytes);
    memcpy(*image + bytes, &made, sizeof made);
    isobit_publish_file(path, *image,
                        (int64_t)(bytes + sizeof made)); /* a cache may be read-only */
    return ISOBIT_OK;
}
