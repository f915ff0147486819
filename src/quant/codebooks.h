/* The tables that codes index. */
#ifndef ISOBIT_QUANT_CODEBOOKS_H
#define ISOBIT_QUANT_CODEBOOKS_H

#include <stdint.h>

extern const int8_t isobit_iq4_values[16];
extern const int8_t isobit_fp4_values[16]; /* twice the E2M1 numbers */

/* A row is a short vector. Each `bits` bits of it, from the lowest, choose one column's level.
 * A spare row follows the last, and `levels` is padded, for vector loads. */
typedef struct isobit_grid {
    const uint16_t *rows;
    int bits;
    int8_t levels[16];
} isobit_grid;

extern const isobit_grid isobit_iq1_grid, isobit_iq2_xxs_grid, isobit_iq2_xs_grid,
    isobit_iq2_s_grid, isobit_iq3_xxs_grid, isobit_iq3_s_grid;

static inline int grid_value(const isobit_grid *grid, int row, int column) {
    return grid->levels[grid->rows[row] >> grid->bits * column & ((1 << grid->bits) - 1)];
}

#endif
