/* A sweep is cut into time-skewed tiles: blocks of rows that go through several steps while they
 * are in cache, moving back by the stencil's reach with each.
 *
 * Tiles span the first two axes of the model. In 3-D the second counts rows, and in 2-D the vectors
 * of a row. */
#ifndef ISOBIT_SIMD_WAVE_TILES_H
#define ISOBIT_SIMD_WAVE_TILES_H

#include "wave/sweep.h"

typedef struct wave_span {
    int64_t from, to;
} wave_span;

/* One step of a tile: of H on some rows, and of E on rows that lag behind them. */
typedef struct wave_tile_step {
    int64_t step;
    wave_span spans[2][2]; /* [half][axis] */
} wave_tile_step;

/* `scratch` has room for three rows. */
typedef void wave_tile_step_fn(const wave_sweep *sweep, const wave_tile_step *tile, void *scratch);

typedef struct wave_tile_kernel {
    int64_t lanes;
    wave_tile_step_fn *update;
} wave_tile_kernel;

/* A sweep, with one variant's kernel. */
void isobit_wave_run_tiles(const wave_sweep *sweep, const wave_tile_kernel *kernel,
                           isobit_context *context);

typedef struct wave_tile_axis {
    int64_t extent, size; /* of the grid, and of a tile */
    int64_t lag, lead;    /* of E's edge from H's, where that falls and where it rises with time */
    int64_t skew;         /* their sum: how far an edge moves with a step */
    int64_t layers[2];    /* at its ends */
    /* The threads' pieces. Cuts are evenly spaced, and at least twice as far apart as an edge
     * moves. */
    int64_t pieces, first_cut, last_cut;
} wave_tile_axis;

/* Returns the most steps that a tile goes through at once. A pure function, and no choice of its
 * changes a bit. */
int64_t isobit_wave_plan_tiles(const wave_sweep *sweep, int64_t lanes,
                               const isobit_hardware *profile, int64_t threads,
                               wave_tile_axis axes[2]);

#endif
