/* The general route. A block of B, `depth` x `width`, stays in L2 while strips of A pass over it;
 * a strip's run stays in L1 while it meets each tile of the block. */
#include "backends/simd/gemm/routes.h"

/* One block of B and the matching terms of A. */
typedef struct pass {
    const isobit_product *p;
    const gemm_blocking *blocking;
    element *packed_a, *packed_b, *sums;
    int64_t start, depth;     /* terms */
    int64_t column, columns;  /* of B and C */
    int64_t direct_columns;   /* those that are read in place; the others are in packed_b */
    int64_t packed_b_columns; /* padded to whole panels */
} pass;

static void pack_block(pass *at) {
    const isobit_product *p = at->p;
    int64_t direct = at->columns;
    if (at->blocking->pack_b)
        direct = 0;
    else if (!p->packed_columns && direct % PER_VECTOR) /* a tile would read past the last column */
        direct -= direct % TILE_COLUMNS;
    at->direct_columns = direct;
    at->packed_b_columns = isobit_round_up(at->columns - direct, PANEL);
    if (direct == at->columns) return;
    const element *b = (const element *)p->b + at->start * p->b_strides.row +
                       (at->column + direct) * p->b_strides.column;
    for (int64_t run = 0; run < at->depth; run += ISOBIT_RUN)
        pack_panels(at->packed_b + run * at->packed_b_columns, b + run * p->b_strides.row,
                    p->b_strides.row, p->b_strides.column, isobit_min(ISOBIT_RUN, at->depth - run),
                    at->columns - direct);
}

/* Sums between runs stay in C where they can. Apart from it they need a strip's worth of room if
 * one pass covers all terms, and the whole block's otherwise. */
INLINE void aim(destination *to, const pass *at, int64_t row, int64_t term, int64_t terms) {
    const isobit_product *p = at->p;
    *to = final_destination(p);
    to->out += row * to->out_row + at->column * to->out_column;
    to->low -= at->column - row;
    to->high -= at->column - row;
    if (terms == p->k) return;
    element *sums = to->out;
    int64_t sums_row = to->out_row;
    if (at->blocking->sums_apart) {
        bool one_pass = at->depth == p->k;
        sums_row = PARTS * (one_pass ? at->columns : p->n);
        sums = one_pass ? at->sums : at->sums + row * sums_row + at->column;
    }
    if (term > 0) to->earlier = sums, to->earlier_row = sums_row;
    if (term + terms < p->k) {
        to->finish = false;
        to->out = sums, to->out_row = sums_row, to->out_column = 1;
    }
}

INLINE void point_at_a(strip *s, const pass *at, int64_t row, int64_t run) {
    const isobit_product *p = at->p;
    if (at->blocking->pack_a) {
        bool adjacent = p->a_strides.column == 1;
        s->a_row = adjacent ? at->depth + PANEL : 1, s->a_step = adjacent ? 1 : s->rows;
        s->a = at->packed_a + row * (at->depth + PANEL) + run * s->a_step;
    } else {
        s->a_row = p->a_strides.row, s->a_step = p->a_strides.column;
        s->a = (const element *)p->a + row * s->a_row + (at->start + run) * s->a_step;
    }
}

INLINE void point_at_direct_b(strip *s, const pass *at, int64_t run) {
    const isobit_product *p = at->p;
    int64_t term = at->start + run, column = at->column + s->first;
    if (p->packed_columns) {
        s->b =
            (const element *)p->b + isobit_packed_offset(term, s->depth, p->packed_first + column,
                                                         p->packed_columns, PANEL);
        s->b_step = PANEL, s->b_panel = s->depth * PANEL;
    } else {
        s->b = (const element *)p->b + term * p->b_strides.row + column;
        s->b_step = p->b_strides.row, s->b_panel = PANEL;
    }
}

/* The A of the strip's next run, or of the next strip. */
INLINE void look_at_next_a(const strip *s, const pass *at, int64_t row, int64_t run) {
    const int64_t size = sizeof(element);
    bool last_run = run + ISOBIT_RUN >= at->depth;
    int64_t turns = isobit_divide_up(s->end - s->first, TILE_COLUMNS) * (s->depth / s->turn_terms);
    if (at->blocking->a_stays || !turns || (last_run && row + s->rows == at->p->m)) return;
    if (s->a_step == 1)
        look_at(s->ahead, last_run ? s->a - run + s->rows * s->a_row : s->a + ISOBIT_RUN,
                STRIP_ROWS, s->depth * size, s->a_row * size, turns);
    else if (at->blocking->pack_a)
        look_at(s->ahead, s->a + s->depth * s->rows, 1, STRIP_ROWS * (s->depth + PANEL) * size, 0,
                turns);
}

static void look_at_next_b(lookahead *ahead, const pass *at) {
    const isobit_product *p = at->p;
    const int64_t size = sizeof(element);
    int64_t turns = isobit_divide_up(p->m, STRIP_ROWS) *
                    isobit_divide_up(at->columns, TILE_COLUMNS) *
                    (at->depth / turn_terms_for(p->m));
    int64_t start = at->start, column = at->column + at->columns;
    if (column >= p->n) start += at->depth, column = 0;
    if (start >= p->k || !turns) return;
    int64_t depth = isobit_min(at->depth, p->k - start);
    int64_t columns = isobit_min(at->blocking->width, p->n - column);
    const element *b =
        (const element *)p->b + start * p->b_strides.row + column * p->b_strides.column;
    if (p->packed_columns)
        look_at(ahead,
                b + isobit_packed_offset(start, depth, p->packed_first + column, p->packed_columns,
                                         PANEL),
                1, depth * columns * size, 0, turns);
    else if (p->b_strides.column == 1 && p->b_strides.row == columns)
        look_at(ahead, b, 1, depth * columns * size, 0, turns);
    else if (p->b_strides.column == 1)
        look_at(ahead, b, depth, columns * size, p->b_strides.row * size, turns);
    else if (p->b_strides.row == 1)
        look_at(ahead, b, columns, depth * size, p->b_strides.column * size, turns);
}

static void multiply_pass(const pass *at) {
    const isobit_product *p = at->p;
    lookahead ahead = {0};
    if (at->blocking->a_stays && !at->blocking->b_is_near) look_at_next_b(&ahead, at);
    strip s;
    s.ahead = &ahead, s.turn_terms = turn_terms_for(p->m);
    for (int64_t row = 0; row < p->m; row += s.rows) {
        s.rows = strip_height(p->m - row);
        int64_t first = isobit_max(0, row + p->low - at->column) / TILE_COLUMNS * TILE_COLUMNS;
        int64_t end = isobit_min(at->columns, row + s.rows + p->high - at->column);
        for (int64_t run = 0; run < at->depth && first < end; run += ISOBIT_RUN) {
            s.depth = isobit_min(ISOBIT_RUN, at->depth - run);
            aim(&s.to, at, row, at->start + run, s.depth);
            point_at_a(&s, at, row, run);
            if (first < at->direct_columns) {
                s.first = first, s.end = isobit_min(end, at->direct_columns);
                point_at_direct_b(&s, at, run);
                look_at_next_a(&s, at, row, run);
                multiply_strip(&s);
            }
            if (end > at->direct_columns) {
                s.first = isobit_max(first, at->direct_columns), s.end = end;
                s.b = at->packed_b + run * at->packed_b_columns +
                      (s.first - at->direct_columns) * s.depth;
                s.b_step = PANEL, s.b_panel = s.depth * PANEL;
                look_at_next_a(&s, at, row, run);
                multiply_strip(&s);
            }
        }
    }
}

void route_tiled(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    char *scratch = worker->scratch;
    pass at;
    at.p = p, at.blocking = blocking;
    at.packed_a = (element *)(scratch + blocking->a_offset);
    at.packed_b = (element *)(scratch + blocking->b_offset);
    at.sums = (element *)(scratch + blocking->sums_offset);
    int64_t first = isobit_max(0, p->low) / TILE_COLUMNS * TILE_COLUMNS;
    int64_t end = isobit_min(p->n, p->m + p->high);
    for (at.start = 0; at.start < p->k && first < end; at.start += blocking->depth) {
        at.depth = isobit_min(blocking->depth, p->k - at.start);
        if (blocking->pack_a)
            pack_strips(at.packed_a, (const element *)p->a + at.start * p->a_strides.column,
                        p->a_strides.row, p->a_strides.column, p->m, at.depth);
        for (at.column = first; at.column < end; at.column += blocking->width) {
            at.columns = isobit_min(blocking->width, end - at.column);
            pack_block(&at);
            multiply_pass(&at);
            if (!isobit_advance(worker, p->m * at.columns * at.depth)) return;
        }
    }
}
