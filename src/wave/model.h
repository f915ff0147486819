/* A checked problem with its coefficients, and the ways between the model's cells and the grid. */
#ifndef ISOBIT_WAVE_MODEL_H
#define ISOBIT_WAVE_MODEL_H

#include "wave/sweep.h"

/* With substeps, a current is interpolated from this many samples either side of the nearest. */
enum { WAVE_REACH = 8, WAVE_TAPS = 2 * WAVE_REACH + 1 };

typedef struct wave_model {
    isobit_wave_problem problem;
    wave_grid grid;
    wave_medium medium;
    double *taps; /* [substep][WAVE_TAPS] */
} wave_model;

static inline double wave_step(const isobit_wave_problem *p) { return p->dt / (double)p->substeps; }

/* The volts a metre that an unscaled field of 1 stands for. */
static inline double wave_field_unit(const isobit_wave_problem *p) {
    return wave_step(p) / (WAVE_EPS0 * (p->spacing[0] * p->spacing[1]));
}

static inline double wave_snapshot_unit(const isobit_wave_problem *p, int half) {
    return wave_field_unit(p) * (half == WAVE_H ? WAVE_EPS0 * WAVE_LIGHT_SPEED : 1);
}

/* Conductivity times this is the loss that a step adds to eps_r. */
static inline double wave_loss_unit(const isobit_wave_problem *p) {
    return wave_step(p) / (2 * WAVE_EPS0);
}

/* A whole array for each set of E's coefficients, as the three components see them. */
void isobit_wave_carve_sets(const wave_grid *grid, wave_arena *arena, void *arrays[3]);

/* Given the problem and the grid, these place and then compute the rest of the model. */
void isobit_wave_carve_model(wave_model *model, wave_arena *arena);
void isobit_wave_build_model(wave_model *model, isobit_context *context);

/* All of that but the whole arrays, which come first in the block. */
void isobit_wave_build_tables(wave_model *model);

/* factor 2^exponent, as two factors, since it may be past the range of a double. */
void isobit_wave_split_scale(double factor, int exponent, double factors[2]);

/* Brings a value for each cell onto E's components as eps_r gets there, times factor 2^exponent.
 * NULL gives zeros. */
void isobit_wave_spread(const wave_grid *grid, const void *cells, double factor, int exponent,
                        void *const arrays[3], isobit_context *context);

/* The transpose of that, rounded to the grid's precision and then added to `cells`. */
void isobit_wave_fold(const wave_grid *grid, void *const arrays[3], double factor, int exponent,
                      void *cells, isobit_context *context);

#endif
