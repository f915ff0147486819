/* Where a shot's arrays lie. The layout depends on the problem alone, so one backend can go on from
 * what another has left.
 *
 * Every grid has three axes, and rows run along the last. A 2-D model lies on axes 1 and 2, and
 * its z is component 0: TM keeps that of E and the other two of H, and TE the reverse. Along an
 * axis come the wall, the low layer, the model and the high layer. Zeros surround that, as far as
 * the stencil reaches. */
#ifndef ISOBIT_WAVE_GRID_H
#define ISOBIT_WAVE_GRID_H

#include <isobit/wave.h>
#include <stdbool.h>

#include "numerics/elements.h"
#include "runtime/sizes.h"
#include "wave/scheme.h"

#define WAVE_LIGHT_SPEED 299792458.0
#define WAVE_EPS0 8.8541878128e-12
#define WAVE_ADMITTANCE (WAVE_EPS0 * WAVE_LIGHT_SPEED) /* of free space */
#define WAVE_STEP_MARGIN (1 - 0x1p-21) /* covers the rounding of the coefficients to f32 */

typedef enum wave_mode { WAVE_3D, WAVE_TM, WAVE_TE } wave_mode;

typedef struct wave_axis {
    int64_t before, model, length; /* `model` cells from index `before` are in no layer */
    int64_t first_cell, cells;     /* the indices that the caller's arrays cover */
    int64_t stride;
    /* A slab holds a value for each cell of this axis's layers. Along the axis, it leaves out
     * `gap` cells from `gap_begin` on. */
    int64_t gap_begin, gap, slab_strides[3], slab_size;
} wave_axis;

/* Sizes and offsets count elements. */
typedef struct wave_grid {
    isobit_precision precision;
    wave_mode mode;
    int first_axis, radius, poles;
    int electric;       /* how many components E has */
    int sets;           /* of E's coefficients: one that all components share, or one each */
    bool averaged;      /* whether E's are means of two nodes */
    bool per_component; /* whether the caller's materials are */
    bool mirrored;      /* whether stencils could reach through a conductor: see mirrors.h */
    wave_axis axes[3];
    int64_t element_bytes, cells, model_cells;
    int64_t pitch, origin, size; /* of a whole array; rows start on cache lines */

    /* A state is one block, with these arrays in it. Kernels count on their order: the fields and
     * the poles follow one another from its start, and so do the slabs of an axis. */
    int64_t fields[2][3];    /* [half][component] */
    int64_t memory[2][3][3]; /* [half][component][axis]: the slabs of the CPML's filters */
    int64_t polarization;    /* [pole][component] whole arrays */
    int64_t state_size;
    int64_t inverse_memory[2][3][3]; /* likewise: slabs that only a recording has, E's first */
    int64_t recording_size, magnetic_recording_size; /* of E alone, and with H */
} wave_grid;

/* For a problem whose sizes have been checked. */
wave_grid isobit_wave_lay_out(const isobit_wave_problem *problem);

/* The weight of the m-th pair of points in a staggered derivative. */
double isobit_wave_stencil(int radius, int m);

static inline int wave_first_component(wave_mode mode, int half) {
    return mode == (half == WAVE_E ? WAVE_TE : WAVE_TM);
}

static inline int wave_components(wave_mode mode, int half) {
    return mode == WAVE_3D ? 3 : 1 + wave_first_component(mode, half);
}

static inline bool wave_has_component(wave_mode mode, int half, int component) {
    return mode == WAVE_3D || (component > 0) == wave_first_component(mode, half);
}

#define WAVE_EACH_COMPONENT(grid, half, c)                                                         \
    for (int c = wave_first_component((grid)->mode, half); /* NOLINT(*-macro-parentheses) */       \
         (c) < 3 && wave_has_component((grid)->mode, half, c); (c)++)

/* Whether the component's update has a derivative along the axis. */
static inline bool wave_has_term(wave_mode mode, int half, int component, int axis) {
    return wave_has_component(mode, half, component) && axis >= (mode != WAVE_3D) &&
           axis != component;
}

/* Whether the component lies half a cell beyond its node along the axis. */
static inline bool wave_is_between(int half, int component, int axis) {
    return (axis == component) == (half == WAVE_E);
}

static inline wave_mode wave_mode_of(const isobit_wave_problem *p) {
    return p->axes == 3 ? WAVE_3D : p->te ? WAVE_TE : WAVE_TM;
}

/* How many values for each cell the caller's arrays of a half's materials have. */
static inline int wave_given_sets(const isobit_wave_problem *p, int half) {
    return p->per_component ? wave_components(wave_mode_of(p), half) : 1;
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
    return isobit_clamp(index - axis->first_cell, 0, axis->cells - 1);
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

static inline int64_t wave_recording_size(const wave_grid *grid, bool magnetic) {
    return magnetic ? grid->magnetic_recording_size : grid->recording_size;
}

/* Sizes stop growing here, so that one check at the end finds any overflow. */
#define WAVE_TOO_LARGE (INT64_C(1) << 62)

static inline int64_t wave_times(int64_t a, int64_t b) {
    return b > 0 && a > WAVE_TOO_LARGE / b ? WAVE_TOO_LARGE : a * b;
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
