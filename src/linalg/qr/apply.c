/* Applying and forming the Q of some reflectors. */
#include "linalg/qr/blocks.h"
#include "linalg/qr/strips.h"

#define WORK_PER_THREAD 2e5

/* Block by block, each of which is loaded while the one before is applied. */
typedef struct block_sequence {
    matrix v;
    const element *tau;
    int64_t width, step; /* the step is minus the width to go backwards */
    int64_t first;       /* the current block's first reflector */
    block_reflector *current, *next;
} block_sequence;

static void load_at(linalg_run *run, const block_sequence *s, int64_t first, block_reflector *to) {
    int64_t count = isobit_min(s->width, s->v.columns - first);
    load_block(run, BLOCK(s->v, first, first, s->v.rows - first, count), s->tau + first, to);
}

static bool is_within(const block_sequence *s, int64_t first) {
    return first >= 0 && first < s->v.columns;
}

static void load_next(linalg_run *run, const void *job, int64_t task) {
    const block_sequence *s = job;
    (void)task;
    load_at(run, s, s->first + s->step, s->next);
}

static block_sequence start_sequence(linalg_run *run, matrix v, const element *tau, int64_t width,
                                     bool backwards) {
    block_reflector *pair = TAKE(run, block_reflector, 2);
    for (int i = 0; i < 2; i++) pair[i] = take_block(run, v.rows, width);
    block_sequence s = {v,
                        tau,
                        width,
                        backwards ? -width : width,
                        backwards ? (v.columns - 1) / width * width : 0,
                        pair,
                        pair + 1};
    load_at(run, &s, s.first, s.current);
    return s;
}

static void apply_current(linalg_run *run, const block_sequence *s, isobit_side side, bool adjoint,
                          matrix c) {
    share_block(run, side, adjoint, s->current, c,
                is_within(s, s->first + s->step) ? &(look_ahead){load_next, s} : NULL);
}

static bool move_on(block_sequence *s) {
    block_reflector *done = s->current;
    s->current = s->next, s->next = done;
    return is_within(s, s->first += s->step);
}

/* The part of C that the reflectors from `first` on act on. */
static matrix reach_of(isobit_side side, matrix c, int64_t first) {
    return side == ISOBIT_LEFT ? BLOCK(c, first, 0, c.rows - first, c.columns)
                               : BLOCK(c, 0, first, c.rows, c.columns - first);
}

void apply_reflectors(linalg_run *run, isobit_side side, bool adjoint, matrix v, const element *tau,
                      matrix c) {
    const int64_t vectors = side == ISOBIT_LEFT ? c.columns : c.rows;
    const bool backwards = adjoint != (side == ISOBIT_LEFT);
    if (v.columns == 0 || vectors == 0) return;
    if (side == ISOBIT_LEFT && suits_strips(v.rows) && vectors > 2) {
        apply_in_strips(run, adjoint, v, tau, c);
        return;
    }
    if (vectors <= FEW_VECTORS || v.rows <= SMALL_ORDER || v.columns <= 2) {
        for (int64_t i = 0; i < v.columns; i++) {
            int64_t k = backwards ? v.columns - 1 - i : i;
            (side == ISOBIT_LEFT ? KERNEL(run, isobit_reflect_left)
                                 : KERNEL(run, isobit_reflect_right))(
                &AT(v, k, k), adjoint ? conjugate(tau[k]) : tau[k], reach_of(side, c, k));
            advance(run, 2 * (v.rows - k) * vectors);
        }
        return;
    }
    const workspace_mark mark = run->workspace;
    block_sequence s =
        start_sequence(run, v, tau, block_width(isobit_min(v.rows, vectors)), backwards);
    do {
        apply_current(run, &s, side, adjoint, reach_of(side, c, s.first));
    } while (move_on(&s));
    release(run, mark);
}

/* A block's own columns of its Q are [I; 0] - V M, where M = T V1^H and V1 is V's square top. */
typedef struct own_columns {
    matrix rest, m;
    int64_t rows; /* in a task */
} own_columns;

static void replace_rows(linalg_run *run, const void *given, int64_t task) {
    const own_columns *job = given;
    const int64_t first = task * job->rows, rows = isobit_min(job->rows, job->rest.rows - first);
    matrix part = BLOCK(job->rest, first, 0, rows, job->m.rows);
    matrix copy = take_matrix(run, rows, part.columns);
    copy_matrix(run, part, ISOBIT_AS_IS, copy);
    multiply(run, -1, copy, ISOBIT_AS_IS, job->m, ISOBIT_AS_IS, 0, part);
}

/* `columns` is where the block's reflectors lie. */
static void form_own_columns(linalg_run *run, const block_reflector *q, matrix columns) {
    const workspace_mark mark = run->workspace;
    const int64_t count = columns.columns;
    const own_columns job = {q->rest, take_matrix(run, count, count), 128};
    multiply(run, 1, q->t, ISOBIT_AS_IS, BLOCK(q->top, 0, 0, count, count), ISOBIT_ADJOINT, 0,
             job.m);
    multiply(run, -1, q->top, ISOBIT_AS_IS, job.m, ISOBIT_AS_IS, 0,
             BLOCK(columns, 0, 0, q->top.rows, count));
    for (int64_t j = 0; j < count; j++) AT(columns, j, j) += (real)1;
    run_tasks(run, replace_rows, &job, isobit_divide_up(q->rest.rows, job.rows),
              useful_threads(run, (double)(q->rest.rows * count * count), WORK_PER_THREAD));
    release(run, mark);
}

static void form_by_columns(linalg_run *run, matrix a, int64_t count, const element *tau) {
    for (int64_t k = count - 1; k >= 0; k--) {
        element *column = COLUMN(a, k);
        reflect_left(run, column + k, tau[k], BLOCK(a, k, k + 1, a.rows - k, a.columns - k - 1));
        for (int64_t i = k + 1; i < a.rows; i++) column[i] = times(-tau[k], column[i]);
        column[k] = (real)1 - tau[k];
        for (int64_t i = 0; i < k; i++) column[i] = 0;
        advance(run, 2 * a.rows * a.columns);
    }
}

void form_q(linalg_run *run, matrix a, int64_t count, const element *tau) {
    if (a.columns > count) {
        set_diagonal_matrix(BLOCK(a, 0, count, count, a.columns - count), 0);
        set_diagonal_matrix(BLOCK(a, count, count, a.rows - count, a.columns - count), 1);
    }
    if (suits_strips(a.rows) && count > 2) {
        form_in_strips(run, a, count, tau);
        return;
    }
    if (a.columns <= FEW_VECTORS || a.rows < LEAST_STRIP_ROWS || count <= 2) {
        form_by_columns(run, a, count, tau);
        return;
    }
    const workspace_mark mark = run->workspace;
    block_sequence s =
        start_sequence(run, BLOCK(a, 0, 0, a.rows, count), tau, block_width(a.columns), true);
    do {
        const int64_t k = s.first, end = k + s.current->t.columns;
        apply_current(run, &s, ISOBIT_LEFT, false, BLOCK(a, k, end, a.rows - k, a.columns - end));
        form_own_columns(run, s.current, BLOCK(a, k, k, a.rows - k, end - k));
        set_diagonal_matrix(BLOCK(a, 0, k, k, end - k), 0);
    } while (move_on(&s));
    release(run, mark);
}
