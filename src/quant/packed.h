/* Packed weights. On the host, the layout is the same on every machine, and only reorders bytes.
 *
 * A panel is 16 rows of W, block after block. A block's bytes from `words_begin` to `words_end` are
 * cut into words of 4, and the others into halves of 2 (or a lone byte). The unit at offset o of
 * the stored block lies at 16 o, once for each row in turn. So a vector load gives the same field
 * of neighbouring rows, and each lane can follow the order of one sum.
 *
 * The rows after the last whole panel, and kinds with no word range, stay as they are stored.
 *
 * On a GPU, a kind of codes with GPU kernels of its own lies in the strips of
 * backends/cuda/kernels/linear.h, and any other as it is stored. */
#ifndef ISOBIT_QUANT_PACKED_H
#define ISOBIT_QUANT_PACKED_H

#include <isobit/cuda.h>
#include <isobit/linear.h>

#include "dense/product.h"
#include "quant/kinds.h"

#define PANEL_ROWS INT64_C(16)

struct isobit_packed_weights {
    isobit_kind kind;
    int64_t experts, n, k;
    uint8_t *bytes;
    isobit_buffer *resident; /* that holds the bytes, or NULL on the host */
};

static inline int64_t isobit_rows_in_panels(const isobit_kind_entry *kind, int64_t n) {
    return kind->words_end ? n / PANEL_ROWS * PANEL_ROWS : 0;
}

static inline bool isobit_has_strips(const isobit_kind_entry *kind) {
#define OR_IS(name) || kind->id == ISOBIT_KIND_##name
    return false ISOBIT_STRIP_KINDS(OR_IS);
#undef OR_IS
}

static inline int64_t isobit_strip_row_bytes(const isobit_kind_entry *kind, int64_t k) {
    return isobit_divide_up(k, ISOBIT_RUN) *
           isobit_round_up(isobit_kind_bytes(kind, ISOBIT_RUN), 4);
}

/* The size of one matrix that was packed on a GPU. */
static inline int64_t isobit_resident_bytes(const isobit_kind_entry *kind, int64_t n, int64_t k) {
    return isobit_has_strips(kind)
               ? isobit_round_up(n, PANEL_ROWS) * isobit_strip_row_bytes(kind, k)
               : n * isobit_kind_bytes(kind, k);
}

/* From PANEL_ROWS stored rows that follow each other. */
void isobit_pack_panel(const isobit_kind_entry *kind, const uint8_t *stored, int64_t row_bytes,
                       uint8_t *panel);

/* Restores the stored form of one row's blocks, from the same number of a panel's. */
void isobit_unpack_row(const isobit_kind_entry *kind, const uint8_t *panel, int64_t row,
                       int64_t blocks, uint8_t *stored);

#endif
