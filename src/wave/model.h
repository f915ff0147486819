/* A checked problem with its coefficients. */
#ifndef ISOBIT_WAVE_MODEL_H
#define ISOBIT_WAVE_MODEL_H

#include "wave/sweep.h"

/* With substeps, a current is interpolated from this many samples either side of the nearest. */
enum { WAVE_REACH = 8, WAVE_TAPS = 2 * WAVE_REACH + 1 };

typedef struct wave_model {
    isobit_wave_problem problem;
    wave_grid grid;
    wave_medium medium;
    double max_step;
    double *taps;           /* [substep][WAVE_TAPS] */
    int64_t *distinct_rows; /* those that the medium's `row_offsets` lead to */
} wave_model;

static inline double wave_step(const isobit_wave_problem *p) { return p->dt / (double)p->substeps; }

/* The volts a metre that an unscaled field of 1 stands for. */
static inline double wave_field_unit(const isobit_wave_problem *p) {
    return wave_step(p) / (WAVE_EPS0 * (p->spacing[0] * p->spacing[1]));
}

static inline double wave_snapshot_unit(const isobit_wave_problem *p, int half) {
    return wave_field_unit(p) * (half == WAVE_H ? WAVE_ADMITTANCE : 1);
}

/* Conductivity times this is the loss that a step adds to eps_r. */
static inline double wave_loss_unit(const isobit_wave_problem *p) {
    return wave_step(p) / (2 * WAVE_EPS0);
}

/* A layer's sigma over its peak, at a depth from 0 to 1. */
static inline double wave_sigma_profile(const isobit_wave_problem *p, double depth) {
    return p->layers_inside ? (depth * depth) * (depth * depth) : depth * depth;
}

/* Of one of the caller's arrays of a half's materials. */
static inline int64_t wave_material_bytes(const wave_model *model, int half) {
    return wave_given_sets(&model->problem, half) * model->grid.model_cells *
           model->grid.element_bytes;
}

/* How many half cells deep in a layer an index lies, or half a cell on from it. Not positive
 * outside the layers. */
int64_t isobit_wave_layer_depth(const wave_model *model, int axis, int64_t index, bool between);

/* A whole array for each set of a half's coefficients, as its components see them. */
void isobit_wave_carve_sets(const wave_grid *grid, int half, wave_arena *arena, void *arrays[3]);

/* Given the problem and the grid, these place and then compute the rest of the model. */
void isobit_wave_carve_model(wave_model *model, wave_arena *arena);
void isobit_wave_build_model(wave_model *model, isobit_context *context);

/* All of that but the whole arrays, which come first in the block. */
void isobit_wave_build_tables(wave_model *model);

#endif
