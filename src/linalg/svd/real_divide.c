/* The SVD of a bidiagonal: the choice of method, the tree of divide and conquer, and the order. */
#include "linalg/secular/secular.h"
#include "linalg/svd/bidiagonal.h"
#include "linalg/vectors.h"

enum {
    LEAF = 16,        /* the most rows that QR iteration takes */
    SORTED_RUN = 16,  /* that are sorted by insertion */
    SHARED_ROWS = 24, /* of a subtree that pays for a thread */
};

/* From the smallest value to the largest, and of equals from the last.
 * NOLINTNEXTLINE(misc-no-recursion): it halves the list */
static void sort_indices(linalg_run *run, int64_t n, const real *values, int64_t *order) {
    if (n <= SORTED_RUN) {
        for (int64_t i = 0; i < n; i++) {
            int64_t at = i;
            for (; at > 0 && values[order[at - 1]] >= values[i]; at--) order[at] = order[at - 1];
            order[at] = i;
        }
        return;
    }
    const workspace_mark mark = run->workspace;
    const int64_t half = n / 2;
    int64_t *halves = TAKE(run, int64_t, n);
    sort_indices(run, half, values, halves);
    sort_indices(run, n - half, values + half, halves + half);
    for (int64_t i = half; i < n; i++) halves[i] += half;
    merge_ascending(values, halves + half, n - half, halves, half, order);
    release(run, mark);
}

/* The diagonal block of U or V, which may be left out. */
static real_matrix square_of(real_matrix a, int64_t first, int64_t n) {
    return a.data ? BLOCK(a, first, first, n, n) : a;
}

/* Some rows of B. Unless they are its last, they have one more column, and so has V. */
typedef struct subtree {
    bidiagonal b;
    real_matrix u, v;
    int64_t *order;
} subtree;

/* The middle row belongs to neither. */
static subtree half_of(const subtree *t, bool second) {
    const int64_t middle = t->b.n / 2, first = second ? middle + 1 : 0;
    const int64_t n = second ? t->b.n - first : middle;
    return (subtree){piece_of(t->b, first, n), square_of(t->u, first, n),
                     square_of(t->v, first, second ? t->v.columns - first : n + 1),
                     t->order + first};
}

static void merge_halves(linalg_run *run, const subtree *t) {
    merge_bidiagonals(run, t->b, t->b.n / 2, t->order, t->u, t->v);
}

/* NOLINTNEXTLINE(misc-no-recursion): it halves the rows */
static bool solve_subtree(linalg_run *run, subtree t) {
    if (t.b.n > LEAF) {
        if (!solve_subtree(run, half_of(&t, false)) || !solve_subtree(run, half_of(&t, true)))
            return false;
        merge_halves(run, &t);
        return true;
    }
    if (!iterate_bidiagonal(run, t.b, t.u, t.v)) return false;
    sort_indices(run, t.b.n, t.b.d, t.order);
    return true;
}

static subtree subtree_at(subtree t, int depth, int64_t index) {
    while (depth-- > 0) t = half_of(&t, index >> depth & 1);
    return t;
}

typedef struct tree_level {
    subtree root;
    int depth;
    atomic_bool *failed;
} tree_level;

static void solve_at_level(linalg_run *run, const void *given, int64_t task) {
    const tree_level *level = given;
    if (!solve_subtree(run, subtree_at(level->root, level->depth, task))) *level->failed = true;
}

/* Threads take whole subtrees, and then share each merge above those. */
static bool divide_bidiagonal(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v) {
    const workspace_mark mark = run->workspace;
    const int64_t threads = useful_threads(run, (double)b.n, 2 * SHARED_ROWS);
    atomic_bool failed = false;
    tree_level level = {{b, u, v, TAKE(run, int64_t, b.n)}, 0, &failed};
    while (INT64_C(1) << level.depth < threads) level.depth++;
    run_tasks(run, solve_at_level, &level, INT64_C(1) << level.depth, threads);
    for (int depth = level.depth - 1; depth >= 0 && !failed; depth--) {
        for (int64_t index = 0; index < INT64_C(1) << depth; index++) {
            const subtree t = subtree_at(level.root, depth, index);
            merge_halves(run, &t);
        }
    }
    release(run, mark);
    return !failed;
}

/* B falls into blocks wherever an e is at most this: the rounding of the largest element. */
static real parting_size(bidiagonal b) {
    real largest = real_abs(b.d[b.n - 1]);
    for (int64_t i = 0; i + 1 < b.n; i++)
        largest = real_greater(largest, real_greater(real_abs(b.d[i]), real_abs(b.e[i])));
    return largest * (REAL_EPSILON / 2);
}

static int64_t block_order(bidiagonal b, int64_t first, real parting) {
    int64_t end = first + 1;
    while (end < b.n && real_abs(b.e[end - 1]) > parting) end++;
    return end - first;
}

static bool divide_blocks(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v) {
    const real parting = parting_size(b);
    for (int64_t first = 0, n = 0; first < b.n; first += n) {
        n = block_order(b, first, parting);
        if (!divide_bidiagonal(run, piece_of(b, first, n), square_of(u, first, n),
                               square_of(v, first, n)))
            return false;
    }
    return true;
}

static void swap_columns(linalg_run *run, real_matrix a, int64_t i, int64_t j) {
    if (a.data) swap_vectors(run, a.rows, COLUMN(a, i), COLUMN(a, j));
}

/* Follows each cycle of the permutation. */
static void sort_descending(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v) {
    const workspace_mark mark = run->workspace;
    int64_t *order = TAKE(run, int64_t, b.n), *source = order + b.n - 1;
    sort_indices(run, b.n, b.d, order);
    for (int64_t start = 0; start < b.n; start++) {
        for (int64_t to = start, from = source[-to]; from != to; to = from, from = source[-to]) {
            source[-to] = to;
            if (from == start) break;
            const real value = b.d[to];
            b.d[to] = b.d[from], b.d[from] = value;
            swap_columns(run, u, to, from);
            swap_columns(run, v, to, from);
        }
    }
    release(run, mark);
}

bool decompose_bidiagonal(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v) {
    set_diagonal_matrix(u, 1);
    set_diagonal_matrix(v, 1);
    if (!(v.data && b.n > LEAF ? divide_blocks : iterate_bidiagonal)(run, b, u, v)) return false;
    sort_descending(run, b, u, v);
    return true;
}

/* V as a product: each node of the tree is a factor, which acts on some columns. */
typedef struct v_factor {
    const struct v_factor *previous;
    real_matrix rows; /* those columns of the right-hand sides */
    const merger *merge;
    real_matrix leaf; /* without a merge */
} v_factor;

typedef struct implicit_tree {
    bidiagonal b;
    real_matrix rows, ends; /* see merge_implicitly */
    int64_t *order;
    const v_factor *last;
} implicit_tree;

/* For n rows of B from `first` on, and their `columns`.
 * NOLINTNEXTLINE(misc-no-recursion): it halves the rows */
static bool solve_implicitly(linalg_run *run, implicit_tree *t, int64_t first, int64_t n,
                             int64_t columns) {
    const bidiagonal b = piece_of(t->b, first, n);
    const real_matrix left = BLOCK(t->rows, 0, first, t->rows.rows, n),
                      ends = BLOCK(t->ends, 0, first, 2, columns);
    v_factor *factor = TAKE(run, v_factor, 1);
    *factor = (v_factor){.rows = BLOCK(left, 0, 0, left.rows, columns)};
    if (n > LEAF) {
        const int64_t second = n / 2 + 1;
        if (!solve_implicitly(run, t, first, n / 2, second) ||
            !solve_implicitly(run, t, first + second, n - second, columns - second))
            return false;
        factor->merge = merge_implicitly(run, b, n / 2, t->order + first, left, ends);
    } else {
        const real_matrix v = factor->leaf = take_real_matrix(run, columns, columns);
        set_diagonal_matrix(v, 1);
        if (!iterate_bidiagonal(run, b, left, v)) return false;
        sort_indices(run, n, b.d, t->order + first);
        for (int64_t j = 0; j < columns; j++)
            AT(ends, 0, j) = AT(v, 0, j), AT(ends, 1, j) = AT(v, columns - 1, j);
    }
    factor->previous = t->last, t->last = factor;
    return true;
}

static void undo_leaf(linalg_run *run, real_matrix v, real_matrix rows) {
    const workspace_mark mark = run->workspace;
    const real_matrix copy = take_real_matrix(run, rows.rows, rows.columns);
    copy_matrix(run, rows, ISOBIT_AS_IS, copy);
    multiply(run, 1, copy, ISOBIT_AS_IS, v, ISOBIT_TRANSPOSED, 0, rows);
    release(run, mark);
}

/* The rows meet U on the way up the tree, and V^T on the way down. */
bool apply_pseudoinverse(linalg_run *run, bidiagonal b, const real *values, int64_t rank,
                         real_matrix rows) {
    implicit_tree t = {b, rows, take_real_matrix(run, 2, b.n), TAKE(run, int64_t, b.n), NULL};
    const real parting = b.n > LEAF ? parting_size(b) : -1;
    for (int64_t first = 0, n = 0; first < b.n; first += n) {
        n = block_order(b, first, parting);
        if (!solve_implicitly(run, &t, first, n, n)) return false;
    }
    sort_indices(run, b.n, b.d, t.order);
    for (int64_t k = 0; k < b.n; k++) {
        real *weights = COLUMN(rows, t.order[b.n - 1 - k]);
        for (int64_t i = 0; i < rows.rows; i++) weights[i] = k < rank ? weights[i] / values[k] : 0;
    }
    for (const v_factor *it = t.last; it; it = it->previous) {
        if (it->merge)
            undo_merge(run, it->merge, it->rows);
        else
            undo_leaf(run, it->leaf, it->rows);
    }
    return true;
}
