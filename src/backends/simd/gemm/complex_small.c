/* Small or shallow complex products, with no scratch; and tall ones, as a series of those. */
#include "backends/simd/gemm/complex_tile.h"
#include "backends/simd/gemm/small.h"

typedef void tile_fn(const isobit_product *p, const element *a, const element *b, int64_t b_step,
                     int64_t b_panel, element *c, int64_t last);

INLINE void multiply_tile(int rows, int vectors, const isobit_product *p, const element *a,
                          const element *b, int64_t b_step, int64_t b_panel, element *c,
                          int64_t last) {
    tile sums;
    term_cursor at = start_complex_tile(vectors, sums, a, p->a_strides.row, p->a_strides.column, b,
                                        b_step, b_panel);
    int64_t left = p->k;
    KEEP_ROLLED
    for (; READS_PARTS && last != LANES && left > 0; left--)
        add_complex_term(rows, vectors, last, sums, &at);
    KEEP_ROLLED
    for (; left > 0; left--) add_complex_term(rows, vectors, LANES, sums, &at);
    destination to = final_destination(p);
    to.out = c;
    if (last == LANES)
        emit_tile(rows, vectors, LANES, sums, &to, 0, 0);
    else
        emit_tile(rows, vectors, last, sums, &to, 0, 0);
}

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##x##vectors(const isobit_product *p, const element *a,                 \
                                        const element *b, int64_t b_step, int64_t b_panel,         \
                                        element *c, int64_t last) {                                \
        multiply_tile(rows, vectors, p, a, b, b_step, b_panel, c, last);                           \
    }

EACH_TILE_SHAPE(DEFINE_TILE)

static tile_fn *const tiles[TILE_VECTORS * STRIP_ROWS] = {EACH_TILE_SHAPE(NAME_TILE)};

void multiply_small(const isobit_product *p) {
    _Alignas(ISOBIT_CACHE_LINE) element panels[SMALL_STACK_BYTES / sizeof(element)];
    for (int64_t j = 0; j < p->n; j += TILE_COLUMNS) {
        int64_t columns = isobit_min(TILE_COLUMNS, p->n - j);
        int64_t whole_vectors = (columns - 1) / PER_VECTOR;
        int64_t last = PARTS * columns - whole_vectors * LANES;
        const element *b = (const element *)p->b + j * p->b_strides.column;
        int64_t b_step = p->b_strides.row, b_panel = PANEL;
        if (small_packs_b(p, last)) {
            pack_panels(panels, b, b_step, p->b_strides.column, p->k, columns);
            b = panels, b_step = PANEL, b_panel = p->k * PANEL;
        }
        for (int64_t i = 0, rows = 0; i < p->m; i += rows) {
            rows = strip_height(p->m - i);
            tiles[whole_vectors * STRIP_ROWS + rows - 1](
                p, (const element *)p->a + i * p->a_strides.row, b, b_step, b_panel,
                (element *)p->c + i * p->c_strides.row + j, last);
        }
    }
}

void route_tall(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    enum { BAND = 1024 * STRIP_ROWS };
    (void)blocking;
    for (int64_t row = 0; row < p->m; row += BAND) {
        isobit_product band = *p;
        isobit_select_block(&band, row, BAND, 0, p->n);
        multiply_small(&band);
        if (!isobit_advance(worker, band.m * p->n * p->k)) return;
    }
}
