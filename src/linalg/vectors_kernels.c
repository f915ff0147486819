/* The kernels that linalg/vectors.h declares. */
#include "linalg/vectors.h"
#include "numerics/vector/bits.h"
#include "numerics/vector/elements.h"

/* These two fix bits. A sum is cut into blocks whose chains have CHAIN_LENGTH terms at most, and
 * the blocks are added pairwise. One sum alone is spread over SPREAD lines, to hide the latency. */
#define CHAIN_LENGTH 64
#define SPREAD (4 / PARTS)

#define PANEL_VECTORS 4
#define ALIGNING_PAYS (16 * PER_VECTOR)

/* How many elements to do apart, so that the stores to the rest of y do not straddle lines. */
INLINE int64_t unaligned_head(int64_t n, const element *y) {
    return n < ALIGNING_PAYS ? 0 : (int64_t)(-(uintptr_t)y % sizeof(vec) / sizeof(element));
}

/* Runs step(arguments, i, count) over n elements, of which those at y are written. */
#define FOR_VECTORS(n, y, step, ...)                                                               \
    do {                                                                                           \
        int64_t at = unaligned_head(n, y);                                                         \
        if (at) step(__VA_ARGS__, 0, at);                                                          \
        for (; at + 2 * PER_VECTOR <= (n); at += 2 * PER_VECTOR) {                                 \
            step(__VA_ARGS__, at, PER_VECTOR);                                                     \
            step(__VA_ARGS__, at + PER_VECTOR, PER_VECTOR);                                        \
        }                                                                                          \
        if (at + PER_VECTOR <= (n)) step(__VA_ARGS__, at, PER_VECTOR), at += PER_VECTOR;           \
        if (at < (n)) step(__VA_ARGS__, at, (n)-at);                                               \
    } while (0)

INLINE void add_columns_at(int columns, const multiplier by[], const element *a, int64_t leading,
                           element *y, int64_t i, int64_t count) {
    vec sum = vload_elements(y + i, count);
    UNROLL(c, columns) {
        sum = vadd_product(sum, by[c], vload_elements(a + c * leading + i, count));
    }
    vstore_elements(y + i, sum, count);
}

void VARIANT(isobit_add_scaled)(int64_t n, element alpha, const element *x, element *y) {
    const multiplier by = vmultiplier(alpha);
    FOR_VECTORS(n, y, add_columns_at, 1, &by, x, 0, y);
}

INLINE void scale_at(multiplier by, element *x, int64_t i, int64_t count) {
    vstore_elements(x + i, vtimes(by, vload_elements(x + i, count)), count);
}

void VARIANT(isobit_scale_vector)(int64_t n, element alpha, element *x) {
    const multiplier by = vmultiplier(alpha);
    FOR_VECTORS(n, x, scale_at, by, x);
}

INLINE void swap_at(element *x, element *y, int64_t i, int64_t count) {
    vec from_x = vload_elements(x + i, count), from_y = vload_elements(y + i, count);
    vstore_elements(x + i, from_y, count);
    vstore_elements(y + i, from_x, count);
}

void VARIANT(isobit_swap_vectors)(int64_t n, element *x, element *y) {
    FOR_VECTORS(n, y, swap_at, x, y);
}

/* Where to cut a sum of more than one block. */
INLINE int64_t first_half(int64_t n, int64_t block) { return (n + block) / (2 * block) * block; }

/* Adds up to a line of the terms x y, or with `squares` of (scale x)^2. */
INLINE void add_terms(line_sum *sum, const element *x, const element *y, int64_t count,
                      bool squares, real scale) {
    UNROLL(v, LINE_VECTORS) {
        vec from_x = vload_elements(x + v * PER_VECTOR, count - v * PER_VECTOR);
        if (squares) {
            if (scale != 1) from_x *= vsplat(scale);
            sum->straight[v] = vfma(from_x, from_x, sum->straight[v]);
        } else {
            add_to_line(sum, v, from_x, vload_elements(y + v * PER_VECTOR, count - v * PER_VECTOR));
        }
    }
}

INLINE line_sum sum_block(int64_t n, const element *x, const element *y, bool squares, real scale) {
    enum { MOST = 4 };
    const int spread = squares ? MOST : SPREAD;
    line_sum sums[MOST] = {0};
    int64_t i = 0;
    if (n >= 2 * spread * PER_LINE) {
        for (; i + spread * PER_LINE <= n; i += spread * PER_LINE) {
            UNROLL(s, spread) {
                add_terms(&sums[s], x + i + s * PER_LINE, y + i + s * PER_LINE, PER_LINE, squares,
                          scale);
            }
        }
        UNROLL(v, LINE_VECTORS) {
            sums[0].straight[v] += sums[1].straight[v];
            sums[0].crossed[v] += sums[1].crossed[v];
            if (spread == MOST) sums[0].straight[v] += sums[2].straight[v] + sums[3].straight[v];
        }
    }
    for (; i + PER_LINE <= n; i += PER_LINE)
        add_terms(sums, x + i, y + i, PER_LINE, squares, scale);
    if (i < n) add_terms(sums, x + i, y + i, n - i, squares, scale);
    return sums[0];
}

#define SUM_BLOCK (CHAIN_LENGTH * SPREAD * PER_LINE)

__attribute__((noinline)) static element long_inner_product(int64_t n, const element *x,
                                                            const element *y) {
    int64_t half = first_half(n, SUM_BLOCK);
    element first = VARIANT(isobit_inner_product)(half, x, y);
    return first + VARIANT(isobit_inner_product)(n - half, x + half, y + half);
}

element VARIANT(isobit_inner_product)(int64_t n, const element *x, const element *y) {
    if (n > SUM_BLOCK) return long_inner_product(n, x, y);
    line_sum sum = sum_block(n, x, y, false, 1);
    return end_line_sum(&sum, true);
}

INLINE real squares_of_block(int64_t n, const element *x, real scale) {
    line_sum sum = sum_block(n, x, x, true, scale);
    element parts = fold_line(sum.straight);
    return PARTS == 1 ? real_part(parts) : real_part(parts) + imaginary_part(parts);
}

__attribute__((noinline)) static real scaled_squares(int64_t n, const element *x, real scale) {
    if (n <= SUM_BLOCK) return squares_of_block(n, x, scale);
    int64_t half = first_half(n, SUM_BLOCK);
    real first = scaled_squares(half, x, scale);
    return first + scaled_squares(n - half, x + half, scale);
}

real VARIANT(isobit_vector_norm)(int64_t n, const element *x) {
    real squares = n <= SUM_BLOCK ? squares_of_block(n, x, 1) : scaled_squares(n, x, 1);
    if (squares >= REAL_SMALLEST / REAL_EPSILON && squares <= REAL_LARGEST)
        return real_sqrt(squares);
    real scale = squares > 1 ? 1 / REAL_RESCALE : REAL_RESCALE;
    return real_sqrt(scaled_squares(n, x, scale)) / scale;
}

INLINE vec taxicab_moduli(const element *x, int64_t count) {
    vec v = vabs(vload_elements(x, count));
    if (PARTS == 2) v += vswap_pairs(v);
    return v;
}

/* In every lane. NaNs are passed over. */
INLINE vec largest_modulus(int64_t n, const element *x) {
    vec largest[4] = {0};
    int64_t i = 0;
    if (n >= 4 * PER_VECTOR) {
        for (; i + 4 * PER_VECTOR <= n; i += 4 * PER_VECTOR) {
            UNROLL(v, 4) {
                vec moduli = taxicab_moduli(x + i + v * PER_VECTOR, PER_VECTOR);
                largest[v] = vgreater(moduli, largest[v]);
            }
        }
        largest[0] = vgreater(vgreater(largest[0], largest[1]), vgreater(largest[2], largest[3]));
    }
    vec all = largest[0];
    for (; i < n; i += PER_VECTOR) all = vgreater(taxicab_moduli(x + i, n - i), all);
    UNROLL(step, __builtin_ctz(LANES)) {
        all = vgreater(vzip_low(all, all), vzip_high(all, all));
    }
    return all;
}

int64_t VARIANT(isobit_largest_index)(int64_t n, const element *x) {
    enum { PIECE = 128 * PER_LINE }; /* only the best one is read twice */
    if (n <= 1 || isnan(taxicab_modulus(x[0]))) return 0;
    vec largest = vzero();
    int64_t at = 0;
    for (int64_t first = 0; first < n; first += PIECE) {
        vec found = largest_modulus(isobit_min(PIECE, n - first), x + first);
        if (found[0] > largest[0]) largest = found, at = first;
    }
    uint32_t lanes = 0;
    while (!(lanes = lane_bits(taxicab_moduli(x + at, n - at) == largest))) at += PER_VECTOR;
    return at + __builtin_ctz(lanes) / PARTS;
}

/* Few rows: y stays in registers. Only the last vector may be short. */
INLINE void add_panel(int vectors, element alpha, matrix a, const element *x, element *y) {
    const int64_t last = a.rows - (vectors - 1) * PER_VECTOR;
    vec sums[PANEL_VECTORS];
    UNROLL(v, vectors) {
        sums[v] = vload_elements(y + v * PER_VECTOR, v + 1 < vectors ? PER_VECTOR : last);
    }
    for (int64_t j = 0; j < a.columns; j++) {
        const multiplier by = vmultiplier(times(alpha, x[j]));
        UNROLL(v, vectors) {
            vec from =
                vload_elements(&AT(a, v * PER_VECTOR, j), v + 1 < vectors ? PER_VECTOR : last);
            sums[v] = vadd_product(sums[v], by, from);
        }
    }
    UNROLL(v, vectors) {
        vstore_elements(y + v * PER_VECTOR, sums[v], v + 1 < vectors ? PER_VECTOR : last);
    }
}

/* Many rows: the multipliers stay in registers. */
INLINE void add_group(int columns, element alpha, matrix a, int64_t j, const element *x,
                      element *y) {
    multiplier by[8];
    UNROLL(c, columns) {
        by[c] = vmultiplier(times(alpha, x[j + c]));
    }
    const element *from = COLUMN(a, j);
    int64_t i = unaligned_head(a.rows, from);
    if (i) add_columns_at(columns, by, from, a.leading, y, 0, i);
    for (; i + PER_VECTOR <= a.rows; i += PER_VECTOR)
        add_columns_at(columns, by, from, a.leading, y, i, PER_VECTOR);
    if (i < a.rows) add_columns_at(columns, by, from, a.leading, y, i, a.rows - i);
}

void VARIANT(isobit_add_columns)(element alpha, matrix a, const element *x, element *y) {
    enum { GROUP = 8 / PARTS, PANEL = PANEL_VECTORS * PER_VECTOR };
    if (a.rows > 2 * PANEL) {
        int64_t j = 0;
        for (; j + GROUP <= a.columns; j += GROUP) add_group(GROUP, alpha, a, j, x, y);
        for (; j + 2 <= a.columns; j += 2) add_group(2, alpha, a, j, x, y);
        if (j < a.columns) VARIANT(isobit_add_scaled)(a.rows, times(alpha, x[j]), COLUMN(a, j), y);
        return;
    }
    for (int64_t i = 0; i < a.rows; i += PANEL) {
        matrix panel = BLOCK(a, i, 0, isobit_min(PANEL, a.rows - i), a.columns);
        if (panel.rows <= PER_VECTOR)
            add_panel(1, alpha, panel, x, y + i);
        else if (panel.rows <= 2 * PER_VECTOR)
            add_panel(2, alpha, panel, x, y + i);
        else if (panel.rows <= 3 * PER_VECTOR)
            add_panel(3, alpha, panel, x, y + i);
        else
            add_panel(4, alpha, panel, x, y + i);
    }
}

#define SIDE_BY_SIDE (LINE_VECTORS * PARTS <= REGISTERS / 8 ? 4 : 2) /* columns */
#define COLUMN_BLOCK (2 * CHAIN_LENGTH * PER_LINE)

INLINE void column_products(int columns, matrix a, int64_t j, const element *x, element *y) {
    line_sum sums[4] = {0};
    int64_t i = 0;
    for (; i + PER_LINE <= a.rows; i += PER_LINE) {
        UNROLL(c, columns) {
            add_terms(&sums[c], &AT(a, i, j + c), x + i, PER_LINE, false, 1);
        }
    }
    if (i < a.rows) {
        UNROLL(c, columns) {
            add_terms(&sums[c], &AT(a, i, j + c), x + i, a.rows - i, false, 1);
        }
    }
    UNROLL(c, columns) {
        y[j + c] = end_line_sum(&sums[c], true);
    }
}

__attribute__((noinline)) static void long_inner_products(matrix a, const element *x, element *y) {
    enum { WIDTH = 4 };
    int64_t half = first_half(a.rows, COLUMN_BLOCK);
    for (int64_t j = 0; j < a.columns; j += WIDTH) {
        int64_t width = isobit_min(WIDTH, a.columns - j);
        element rest[WIDTH];
        VARIANT(isobit_inner_products)(BLOCK(a, 0, j, half, width), x, y + j);
        VARIANT(isobit_inner_products)(BLOCK(a, half, j, a.rows - half, width), x + half, rest);
        for (int64_t c = 0; c < width; c++) y[j + c] += rest[c];
    }
}

void VARIANT(isobit_inner_products)(matrix a, const element *x, element *y) {
    if (a.rows > COLUMN_BLOCK) {
        long_inner_products(a, x, y);
        return;
    }
    int64_t j = 0;
    for (; j + SIDE_BY_SIDE <= a.columns; j += SIDE_BY_SIDE)
        column_products(SIDE_BY_SIDE, a, j, x, y);
    if (SIDE_BY_SIDE > 2 && j + 2 <= a.columns) column_products(2, a, j, x, y), j += 2;
    if (j < a.columns) column_products(1, a, j, x, y);
}
