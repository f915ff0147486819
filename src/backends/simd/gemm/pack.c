/* Copies blocks of A and B to the layouts that the register tiles read fastest. */
#include "backends/simd/gemm/routes.h"
#if ISOBIT_IS_COMPLEX
#include "backends/simd/gemm/complex_lanes.h"
#endif

INLINE void copy_vector(element *to, const element *from) {
    vstore((real *)to, vload((const real *)from));
}

/* Rows are taken a few at a time, so that the reads run along memory and each panel gets several
 * adjacent lines: panels are a power of two apart, and so share cache sets. */
static __attribute__((noinline)) void copy_panels(element *to, const element *b, int64_t b_row,
                                                  int64_t depth, int64_t columns) {
    enum { BAND = 8 };
    for (int64_t start = 0; start < depth; start += BAND) {
        int64_t end = isobit_min(start + BAND, depth);
        for (int64_t j = 0; j < columns; j += PANEL) {
            const element *from = b + start * b_row + j;
            element *place = to + j * depth + start * PANEL;
            KEEP_ROLLED
            for (int64_t l = start; l < end; l++, from += b_row, place += PANEL) {
                __builtin_prefetch(from + BAND * b_row);
                UNROLL_BY(v, PANEL, PER_VECTOR) {
                    copy_vector(place + v, from + v);
                }
            }
        }
    }
}

#if ISOBIT_IS_COMPLEX
static void transpose_columns(element *to, const element *b, int64_t b_column, int64_t depth) {
    const lane_offsets columns = spread_lanes(b_column, PER_VECTOR);
    int64_t l = 0;
    for (; l + PER_LINE <= depth; l += PER_LINE) {
        vec rows[PER_LINE];
        load_line_across(b + l, &columns, rows);
        UNROLL(c, PER_LINE) vstore((real *)(to + (l + c) * PANEL), rows[c]);
        UNROLL(j, PER_VECTOR) __builtin_prefetch(b + PER_VECTOR * b_column + l + columns.at[j]);
    }
    for (; l < depth; l++) vstore((real *)(to + l * PANEL), load_across(b + l, &columns));
}

static void gather_columns(element *to, const element *b, int64_t b_row, int64_t b_column,
                           int64_t depth, int64_t count) {
    const lane_offsets columns = spread_lanes(b_column, count);
    KEEP_ROLLED
    for (int64_t l = 0; l < depth; l++)
        vstore((real *)(to + l * PANEL), load_across(b + l * b_row, &columns));
}
#else
static __attribute__((noinline)) void transpose_columns(element *to, const element *b,
                                                        int64_t b_column, int64_t depth) {
    enum { FETCHES = PER_VECTOR * CHUNK / PANEL }; /* at each step, of the next vector's columns */
    int64_t l = 0;
    for (; l + CHUNK <= depth; l += CHUNK) {
        vec rows[CHUNK];
        vload_transposed(b + l, b_column, rows);
        UNROLL(c, CHUNK) {
            vstore(to + (l + c) * PANEL, rows[c]);
        }
        const element *next = b + (PER_VECTOR + (l & (PANEL - 1)) / CHUNK * FETCHES) * b_column + l;
        UNROLL(c, FETCHES) {
            __builtin_prefetch(next + c * b_column);
        }
    }
    for (; l < depth; l++) vstore(to + l * PANEL, vgather(b + l, b_column));
}

static void gather_columns(element *to, const element *b, int64_t b_row, int64_t b_column,
                           int64_t depth, int64_t columns) {
    KEEP_ROLLED
    for (int64_t l = 0; l < depth; l++, b += b_row) {
        vec row = vzero();
        UNROLL(j, PER_VECTOR) {
            if (j >= columns) break;
            row[j] = b[j * b_column];
        }
        vstore(to + l * PANEL, row);
    }
}
#endif

void pack_panels(element *to, const element *b, int64_t b_row, int64_t b_column, int64_t depth,
                 int64_t columns) {
    int64_t j = b_column == 1 ? columns & -PANEL : 0;
    if (j) copy_panels(to, b, b_row, depth, j);
    for (; j < columns; j += PER_VECTOR) {
        element *place = to + (j & -PANEL) * depth + (j & (PANEL - 1));
        int64_t count = isobit_min(PER_VECTOR, columns - j);
        if (b_column == 1) {
            KEEP_ROLLED
            for (int64_t l = 0; l < depth; l++)
                vstore((real *)(place + l * PANEL),
                       vload_part((const real *)(b + l * b_row + j), PARTS * count));
        } else if (b_row == 1 && count == PER_VECTOR) {
            transpose_columns(place, b + j * b_column, b_column, depth);
        } else {
            gather_columns(place, b + j * b_column, b_row, b_column, depth, count);
        }
    }
}

void pack_strips(element *to, const element *a, int64_t a_row, int64_t a_column, int64_t rows,
                 int64_t depth) {
    enum { BAND = 8, ROWS_AHEAD = 4 };
    if (a_column == 1) {
        for (int64_t i = 0; i < rows; i++, to += depth + PANEL, a += a_row) {
            int64_t l = 0;
            for (; l + PANEL <= depth; l += PANEL) {
                __builtin_prefetch(a + ROWS_AHEAD * a_row + l);
                UNROLL_BY(v, PANEL, PER_VECTOR) {
                    copy_vector(to + l + v, a + l + v);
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
            element *place = to + i * (depth + PANEL) + start * height;
            const element *from = a + i * a_row + start * a_column;
            if (a_row == 1 && height == STRIP_ROWS && terms == BAND) {
                UNROLL(l, BAND) {
                    __builtin_prefetch(from + (l + BAND) * a_column);
                    __builtin_memcpy(place + l * STRIP_ROWS, from + l * a_column,
                                     STRIP_ROWS * sizeof(element));
                }
                continue;
            }
            for (int64_t l = 0; l < terms; l++) {
                UNROLL(r, STRIP_ROWS) {
                    if (r < height) place[l * height + r] = from[l * a_column + r * a_row];
                }
            }
        }
    }
}
