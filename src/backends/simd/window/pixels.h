/* What the routes with pixels in their lanes share. A band of rows is copied once for each column
 * of the window, shifted by that much and with zeros for padding. Every term of the band's sums is
 * then one stretch of memory, in the order of the results. */
#ifndef ISOBIT_SIMD_WINDOW_PIXELS_H
#define ISOBIT_SIMD_WINDOW_PIXELS_H

#include "backends/simd/gemm/routes.h"
#include "backends/simd/window/routes.h"

/* Along an axis of `size` pixels, place q reads q * stride + shift + t * step, for t below `taps`.
 */
typedef struct walk {
    int64_t size, places, stride, taps, shift, step;
} walk;

/* A member is one group of one image: some planes of sources, which give some of targets. A unit
 * of work is a band of a few members, for a block of their targets. */
typedef struct banding {
    walk down, across;
    int64_t members, sources, targets;
    int64_t band_rows, bands, unit_members, block_targets, blocks, units, task_units;
    int64_t phases, extra_rows; /* rows of a band's copies: modulo the stride, and below it */
    int64_t copy_length, source_length; /* of one copy, and of all those of a plane */
} banding;

typedef struct band {
    int64_t member, members, row, rows, target, targets;
} band;

#define cut_bands VARIANT(isobit_window_cut_bands)
#define stage_band VARIANT(isobit_window_stage_band)
#define multiply_pixels VARIANT(isobit_window_multiply_pixels)

/* Fills in all but the first two lines. */
void cut_bands(banding *it, int64_t threads);

INLINE band band_of(const banding *it, int64_t unit) {
    int64_t target = unit % it->blocks * it->block_targets;
    int64_t row = unit / it->blocks % it->bands * it->band_rows;
    int64_t member = unit / it->blocks / it->bands * it->unit_members;
    return (band){member, isobit_min(it->unit_members, it->members - member),
                  row,    isobit_min(it->band_rows, it->down.places - row),
                  target, isobit_min(it->block_targets, it->targets - target)};
}

/* With room for a tile to read past the last copy. */
INLINE int64_t staged_elements(const banding *it) {
    return it->unit_members * it->sources * it->source_length + TILE_COLUMNS;
}

void stage_band(const banding *it, const real *planes, const band *own, real *to);

/* In bytes from a plane's first copy. */
INLINE int64_t tap_offset(const banding *it, int64_t down, int64_t across) {
    int64_t row = down * it->down.step;
    return (int64_t)sizeof(real) *
           ((across * it->phases + row % it->down.stride) * it->copy_length +
            row / it->down.stride * it->across.places);
}

/* The pixels of the next tile, when so many are left. The last few are evened out. */
INLINE int64_t tile_pixels(int64_t left) {
    int64_t vectors = isobit_divide_up(left, LANES);
    return isobit_min(left,
                      LANES * isobit_divide_up(vectors, isobit_divide_up(vectors, TILE_VECTORS)));
}

typedef struct pixel_rows {
    real *first;
    int64_t pitch;
} pixel_rows;

/* One run of some targets' sums, over a tile's pixels. */
typedef struct pixel_run {
    const char *staged;
    const int64_t *offsets;
    const real *weights; /* adjacent for each target */
    int64_t length, weights_pitch, targets, pixels;
    int addend_count;
    pixel_rows addends[2], out; /* the sums are added to each addend in turn */
    const real *bias;           /* if set, it is added last, and NaN is made canonical */
    int64_t bias_step;
} pixel_run;

void multiply_pixels(const pixel_run *it);

#endif
