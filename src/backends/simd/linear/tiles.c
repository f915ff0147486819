/* Integer register tiles: some rows of x against a staged run. */
#include "backends/simd/linear/steps.h"

#define FOR_TILE(r, v, rows)                                                                       \
    UNROLL(r, rows)                                                                                \
        UNROLL(v, DOT_VECTORS)

typedef vec tile_floats[DOT_ROWS][DOT_VECTORS];

INLINE void sum_group(form it, int rows, int64_t g, const staged_segment *w,
                      const isobit_activation *x, vword sums[DOT_ROWS][DOT_VECTORS]) {
    int64_t words = it.group / 4;
    UNROLL(i, words) {
        int64_t word = g * words + i;
        vword codes[DOT_VECTORS], operands[DOT_VECTORS];
        UNROLL(v, DOT_VECTORS) {
            operands[v] = NEEDS_OPERAND(it) ? w->operands[word][v] : w->codes[word][v];
            PIN(operands[v]);
            codes[v] = NEEDS_OPERAND(it) ? w->codes[word][v] : operands[v];
        }
        UNROLL(r, rows) {
            const isobit_activation *row = x + r * RUN_SEGMENTS;
            vword factor = vsplat_word(row->codes + 4 * word);
            UNROLL(v, DOT_VECTORS) {
                sums[r][v] = dot_add(it, i ? sums[r][v] : dot_start(it, row, g), codes[v],
                                     operands[v], factor, i == 0);
                PIN(sums[r][v]);
            }
        }
    }
}

/* Unless it HOLDS_CHAINS, the integer sums fill the registers, so the chains wait in memory. */
INLINE void add_tile(form it, int rows, const staged_segment *w, int64_t segments,
                     const isobit_activation *x, float *totals, lookahead *ahead) {
    tile_floats chains, segment_sums;
    FOR_TILE(r, v, rows) {
        chains[r][v] = segment_sums[r][v] = vzero();
    }
    KEEP_ROLLED
    for (; segments > 0; segments--, w++, x++) {
        if (!HOLDS_CHAINS) __asm__ volatile("" : : "r"(chains) : "memory");
        UNROLL(r, rows) { /* the tile after next: worth up to 9% on the K kinds */
            __builtin_prefetch(x + (2 * rows + r) * RUN_SEGMENTS);
        }
        take_turn(ahead);
        UNROLL(g, SEGMENT / it.group) {
            vword sums[DOT_ROWS][DOT_VECTORS];
            sum_group(it, rows, g, w, x, sums);
            FOR_TILE(r, v, rows) {
                const isobit_activation *row = x + r * RUN_SEGMENTS;
                vec sum = add_group(it, g, segment_sums[r][v], sums[r][v], w->scale[g][v],
                                    it.offset ? w->offset[g][v] : vzero(), row);
                if ((g + 1) * it.group < SEGMENT)
                    segment_sums[r][v] = sum;
                else
                    chains[r][v] = vfma(sum, vsplat(row->scale), chains[r][v]);
            }
        }
    }
    FOR_TILE(r, v, rows) {
        float *total = totals + r * DOT_COLUMNS + v * LANES;
        vstore(total, vload(total) + chains[r][v]);
    }
}

INLINE void add_tiles(form it, const staged_segment *w, int64_t segments,
                      const isobit_activation *x, int64_t rows, float *totals, lookahead *ahead) {
    bool tall = !HOLDS_CHAINS || it.group == SEGMENT; /* halves need a third set of registers */
    int64_t i = 0;
    for (; tall && i + DOT_ROWS <= rows; i += DOT_ROWS)
        add_tile(it, DOT_ROWS, w, segments, x + i * RUN_SEGMENTS, totals + i * DOT_COLUMNS, ahead);
    for (; i + 2 <= rows; i += 2)
        add_tile(it, 2, w, segments, x + i * RUN_SEGMENTS, totals + i * DOT_COLUMNS, ahead);
    if (i < rows)
        add_tile(it, 1, w, segments, x + i * RUN_SEGMENTS, totals + i * DOT_COLUMNS, ahead);
}

#define DEFINE_TILES(name, ...)                                                                    \
    void VARIANT(isobit_linear_tiles_##name)(const staged_segment *w, int64_t segments,            \
                                             const isobit_activation *x, int64_t rows,             \
                                             float *totals, lookahead ahead) {                     \
        add_tiles(form_##name(), w, segments, x, rows, totals, &ahead);                            \
    }

FORMS(DEFINE_TILES)
