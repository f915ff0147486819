/* Small or shallow products, where every instruction outside the tiles shows in the time. */
#include "backends/simd/gemm/small.h"

/* A narrow tile of six rows has too few chains to keep AVX-512 busy. If A's rows are adjacent, more
 * of them need no more address registers, so such a tile is then as tall as gives it this many.
 * Otherwise one of a single vector has 8 rows. */
#define TALL_CHAINS 16

typedef void tile_fn(const isobit_product *p, const real *a, const real *b, int64_t b_step,
                     int64_t b_panel, real *c, int64_t last);

INLINE void multiply_tile(int rows, int vectors, const isobit_product *p, const real *a,
                          const real *b, int64_t b_step, int64_t b_panel, real *c, int64_t last) {
    vec sums[TALL_CHAINS][TILE_VECTORS];
    const bool is_tall = rows * vectors == TALL_CHAINS && rows > TILE_ROWS;
    int64_t a_row = is_tall ? 1 : p->a_strides.row;
    term_cursor at =
        start_tile(rows, vectors, sums, a, a_row, p->a_strides.column, b, b_step, b_panel);
    int64_t left = p->k;
    KEEP_ROLLED
    for (; READS_PARTS && last != LANES && left > 0; left--)
        add_part_term(rows, vectors, last, sums, &at);
    KEEP_ROLLED
    for (; left > 0; left--) add_term(rows, vectors, sums, &at);
    int64_t c_row = p->c_strides.row;
    real alpha = (real)p->alpha, beta = (real)p->beta;
    if (last == LANES) {
        finish_tile(rows, vectors, LANES, sums, alpha, beta, c, c_row);
        store_tile(rows, vectors, LANES, sums, c, c_row);
    } else {
        finish_tile(rows, vectors, last, sums, alpha, beta, c, c_row);
        store_tile(rows, vectors, last, sums, c, c_row);
    }
}

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##x##vectors(const isobit_product *p, const real *a, const real *b,     \
                                        int64_t b_step, int64_t b_panel, real *c, int64_t last) {  \
        multiply_tile(rows, vectors, p, a, b, b_step, b_panel, c, last);                           \
    }

EACH_TILE_SHAPE(DEFINE_TILE)
DEFINE_TILE(16, 1)
DEFINE_TILE(8, 2)
DEFINE_TILE(8, 1)

static tile_fn *const tiles[TILE_VECTORS * TILE_ROWS] = {EACH_TILE_SHAPE(NAME_TILE)};

void multiply_small(const isobit_product *p) {
    _Alignas(ISOBIT_CACHE_LINE) real panels[SMALL_STACK_BYTES / sizeof(real)];
    for (int64_t j = 0; j < p->n; j += TILE_COLUMNS) {
        int64_t columns = isobit_min(TILE_COLUMNS, p->n - j);
        int64_t whole_vectors = (columns - 1) / LANES, last = columns - whole_vectors * LANES;
        const real *b = (const real *)p->b + j * p->b_strides.column;
        int64_t b_step = p->b_strides.row, b_panel = PANEL;
        if (small_packs_b(p, last)) {
            pack_panels(panels, b, b_step, p->b_strides.column, p->k, columns);
            b = panels, b_step = PANEL, b_panel = p->k * PANEL;
        }
        int64_t i = 0;
        if (VECTOR_IS_LINE && p->a_strides.row == 1 && whole_vectors < 2)
            for (int64_t rows = TALL_CHAINS >> whole_vectors; i + rows <= p->m; i += rows)
                (whole_vectors ? tile_8x2
                               : tile_16x1)(p, (const real *)p->a + i, b, b_step, b_panel,
                                            (real *)p->c + i * p->c_strides.row + j, last);
        for (; VECTOR_IS_LINE && !whole_vectors && i + 8 <= p->m; i += 8)
            tile_8x1(p, (const real *)p->a + i * p->a_strides.row, b, b_step, b_panel,
                     (real *)p->c + i * p->c_strides.row + j, last);
        for (int64_t rows = 0; i < p->m; i += rows) {
            rows = strip_height(p->m - i);
            tiles[whole_vectors * TILE_ROWS + rows - 1](
                p, (const real *)p->a + i * p->a_strides.row, b, b_step, b_panel,
                (real *)p->c + i * p->c_strides.row + j, last);
        }
    }
}
