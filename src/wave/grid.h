/* Where a shot's arrays lie. The layout depends on the problem alone, so one backend can go on from
 * what another has left.
 *
 * Every grid has three axes, and rows run along the last. A 2-D model lies on axes 1 and 2, and
 * keeps components 0 of E (Ez) and 1 and 2 of H (Hx, Hy). Along an axis come the wall, the low
 * layer, the model and the high layer. Zeros surround that, as far as the stencil reaches. */
#ifndef ISOBIT_WAVE_GRID_H
#define ISOBIT_WAVE_GRID_H

#include <isobit/wave.h>
#include <stdbool.h>

#include "numerics/elements.h"
#include "runtime/sizes.h"
#include "wave/scheme.h"

#define WAVE_LIGHT_SPEED 299792458.0
#define WAVE_EPS0 8.8541878128e-12

typedef struct wave_axis {
    int64_t before, model, length; /* the model is `model` cells from index `before` */
    int64_t stride;
    /* A slab holds a value for each cell of this axis's layers. Along the axis, it leaves out
     * `gap` cells from `gap_begin` on. */
    int64_t gap_begin, gap, slab_strides[3], slab_size;
} wave_axis;

/* Sizes and offsets count elements. */
typedef struct wave_grid {
    isobit_precision precision;
    int first_axis, radius, poles;
    int electric; /* how many components E has */
    int sets;     /* of E's coefficients: one that all components share, or one each */
    wave_axis axes[3];
    int64_t element_bytes, cells, model_cells;
    int64_t pitch, origin, size; /* of a whole array; rows start on cache lines */

    /* A state is one block, with these arrays in it. Kernels count on their order: the fields and
     * the poles follow one another from its start, and so do the slabs of an axis. */
    int64_t fields[2][3];    /* [half][component] */
    int64_t memory[2][3][3]; /* [half][component][axis]: the slabs of the CPML's filters */
    int64_t polarization;    /* [pole][component] whole arrays */
    int64_t state_size;
    int64_t inverse_memory[3][3]; /* [component][axis]: slabs that only a recording has */
    int64_t recording_size;
} wave_grid;

/* For a problem whose sizes have been checked. */
wave_grid isobit_wave_lay_out(const isobit_wave_problem *problem);

/* The weight of the m-th pair of points in a staggered derivative. */
double isobit_wave_stencil(int radius, int m);

static inline bool wave_has_component(int first_axis, int half, int component) {
    return first_axis == 0 || (component == 0) == (half == WAVE_E);
}

/* Whether the component's update has a derivative along the axis. */
static inline bool wave_has_term(int first_axis, int half, int component, int axis) {
    return wave_has_component(first_axis, half, component) && axis >= first_axis &&
           axis != component;
}

static inline int wave_half_of(isobit_wave_field field) {
    return field <= ISOBIT_WAVE_FIELD_EZ ? WAVE_E : WAVE_H;
}

static inline int wave_component_of(int first_axis, isobit_wave_field field) {
    return ((int)field - ISOBIT_WAVE_FIELD_EX + first_axis) % 3;
}

static inline bool wave_in_layer(const wave_axis *axis, int64_t index) {
    return index < axis->before || index >= axis->before + axis->model;
}

/* The model's cell whose materials an index takes: edge values continue outwards. */
static inline int64_t wave_nearest_cell(const wave_axis *axis, int64_t index) {
    return isobit_clamp(index - axis->before, 0, axis->model - 1);
}

static inline int64_t wave_offset(const wave_grid *grid, int64_t i, int64_t j, int64_t k) {
    return grid->origin + i * grid->axes[0].stride + j * grid->pitch + k;
}

static inline int64_t wave_slab_offset(const wave_grid *grid, int axis, int64_t i, int64_t j,
                                       int64_t k) {
    const wave_axis *along = &grid->axes[axis];
    int64_t index = axis == 0 ? i : axis == 1 ? j : k;
    return i * along->slab_strides[0] + j * along->slab_strides[1] + k -
           (index < along->gap_begin ? 0 : along->gap * along->slab_strides[axis]);
}

/* Sizes stop growing here, so that one check at the end finds any overflow. */
#define WAVE_TOO_LARGE (INT64_C(1) << 62)

static inline int64_t wave_times(int64_t a, int64_t b) {
    return b && a > WAVE_TOO_LARGE / b ? WAVE_TOO_LARGE : a * b;
}

static inline int64_t wave_plus(int64_t a, int64_t b) {
    return a > WAVE_TOO_LARGE - b ? WAVE_TOO_LARGE : a + b;
}

/* Hands out the parts of one block. With no block it only measures, so an estimate and the
 * allocation that it predicts are the same code. */
typedef struct wave_arena {
    char *block;
    int64_t used;
} wave_arena;

static inline void *wave_carve(wave_arena *arena, int64_t count, int64_t item_bytes) {
    char *part = arena->block ? arena->block + arena->used : NULL;
    int64_t bytes = isobit_round_up(wave_times(count, item_bytes), ISOBIT_CACHE_LINE);
    arena->used = wave_plus(arena->used, bytes);
    return part;
}

#endif
