/* Register tiles of a few targets by a few vectors of pixels. */
#include "backends/simd/gemm/tile.h"
#include "backends/simd/window/pixels.h"

INLINE void deliver_tile(int rows, int vectors, int64_t last, const pixel_run *it, int64_t target,
                         tile sums) {
    KEEP_ROLLED
    for (int i = 0; i < it->addend_count; i++) {
        const int64_t pitch = it->addends[i].pitch;
        const real *addend = it->addends[i].first + target * pitch;
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = load_tile_vector(addend + r * pitch, v, vectors, last) + sums[r][v];
        }
    }
    if (it->bias)
        FOR_TILE(r, v, rows, vectors) {
            sums[r][v] = vcanonical(sums[r][v] + vsplat(it->bias[(target + r) * it->bias_step]));
        }
    store_tile(rows, vectors, last, sums, it->out.first + target * it->out.pitch, it->out.pitch);
}

INLINE void multiply_tile(int rows, int vectors, const pixel_run *it, int64_t target) {
    tile sums;
    const char *staged = it->staged;
    term_cursor at = start_tile(rows, vectors, sums, it->weights + target * it->weights_pitch,
                                it->weights_pitch, 1, NULL, 0, PANEL);
    UNROLL(r, rows)
        UNROLL_BY(j, vectors * LANES, LINE) {
            __builtin_prefetch(it->out.first + (target + r) * it->out.pitch + j, 1);
        }
    const int64_t *offset = it->offsets, *end = offset + it->length;
    KEEP_ROLLED
    do {
        at.b = (const real *)(staged + *offset);
        add_term(rows, vectors, sums, &at);
    } while (++offset < end);
    deliver_tile(rows, vectors, it->pixels - (vectors - 1) * LANES, it, target, sums);
}

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##x##vectors(const pixel_run *it, int64_t target) {                     \
        multiply_tile(rows, vectors, it, target);                                                  \
    }
EACH_TILE_SHAPE(DEFINE_TILE)

void multiply_pixels(const pixel_run *it) {
    static void (*const tiles[])(const pixel_run *, int64_t) = {EACH_TILE_SHAPE(NAME_TILE)};
    const int64_t first = (it->pixels - 1) / LANES * TILE_ROWS - 1;
    for (int64_t target = 0, rows = 0; target < it->targets; target += rows) {
        rows = strip_height(it->targets - target);
        tiles[first + rows](it, target);
    }
}
