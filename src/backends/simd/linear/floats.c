/* Weights as f32: decoded into GEMM's panels, or multiplied by a few rows as they are widened. */
#include "backends/simd/linear/steps.h"

void expand_staged(form it, const staged_segment *w, int64_t segments, float *panel) {
    const uint32_t flip = it.wide ? BYTES_OF(0x80) : 0;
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

INLINE int64_t size_of(isobit_kind kind) { return kind == ISOBIT_KIND_F32 ? 4 : 2; }

INLINE vec load_weights(isobit_kind kind, const uint8_t *panel, int64_t index) {
    const uint8_t *p = panel + index * size_of(kind);
    if (kind == ISOBIT_KIND_F32) return (vec)vload_words(p);
    return kind == ISOBIT_KIND_F16 ? vload_f16(p) : (vec)(vload_u16(p) << 16);
}

INLINE void widen(isobit_kind kind, span w, float *panel) {
    for (int64_t i = 0; i < w.terms * PANEL_ROWS; i += PANEL_ROWS) {
        UNROLL_BY(j, PANEL_ROWS, LANES) {
            vstore(panel + i + j, load_weights(kind, w.bytes, i + j));
        }
    }
}

void widen_span(isobit_kind kind, const span *w, float *panel) { FOR_KIND(widen, kind, *w, panel); }

/* It takes about eight chains to hide the latency of a multiply-add. */
#define MOST_ROWS (PANEL_VECTORS == 1 ? 8 : 4)

typedef vec chains[STREAMS][MOST_ROWS][PANEL_VECTORS];

#define FOR_CHAINS(u, r, v, panels, rows)                                                          \
    UNROLL(u, panels)                                                                              \
        UNROLL(r, rows)                                                                            \
            UNROLL(v, PANEL_VECTORS)

INLINE void add_term(isobit_kind kind, int panels, int rows, chains sums,
                     const uint8_t *const w[STREAMS], int64_t term, const real *x, int64_t x_row) {
    UNROLL(u, panels) {
        vec weights[PANEL_VECTORS];
        UNROLL(v, PANEL_VECTORS) {
            weights[v] = load_weights(kind, w[u], term * PANEL_ROWS + v * LANES);
        }
        UNROLL(r, rows) {
            vec factor = vsplat(x[(u + r) * x_row + term]);
            UNROLL(v, PANEL_VECTORS) {
                sums[u][r][v] = vfma(factor, weights[v], sums[u][r][v]);
            }
        }
    }
}

/* The run at `start`, for several panels or several rows; `x_row` is the step to the next of
 * either. It fetches `pace` bytes for each term, from `lead` bytes into its share. */
INLINE void add_run(isobit_kind kind, int panels, int rows, const span *spans, int64_t start,
                    int64_t lead, int64_t pace, const real *x, int64_t x_row, vec *run_sums) {
    const int64_t term_bytes = PANEL_ROWS * size_of(kind);
    chains sums;
    FOR_CHAINS(u, r, v, panels, rows) { sums[u][r][v] = vzero(); }
    const uint8_t *w[STREAMS];
    UNROLL(u, panels) {
        w[u] = spans[u].bytes + start * term_bytes;
    }
    int64_t left = isobit_min(ISOBIT_RUN, spans->terms - start);
    KEEP_ROLLED
    for (lead += start * term_bytes, x += start; left >= 4; left -= 4, x += 4, lead += 4 * pace) {
        UNROLL(l, 4) {
            add_term(kind, panels, rows, sums, w, l, x, x_row);
        }
        UNROLL(u, panels) {
            fetch(spans[u].ahead + lead, 4 * term_bytes);
            ADVANCE(w[u], 4 * term_bytes);
        }
    }
    KEEP_ROLLED
    for (int64_t l = 0; l < left; l++) add_term(kind, panels, rows, sums, w, l, x, x_row);
    FOR_CHAINS(u, r, v, panels, rows) { run_sums[(u + r) * PANEL_VECTORS + v] = sums[u][r][v]; }
}

/* The strips of rows share the fetching. */
INLINE void multiply(isobit_kind kind, const span *w, const real *x, int64_t x_row, int64_t rows,
                     float *totals) {
    int64_t strips = rows / MOST_ROWS + rows % MOST_ROWS / 2 + rows % 2;
    int64_t pace = isobit_divide_up(PANEL_ROWS * size_of(kind), strips);
    for (int64_t start = 0; start < w->terms; start += ISOBIT_RUN) {
        for (int64_t i = 0, lead = 0, height = 0; i < rows;
             i += height, lead += ISOBIT_RUN * pace) {
            const real *strip = x + i * x_row;
            vec sums[MOST_ROWS * PANEL_VECTORS];
            height = rows - i >= MOST_ROWS ? MOST_ROWS : isobit_min(rows - i, 2);
            if (height == MOST_ROWS)
                add_run(kind, 1, MOST_ROWS, w, start, lead, pace, strip, x_row, sums);
            else if (height == 2)
                add_run(kind, 1, 2, w, start, lead, pace, strip, x_row, sums);
            else
                add_run(kind, 1, 1, w, start, lead, pace, strip, x_row, sums);
            float *total = totals + i * PANEL_ROWS;
            for (int64_t v = 0; v < height * PANEL_VECTORS; v++, total += LANES)
                vstore(total, vload(total) + sums[v]);
        }
    }
}

void multiply_floats(isobit_kind kind, const span *w, const real *x, int64_t x_row, int64_t rows,
                     float *totals) {
    FOR_KIND(multiply, kind, w, x, x_row, rows, totals);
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
            multiply_floats(kind, &w->spans[u], x + u * ISOBIT_RUN, 0, 1, totals);
    } else {
        FOR_KIND(one_row, kind, w, x, totals);
    }
}
