/* What the two files of row kernels share. Each does, a vector at a time, just what the reference
 * does. The lanes past a row's end are computed too, and stay zero. */
#ifndef ISOBIT_SIMD_WAVE_ROWS_H
#define ISOBIT_SIMD_WAVE_ROWS_H

#include "backends/simd/wave/stencil_ops.h"
#include "backends/simd/wave/tiles.h"

/* Columns `from` to `to` of row (i, j), in whole vectors. */
typedef struct grid_row {
    const wave_sweep *sweep;
    int64_t step, i, j, from, to;
} grid_row;

INLINE vec vflush(vec v) { return vselect(vabs(v) < vsplat(TYPED(WAVE_TINY)), vzero(), v); }

/* A filter's terms for one vector. */
typedef struct filter {
    vec gain, feed, decay;
} filter;

/* Along a row the terms change from lane to lane. `gain` is WAVE_GAIN or its inverse. */
INLINE filter load_filter(void *const terms[WAVE_FILTER_TERMS], int gain, int axis, int64_t index) {
    const real *gains = terms[gain], *feeds = terms[WAVE_FEED], *decays = terms[WAVE_DECAY];
    if (axis == 2)
        return (filter){vload(gains + index), vload(feeds + index), vload(decays + index)};
    return (filter){vsplat(gains[index]), vsplat(feeds[index]), vsplat(decays[index])};
}

INLINE vec remember(filter terms, vec x, vec memory) {
    return vflush(vfma(terms.decay, memory, terms.feed * x));
}

/* The columns whose vectors have no cell in a layer of the last axis. It may be empty. */
INLINE wave_span inner_columns(const wave_grid *grid) {
    const wave_axis *axis = &grid->axes[2];
    int64_t from = (axis->before + LANES - 1) & -LANES;
    return (wave_span){from, isobit_max(from, (axis->before + axis->model) & -LANES)};
}

/* All that follows E's curl: scattering, sources, receivers, recording and correlation.
 * For that, `old` has a row of each component from before the step. */
#define finish_row VARIANT(isobit_wave_finish_row)
void finish_row(const grid_row *row, const real *old);

#endif
