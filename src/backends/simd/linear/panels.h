/* Reads any weights as panels. */
#ifndef ISOBIT_SIMD_LINEAR_PANELS_H
#define ISOBIT_SIMD_LINEAR_PANELS_H

#include "backends/simd/linear/steps.h"

#define PACKED_AHEAD_BYTES 2304 /* for each of STREAMS: a block of Q4_K; more would crowd L1 */
#define STORED_SPAN_BYTES (STREAMS * ISOBIT_RUN * PANEL_ROWS * F32_BYTES)

typedef struct panel_reader {
    const isobit_linear_call *call;
    const kind_kernels *kernels; /* NULL for a plain kind, */
    isobit_kind floats;          /* which is read as this one: F32, F16 or BF16 */
    gather_fn *gather;
    int64_t run_bytes;    /* of a panel, as it is read */
    int64_t panels_ahead; /* from a panel to the one that takes its place in the next pass */
    int64_t bytes_ahead;  /* of packed weights, from what is read to what is fetched */
    uint8_t *rows;        /* STORED_SPAN_BYTES */
} panel_reader;

#define start_reader VARIANT(isobit_linear_start_reader)
#define read_panel VARIANT(isobit_linear_read_panel)

panel_reader start_reader(const isobit_linear_call *call, uint8_t *scratch);

/* `terms` of the panel of rows of W from `column` on. Stored rows are gathered in `panel`, up to
 * STREAMS runs at a time; those outside the call's range hold anything. */
span read_panel(const panel_reader *reader, int64_t column, int64_t start, int64_t terms,
                uint8_t *panel);

/* As `read_panel`, for a panel that is packed. */
INLINE span packed_panel(const panel_reader *reader, int64_t column, int64_t start, int64_t terms) {
    const isobit_linear_call *call = reader->call;
    const uint8_t *bytes = call->weights + column * call->row_bytes +
                           PANEL_ROWS * isobit_kind_bytes(call->kind, start);
    return (span){bytes, bytes + reader->bytes_ahead, terms};
}

/* What to fetch while the run at `start` of stored rows is read. They are read side by side, too
 * briefly each for the CPU's own prefetcher; so the panel that comes next is fetched in STREAMS
 * stretches of memory, one for each run in turn. */
INLINE const uint8_t *stored_ahead(const panel_reader *reader, int64_t column, int64_t start) {
    const isobit_linear_call *call = reader->call;
    int64_t run = start / ISOBIT_RUN, whole = call->k / (STREAMS * ISOBIT_RUN);
    if (run < whole * STREAMS) run = run % STREAMS * whole + run / STREAMS;
    return call->weights + (column + PANEL_ROWS * reader->panels_ahead) * call->row_bytes +
           PANEL_ROWS * isobit_kind_bytes(call->kind, run * ISOBIT_RUN);
}

#endif
