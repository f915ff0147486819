/* Checks on a problem, and what a run derives from it. */
#ifndef ISOBIT_WAVE_PROBLEM_H
#define ISOBIT_WAVE_PROBLEM_H

#include "wave/model.h"

#define WAVE_MAX_SUBSTEPS 4096
#define WAVE_MAX_SIGNAL 1e100 /* for currents, weights and changes */
#define REFUSE(...) ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, __VA_ARGS__)

/* Copies the caller's struct, and checks all that needs no array. */
isobit_status isobit_wave_check_sizes(const isobit_wave_problem *given, isobit_wave_problem *own);

/* Then checks the arrays, and fills in the substeps and the layers' coefficients. */
isobit_status isobit_wave_check_arrays(isobit_wave_problem *own, isobit_wave_details *details);

/* An array to check, of the problem's precision. It may be NULL if it is optional or empty. */
typedef struct wave_array {
    const char *name;
    const void *data;
    bool optional;
    int rank;
    int64_t shape[5];
} wave_array;

/* An optional array in the shape of a material, WAVE_BY_EPS to WAVE_BY_POLE. */
wave_array isobit_wave_model_array(const isobit_wave_problem *problem, const char *name,
                                   const void *data, int material);

/* Names the first element outside `allowed`. `found`, which may be NULL, gets the extremes if there
 * is an element. */
isobit_status isobit_wave_check_values(isobit_precision precision, wave_array array,
                                       wave_range allowed, wave_range *found);

/* The same for an array that may be on a GPU. */
isobit_status isobit_wave_check_anywhere(const isobit_wave_problem *problem, wave_array array,
                                         wave_range allowed, wave_range *found);

/* On the GPU of any resident array. With no cell, `found` is from infinity to minus infinity. */
isobit_status isobit_wave_scan(const isobit_wave_problem *problem, const wave_scan *scan,
                               wave_range *found);

isobit_status isobit_wave_check_field(const isobit_wave_problem *problem, const char *name,
                                      int64_t index, isobit_wave_field field);

/* Fills in `own`'s substeps and layers, and the details but for the state's size. */
isobit_status isobit_wave_derive(isobit_wave_problem *own, wave_range eps_r, wave_range mu_r,
                                 isobit_wave_details *details);

/* Fills in the details that say how far a run can be trusted. */
isobit_status isobit_wave_judge(const wave_model *model, isobit_wave_details *details);

/* The backward pass is the transpose only for points where no axis is stretched. */
isobit_status isobit_wave_check_unstretched(const wave_model *model);

#endif
