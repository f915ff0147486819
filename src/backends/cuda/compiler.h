/* Turns a file of kernels/ into machine code with NVRTC, and keeps that on disk. */
#ifndef ISOBIT_BACKENDS_CUDA_COMPILER_H
#define ISOBIT_BACKENDS_CUDA_COMPILER_H

#include <isobit/core.h>
#include <stdbool.h>

#include "backends/cuda/api.h"
#include "runtime/embedded.h"

extern const isobit_embedded isobit_cuda_sources;

typedef struct isobit_compiler {
    void *library;
    isobit_nvrtc_api api;
    int major, minor;
    int target; /* 90 for sm_90 */
} isobit_compiler;

/* Opens the newest NVRTC up to the major version `toolkit` whose code runs on `architecture`. */
isobit_status isobit_open_compiler(int toolkit, int architecture, isobit_compiler *compiler);

/* The index among the sources of kernels/NAME.cu, or -1. */
int isobit_find_module(const char *name);

/* Compiles a module with the options that the bits depend on, and `option` if that is not NULL.
 * Whatever the status, a program that is not NULL is the caller's to destroy. */
isobit_status isobit_compile_module(const isobit_compiler *compiler, int module, const char *option,
                                    void **program);

/* A module's cubin, from the cache or else compiled and stored there. Release it with free. */
isobit_status isobit_module_image(const isobit_compiler *compiler, int module, char **image);

#endif
