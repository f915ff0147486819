/* Delivers complex sums from memory, to any band and strides of C. */
#include "backends/simd/gemm/complex_lanes.h"
#include "backends/simd/gemm/complex_tile.h"

INLINE void load_sums(tile one, const element *sums, int64_t sums_row) {
    UNROLL(part, PARTS) one[part * STRIP_ROWS][0] = vload((const real *)sums + part * sums_row);
}

/* Only a C has columns apart, so this is the last step. */
INLINE void emit_apart(tile one, int64_t count, const destination *to, int64_t row,
                       int64_t column) {
    element *out = to->out + row * to->out_row + column * to->out_column, values[PER_VECTOR] = {0};
    const lane_offsets columns = spread_lanes(to->out_column, count);
    if (to->earlier)
        add_to_sums(1, 1, PARTS * count, one, to->earlier + row * to->earlier_row + column,
                    to->earlier_row);
    if (to->beta != 0 || to->product->beta_imaginary != 0)
        vstore((real *)values, load_across(out, &columns));
    finish_complex_tile(1, 1, LANES, one, to->product, values, 0);
    vstore((real *)values, one[0][0]);
    for (int64_t j = 0; j < count; j++) out[j * to->out_column] = values[j];
}

void emit_sums(const destination *to, int64_t first, const element *sums, int64_t sums_row,
               int64_t rows, int64_t columns) {
    const destination d = *to; /* a copy cannot alias the stores */
    for (int64_t i = 0; i < rows; i++, sums += sums_row) {
        int64_t end = isobit_min(columns, i + d.high + 1 - first);
        for (int64_t j = isobit_max(0, i + d.low - first); j < end; j += PER_VECTOR) {
            const int64_t count = isobit_min(PER_VECTOR, end - j);
            tile one;
            load_sums(one, sums + j, sums_row);
            if (d.out_column != 1)
                emit_apart(one, count, &d, i, first + j);
            else if (count == PER_VECTOR)
                emit_tile(1, 1, LANES, one, &d, i, first + j);
            else
                emit_tile(1, 1, PARTS * count, one, &d, i, first + j);
        }
    }
}
