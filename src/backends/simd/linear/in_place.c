/* A tile takes a block's terms, and adds its results to y. The block stays in L2 while the tiles of
 * all rows pass over it, and they share the fetching of the next block. */
#include "backends/simd/linear/in_place.h"

#include "backends/simd/linear/floats.h"

enum { FLOAT_ROWS = 6, CODE_ROWS = 4, MOST_CODE_ROWS = 32, STEP_TERMS = 4 };
enum { TILE_VECTORS = REGISTERS / 8, TILE_PANELS = TILE_VECTORS / PANEL_VECTORS };
enum { TILE_COLUMNS = TILE_PANELS * PANEL_ROWS };
#define BLOCK_BYTES (128 * ISOBIT_KIB)
#define TAKES_CODES (TILE_PANELS == 1) /* wider vectors are better served by staging */

typedef struct tile {
    const linear_round *round;
    int64_t row, column, start, end; /* the last two are terms */
    const uint8_t *weights, *ahead;  /* in the first panel */
    int64_t pace;                    /* bytes of a panel to fetch for each step */
} tile;

typedef vec tile_floats[FLOAT_ROWS][TILE_VECTORS];

#define FOR_TILE(r, v, rows)                                                                       \
    UNROLL(r, rows)                                                                                \
        UNROLL(v, TILE_VECTORS)

INLINE void fetch_share(const uint8_t *ahead, int64_t most_bytes) {
    UNROLL_BY(i, most_bytes, ISOBIT_CACHE_LINE) {
        __builtin_prefetch(ahead + i, 0, 2);
    }
}

INLINE real *results_of(const tile *at, int rows) {
    const isobit_linear_call *call = at->round->call;
    real *y = (real *)call->y + (at->round->first_row + at->row) * call->y_row + at->column;
    UNROLL(r, rows) {
        UNROLL_BY(j, TILE_COLUMNS, PANEL_ROWS) {
            __builtin_prefetch(y + r * call->y_row + j, 1, 3);
        }
    }
    return y;
}

INLINE void end_run(int rows, tile_floats sums, real *y, int64_t y_row, bool is_first) {
    FOR_TILE(r, v, rows) {
        real *total = y + r * y_row + v * LANES;
        if (!is_first) sums[r][v] += vload(total);
        vstore(total, vcanonical(sums[r][v]));
    }
}

/* `lower` is the fourth row of x: two pointers and a step address all six. */
INLINE void add_term(isobit_kind kind, int rows, tile_floats sums, const uint8_t *const w[],
                     const real *x, const real *lower, int64_t x_row, int64_t term) {
    vec weights[TILE_VECTORS];
    UNROLL(v, TILE_VECTORS) {
        weights[v] =
            load_weights(kind, w[v / PANEL_VECTORS], term * PANEL_ROWS + v % PANEL_VECTORS * LANES);
    }
    FOR_TILE(r, v, rows) {
        sums[r][v] =
            vfma(vsplat((r < 3 ? x : lower)[r % 3 * x_row + term]), weights[v], sums[r][v]);
        PIN(sums[r][v]);
    }
}

INLINE void multiply_float_tile(isobit_kind kind, int rows, const tile *at) {
    const isobit_linear_call *call = at->round->call;
    const int64_t step_bytes = STEP_TERMS * PANEL_ROWS * size_of(kind);
    const int64_t end = at->end, x_row = call->x_row, lag = step_bytes - at->pace;
    int64_t lead = at->ahead - at->weights;
    const uint8_t *w[TILE_PANELS];
    UNROLL(u, TILE_PANELS) {
        w[u] = at->weights + u * PANEL_ROWS * call->row_bytes;
    }
    const real *x = (const real *)call->x + (at->round->first_row + at->row) * x_row + at->start;
    const real *lower = x + 3 * x_row;
    real *y = results_of(at, rows);
    KEEP_ROLLED
    for (int64_t start = at->start; start < end; start += ISOBIT_RUN) {
        tile_floats sums;
        FOR_TILE(r, v, rows) {
            sums[r][v] = vzero();
        }
        int64_t steps = isobit_min(ISOBIT_RUN, end - start) / STEP_TERMS;
        KEEP_ROLLED
        do {
            UNROLL(u, TILE_PANELS) {
                fetch_share(w[u] + lead, step_bytes / 2);
            }
            UNROLL(term, STEP_TERMS) {
                add_term(kind, rows, sums, w, x, lower, x_row, term);
            }
            lead -= lag;
            UNROLL(u, TILE_PANELS) {
                ADVANCE(w[u], step_bytes);
            }
            ADVANCE(x, STEP_TERMS);
            ADVANCE(lower, STEP_TERMS);
        } while (--steps);
        end_run(rows, sums, y, call->y_row, start == 0);
    }
}

/* Q8_0 needs no unpacking, so for a few rows staging costs more than taking magnitudes again. */
INLINE void add_segment(int rows, tile_floats chains, const uint8_t *w,
                        const isobit_activation *x) {
    const form it = form_wide();
    vword sums[CODE_ROWS][TILE_VECTORS];
    UNROLL(i, SEGMENT_WORDS) {
        vword codes[TILE_VECTORS];
        UNROLL(v, TILE_VECTORS) {
            codes[v] = vload_words(w + PANEL_ROWS * (Q8_0_BEGIN + 4 * i) + 4 * v * LANES);
            PIN(codes[v]);
        }
        FOR_TILE(r, v, rows) {
            sums[r][v] =
                dot_add(it, i ? sums[r][v] : (vword){0}, codes[v], operand_of(it, codes[v]),
                        vsplat_word(x[r * RUN_SEGMENTS].codes + 4 * i), i == 0);
            PIN(sums[r][v]);
        }
    }
    FOR_TILE(r, v, rows) {
        const isobit_activation *own = x + r * RUN_SEGMENTS;
        vec sum = add_group(it, 0, vzero(), sums[r][v], vload_f16(w + 2 * v * LANES), vzero(), own);
        chains[r][v] = vfma(sum, vsplat(own->scale), chains[r][v]);
    }
}

INLINE void multiply_code_tile(int rows, const tile *at) {
    const linear_round *round = at->round;
    const int64_t step_bytes = PANEL_ROWS * Q8_0_BYTES, k = at->end, pace = at->pace;
    const uint8_t *w = at->weights, *ahead = at->ahead;
    real *y = results_of(at, rows);
    tile_floats chains;
    KEEP_ROLLED
    for (int64_t start = at->start; start < k; start += ISOBIT_RUN) {
        FOR_TILE(r, v, rows) {
            chains[r][v] = vzero();
        }
        const isobit_activation *x =
            round->quantized + isobit_activation_index(round->rows, at->row, start);
        const isobit_activation *end = x + isobit_min(ISOBIT_RUN, k - start) / SEGMENT;
        KEEP_ROLLED
        for (; x < end; x++, w += step_bytes, ahead += pace) {
            __asm__ volatile("" : : "r"(chains) : "memory"); /* the sums need the registers */
            fetch_share(ahead, step_bytes / 2);
            add_segment(rows, chains, w, x);
        }
        end_run(rows, chains, y, round->call->y_row, start == 0);
    }
}

typedef void tile_fn(const tile *at);

#define FLOAT_TILE(kind, rows)                                                                     \
    static void multiply_##kind##_##rows(const tile *at) {                                         \
        multiply_float_tile(ISOBIT_KIND_##kind, rows, at);                                         \
    }
#define CODE_TILE(kind, rows)                                                                      \
    static void multiply_##kind##_##rows(const tile *at) { multiply_code_tile(rows, at); }
#define TILE_ENTRY(kind, rows) [rows] = multiply_##kind##_##rows,

/* Rows are dealt evenly to two tiles or more, so these heights are enough. */
#define FLOAT_HEIGHTS(X, kind) X(kind, 3) X(kind, 4) X(kind, 5) X(kind, 6)
#define CODE_HEIGHTS(X, kind) X(kind, 1) X(kind, 2) X(kind, 3) X(kind, 4)
FLOAT_HEIGHTS(FLOAT_TILE, F32)
FLOAT_HEIGHTS(FLOAT_TILE, F16)
FLOAT_HEIGHTS(FLOAT_TILE, BF16)
CODE_HEIGHTS(CODE_TILE, Q8_0)

typedef struct tile_set {
    int64_t height, step_terms;
    tile_fn *by_height[FLOAT_ROWS + 1];
} tile_set;

static const tile_set *choose_tiles(const isobit_linear_call *call, int64_t rows) {
    static const tile_set f32 = {FLOAT_ROWS, STEP_TERMS, {FLOAT_HEIGHTS(TILE_ENTRY, F32)}},
                          f16 = {FLOAT_ROWS, STEP_TERMS, {FLOAT_HEIGHTS(TILE_ENTRY, F16)}},
                          bf16 = {FLOAT_ROWS, STEP_TERMS, {FLOAT_HEIGHTS(TILE_ENTRY, BF16)}},
                          q8_0 = {CODE_ROWS, SEGMENT, {CODE_HEIGHTS(TILE_ENTRY, Q8_0)}};
    const isobit_kind kind = call->kind->id;
    if (call->k > ISOBIT_GROUP || call->k % STEP_TERMS || call->begin % PANEL_ROWS) return NULL;
    if (kind == ISOBIT_KIND_Q8_0)
        return TAKES_CODES && call->int8 && rows > 1 && rows <= MOST_CODE_ROWS ? &q8_0 : NULL;
    if (rows <= FLOAT_ROWS) return NULL;
    return kind == ISOBIT_KIND_F32    ? &f32
           : kind == ISOBIT_KIND_F16  ? &f16
           : kind == ISOBIT_KIND_BF16 ? &bf16
                                      : NULL;
}

static const uint8_t *weights_at(const isobit_linear_call *call, int64_t column, int64_t term) {
    return call->weights + column * call->row_bytes +
           PANEL_ROWS * isobit_kind_bytes(call->kind, term);
}

int64_t VARIANT(isobit_multiply_in_place)(const linear_round *round, int64_t row, int64_t rows,
                                          int64_t column, int64_t end, isobit_worker *worker) {
    const isobit_linear_call *call = round->call;
    const tile_set *tiles = choose_tiles(call, rows);
    if (!tiles) return column;
    end -= (end - column) % TILE_COLUMNS;
    const int64_t count = isobit_max(2, isobit_divide_up(rows, tiles->height));
    const int64_t whole_bytes = TILE_COLUMNS * call->row_bytes;
    const int64_t width = TILE_COLUMNS * (rows > 32 ? isobit_max(1, BLOCK_BYTES / whole_bytes) : 1);
    const int64_t depth = isobit_round_up(
        isobit_divide_up(call->k, isobit_divide_up(whole_bytes, 2 * BLOCK_BYTES)), ISOBIT_RUN);
    tile at = {round, .pace = isobit_divide_up(
                          PANEL_ROWS * isobit_kind_bytes(call->kind, tiles->step_terms), count)};
    while (column < end) {
        const int64_t stop = isobit_min(column + width, end);
        at.end = isobit_min(at.start + depth, call->k);
        const int64_t next_column = at.end < call->k ? column : stop, next_start = at.end % call->k;
        const uint8_t *block = weights_at(call, column, at.start);
        const uint8_t *next = weights_at(call, next_column, next_start);
        const int64_t share = (at.end - at.start) / tiles->step_terms * at.pace;
        at.row = row;
        for (int64_t i = 0, height = 0; i < count; i++, at.row += height) {
            height = rows / count + (i < rows % count);
            for (at.column = column; at.column < stop; at.column += TILE_COLUMNS) {
                const int64_t offset = (at.column - column) * call->row_bytes;
                at.weights = block + offset, at.ahead = next + offset + i * share;
                tiles->by_height[height](&at);
            }
            if (!isobit_advance(worker, height * (stop - column) * (at.end - at.start))) return end;
        }
        column = next_column, at.start = next_start;
    }
    return end;
}
