/* Copies blocks of A and B to the layouts that the register tiles read fastest. */
#include "backends/simd/gemm/routes.h"

/* Rows are taken a few at a time, so that the reads run along memory and each panel gets several
 * adjacent lines: panels are a power of two apart, and so share cache sets. */
static __attribute__((noinline)) void copy_panels(real *to, const real *b, int64_t b_row,
                                                  int64_t depth, int64_t columns) {
    enum { BAND = 8 };
    for (int64_t start = 0; start < depth; start += BAND) {
        int64_t end = isobit_min(start + BAND, depth);
        for (int64_t j = 0; j < columns; j += PANEL) {
            const real *from = b + start * b_row + j;
            real *place = to + j * depth + start * PANEL;
            KEEP_ROLLED
            for (int64_t l = start; l < end; l++, from += b_row, place += PANEL) {
                __builtin_prefetch(from + BAND * b_row);
                UNROLL_BY(v, PANEL, LANES) {
                    vstore(place + v, vload(from + v));
                }
            }
        }
    }
}

static __attribute__((noinline)) void transpose_columns(real *to, const real *b, int64_t b_column,
                                                        int64_t depth) {
    enum { FETCHES = LANES * CHUNK / LINE }; /* at each step, of the next vector's columns */
    int64_t l = 0;
    for (; l + CHUNK <= depth; l += CHUNK) {
        vec rows[CHUNK];
        vload_transposed(b + l, b_column, rows);
        UNROLL(c, CHUNK) {
            vstore(to + (l + c) * PANEL, rows[c]);
        }
        const real *next = b + (LANES + (l & (LINE - 1)) / CHUNK * FETCHES) * b_column + l;
        UNROLL(c, FETCHES) {
            __builtin_prefetch(next + c * b_column);
        }
    }
    for (; l < depth; l++) vstore(to + l * PANEL, vgather(b + l, b_column));
}

static void gather_columns(real *to, const real *b, int64_t b_row, int64_t b_column, int64_t depth,
                           int64_t columns) {
    KEEP_ROLLED
    for (int64_t l = 0; l < depth; l++, b += b_row) {
        vec row = vzero();
        UNROLL(j, LANES) {
            if (j >= columns) break;
            row[j] = b[j * b_column];
        }
        vstore(to + l * PANEL, row);
    }
}

void pack_panels(real *to, const real *b, int64_t b_row, int64_t b_column, int64_t depth,
                 int64_t columns) {
    int64_t j = b_column == 1 ? columns & -PANEL : 0;
    if (j) copy_panels(to, b, b_row, depth, j);
    for (; j < columns; j += LANES) {
        real *place = to + (j & -PANEL) * depth + (j & (PANEL - 1));
        int64_t count = isobit_min(LANES, columns - j);
        if (b_column == 1) {
            KEEP_ROLLED
            for (int64_t l = 0; l < depth; l++)
                vstore(place + l * PANEL, vload_part(b + l * b_row + j, count));
        } else if (b_row == 1 && count == LANES) {
            transpose_columns(place, b + j * b_column, b_column, depth);
        } else {
            gather_columns(place, b + j * b_column, b_row, b_column, depth, count);
        }
    }
}

void pack_strips(real *to, const real *a, int64_t a_row, int64_t a_column, int64_t rows,
                 int64_t depth) {
    enum { BAND = 8, ROWS_AHEAD = 4 };
    if (a_column == 1) {
        for (int64_t i = 0; i < rows; i++, to += depth + LINE, a += a_row) {
            int64_t l = 0;
            for (; l + LINE <= depth; l += LINE) {
                __builtin_prefetch(a + ROWS_AHEAD * a_row + l);
                UNROLL_BY(v, LINE, LANES) {
                    vstore(to + l + v, vload(a + l + v));
                }
            }
            for (; l < depth; l++) to[l] = a[l];
        }
        return;
    }
    for (int64_t start = 0; start < depth; start += BAND) {
        int64_t terms = isobit_min(BAND, depth - start);
        for (int64_t i = 0, height = 0; i < rows; i += height) {
            height = strip_height(rows - i);
            real *place = to + i * (depth + LINE) + start * height;
            const real *from = a + i * a_row + start * a_column;
            if (a_row == 1 && height == TILE_ROWS && terms == BAND) {
                UNROLL(l, BAND) {
                    __builtin_prefetch(from + (l + BAND) * a_column);
                    __builtin_memcpy(place + l * TILE_ROWS, from + l * a_column,
                                     TILE_ROWS * sizeof(real));
                }
                continue;
            }
            for (int64_t l = 0; l < terms; l++) {
                UNROLL(r, TILE_ROWS) {
                    if (r < height) place[l * height + r] = from[l * a_column + r * a_row];
                }
            }
        }
    }
}
