/* Packed weights. The layout is the same on every machine, and only reorders bytes.
 *
 * A panel is 16 rows of W, block after block. A block's bytes from `words_begin` to `words_end` are
 * cut into words of 4, and the others into halves of 2 (or a lone byte). The unit at offset o of
 * the stored block lies at 16 o, once for each row in turn. So a vector load gives the same field
 * of neighbouring rows, and each lane can follow the order of one sum.
 *
 * The rows after the last whole panel, and kinds with no word range, stay as they are stored. */
#ifndef ISOBIT_QUANT_PACKED_H
#define ISOBIT_QUANT_PACKED_H

#include <isobit/linear.h>

#include "quant/kinds.h"

#define PANEL_ROWS INT64_C(16)

struct isobit_packed_weights {
    isobit_kind kind;
    int64_t experts, n, k;
    uint8_t *bytes;
};

static inline int64_t isobit_rows_in_panels(const isobit_kind_entry *kind, int64_t n) {
    return kind->words_end ? n / PANEL_ROWS * PANEL_ROWS : 0;
}

/* Restores the stored form of one row's blocks, from the same number of a panel's. */
void isobit_unpack_row(const isobit_kind_entry *kind, const uint8_t *panel, int64_t row,
                       int64_t blocks, uint8_t *stored);

#endif
