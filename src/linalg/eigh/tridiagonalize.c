/* Each reflector v changes the rest of the matrix by v w^H + w v^H. While the rest is large, these
 * updates wait in a panel and are applied as one product (Dongarra, Hammarling and Sorensen). Once
 * it fits in a cache, each is applied in the pass that multiplies by the next reflector. */
#include "linalg/eigh/tridiagonalize.h"

#include <string.h>

#include "linalg/qr/reflectors.h"
#include "linalg/vectors.h"

/* These decide roundings. The bytes are those of the whole square that is left. */
enum { PANEL = 32, FUSED_BYTES = 8 << 20, SHARED_BYTES = 256 << 10, MOST_SHARES = 16 };

#define BYTES_PER_THREAD 1e5

static int64_t square_bytes(int64_t side) { return side * side * (int64_t)sizeof(element); }

/* Sweeps are split by their size alone, since the shares' sums are added. */
static int64_t shares_for(int64_t side) {
    int64_t shares = 1;
    while (shares < MOST_SHARES && square_bytes(side) >= shares * shares * SHARED_BYTES)
        shares *= 2;
    return shares;
}

static matrix with_padding(matrix a) {
    return (matrix){a.data, stair_top(a.rows + STAIR - 1), (a.columns + QUARTET - 1) & -QUARTET,
                    a.leading};
}

/* Makes the square of `to` on the diagonal at `top` Hermitian, from a triangle of `from`. */
static void fill_square(matrix from, isobit_part triangle, int64_t top, matrix to) {
    const int64_t end = isobit_min(top + STAIR, from.rows);
    for (int64_t j = top; j < end; j++) {
        AT(to, j, j) = real_part(AT(from, j, j));
        for (int64_t i = j + 1; i < end; i++) {
            element x = triangle == ISOBIT_PART_LOWER ? AT(from, i, j) : conjugate(AT(from, j, i));
            AT(to, i, j) = x, AT(to, j, i) = conjugate(x);
        }
    }
}

matrix take_staircase(linalg_run *run, matrix a, isobit_part triangle) {
    const int64_t n = a.rows;
    const matrix size = with_padding(a), padded = take_matrix(run, size.rows, size.columns);
    for (int64_t j = 0; j < padded.columns; j++)
        memset(&AT(padded, padded.rows - STAIR, j), 0, ISOBIT_CACHE_LINE);
    for (int64_t top = 0; top < n; top += STAIR) {
        fill_square(a, triangle, top, padded);
        const int64_t below = top + STAIR, rest = n - below;
        if (rest <= 0) break;
        const matrix to = BLOCK(padded, below, top, rest, STAIR);
        if (triangle == ISOBIT_PART_LOWER)
            copy_matrix(run, BLOCK(a, below, top, rest, STAIR), ISOBIT_AS_IS, to);
        else
            copy_matrix(run, BLOCK(a, top, below, STAIR, rest), ISOBIT_ADJOINT, to);
    }
    return BLOCK(padded, 0, 0, n, n);
}

static void mirror_squares(matrix a, int64_t first) {
    for (int64_t top = first; top < a.rows; top += STAIR) fill_square(a, ISOBIT_PART_LOWER, top, a);
}

typedef struct reduction {
    int64_t n;
    matrix a;          /* with its padding */
    matrix other_sums; /* a column for each share of a sweep but the first */
    real *diagonal, *subdiagonal;
    element *tau;
} reduction;

/* From the stair of `row` down. Updates have the columns v, w, v, w and so on. */
static matrix lower_rows(matrix updates, int64_t row) {
    return BLOCK(updates, stair_top(row), 0, updates.rows - stair_top(row), updates.columns);
}

/* Applies the updates to column k, and takes its diagonal element. */
static void update_column(linalg_run *run, const reduction *it, matrix updates, int64_t k) {
    element factors[2 * PANEL];
    for (int64_t c = 0; c < updates.columns; c++) factors[c] = conjugate(AT(updates, k, c ^ 1));
    if (updates.columns)
        add_columns(run, 1, lower_rows(updates, k), factors, &AT(it->a, stair_top(k), k));
    it->diagonal[k] = real_part(AT(it->a, k, k));
}

static void reflect_column(linalg_run *run, const reduction *it, int64_t k) {
    it->tau[k] = make_reflector(run, it->n - k - 1, &AT(it->a, k + 1, k));
    it->subdiagonal[k] = real_part(AT(it->a, k + 1, k));
}

static void zero_before(element *x, int64_t first) {
    memset(x + stair_top(first), 0, (first - stair_top(first)) * sizeof(element));
}

static void copy_reflector(const reduction *it, int64_t k, element *v) {
    const int64_t top = stair_top(k + 1);
    memcpy(v + top, &AT(it->a, top, k), (it->a.rows - top) * sizeof(element));
    zero_before(v, k + 1);
    v[k + 1] = 1;
}

typedef struct sweep_job {
    hermitian_sweep sweep;
    int64_t shares, per_task; /* powers of two */
    element *y;
    matrix other_sums;
    int64_t starts[MOST_SHARES + 1];
} sweep_job;

/* Shares are ranges of stairs, with equal areas. */
static void cut_shares(sweep_job *job) {
    const int64_t first = job->sweep.first, end = job->sweep.a.rows;
    job->starts[0] = stair_top(first), job->starts[job->shares] = end;
    for (int64_t share = 1; share < job->shares; share++) {
        const double after = (double)(end - first) * sqrt(1 - (double)share / (double)job->shares);
        job->starts[share] = stair_top(end - (int64_t)after + STAIR / 2);
    }
}

static element *sums_of(const sweep_job *job, int64_t share) {
    return share ? COLUMN(job->other_sums, share - 1) : job->y;
}

/* The shares' sums are added as a binary tree. This does its levels from `step` up, for a range. */
static void add_shares(linalg_run *run, const sweep_job *job, int64_t first, int64_t count,
                       int64_t step) {
    for (; step < count; step *= 2) {
        for (int64_t share = first; share < first + count; share += 2 * step) {
            const int64_t top = job->starts[share + step];
            add_scaled(run, job->sweep.a.rows - top, 1, sums_of(job, share + step) + top,
                       sums_of(job, share) + top);
        }
    }
}

static void sweep_shares(linalg_run *run, const void *given, int64_t task) {
    const sweep_job *job = given;
    const int64_t first = task * job->per_task;
    for (int64_t i = 0; i < job->per_task; i++) {
        const int64_t share = first + (job->sweep.backwards ? job->per_task - 1 - i : i);
        sweep_hermitian(run, &job->sweep, job->starts[share], job->starts[share + 1],
                        sums_of(job, share));
    }
    add_shares(run, job, first, job->per_task, 1);
}

/* y = A x on the rest after column k. A thread has one range of columns, which stays in its cache:
 * moving them between distant cores takes longer than the sweep. Every other sweep goes backwards,
 * to start on those that are still there. */
static void multiply_rest(linalg_run *run, const reduction *it, int64_t k, const element *v,
                          const element *w, const element *x, element *y) {
    const int64_t rest = it->n - k - 1, shares = shares_for(rest);
    const hermitian_sweep sweep = {it->a, k + 1, v, w, x, shares > 1 && k % 2};
    advance(run, rest * rest);
    if (shares == 1) {
        sweep_hermitian(run, &sweep, stair_top(k + 1), it->a.rows, y);
        return;
    }
    const int64_t threads = useful_threads(run, (double)square_bytes(rest), BYTES_PER_THREAD);
    int64_t tasks = 1;
    while (2 * tasks <= isobit_min(threads, shares)) tasks *= 2;
    sweep_job job = {sweep, shares, shares / tasks, y, it->other_sums, {0}};
    cut_shares(&job);
    run_tasks(run, sweep_shares, &job, tasks, tasks);
    add_shares(run, &job, 0, shares, job.per_task);
}

/* Turns y = A v into the w of reflector k. */
static void complete_update(linalg_run *run, const reduction *it, int64_t k, const element *v,
                            element *y) {
    const int64_t top = stair_top(k + 1), length = it->a.rows - top;
    const real form = real_part(inner_product(run, length, v + top, y + top));
    scale_vector(run, length, -it->tau[k], y + top);
    add_scaled(run, length, squared_modulus(it->tau[k]) / 2 * form, v + top, y + top);
    zero_before(y, k + 1);
}

/* y += (v w^H + w v^H) x for each update. */
static void add_waiting_updates(linalg_run *run, matrix updates, int64_t first, const element *x,
                                element *y) {
    element products[2 * PANEL], factors[2 * PANEL];
    const int64_t top = stair_top(first);
    inner_products(run, lower_rows(updates, first), x + top, products);
    for (int64_t c = 0; c < updates.columns; c++) factors[c] = products[c ^ 1];
    add_columns(run, 1, lower_rows(updates, first), factors, y + top);
}

static void reduce_panel(linalg_run *run, const reduction *it, int64_t first, matrix panel,
                         matrix exchanged) {
    for (int64_t j = 0; j < PANEL; j++) {
        const int64_t k = first + j;
        const matrix waiting = BLOCK(panel, 0, 0, panel.rows, 2 * j);
        element *v = COLUMN(panel, 2 * j), *w = COLUMN(panel, 2 * j + 1);
        update_column(run, it, waiting, k);
        reflect_column(run, it, k);
        copy_reflector(it, k, v);
        multiply_rest(run, it, k, NULL, NULL, v, w);
        add_waiting_updates(run, waiting, k + 1, v, w);
        complete_update(run, it, k, v, w);
    }
    const int64_t next = first + PANEL, rest = it->n - next;
    for (int64_t c = 0; c < panel.columns; c++)
        memcpy(&AT(exchanged, next, c), &AT(panel, next, c ^ 1), rest * sizeof(element));
    multiply_part(run, ISOBIT_PART_LOWER, 1, BLOCK(panel, next, 0, rest, panel.columns),
                  ISOBIT_AS_IS, BLOCK(exchanged, next, 0, rest, panel.columns), ISOBIT_ADJOINT, 1,
                  BLOCK(it->a, next, next, rest, rest));
    mirror_squares(BLOCK(it->a, 0, 0, it->n, it->n), next);
}

/* The last reflector only turns a phase, and changes nothing after it. */
static void reduce_fused(linalg_run *run, const reduction *it, int64_t first) {
    const matrix pairs = take_matrix(run, it->a.rows, 4);
    matrix waiting = BLOCK(pairs, 0, 0, pairs.rows, 0);
    for (int64_t k = first; k < it->n; k++) {
        update_column(run, it, waiting, k);
        if (k + 1 < it->n) reflect_column(run, it, k);
        if (k + 2 >= it->n) continue;
        const matrix next = BLOCK(pairs, 0, k % 2 * 2, pairs.rows, 2);
        element *v = COLUMN(next, 0), *w = COLUMN(next, 1);
        copy_reflector(it, k, v);
        if (waiting.columns) AT(waiting, k, 0) = AT(waiting, k, 1) = 0;
        multiply_rest(run, it, k, waiting.columns ? waiting.data : NULL, COLUMN(waiting, 1), v, w);
        complete_update(run, it, k, v, w);
        waiting = next;
    }
}

void tridiagonalize(linalg_run *run, matrix a, real *diagonal, real *subdiagonal, element *tau) {
    const workspace_mark mark = run->workspace;
    const int64_t n = a.rows;
    reduction it = {n, with_padding(a), {0}, diagonal, subdiagonal, tau};
    it.other_sums = take_matrix(run, it.a.rows, shares_for(n) - 1);
    mirror_squares(a, 0);
    int64_t k = 0;
    if (square_bytes(n) > FUSED_BYTES) {
        const matrix panel = take_matrix(run, it.a.rows, 2 * PANEL);
        const matrix exchanged = take_matrix(run, it.a.rows, 2 * PANEL);
        for (; square_bytes(n - k) > FUSED_BYTES; k += PANEL)
            reduce_panel(run, &it, k, panel, exchanged);
    }
    reduce_fused(run, &it, k);
    release(run, mark);
}
