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

void widen_span(isobit_kind kind, const span *w, float *panel) {
    if (kind == ISOBIT_KIND_F16)
        widen(ISOBIT_KIND_F16, *w, panel);
    else if (kind == ISOBIT_KIND_BF16)
        widen(ISOBIT_KIND_BF16, *w, panel);
    else
        widen(ISOBIT_KIND_F32, *w, panel);
}

/* It takes about eight chains to hide the latency of a multiply-add. */
#define MOST_ROWS (PANEL_VECTORS == 1 ? 8 : 4)
#define MOST_RUNS (MOST_ROWS / 2)

typedef vec chains[MOST_RUNS][MOST_ROWS][PANEL_VECTORS];

INLINE void add_term(isobit_kind kind, int runs, int rows, chains sums, const uint8_t *w,
                     const real *x, int64_t x_row) {
    UNROLL(u, runs) {
        vec weights[PANEL_VECTORS];
        UNROLL(v, PANEL_VECTORS) {
            weights[v] = load_weights(kind, w, u * ISOBIT_RUN * PANEL_ROWS + v * LANES);
        }
        UNROLL(r, rows) {
            vec factor = vsplat(x[r * x_row + u * ISOBIT_RUN]);
            UNROLL(v, PANEL_VECTORS) {
                sums[u][r][v] = vfma(factor, weights[v], sums[u][r][v]);
            }
        }
    }
}

/* Takes `runs` side by side, each of w.terms. Fetches `pace` bytes for each term of each. */
INLINE void add_runs(isobit_kind kind, int runs, int rows, span w, int64_t pace, const real *x,
                     int64_t x_row, float *totals) {
    const int64_t term_bytes = PANEL_ROWS * size_of(kind);
    chains sums;
    UNROLL(u, runs)
        UNROLL(r, rows)
            UNROLL(v, PANEL_VECTORS) {
                sums[u][r][v] = vzero();
            }
    KEEP_ROLLED
    for (; w.terms >= 4;
         w.terms -= 4, w.bytes += 4 * term_bytes, x += 4, w.ahead += 4 * pace * runs) {
        fetch(w.ahead, 4 * term_bytes * runs);
        UNROLL(l, 4) {
            add_term(kind, runs, rows, sums, w.bytes + l * term_bytes, x + l, x_row);
        }
    }
    KEEP_ROLLED
    for (; w.terms > 0; w.terms--, w.bytes += term_bytes, x++)
        add_term(kind, runs, rows, sums, w.bytes, x, x_row);
    UNROLL(u, runs)
        UNROLL(r, rows)
            UNROLL(v, PANEL_VECTORS) {
                float *total = totals + r * PANEL_ROWS + v * LANES;
                vstore(total, vload(total) + sums[u][r][v]);
            }
}

INLINE void multiply(isobit_kind kind, span w, const real *x, int64_t x_row, int64_t rows,
                     float *totals) {
    const int64_t term_bytes = PANEL_ROWS * size_of(kind);
    int64_t strips = rows / MOST_ROWS + rows % MOST_ROWS / 2 + rows % 2;
    int64_t pace = isobit_divide_up(term_bytes, strips);
    for (int64_t start = 0, runs = 0; start < w.terms; start += runs * ISOBIT_RUN) {
        span run = {w.bytes + start * term_bytes, w.ahead + start * term_bytes,
                    isobit_min(ISOBIT_RUN, w.terms - start)};
        runs = rows == 1 && start + MOST_RUNS * ISOBIT_RUN <= w.terms ? MOST_RUNS : 1;
        for (int64_t i = 0, height = 0; i < rows; i += height, run.ahead += run.terms * pace) {
            const real *strip = x + i * x_row + start;
            height = rows - i >= MOST_ROWS ? MOST_ROWS : isobit_min(rows - i, 2);
            if (height == MOST_ROWS)
                add_runs(kind, 1, MOST_ROWS, run, pace, strip, x_row, totals + i * PANEL_ROWS);
            else if (height == 2)
                add_runs(kind, 1, 2, run, pace, strip, x_row, totals + i * PANEL_ROWS);
            else if (runs == 1)
                add_runs(kind, 1, 1, run, pace, strip, x_row, totals + i * PANEL_ROWS);
            else
                add_runs(kind, MOST_RUNS, 1, run, term_bytes, strip, x_row, totals);
        }
    }
}

void multiply_floats(isobit_kind kind, const span *w, const real *x, int64_t x_row, int64_t rows,
                     float *totals) {
    if (kind == ISOBIT_KIND_F16)
        multiply(ISOBIT_KIND_F16, *w, x, x_row, rows, totals);
    else if (kind == ISOBIT_KIND_BF16)
        multiply(ISOBIT_KIND_BF16, *w, x, x_row, rows, totals);
    else
        multiply(ISOBIT_KIND_F32, *w, x, x_row, rows, totals);
}
