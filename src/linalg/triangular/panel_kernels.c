/* Sweeps over panels: copies of a few vectors' width of right-hand sides, an unknown to a row. */
#include "linalg/triangular/division.h"
#include "linalg/triangular/sweep.h"

#define TILE_ROWS 6
#define TILE_VECTORS (REGISTERS / 8)
#define PANEL_WIDTH (TILE_VECTORS * PER_VECTOR)

typedef vec tile[TILE_ROWS][TILE_VECTORS];

/* Adds t[r * row] x to the sums of rows `first` and on, with the roundings of vadd_product. */
INLINE void add_term(int64_t first, int rows, int vectors, tile sums, const element *t,
                     const element *t3, int64_t row, vec x[TILE_VECTORS]) {
    UNROLL(part, PARTS) {
        UNROLL(v, vectors) {
            if (part) x[v] = vtimes_i(x[v]);
        }
        UNROLL(r, rows) {
            if (r < first) continue;
            vec factor = vsplat(((const real *)(r < 3 ? t + r * row : t3 + (r - 3) * row))[part]);
            UNROLL(v, vectors) {
                sums[r][v] = vfma(factor, x[v], sums[r][v]);
            }
        }
    }
}

INLINE void solve_row(int vectors, const vec *sums, const element *diagonal, bool unit, real *at,
                      vec x[TILE_VECTORS]) {
    UNROLL(v, vectors) {
        x[v] = vload(at + v * LANES) - sums[v];
    }
    if (!unit) {
        const divisor by = vdivisor(*diagonal);
        UNROLL(v, vectors) {
            x[v] = vover(x[v], by);
        }
    }
    UNROLL(v, vectors) {
        vstore(at + v * LANES, x[v]);
    }
}

INLINE void multiply_row(int vectors, const vec *sums, const element *diagonal, bool unit, real *at,
                         vec x[TILE_VECTORS]) {
    UNROLL(v, vectors) {
        x[v] = vload(at + v * LANES);
        if (unit)
            vstore(at + v * LANES, sums[v] + x[v]);
        else
            vstore(at + v * LANES, vadd_product(sums[v], vmultiplier(*diagonal), x[v]));
    }
}

/* Rows `top` and on of a panel whose unknown k lies at at + k * step. */
INLINE void sweep_tile(sweep_kind kind, int rows, int vectors, const sweep *by, int64_t top,
                       real *at, int64_t step) {
    const int64_t row = by->row, term = by->term;
    const bool unit = by->unit;
    const element *t = by->origin + top * row, *t3 = rows > 3 ? t + 3 * row : t;
    tile sums;
    vec x[TILE_VECTORS];
    UNROLL(r, rows) {
        UNROLL(v, vectors) {
            sums[r][v] = vzero();
        }
    }
    for (int64_t k = top; k > 0; k--, t += term, t3 += term, at += step) {
        UNROLL(v, vectors) {
            x[v] = vload(at + v * LANES);
        }
        add_term(0, rows, vectors, sums, t, t3, row, x);
    }
    UNROLL(r, rows) {
        if (r) t += term, t3 += term, at += step;
        if (kind == SOLVING)
            solve_row(vectors, sums[r], t + r * row, unit, at, x);
        else
            multiply_row(vectors, sums[r], t + r * row, unit, at, x);
        add_term(r + 1, rows, vectors, sums, t, t3, row, x);
    }
}

/* The rows that fill no tile are the first, which have the fewest terms. */
INLINE void sweep_panel(sweep_kind kind, int vectors, const sweep *by, real *panel) {
    const int64_t n = by->order, head = n % TILE_ROWS, width = (int64_t)vectors * LANES;
    const int64_t step = by->backward ? -width : width;
    real *at = by->backward ? panel + (n - 1) * width : panel;
    if (kind == SOLVING) {
        for (int64_t i = 0; i < head; i++) sweep_tile(SOLVING, 1, vectors, by, i, at, step);
        for (int64_t i = head; i < n; i += TILE_ROWS)
            sweep_tile(SOLVING, TILE_ROWS, vectors, by, i, at, step);
    } else {
        for (int64_t i = n - TILE_ROWS; i >= 0; i -= TILE_ROWS)
            sweep_tile(MULTIPLYING, TILE_ROWS, vectors, by, i, at, step);
        for (int64_t i = head - 1; i >= 0; i--)
            sweep_tile(MULTIPLYING, 1, vectors, by, i, at, step);
    }
}

#define DEFINE_WIDTH(vectors)                                                                      \
    static void sweep_##vectors(sweep_kind kind, const sweep *by, real *panel) {                   \
        sweep_panel(kind, vectors, by, panel);                                                     \
    }
#define NAME_WIDTH(vectors) sweep_##vectors,
#if TILE_VECTORS == 2
#define EACH_WIDTH(X) X(1) X(2)
#else
#define EACH_WIDTH(X) X(1) X(2) X(3) X(4)
#endif
EACH_WIDTH(DEFINE_WIDTH)
static void (*const sweeps[])(sweep_kind, const sweep *, real *) = {EACH_WIDTH(NAME_WIDTH)};

/* A conjugated triangle is served by conjugating the panel before and after. */
void VARIANT(isobit_sweep_panels)(linalg_run *run, sweep_kind kind, isobit_side side,
                                  const triangle *t, const matrix *b) {
    const sweep by = sweep_of(side, *t);
    const bool left = side == ISOBIT_LEFT;
    const int64_t n = by.order, count = left ? b->columns : b->rows;
    const isobit_reading reading =
        (t->reading & ISOBIT_CONJUGATED) | (left ? ISOBIT_TRANSPOSED : 0);
    element *memory = TAKE(run, element, n * PANEL_WIDTH);
    for (int64_t first = 0; first < count; first += PANEL_WIDTH) {
        const int64_t width = isobit_min(PANEL_WIDTH, count - first);
        const int64_t vectors = isobit_divide_up(width, PER_VECTOR);
        const matrix panel = {memory, width, n, vectors * PER_VECTOR};
        const matrix sides = left ? BLOCK(*b, 0, first, n, width) : BLOCK(*b, first, 0, width, n);
        for (int64_t k = 1; k <= n && width < panel.leading; k++)
            vstore((real *)COLUMN(panel, k) - LANES, vzero());
        copy_matrix(run, sides, reading, panel);
        sweeps[vectors - 1](kind, &by, (real *)memory);
        copy_matrix(run, panel, reading, sides);
        advance(run, n * n / 2 * width);
    }
}
