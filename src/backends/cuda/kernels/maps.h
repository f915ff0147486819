/* What the host and maps.cuh share. */
#ifndef ISOBIT_KERNELS_MAPS_H
#define ISOBIT_KERNELS_MAPS_H

#include <stdint.h>

enum { MAP_THREADS = 256, MAP_BLOCK_BYTES = MAP_THREADS * 16 };

typedef struct map_args {
    const void *x, *exponent;
    void *y;
    int64_t count, x_step, exponent_step;
} map_args;

#endif
