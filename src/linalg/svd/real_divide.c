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

/* Parts B wherever an e is below the rounding of the largest element. */
static bool divide_blocks(linalg_run *run, bidiagonal b, real_matrix u, real_matrix v) {
    real largest = real_abs(b.d[b.n - 1]);
    for (int64_t i = 0; i + 1 < b.n; i++)
        largest = real_greater(largest, real_greater(real_abs(b.d[i]), real_abs(b.e[i])));
    for (int64_t first = 0, end = 1; first < b.n; first = end++) {
        while (end < b.n && real_abs(b.e[end - 1]) > largest * (REAL_EPSILON / 2)) end++;
        const int64_t n = end - first;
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
