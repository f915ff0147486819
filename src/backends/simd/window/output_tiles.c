#include "backends/simd/window/output_tiles.h"

INLINE void add_tap(int rows, int vectors, tile sums, const char *const corners[TILE_ROWS],
                    int64_t offset, const real *weights, int64_t panel) {
    vec row[TILE_VECTORS];
    UNROLL(v, vectors) {
        row[v] = vload(weights + v * LANES / PANEL * panel + v * LANES % PANEL);
    }
    UNROLL(r, rows) {
        vec factor = vsplat(*(const real *)(corners[r] + offset));
        UNROLL(v, vectors) {
            sums[r][v] = vfma(factor, row[v], sums[r][v]);
            PIN(sums[r][v]);
        }
    }
}

INLINE void add_tile(int rows, int vectors, output_run *at, const char *const *given,
                     int64_t output, real *totals) {
    tile sums;
    const char *corners[TILE_ROWS], *ahead = at->ahead;
    FOR_TILE(r, v, rows, vectors) {
        sums[r][v] = vzero(), corners[r] = given[r];
    }
    const int64_t panel = at->length * PANEL, *offset = at->offsets,
                  *end = offset + at->length / 4 * 4;
    const real *weights = at->weights + output / PANEL * panel + output % PANEL;
    KEEP_ROLLED
    for (; offset < end; offset += 4, ahead += at->pace) {
        __builtin_prefetch(ahead, 0, 2);
        UNROLL(l, 4) {
            add_tap(rows, vectors, sums, corners, offset[l], weights + l * PANEL, panel);
        }
        ADVANCE(weights, 4 * PANEL);
    }
    KEEP_ROLLED
    for (; offset < at->offsets + at->length; offset++, weights += PANEL)
        add_tap(rows, vectors, sums, corners, *offset, weights, panel);
    at->ahead = ahead;
    if (!at->is_first)
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = vload(totals + output + r * at->pitch + v * LANES) + sums[r][v];
        }
    store_tile(rows, vectors, LANES, sums, totals + output, at->pitch);
}

INLINE void add_strip(int rows, output_run *at, const char *const *corners, real *totals) {
    int64_t output = 0;
    for (; output + TILE_COLUMNS - LANES < at->outputs; output += TILE_COLUMNS)
        add_tile(rows, TILE_VECTORS, at, corners, output, totals);
    if (TILE_VECTORS > 2 && output + LANES < at->outputs)
        add_tile(rows, 2, at, corners, output, totals), output += 2 * LANES;
    if (output < at->outputs) add_tile(rows, 1, at, corners, output, totals);
}

void add_output_run(output_run at, const char *const *corners, int64_t pixels, real *totals) {
    int64_t strips = isobit_divide_up(pixels, TILE_ROWS), tall = pixels - strips * (TILE_ROWS - 1);
    at.pace = isobit_min(isobit_divide_up(4 * ISOBIT_PANEL_BYTES * TILE_COLUMNS / PANEL, strips),
                         ISOBIT_CACHE_LINE);
    for (int64_t i = 0; i < pixels; i += TILE_ROWS - (tall-- <= 0)) {
        if (tall > 0)
            add_strip(TILE_ROWS, &at, corners + i, totals + i * at.pitch);
        else
            add_strip(TILE_ROWS - 1, &at, corners + i, totals + i * at.pitch);
    }
}
