/* A state as users keep it. docs/wave-formula.md gives the format. */
#ifndef ISOBIT_WAVE_STATE_H
#define ISOBIT_WAVE_STATE_H

#include "wave/shot.h"

int64_t isobit_wave_state_bytes(const wave_model *model);

/* Whether `bytes` of a saved state belong to this problem, and hold values that a run can reach. */
isobit_status isobit_wave_check_state(const wave_model *model, const void *saved, int64_t bytes);

/* These move the lane's shot. Loading expects the lane's state to be clear. */
void isobit_wave_load_state(wave_lane *lane, const void *saved);
void isobit_wave_save_state(const wave_lane *lane, void *saved);

void isobit_wave_save_header(const wave_model *model, void *saved);

#endif
