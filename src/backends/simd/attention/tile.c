/* A tile of queries against one block of keys: the scores, their weights, and the sums of values.
 * Both products read the pages in place, and widen f16 in registers. */
#include "backends/simd/attention/attention.h"
#include "numerics/vector/half.h"

enum { MOST_VECTORS = 4 };

/* How the products are instantiated. `size` is that of a page's elements. */
typedef struct tile_shape {
    int64_t size, rows, vectors;
} tile_shape;

typedef vec tile_sums[TILE_QUERIES][MOST_VECTORS];

#define FOR_SUMS(r, v, shape)                                                                      \
    UNROLL(r, (shape).rows)                                                                        \
        UNROLL(v, (shape).vectors)

INLINE tile_shape shape_of(int64_t size, int64_t rows) {
    int64_t vectors = REGISTERS > 16 || rows <= 3 ? MOST_VECTORS : 2;
    return (tile_shape){size, rows, isobit_min(vectors, PAGE_POSITIONS / LANES)};
}

INLINE vec load_vector(tile_shape shape, const char *line, int64_t v) {
    const char *at = line + v * LANES * shape.size;
    return shape.size == 2 ? vload_f16(at) : vload((const real *)at);
}

/* Whichever side has fewer vectors waits in registers. */
INLINE void add_line(tile_shape shape, tile_sums sums, const float *factors, const char *line) {
    vec held[TILE_QUERIES];
    if (shape.rows < shape.vectors) {
        UNROLL(r, shape.rows) {
            held[r] = vsplat(factors[r * TILE_STEP]);
        }
        UNROLL(v, shape.vectors) {
            vec loaded = load_vector(shape, line, v);
            UNROLL(r, shape.rows) {
                sums[r][v] = vfma(held[r], loaded, sums[r][v]);
                PIN(sums[r][v]);
            }
        }
        return;
    }
    UNROLL(v, shape.vectors) {
        held[v] = load_vector(shape, line, v);
    }
    FOR_SUMS(r, v, shape) {
        sums[r][v] = vfma(vsplat(factors[r * TILE_STEP]), held[v], sums[r][v]);
        PIN(sums[r][v]);
    }
}

/* It fetches as many bytes from `ahead` on as it reads. */
INLINE void add_lines(tile_shape shape, tile_sums sums, const float *factors, const char *line,
                      int64_t count, const char *ahead) {
    const int64_t line_bytes = PAGE_POSITIONS * shape.size;
    const int64_t read_bytes = shape.vectors * LANES * shape.size;
    KEEP_ROLLED
    for (; count >= 2; count -= 2) {
        UNROLL_BY(i, 2 * read_bytes, ISOBIT_CACHE_LINE) {
            __builtin_prefetch(ahead + i, 0, 2);
        }
        add_line(shape, sums, factors, line);
        add_line(shape, sums, factors + 1, line + line_bytes);
        ADVANCE(factors, 2);
        ADVANCE(line, 2 * line_bytes);
        ahead += 2 * read_bytes;
    }
    if (count) add_line(shape, sums, factors, line);
}

INLINE const char *page_at(const head_pages *head, int64_t page) {
    return head->pages[isobit_min(page, head->last)] + head->offset;
}

/* The scores of whole vectors of keys, from the start of the block's first page. */
INLINE void score_keys(tile_shape shape, const query_tile *tile) {
    const int64_t width = shape.vectors * LANES, head_size = tile->call->head_size;
    const int64_t end = tile->begin + tile->counts[shape.rows - 1];
    const int64_t values = isobit_value_index(head_size, 0, 0);
    float *scores = tile->scores;
    for (int64_t key = tile->begin & -PAGE_POSITIONS; key < end; key += width, scores += width) {
        const char *page = page_at(&tile->keys, key / PAGE_POSITIONS);
        const int64_t lane = key & (PAGE_POSITIONS - 1);
        const int64_t ahead = tile->fetches ? (values + lane * head_size) * shape.size : 0;
        tile_sums sums;
        FOR_SUMS(r, v, shape) { sums[r][v] = vzero(); }
        add_lines(shape, sums, tile->q, page + lane * shape.size, head_size, page + ahead);
        FOR_SUMS(r, v, shape) { vstore(scores + r * TILE_STEP + v * LANES, sums[r][v]); }
    }
}

typedef struct fetch_place {
    int64_t page, element;
} fetch_place;

/* Moves on through the next block's keys in order, by as much as a tile reads of a page's values.
 */
INLINE const char *next_keys(tile_shape shape, const query_tile *tile, fetch_place *at) {
    const char *keys =
        page_at(&tile->next, at->page) + isobit_key_index(0, at->element) * shape.size;
    at->element += shape.vectors * LANES;
    if (at->element >= tile->call->head_size) *at = (fetch_place){at->page + 1, 0};
    return keys;
}

/* Takes the tile's last rows through the keys from `begin` to `end`. */
INLINE void sum_values(tile_shape shape, const query_tile *tile, int64_t begin, int64_t end) {
    const int64_t width = shape.vectors * LANES, head_size = tile->call->head_size;
    const int64_t first_row = (tile->rows - shape.rows) * TILE_STEP;
    const int64_t first_page = tile->begin / PAGE_POSITIONS;
    fetch_place fetched = {tile->next_page, 0};
    const bool starts = begin == tile->begin;
    for (int64_t element = 0; element < head_size; element += width) {
        float *partials = tile->partials + first_row + element;
        const int64_t strip = isobit_value_index(head_size, 0, element) * shape.size;
        tile_sums sums;
        FOR_SUMS(r, v, shape) {
            sums[r][v] = starts ? vzero() : vload(partials + r * TILE_STEP + v * LANES);
        }
        for (int64_t key = begin, stop = 0; key < end; key = stop) {
            const int64_t page = key / PAGE_POSITIONS;
            const char *line = page_at(&tile->keys, page) + strip +
                               (key - page * PAGE_POSITIONS) * PAGE_POSITIONS * shape.size;
            stop = isobit_min(end, (page + 1) * PAGE_POSITIONS);
            add_lines(shape, sums, tile->scores + first_row + key - first_page * PAGE_POSITIONS,
                      line, stop - key, tile->fetches ? next_keys(shape, tile, &fetched) : line);
        }
        FOR_SUMS(r, v, shape) { vstore(partials + r * TILE_STEP + v * LANES, sums[r][v]); }
    }
}

typedef struct tile_products {
    void (*score_keys)(const query_tile *tile);
    void (*sum_values)(const query_tile *tile, int64_t begin, int64_t end);
} tile_products;

#define EACH_SHAPE(X, size) X(size, 1) X(size, 2) X(size, 3) X(size, 4) X(size, 5) X(size, 6)
#define DEFINE_PRODUCTS(size, rows)                                                                \
    static void score_keys_##size##_##rows(const query_tile *tile) {                               \
        score_keys(shape_of(size, rows), tile);                                                    \
    }                                                                                              \
    static void sum_values_##size##_##rows(const query_tile *tile, int64_t begin, int64_t end) {   \
        sum_values(shape_of(size, rows), tile, begin, end);                                        \
    }
EACH_SHAPE(DEFINE_PRODUCTS, 2)
EACH_SHAPE(DEFINE_PRODUCTS, 4)

#define PRODUCTS(size, rows) [rows] = {score_keys_##size##_##rows, sum_values_##size##_##rows},
static const tile_products on_f16[] = {EACH_SHAPE(PRODUCTS, 2)};
static const tile_products on_f32[] = {EACH_SHAPE(PRODUCTS, 4)};

void attend_tile(const query_tile *tile) {
    const tile_products *products = tile->call->page_type == ISOBIT_F16 ? on_f16 : on_f32;
    products[tile->rows].score_keys(tile);
    weigh_scores(tile);
    for (int64_t r = 0, done = 0; r < tile->rows; done = tile->counts[r++])
        if (tile->counts[r] > done)
            products[tile->rows - r].sum_values(tile, tile->begin + done,
                                                tile->begin + tile->counts[r]);
}
