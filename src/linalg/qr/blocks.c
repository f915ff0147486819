#include "linalg/qr/blocks.h"

#define WORK_PER_THREAD 1.5e5

enum {
    PIECE = 16, /* rows; this and the next two decide bits */
    PIECEWISE_ROWS = 160,
    OVERLAP_PIECE = 32, /* of V^H V, at any length */
    COPIED_ROWS = 128,  /* of a V that is copied whole, which saves two products */
    MOST_VECTORS = 256  /* of C in one task, which bounds the workspace */
};

block_reflector take_block(linalg_run *run, int64_t length, int64_t count) {
    int64_t rows = isobit_min(length, isobit_max(count, COPIED_ROWS));
    return (block_reflector){.top = take_matrix(run, rows, count),
                             .t = take_matrix(run, count, count)};
}

/* The terms of a nearly dependent column all have one sign, and a long chain of them loses digits
 * that a single reflector's lanes keep. So short columns are summed in pieces. */
void add_projections(linalg_run *run, matrix v, matrix c, element beta, matrix w) {
    const int64_t piece = v.rows <= PIECEWISE_ROWS ? PIECE : v.rows;
    for (int64_t i = 0; i < v.rows; i += piece, beta = 1) {
        const int64_t rows = isobit_min(piece, v.rows - i);
        multiply(run, 1, BLOCK(v, i, 0, rows, v.columns), ISOBIT_ADJOINT,
                 BLOCK(c, i, 0, rows, c.columns), ISOBIT_AS_IS, beta, w);
    }
}

void join_factors(linalg_run *run, matrix t) {
    const workspace_mark mark = run->workspace;
    const int64_t first = first_half(t.columns), second = t.columns - first;
    matrix between = BLOCK(t, 0, first, first, second), half = take_matrix(run, first, second);
    multiply(run, 1, BLOCK(t, 0, 0, first, first), ISOBIT_AS_IS, between, ISOBIT_AS_IS, 0, half);
    multiply(run, -1, half, ISOBIT_AS_IS, BLOCK(t, first, first, second, second), ISOBIT_AS_IS, 0,
             between);
    release(run, mark);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves a block */
static void finish_factor(linalg_run *run, matrix t, const element *tau) {
    if (t.columns <= QR_LEAF) {
        KERNEL(run, isobit_finish_leaf_factor)(t, tau);
        return;
    }
    const int64_t first = first_half(t.columns), second = t.columns - first;
    finish_factor(run, BLOCK(t, 0, 0, first, first), tau);
    finish_factor(run, BLOCK(t, first, first, second, second), tau + first);
    join_factors(run, t);
}

void load_block(linalg_run *run, matrix v, const element *tau, block_reflector *block) {
    const int64_t count = v.columns, copied = v.rows <= COPIED_ROWS ? v.rows : count;
    matrix top = block->top = BLOCK(block->top, 0, 0, copied, count);
    matrix rest = block->rest = BLOCK(v, copied, 0, v.rows - copied, count);
    matrix t = block->t = BLOCK(block->t, 0, 0, count, count);
    set_diagonal_matrix(BLOCK(top, 0, 0, count, count), 1);
    for (int64_t j = 0; j < count; j++)
        copy_matrix(run, BLOCK(v, j + 1, j, copied - j - 1, 1), ISOBIT_AS_IS,
                    BLOCK(top, j + 1, j, copied - j - 1, 1));
    add_projections(run, top, top, 0, t);
    for (int64_t i = 0; i < rest.rows; i += OVERLAP_PIECE) {
        const matrix piece = BLOCK(rest, i, 0, isobit_min(OVERLAP_PIECE, rest.rows - i), count);
        multiply_part(run, count > 32 ? ISOBIT_PART_UPPER : ISOBIT_PART_ALL, 1, piece,
                      ISOBIT_ADJOINT, piece, ISOBIT_AS_IS, 1, t);
    }
    for (int64_t j = 0; j < count; j++) set_diagonal_matrix(BLOCK(t, j, j, count - j, 1), 0);
    finish_factor(run, t, tau);
}

static void apply_on_left(linalg_run *run, isobit_reading read_t, const block_reflector *q,
                          matrix c) {
    matrix upper = BLOCK(c, 0, 0, q->top.rows, c.columns);
    matrix lower = BLOCK(c, q->top.rows, 0, q->rest.rows, c.columns);
    matrix w = take_matrix(run, q->t.rows, c.columns), tw = take_matrix(run, w.rows, w.columns);
    add_projections(run, q->top, upper, 0, w);
    add_projections(run, q->rest, lower, 1, w);
    multiply(run, 1, q->t, read_t, w, ISOBIT_AS_IS, 0, tw);
    multiply(run, -1, q->top, ISOBIT_AS_IS, tw, ISOBIT_AS_IS, 1, upper);
    multiply(run, -1, q->rest, ISOBIT_AS_IS, tw, ISOBIT_AS_IS, 1, lower);
}

static void apply_on_right(linalg_run *run, isobit_reading read_t, const block_reflector *q,
                           matrix c) {
    matrix left = BLOCK(c, 0, 0, c.rows, q->top.rows);
    matrix right = BLOCK(c, 0, q->top.rows, c.rows, q->rest.rows);
    matrix w = take_matrix(run, c.rows, q->t.rows), wt = take_matrix(run, w.rows, w.columns);
    multiply(run, 1, left, ISOBIT_AS_IS, q->top, ISOBIT_AS_IS, 0, w);
    if (right.columns) multiply(run, 1, right, ISOBIT_AS_IS, q->rest, ISOBIT_AS_IS, 1, w);
    multiply(run, 1, w, ISOBIT_AS_IS, q->t, read_t, 0, wt);
    multiply(run, -1, wt, ISOBIT_AS_IS, q->top, ISOBIT_ADJOINT, 1, left);
    multiply(run, -1, wt, ISOBIT_AS_IS, q->rest, ISOBIT_ADJOINT, 1, right);
}

void apply_block(linalg_run *run, isobit_side side, bool adjoint, const block_reflector *block,
                 matrix c) {
    const workspace_mark mark = run->workspace;
    (side == ISOBIT_LEFT ? apply_on_left
                         : apply_on_right)(run, adjoint ? ISOBIT_ADJOINT : ISOBIT_AS_IS, block, c);
    release(run, mark);
}

typedef struct shared_block {
    isobit_side side;
    bool adjoint;
    const block_reflector *block;
    matrix c;
    const look_ahead *ahead;
    int64_t vectors; /* in a task */
} shared_block;

static void run_share(linalg_run *run, const void *given, int64_t task) {
    const shared_block *job = given;
    if (job->ahead && task-- == 0) {
        job->ahead->function(run, job->ahead->job, 0);
        return;
    }
    const matrix c = job->c;
    const int64_t first = task * job->vectors;
    apply_block(run, job->side, job->adjoint, job->block,
                job->side == ISOBIT_LEFT
                    ? BLOCK(c, 0, first, c.rows, isobit_min(job->vectors, c.columns - first))
                    : BLOCK(c, first, 0, isobit_min(job->vectors, c.rows - first), c.columns));
}

void share_block(linalg_run *run, isobit_side side, bool adjoint, const block_reflector *block,
                 matrix c, const look_ahead *ahead) {
    const int64_t vectors = side == ISOBIT_LEFT ? c.columns : c.rows;
    const int64_t length = side == ISOBIT_LEFT ? c.rows : c.columns;
    double work = 2 * (double)c.rows * (double)c.columns * (double)block->t.rows;
    int64_t threads = useful_threads(run, work, WORK_PER_THREAD);
    /* With few and long vectors, threads do better to share each product. */
    if (vectors < 2 * block->t.rows * threads && length > 8 * vectors) threads = 1;
    int64_t parts =
        isobit_max(isobit_divide_up(vectors, MOST_VECTORS), threads > 1 ? 3 * threads : 1);
    /* Whole tiles of GEMM: its rows on the left, and cache lines on the right. */
    int64_t each = isobit_round_up(isobit_max(isobit_divide_up(vectors, parts), 1),
                                   side == ISOBIT_LEFT ? 12 : 32);
    run_tasks(run, run_share, &(shared_block){side, adjoint, block, c, ahead, each},
              isobit_divide_up(vectors, each) + (ahead != NULL), threads);
}
