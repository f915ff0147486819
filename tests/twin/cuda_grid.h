/* Between the twin's CUDA kernels and the stand-in driver that launches them. */
#ifndef ISOBIT_TESTS_TWIN_CUDA_GRID_H
#define ISOBIT_TESTS_TWIN_CUDA_GRID_H

#include "block.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct twin_kernel {
    const char *module, *name;
    unsigned threads;
    size_t args_size;
    void (*body)(const void *args);
    struct twin_kernel *next;
} twin_kernel;

/* Every kernel of every module. */
extern twin_kernel *twin_kernels;

/* Of the running block. */
extern unsigned twin_block_index, twin_block_count;
extern int twin_architecture;

#ifdef __cplusplus
}
#endif

#endif
