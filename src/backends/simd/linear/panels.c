#include "backends/simd/linear/panels.h"

/* A kind without kernels is widened before it is gathered. */
static int64_t gathered_bytes(const isobit_kind_entry *kind, int64_t terms) {
    return kind->words_end ? isobit_kind_bytes(kind, terms) : terms * F32_BYTES;
}

panel_reader start_reader(const isobit_linear_call *call, uint8_t *scratch) {
#define KERNELS_ROW(kind, ...) [ISOBIT_KIND_##kind] = &KERNELS_OF(kind),
    static const kind_kernels *const coded[] = {ISOBIT_CODED_KINDS(KERNELS_ROW)};
    const isobit_kind_entry *kind = call->kind;
    panel_reader reader = {call, NULL, ISOBIT_KIND_F32,    gather_singles,
                           0,    1,    PACKED_AHEAD_BYTES, scratch};
    if (kind->split) {
        reader.kernels = coded[kind->id];
        reader.gather = reader.kernels->gather;
    } else if (kind->words_end && kind->block_bytes == 2) {
        reader.floats = kind->id;
        reader.gather = gather_halves;
    }
    reader.run_bytes = PANEL_ROWS * gathered_bytes(kind, ISOBIT_RUN);
    return reader;
}

/* Brings stored rows to what `gather` takes, in the reader's own memory, with zeros for the rest.
 */
static void convert_rows(const panel_reader *reader, const uint8_t *stored, int64_t rows,
                         int64_t terms, int64_t pitch) {
    const isobit_kind_entry *kind = reader->call->kind;
    for (int64_t i = 0; i < rows; i++, stored += reader->call->row_bytes) {
        void *to = reader->rows + i * pitch;
        if (kind->words_end)
            memcpy(to, stored, (size_t)pitch);
        else
            kind->widen(stored, terms, to);
    }
    memset(reader->rows + rows * pitch, 0, (size_t)((PANEL_ROWS - rows) * pitch));
}

span read_panel(const panel_reader *reader, int64_t column, int64_t start, int64_t terms,
                uint8_t *panel) {
    const isobit_linear_call *call = reader->call;
    const isobit_kind_entry *kind = call->kind;
    const uint8_t *first = call->weights + column * call->row_bytes;
    int64_t offset = isobit_kind_bytes(kind, start);
    if (column < call->rows_in_panels) return packed_panel(reader, column, start, terms);
    int64_t rows = isobit_min(PANEL_ROWS, call->end - column);
    int64_t blocks = terms >> __builtin_ctzll((uint64_t)kind->block_values);
    if (kind->words_end && rows == PANEL_ROWS) {
        reader->gather(first + offset, call->row_bytes, blocks, panel);
    } else {
        int64_t pitch = gathered_bytes(kind, terms);
        convert_rows(reader, first + offset, rows, terms, pitch);
        reader->gather(reader->rows, pitch, blocks, panel);
    }
    return (span){panel, stored_ahead(reader, column, start), terms};
}
