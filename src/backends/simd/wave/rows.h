/* What the files of row kernels share. Each does, a vector at a time, just what the reference
 * does. The lanes past a row's end are computed too, and stay zero. */
#ifndef ISOBIT_SIMD_WAVE_ROWS_H
#define ISOBIT_SIMD_WAVE_ROWS_H

#include "backends/simd/wave/stencil_ops.h"
#include "backends/simd/wave/tiles.h"
#include "numerics/vector/half.h"

/* Columns `from` to `to` of row (i, j), in whole vectors. */
typedef struct grid_row {
    const wave_sweep *sweep;
    int64_t step, i, j, from, to;
} grid_row;

INLINE vec vflush(vec v) { return vselect(vabs(v) < vsplat(TYPED(WAVE_TINY)), vzero(), v); }

#define EACH_VECTOR(k, row) for (int64_t k = (row)->from, end = (row)->to; (k) < end; (k) += LANES)

INLINE vec load_frame(const char *frame, int64_t k, bool bf16) {
    return bf16 ? vload_bf16(frame + 2 * k) : vload((const real *)frame + k);
}

INLINE real *row_in(void *array, const grid_row *row) {
    return (real *)array + wave_offset(row->sweep->grid, row->i, row->j, 0);
}

INLINE real *field_row(const grid_row *row, int half, int64_t c) {
    return row_in(row->sweep->state, row) + row->sweep->grid->fields[half][c];
}

INLINE const real *medium_row(const void *array, const grid_row *row) {
    return (const real *)array +
           wave_medium_row(row->sweep->grid, row->sweep->medium, row->i, row->j);
}

/* In the frame of so many steps before the row's. */
INLINE char *frame_row(const grid_row *row, const wave_frames *frames, int64_t ago, int half,
                       int64_t c) {
    const wave_grid *grid = row->sweep->grid;
    return wave_in_frame(grid, frames, row->step - ago, half, (int)c,
                         wave_offset(grid, row->i, row->j, 0));
}

/* Whether the set has a point in rows `from` to `to` of the row's plane. */
INLINE bool has_points(const wave_points *set, const grid_row *row, int64_t from, int64_t to) {
    int64_t plane = row->i * row->sweep->grid->axes[1].length;
    return set->first[plane + from] != set->first[plane + to];
}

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

/* The parts of that which H has too. */
#define emit_row VARIANT(isobit_wave_emit_row)
#define sample_row VARIANT(isobit_wave_sample_row)
#define record_row VARIANT(isobit_wave_record_row)
void emit_row(const grid_row *row, int half);
void sample_row(const grid_row *row, int half);
void record_row(const grid_row *row, int half);

/* Notes E at the resistors of some rows, before their step. */
#define hold_resistors VARIANT(isobit_wave_hold_resistors)
void hold_resistors(grid_row row, wave_span rows);

INLINE bool has_magnetic_work(const wave_sweep *sweep) {
    return sweep->medium->magnetic_retain[2] || sweep->emitters->magnetic ||
           sweep->listeners->magnetic || sweep->plain.magnetic || sweep->recording.magnetic ||
           sweep->incident.magnetic || sweep->forward.magnetic;
}

/* All that comes before and after H's curl, for some rows of a plane. */
#define prepare_h VARIANT(isobit_wave_prepare_h)
#define finish_h VARIANT(isobit_wave_finish_h)
void prepare_h(grid_row row, wave_span rows);
void finish_h(grid_row row, wave_span rows);

#endif
