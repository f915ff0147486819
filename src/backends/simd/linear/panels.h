/* Reads any weights as panels. */
#ifndef ISOBIT_SIMD_LINEAR_PANELS_H
#define ISOBIT_SIMD_LINEAR_PANELS_H

#include "backends/simd/linear/steps.h"

#define RUN_PANEL_BYTES (PANEL_ROWS * ISOBIT_RUN * 4) /* a run of a panel, of the widest kind */

typedef struct panel_reader {
    const isobit_linear_call *call;
    const kind_kernels *kernels; /* NULL for a plain kind, */
    isobit_kind floats;          /* which is read as this one: F32, F16 or BF16 */
    gather_fn *gather;
    int64_t most_terms;    /* in a span of stored rows */
    int64_t panels_ahead;  /* how many panels are read side by side */
    uint8_t *rows, *panel; /* RUN_PANEL_BYTES each */
} panel_reader;

#define start_reader VARIANT(isobit_linear_start_reader)
#define read_panel VARIANT(isobit_linear_read_panel)

/* `scratch` has 2 RUN_PANEL_BYTES. */
panel_reader start_reader(const isobit_linear_call *call, uint8_t *scratch);

/* The panel of rows of W from `column` on, for at least the run at `start` and at most `terms`.
 * Rows outside the call's range hold anything. The span lasts until the next call. */
span read_panel(const panel_reader *reader, int64_t column, int64_t start, int64_t terms);

#endif
