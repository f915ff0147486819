/* Weights as f32: decoded into GEMM's panels, or multiplied by a few rows as they are widened. */
#include "backends/simd/linear/floats.h"

void expand_staged(form it, const staged_segment *w, int64_t segments, float *panel) {
    const uint32_t flip = it.wide ? BYTES_OF(0x80) ^ WIDE_FLIP : 0;
    const vec zero = vsplat(it.wide ? 128 : (float)it.zero);
    for (; segments > 0; segments--, w++) {
        for (int64_t word = 0; word < SEGMENT_WORDS; word++, panel += 4 * PANEL_ROWS) {
            int64_t g = it.group < SEGMENT && word >= SEGMENT_WORDS / 2;
            UNROLL(v, PANEL_VECTORS) {
                vword codes = w->codes[word][v] ^ flip;
                vec scale = w->scale[g][v], offset = it.offset ? w->offset[g][v] : vsplat(-0.0F);
                UNROLL(i, 4) { /* with an offset the product is exact, so fusing changes no bit */
                    vec code = vfloat(codes >> (int)(8 * i) & 0xFF) - zero;
                    vstore(panel + i * PANEL_ROWS + v * LANES, vfma(scale, code, offset));
                }
            }
        }
    }
}

/* Calls a function with `kind` as a constant. */
#define FOR_KIND(function, kind, ...)                                                              \
    ((kind) == ISOBIT_KIND_F16    ? function(ISOBIT_KIND_F16, __VA_ARGS__)                         \
     : (kind) == ISOBIT_KIND_BF16 ? function(ISOBIT_KIND_BF16, __VA_ARGS__)                        \
                                  : function(ISOBIT_KIND_F32, __VA_ARGS__))

INLINE void widen(isobit_kind kind, span w, float *panel) {
    for (int64_t i = 0; i < w.terms * PANEL_ROWS; i += PANEL_ROWS) {
        UNROLL_BY(j, PANEL_ROWS, LANES) {
            vstore(panel + i + j, load_weights(kind, w.bytes, i + j));
        }
    }
}

void widen_span(isobit_kind kind, const span *w, float *panel) { FOR_KIND(widen, kind, *w, panel); }

#define MOST_ROWS (PANEL_VECTORS == 1 ? 8 : 4)

#define STEP_TERMS 4

typedef vec chains[STREAMS][MOST_ROWS][PANEL_VECTORS];

#define FOR_CHAINS(u, r, v, panels, rows)                                                          \
    UNROLL(u, panels)                                                                              \
        UNROLL(r, rows)                                                                            \
            UNROLL(v, PANEL_VECTORS)

INLINE void add_term(isobit_kind kind, int panels, int rows, chains sums,
                     const uint8_t *const w[STREAMS], int64_t term, const real *const x[]) {
    UNROLL(u, panels) {
        vec weights[PANEL_VECTORS];
        UNROLL(v, PANEL_VECTORS) {
            weights[v] = load_weights(kind, w[u], term * PANEL_ROWS + v * LANES);
        }
        UNROLL(r, rows) {
            vec factor = vsplat(x[panels == STREAMS ? u : r][term]);
            UNROLL(v, PANEL_VECTORS) {
                sums[u][r][v] = vfma(factor, weights[v], sums[u][r][v]);
            }
        }
    }
}

/* The run at `start`. `x_row` is the step to the next row, or with STREAMS panels, to the terms of
 * the next panel. It fetches `pace` bytes for each term, from `lead` bytes into its share. */
INLINE void add_run(isobit_kind kind, int panels, int rows, const span *spans, int64_t start,
                    int64_t lead, int64_t pace, const real *x, int64_t x_row, vec *run_sums) {
    const int64_t term_bytes = PANEL_ROWS * size_of(kind);
    chains sums;
    FOR_CHAINS(u, r, v, panels, rows) { sums[u][r][v] = vzero(); }
    const uint8_t *w[STREAMS];
    UNROLL(u, panels) {
        w[u] = spans[u].bytes + start * term_bytes;
    }
    const real *factors[MOST_ROWS];
    const int64_t readers = panels == STREAMS ? STREAMS : rows;
    UNROLL(i, readers) {
        factors[i] = x + i * x_row + start;
    }
    int64_t left = isobit_min(ISOBIT_RUN, spans->terms - start);
    KEEP_ROLLED
    for (lead += start * term_bytes; left >= STEP_TERMS;
         left -= STEP_TERMS, lead += STEP_TERMS * pace) {
        UNROLL(l, STEP_TERMS) {
            add_term(kind, panels, rows, sums, w, l, factors);
        }
        UNROLL(i, readers) {
            ADVANCE(factors[i], STEP_TERMS);
        }
        UNROLL(u, panels) {
            fetch(spans[u].ahead + lead, STEP_TERMS * term_bytes);
            ADVANCE(w[u], STEP_TERMS * term_bytes);
        }
    }
    KEEP_ROLLED
    for (int64_t l = 0; l < left; l++) add_term(kind, panels, rows, sums, w, l, factors);
    FOR_CHAINS(u, r, v, panels, rows) {
        run_sums[(u * rows + r) * PANEL_VECTORS + v] = sums[u][r][v];
    }
}

/* The strips of rows share the fetching. A missing panel repeats the first. */
INLINE void multiply(isobit_kind kind, const span *spans, int64_t count, const real *x,
                     int64_t x_row, int64_t rows, float *totals) {
    span w[FEW_ROWS_PANELS];
    UNROLL(u, FEW_ROWS_PANELS) {
        w[u] = spans[u < count ? u : 0];
    }
    int64_t strips = rows / MOST_ROWS + __builtin_popcountll((uint64_t)rows % MOST_ROWS);
    int64_t pace = isobit_divide_up(PANEL_ROWS * size_of(kind), strips);
    for (int64_t start = 0; start < w->terms; start += ISOBIT_RUN) {
        for (int64_t i = 0, lead = 0, height = MOST_ROWS; i < rows;
             i += height, lead += ISOBIT_RUN * pace) {
            vec sums[FEW_ROWS_PANELS * MOST_ROWS * PANEL_VECTORS];
            while (height > rows - i) height /= 2;
#define ADD_STRIP(rows)                                                                            \
    add_run(kind, FEW_ROWS_PANELS, rows, w, start, lead, pace, x + i * x_row, x_row, sums)
            if (height == MOST_ROWS)
                ADD_STRIP(MOST_ROWS);
            else if (height == 4)
                ADD_STRIP(4);
            else if (height == 2)
                ADD_STRIP(2);
            else
                ADD_STRIP(1);
#undef ADD_STRIP
            const vec *sum = sums;
            for (int64_t u = 0; u < count; u++) {
                float *total = totals + (u * rows + i) * PANEL_ROWS;
                for (int64_t v = 0; v < height * PANEL_VECTORS; v++, total += LANES)
                    vstore(total, vload(total) + *sum++);
            }
        }
    }
}

void multiply_floats(isobit_kind kind, const span *w, int64_t count, const real *x, int64_t x_row,
                     int64_t rows, float *totals) {
    FOR_KIND(multiply, kind, w, count, x, x_row, rows, totals);
}

/* A missing panel repeats the first: the chains are needed anyway. Missing runs would read past x.
 */
INLINE void one_row(isobit_kind kind, const bundle *w, const real *x, float *totals) {
    span all[STREAMS];
    for (int64_t u = 0; u < STREAMS; u++) all[u] = w->spans[u < w->count ? u : 0];
    for (int64_t start = 0; start < all->terms; start += ISOBIT_RUN) {
        vec sums[STREAMS * PANEL_VECTORS];
        add_run(kind, STREAMS, 1, all, start, 0, PANEL_ROWS * size_of(kind), x,
                w->successive ? ISOBIT_RUN : 0, sums);
        add_bundle_sums(w, sums, totals);
    }
}

void one_row_floats(isobit_kind kind, const bundle *w, const real *x, float *totals) {
    if (w->successive && w->count < STREAMS) {
        for (int64_t u = 0; u < w->count; u++)
            multiply_floats(kind, &w->spans[u], 1, x + u * ISOBIT_RUN, 0, 1, totals);
    } else {
        FOR_KIND(one_row, kind, w, x, totals);
    }
}
