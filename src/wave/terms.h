/* Changes of the materials on their way to the grid, and gradients on their way back. */
#ifndef ISOBIT_WAVE_TERMS_H
#define ISOBIT_WAVE_TERMS_H

#include "wave/model.h"

enum { WAVE_PARAMETERS = 5 };

/* Arrays in the shapes of those of a problem, each of which may be NULL. */
typedef union wave_directions {
    struct {
        void *eps_r, *sigma, *mu_r, *pole_strengths, *currents;
    };
    void *all[WAVE_PARAMETERS]; /* the materials by WAVE_BY_EPS and so on, and then the currents */
} wave_directions;

static inline int64_t wave_parameter_bytes(const wave_model *model, int parameter) {
    const isobit_wave_problem *p = &model->problem;
    if (parameter > WAVE_BY_POLE) return p->shots * p->sources * p->nt * model->grid.element_bytes;
    return wave_material_bytes(model, parameter == WAVE_BY_MU ? WAVE_H : WAVE_E) *
           (parameter == WAVE_BY_POLE ? p->poles : 1);
}

/* The materials that a pass has terms for, beyond eps_r and sigma. */
typedef struct wave_extras {
    bool mu_r, poles;
} wave_extras;

static inline wave_extras wave_extras_of(wave_directions directions) {
    return (wave_extras){directions.mu_r, directions.pole_strengths};
}

/* Terms for scattering, and for sums. The memories are carved apart, since they belong to a field's
 * state. */
wave_terms isobit_wave_carve_terms(const wave_grid *grid, wave_extras extras, wave_arena *arena);
void isobit_wave_carve_memories(const wave_grid *grid, wave_extras extras, wave_terms *terms,
                                wave_arena *arena);

/* factor 2^exponent, as two factors, since it may be past the range of a double. */
void isobit_wave_split_scale(double factor, int exponent, double factors[2]);

/* Brings the changes onto the components as the materials get there, times 2^exponent. */
void isobit_wave_spread(const wave_model *model, wave_directions changes, int exponent,
                        const wave_terms *terms, isobit_context *context);

/* The transpose of that, in the gradients' units. It is rounded to the precision, and then added to
 * those of the gradients that are set. */
void isobit_wave_fold(const wave_model *model, const wave_terms *sums, int exponent,
                      wave_directions gradients, isobit_context *context);

#endif
