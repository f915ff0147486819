/* The kernels of linalg/vectors.h that write a vector. */
#include "linalg/vectors.h"
#include "numerics/vector/elements.h"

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
