/* Copies blocks of A and B to the layouts that the register tiles read fastest. */
#include "backends/simd/gemm/routes.h"

/* Rows are taken a few at a time, so that the reads run along memory and each panel gets several
 * adjacent lines: panels are a power of two apart, and so share cache sets. */
static void copy_rows(real *to, const real *b, int64_t b_row, int64_t depth, int64_t columns) {
    enum { BAND = 8 };
    int64_t whole = columns / PANEL * PANEL;
    for (int64_t start = 0; start < depth; start += BAND) {
        int64_t end = isobit_min(start + BAND, depth);
        for (int64_t j = 0; j < whole; j += PANEL) {
            for (int64_t l = start; l < end; l++) {
                __builtin_prefetch(b + (l + BAND) * b_row + j);
                UNROLL_BY(v, PANEL, LANES) {
                    vstore(to + j * depth + l * PANEL + v, vload(b + l * b_row + j + v));
                }
            }
        }
    }
    for (int64_t j = whole; j < columns; j += LANES)
        for (int64_t l = 0; l < depth; l++)
            vstore(to + whole * depth + l * PANEL + (j - whole),
                   vload_part(b + l * b_row + j, isobit_min(LANES, columns - j)));
}

static void transpose_columns(real *to, const real *b, int64_t b_column, int64_t depth) {
    int64_t l = 0;
    for (; l + CHUNK <= depth; l += CHUNK) {
        vec rows[CHUNK];
        vload_transposed(b + l, b_column, rows);
        UNROLL(c, CHUNK) { vstore(to + (l + c) * PANEL, rows[c]); }
        UNROLL(c, LANES * CHUNK / LINE) { /* the next vector's columns */
            int64_t column = LANES + l % LINE / CHUNK * (LANES * CHUNK / LINE) + c;
            __builtin_prefetch(b + column * b_column + l);
        }
    }
    for (; l < depth; l++) vstore(to + l * PANEL, vgather(b + l, b_column));
}

static void gather_columns(real *to, const real *b, int64_t b_row, int64_t b_column, int64_t depth,
                           int64_t columns) {
    for (int64_t l = 0; l < depth; l++) {
        vstore(to + l * PANEL, vzero());
        for (int64_t j = 0; j < columns; j++) to[l * PANEL + j] = b[l * b_row + j * b_column];
    }
}

void pack_panels(real *to, const real *b, int64_t b_row, int64_t b_column, int64_t depth,
                 int64_t columns) {
    if (b_column == 1) {
        copy_rows(to, b, b_row, depth, columns);
        return;
    }
    for (int64_t j = 0; j < columns; j += LANES) {
        real *place = to + isobit_packed_offset(0, depth, j, 0, PANEL);
        int64_t count = isobit_min(LANES, columns - j);
        if (b_row == 1 && count == LANES)
            transpose_columns(place, b + j * b_column, b_column, depth);
        else
            gather_columns(place, b + j * b_column, b_row, b_column, depth, count);
    }
}

void pack_strips(real *to, const real *a, int64_t a_row, int64_t a_column, int64_t rows,
                 int64_t depth) {
    enum { BAND = 16 };
    for (int64_t start = 0; start < depth; start += BAND) {
        int64_t end = isobit_min(start + BAND, depth);
        for (int64_t i = 0, height = 0; i < rows; i += height) {
            height = strip_height(rows - i);
            real *place = to + i * depth + start * height;
            const real *from = a + i * a_row + start * a_column;
            for (int64_t l = start; l < end; l++, place += height, from += a_column) {
                if (a_row == 1 && height == TILE_ROWS) {
                    __builtin_prefetch(from + 2 * LINE);
                    __builtin_memcpy(place, from, TILE_ROWS * sizeof(real));
                } else {
                    for (int64_t r = 0; r < height; r++) place[r] = from[r * a_row];
                }
            }
        }
    }
}
