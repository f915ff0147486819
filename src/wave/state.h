/* A state as users keep it. docs/wave-formula.md gives the format. */
#ifndef ISOBIT_WAVE_STATE_H
#define ISOBIT_WAVE_STATE_H

#include "wave/shot.h"

/* One of a state's arrays: whole, or the slab of an axis. */
typedef struct wave_part {
    int64_t offset;
    int slab_axis;
} wave_part;

enum { WAVE_MAX_PARTS = 6 + 3 * WAVE_MAX_POLES + 12 };

/* In the order in which they are saved. Returns how many. */
int isobit_wave_list_parts(const wave_grid *grid, wave_part parts[WAVE_MAX_PARTS]);

int64_t isobit_wave_part_values(const wave_grid *grid, wave_part part);
int64_t isobit_wave_shot_values(const wave_grid *grid);

/* Where a shot's exponent lies, which its values follow. */
int64_t isobit_wave_shot_offset(const wave_grid *grid, int64_t shot);
int64_t isobit_wave_state_bytes(const wave_model *model);

/* Whether `bytes` of a saved state belong to this problem, and hold values that a run can reach.
 * The values of a resident state are left for its GPU to check. */
isobit_status isobit_wave_check_state(const wave_model *model, const void *saved, int64_t bytes);
isobit_status isobit_wave_refuse_damaged(int64_t shot);

/* These move one shot's part. Loading expects its state to be clear. */
void isobit_wave_load_state(wave_shot *shot, const void *saved);
void isobit_wave_save_state(const wave_shot *shot, void *saved);

void isobit_wave_save_header(const wave_model *model, void *saved);

#endif
