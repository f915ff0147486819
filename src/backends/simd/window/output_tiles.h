/* GEMM's register tile with outputs in its lanes. Its rows are broadcast from a staged image: each
 * from a corner of its own, plus an offset for each term. */
#ifndef ISOBIT_SIMD_WINDOW_OUTPUT_TILES_H
#define ISOBIT_SIMD_WINDOW_OUTPUT_TILES_H

#include "backends/simd/gemm/tile.h"

/* A run of them is 128 KiB, and stays in L2. */
#define BLOCK_OUTPUTS (512 / (int64_t)sizeof(real))

/* One run of some pixels against a block of outputs. */
typedef struct output_run {
    const int64_t *offsets;
    const real *weights; /* packed as GEMM's B */
    int64_t length, outputs, pitch;
    bool is_first;
    const char *ahead; /* the next run's weights, fetched at `pace` bytes for every four terms */
    int64_t pace;
} output_run;

/* Sets or adds to `pitch` totals for each pixel. It may go on for up to TILE_ROWS more corners. */
#define add_output_run VARIANT(isobit_window_add_output_run)
void add_output_run(output_run at, const char *const *corners, int64_t pixels, real *totals);

#endif
