/* What the host and the kernels agree on. It is C, and also in each kernel library. It cannot
 * include maps/formulas.h, so that comes before it. */
#ifndef ISOBIT_METAL_ARGUMENTS_H
#define ISOBIT_METAL_ARGUMENTS_H

enum {
    GPU_LANES = 32,
    GPU_THREADS = 4 * GPU_LANES, /* of every threadgroup */
    GPU_TILE = 64,               /* a threadgroup's rows and columns of C */
    GPU_TERM_STEP = 32
};

/* The host pads the operands with zeros, so that no kernel has an edge. A is a list of panels of
 * TILE x terms, B of panels of terms x TILE, and C of tiles; each is stored by rows. */
typedef struct metal_gemm_arguments {
    unsigned int first_tile;     /* of this launch */
    unsigned int rows, columns;  /* of tiles, in one member of the batch */
    unsigned int terms;          /* a multiple of GPU_TERM_STEP */
    unsigned int a_step, b_step; /* in panels, from one member to the next */
} metal_gemm_arguments;

/* The values of `formula` below. */
#define GPU_MAP_NUMBER(MEMBER, ...) GPU_##MEMBER,
enum { ISOBIT_GPU_MAPS(GPU_MAP_NUMBER) GPU_POW };

enum { GPU_ERF_TERMS = 7, GPU_LOG_ERFC_TERMS = 8 };

typedef struct metal_map_arguments {
    unsigned int first_group; /* of this launch */
    unsigned int count, formula, exponent_step;
    float erf[GPU_ERF_TERMS], log_erfc[GPU_LOG_ERFC_TERMS]; /* from maps/constants.h */
} metal_map_arguments;

#endif
