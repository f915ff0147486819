/* A sweep is cut into boxes of rows, which go through several steps while they are in cache.
 *
 * Tiles span the first two axes of the model. In 3-D the second counts rows, and in 2-D the vectors
 * of a row. */
#ifndef ISOBIT_SIMD_WAVE_TILES_H
#define ISOBIT_SIMD_WAVE_TILES_H

#include "wave/sweep.h"

typedef struct wave_span {
    int64_t from, to;
} wave_span;

/* One step of H on some rows, and of E on rows that lag behind them. */
typedef struct wave_box {
    int64_t step;
    wave_span spans[2][2]; /* [half][axis] */
} wave_box;

/* The rows of both halves go in turns, so that E's finds H's in L1. `scratch` has three rows. */
typedef void wave_box_fn(const wave_sweep *sweep, const wave_box *box, void *scratch);

typedef struct wave_variant {
    int64_t lanes;
    wave_box_fn *update;
} wave_variant;

#define DECLARE_WAVE_VARIANTS(isa)                                                                 \
    extern const wave_variant isobit_wave_variant_##isa##_f32, isobit_wave_variant_##isa##_f64
DECLARE_WAVE_VARIANTS(avx512);
DECLARE_WAVE_VARIANTS(avx2);
DECLARE_WAVE_VARIANTS(neon);

typedef struct wave_tiling {
    int64_t steps;     /* that a tile goes through */
    int64_t sizes[2];  /* of a box */
    int64_t pieces[2]; /* that threads share an axis in; each is at least 2 steps skews long */
} wave_tiling;

/* How far a tile moves back along an axis with each step. */
int64_t isobit_wave_skew(const wave_grid *grid, int64_t lanes, int axis);

/* A pure function. No tiling changes a bit. */
wave_tiling isobit_wave_plan_tiles(const wave_sweep *sweep, int64_t lanes,
                                   const isobit_hardware *profile, int64_t threads);

void isobit_wave_run_tiles(const wave_sweep *sweep, const wave_variant *variant,
                           const wave_tiling *tiling, wave_team *team);

#endif
