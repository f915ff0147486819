/* A stand-in for NVRTC, built as libnvrtc.so.13. Its "cubin" names the target and the module, for
 * the stand-in driver. With STAND_IN_BROKEN set to a module's file name, that fails to compile. Its
 * version is 13.99, so that its output never shares a real one's place in a cache. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in/cuda.h"

enum { INVALID_OPTION = 5, COMPILATION_FAILED = 6, TEXT_BYTES = 128 };

static const int targets[] = {75, 80, 86, 89, 90, 100, 101, 120};
static const char failure[] = "planted error";

int nvrtcVersion(int *major, int *minor) {
    *major = 13, *minor = 99;
    return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
    *count = sizeof targets / sizeof *targets;
    return 0;
}

int nvrtcGetSupportedArchs(int *architectures) {
    memcpy(architectures, targets, sizeof targets);
    return 0;
}

typedef struct program {
    char name[TEXT_BYTES / 2], image[TEXT_BYTES];
} program;

int nvrtcCreateProgram(void **handle, const char *text, const char *name, int header_count,
                       const char *const *header_texts, const char *const *header_names) {
    for (int i = 0; i < header_count; i++)
        if (!*header_texts[i] || !*header_names[i]) abort();
    program *it = calloc(1, sizeof *it);
    if (!it || !*text) abort();
    snprintf(it->name, sizeof it->name, "%s", name);
    *handle = it;
    return 0;
}

int nvrtcCompileProgram(void *handle, int option_count, const char *const *options) {
    program *it = handle;
    const char *target = NULL, *broken = getenv("STAND_IN_BROKEN");
    for (int i = 0; i < option_count; i++)
        if (strstr(options[i], "--gpu-architecture=")) target = strchr(options[i], '=') + 1;
    if (!target) return INVALID_OPTION;
    if (broken && strcmp(broken, it->name) == 0) return COMPILATION_FAILED;
    snprintf(it->image, sizeof it->image, "stand-in cubin %.16s %s", target, it->name);
    return 0;
}

int nvrtcGetProgramLogSize(void *handle, size_t *bytes) {
    *bytes = handle ? sizeof failure : 0;
    return 0;
}

int nvrtcGetProgramLog(void *handle, char *log) {
    if (handle) memcpy(log, failure, sizeof failure);
    return 0;
}

int nvrtcGetCUBINSize(void *handle, size_t *bytes) {
    *bytes = strlen(((program *)handle)->image) + 1;
    return 0;
}

int nvrtcGetCUBIN(void *handle, char *image) {
    const program *it = handle;
    memcpy(image, it->image, strlen(it->image) + 1);
    return 0;
}

int nvrtcDestroyProgram(void **handle) {
    free(*handle);
    *handle = NULL;
    return 0;
}
