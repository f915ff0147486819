/* The way from the caller's cells to the grid, a row of doubles at a time. */
#ifndef ISOBIT_WAVE_ROWS_H
#define ISOBIT_WAVE_ROWS_H

#include "wave/sweep.h"

/* Calls `visit` for each of `planes` times `rows` rows, on the call's threads. */
typedef void wave_visit_fn(const void *job, int64_t i, int64_t j, double *scratch);
void isobit_wave_visit_rows(const wave_grid *grid, wave_visit_fn *visit, const void *job,
                            int64_t planes, int64_t rows, isobit_context *context);

/* How many of a half's components have coefficients of their own, from its first on. */
static inline int wave_sets(const wave_grid *grid, int half) {
    return half == WAVE_E ? grid->sets : wave_components(grid->mode, WAVE_H);
}

#define WAVE_EACH_SET(grid, half, c)                                                               \
    for (int c = wave_first_component((grid)->mode, half); /* NOLINT(*-macro-parentheses) */       \
         (c) < wave_first_component((grid)->mode, half) + wave_sets(grid, half); (c)++)

/* Has a bit for each axis along which a component takes the mean of a node and the next. */
static inline unsigned wave_means(const wave_grid *grid, int half, int c) {
    if (grid->per_component) return 0;
    if (half == WAVE_E) return grid->averaged ? 1U << c : 0;
    return (grid->first_axis ? 6U : 7U) & ~(1U << c);
}

/* Where a component's values start in one of the caller's arrays. */
static inline int64_t wave_given_offset(const wave_grid *grid, int half, int c) {
    return grid->per_component ? (c - wave_first_component(grid->mode, half)) * grid->model_cells
                               : 0;
}

/* The first of the cells that row (i, j) takes its values from. */
static inline int64_t wave_given_row(const wave_grid *grid, int64_t i, int64_t j) {
    const wave_axis *axes = grid->axes;
    return (wave_nearest_cell(&axes[0], i) * axes[1].cells + wave_nearest_cell(&axes[1], j)) *
           axes[2].cells;
}

#define WAVE_FLAGS ((isobit_precision)0) /* as a precision: bytes, which read as 0 or 1 */

/* Row (i, j) of a material, as a component sees it. NULL gives zeros. It needs a row of scratch
 * after `row` for each of the first two axes that it takes a mean along. */
void isobit_wave_read_row(const wave_grid *grid, isobit_precision precision, const void *material,
                          int half, int c, int64_t i, int64_t j, double *row);

/* Rounds a row into a whole array, and clears its padding. */
void isobit_wave_write_row(const wave_grid *grid, const double *row, void *array, int64_t at);

#endif
