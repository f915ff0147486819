/* A call's arrays that are on a GPU. The host reads copies of those that describe the survey. */
#ifndef ISOBIT_WAVE_RESIDENT_H
#define ISOBIT_WAVE_RESIDENT_H

#include "wave/model.h"

enum { WAVE_MAX_COPIES = 9 }; /* seven of a problem's, the change of the currents, the weights */

typedef struct wave_inputs {
    isobit_place place;
    int count;
    void *copies[WAVE_MAX_COPIES];
} wave_inputs;

/* Takes note of where an array is. It may be NULL. */
isobit_status isobit_wave_locate(wave_inputs *inputs, const char *name, const void *data,
                                 int64_t bytes);

/* The same, and if it is on a GPU, points `data` to a copy. */
isobit_status isobit_wave_fetch(wave_inputs *inputs, const char *name, const void **data,
                                int64_t bytes);

/* Fetches all of a problem's arrays but those with a value for each cell, which stay in place. */
isobit_status isobit_wave_fetch_problem(wave_inputs *inputs, wave_model *model);

void isobit_wave_release_inputs(wave_inputs *inputs);

/* Copies to the host from either place. */
isobit_status isobit_wave_read(void *to, const void *from, int64_t bytes);

#endif
