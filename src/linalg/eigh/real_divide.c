/* Cuppen's divide and conquer: the tree of halves, and how threads share it. */
#include <stdatomic.h>

#include "linalg/eigh/tridiagonal.h"

#define ROWS_PER_THREAD 24
#define LEAF_WORK 20000 /* in multiply-adds */

/* A stretch of the diagonal, and the place of its eigenvectors. */
typedef struct node {
    int64_t first, n;
    real_matrix vectors;
} node;

typedef struct tree {
    int64_t n;
    real *d;
    const real *e;
    bool ends_only;
    node halves[2];
    atomic_bool *failed;
} tree;

/* The order of the first half. Where the matrix falls apart it is cut there, so that a block of
 * small elements is not rounded by a large one. */
static int64_t choose_cut(const real *e, int64_t n) {
    const int64_t middle = n / 2;
    for (int64_t away = 0; middle + away < n; away++) {
        if (e[middle + away - 1] == 0) return middle + away;
        if (away < middle && e[middle - away - 1] == 0) return middle - away;
    }
    return middle;
}

static void split(const tree *it, node whole, node halves[2]) {
    const int64_t cut = choose_cut(it->e + whole.first, whole.n), rest = whole.n - cut;
    const real_matrix q = whole.vectors;
    halves[0] = (node){whole.first, cut, BLOCK(q, 0, 0, it->ends_only ? 2 : cut, cut)};
    halves[1] = (node){whole.first + cut, rest,
                       it->ends_only ? BLOCK(q, 0, cut, 2, rest) : BLOCK(q, cut, cut, rest, rest)};
}

static void join(linalg_run *run, const tree *it, const node halves[2], eigen_selection *selection,
                 real_matrix vectors) {
    const solved_halves solved = {it->d + halves[0].first,
                                  it->e[halves[1].first - 1],
                                  {halves[0].vectors, halves[1].vectors},
                                  it->ends_only};
    merge_halves(run, &solved, selection, vectors);
}

/* Each cut takes a matrix of rank one away, which a leaf sees in its corners. */
/* NOLINTNEXTLINE(misc-no-recursion): it halves the matrix */
static void solve_subtree(linalg_run *run, const tree *it, node whole) {
    if (whole.n > MOST_LEAF_ORDER) {
        node halves[2];
        split(it, whole, halves);
        solve_subtree(run, it, halves[0]);
        solve_subtree(run, it, halves[1]);
        join(run, it, halves, NULL, whole.vectors);
        return;
    }
    real *d = it->d + whole.first;
    const real *e = it->e + whole.first;
    if (whole.first > 0) d[0] -= real_abs(e[-1]);
    if (whole.first + whole.n < it->n) d[whole.n - 1] -= real_abs(e[whole.n - 1]);
    if (!solve_leaf(run, whole.n, d, e, it->ends_only, whole.vectors)) *it->failed = true;
    advance(run, LEAF_WORK);
}

/* The nodes at a depth below the root. Those of the deepest level solve all beneath them. */
typedef struct level {
    const tree *tree;
    int depth;
    bool is_deepest;
} level;

/* The bits of `path` lead to the node. A leaf above the level is solved by its first path. */
static void solve_node(linalg_run *run, const void *given, int64_t path) {
    const level *at = given;
    node whole = at->tree->halves[path % 2], halves[2];
    int depth = 1;
    for (path /= 2; depth < at->depth && whole.n > MOST_LEAF_ORDER; depth++, path /= 2) {
        split(at->tree, whole, halves);
        whole = halves[path % 2];
    }
    if (at->is_deepest) {
        if (path == 0) solve_subtree(run, at->tree, whole);
    } else if (whole.n > MOST_LEAF_ORDER) {
        split(at->tree, whole, halves);
        join(run, at->tree, halves, NULL, whole.vectors);
    }
}

/* Threads take whole nodes while there are enough, and share each merge above those. */
static void solve_halves(linalg_run *run, const tree *it) {
    const int64_t threads = useful_threads(run, (double)it->n, ROWS_PER_THREAD);
    int deepest = 1;
    while (INT64_C(1) << deepest < threads) deepest++;
    for (int depth = deepest; depth > 0; depth--)
        run_tasks(run, solve_node, &(level){it, depth, depth == deepest}, INT64_C(1) << depth,
                  depth == deepest ? threads : 1);
}

static bool solve_small(linalg_run *run, int64_t n, real *d, const real *e,
                        eigen_selection *selection, real_matrix vectors) {
    if (!selection->by_interval && vectors.columns == n)
        return solve_leaf(run, n, d, e, false, vectors);
    const real_matrix all = take_real_matrix(run, vectors.data ? n : 0, n);
    const bool converged = solve_leaf(run, n, d, e, false, all);
    resolve_selection(selection, n, d);
    if (vectors.data)
        copy_matrix(run, BLOCK(all, 0, selection->first, n, selection->count), ISOBIT_AS_IS,
                    BLOCK(vectors, 0, 0, n, selection->count));
    return converged;
}

static bool solve_large(linalg_run *run, int64_t n, real *d, real *e, eigen_selection *selection,
                        real_matrix vectors) {
    for (int64_t i = 0; i + 1 < n; i++)
        if (is_negligible_between(e[i], d[i], d[i + 1])) e[i] = 0;
    atomic_bool failed = false;
    tree it = {.n = n, .d = d, .e = e, .ends_only = !vectors.data, .failed = &failed};
    if (!selection->by_interval && vectors.columns == n) {
        split(&it, (node){0, n, vectors}, it.halves);
    } else {
        const int64_t cut = choose_cut(e, n), rest = n - cut;
        it.halves[0] = (node){0, cut, take_real_matrix(run, it.ends_only ? 2 : cut, cut)};
        it.halves[1] = (node){cut, rest, take_real_matrix(run, it.ends_only ? 2 : rest, rest)};
    }
    solve_halves(run, &it);
    join(run, &it, it.halves, selection, vectors);
    return !failed;
}

bool solve_tridiagonal(linalg_run *run, int64_t n, real *d, real *e, eigen_selection *selection,
                       real_matrix vectors) {
    const workspace_mark mark = run->workspace;
    const bool converged = n <= MOST_LEAF_ORDER ? solve_small(run, n, d, e, selection, vectors)
                                                : solve_large(run, n, d, e, selection, vectors);
    release(run, mark);
    return converged;
}
