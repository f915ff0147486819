/* QR with column pivoting. Within a block only the pivot's column and row are brought up to date
 * (Quintana-Orti, Sun and Bischof), and the columns' lengths are downdated until too few of their
 * digits are left (Drmac and Bujanovic). */
#include "linalg/qr/qr.h"
#include "linalg/qr/reflectors.h"
#include "linalg/vectors.h"

#define ELEMENTS_PER_THREAD 3e4

enum { WIDTH = 32 }; /* it decides bits */

/* The columns that are left to factor, in all their rows. */
typedef struct pivoting {
    matrix a;
    int64_t top; /* the first row that is left */
    int64_t *pivots;
    real *lengths;  /* of what is left of each column; negative if it has to be measured again */
    real *measured; /* the same, when it was last measured */
    matrix f;       /* the pending update is A -= V F^H */
    element *row;
} pivoting;

static void swap_columns(linalg_run *run, matrix a, int64_t *pivots, int64_t i, int64_t j) {
    swap_vectors(run, a.rows, COLUMN(a, i), COLUMN(a, j));
    int64_t pivot = pivots[i];
    pivots[i] = pivots[j], pivots[j] = pivot;
}

static void choose_pivot(linalg_run *run, const pivoting *p, int64_t k) {
    int64_t best = k;
    for (int64_t j = k + 1; j < p->a.columns; j++)
        if (p->lengths[j] > p->lengths[best]) best = j;
    if (best == k) return;
    swap_columns(run, p->a, p->pivots, k, best);
    for (int64_t l = 0; l < k; l++) {
        element held = AT(p->f, k, l);
        AT(p->f, k, l) = AT(p->f, best, l), AT(p->f, best, l) = held;
    }
    p->lengths[best] = p->lengths[k], p->measured[best] = p->measured[k];
}

typedef struct projection {
    matrix c;
    const element *v;
    element *products;
    int64_t columns; /* in a task */
} projection;

static void project_columns(linalg_run *run, const void *given, int64_t task) {
    const projection *job = given;
    int64_t first = task * job->columns, count = isobit_min(job->columns, job->c.columns - first);
    inner_products(run, BLOCK(job->c, 0, first, job->c.rows, count), job->v, job->products + first);
}

/* Column k of F, for the reflector in column k of `left`, which starts with its 1. */
static void extend_update(linalg_run *run, const pivoting *p, matrix left, int64_t k, element tau) {
    const int64_t after = left.columns - k - 1;
    element *f = COLUMN(p->f, k);
    int64_t threads = useful_threads(run, (double)(left.rows * left.columns), ELEMENTS_PER_THREAD);
    const projection job = {left, COLUMN(left, k), f, isobit_divide_up(left.columns, threads)};
    run_tasks(run, project_columns, &job, isobit_divide_up(left.columns, job.columns), threads);
    add_columns(run, -1, BLOCK(p->f, k + 1, 0, after, k), f, f + k + 1);
    scale_vector(run, after, tau, f + k + 1);
    advance(run, left.rows * left.columns);
}

/* Finishes the first row of `left`. False if a length has then lost too many digits. */
static bool finish_row(linalg_run *run, const pivoting *p, matrix left, int64_t k) {
    const real least_share = real_sqrt(REAL_EPSILON / 2);
    const int64_t after = left.columns - k - 1;
    copy_matrix(run, BLOCK(left, 0, 0, 1, left.columns), ISOBIT_ADJOINT,
                (matrix){p->row, left.columns, 1, left.columns});
    add_columns(run, -1, BLOCK(p->f, k + 1, 0, after, k + 1), p->row, p->row + k + 1);
    bool trusted = true;
    for (int64_t j = k + 1; j < left.columns; j++) {
        AT(left, 0, j) = conjugate(p->row[j]);
        if (p->lengths[j] == 0) continue;
        real cosine = modulus(p->row[j]) / p->lengths[j], fallen = p->lengths[j] / p->measured[j];
        real share = real_greater((1 - cosine) * (1 + cosine), 0);
        if (share * fallen * fallen <= least_share)
            p->lengths[j] = -1, trusted = false;
        else
            p->lengths[j] *= real_sqrt(share);
    }
    return trusted;
}

/* Returns the number of columns that it factored. */
static int64_t factor_block(linalg_run *run, const pivoting *p, element *tau) {
    const int64_t most = isobit_min(WIDTH, isobit_min(p->a.rows - p->top, p->a.columns));
    int64_t k = 0;
    for (bool trusted = true; trusted && k < most; k++) {
        choose_pivot(run, p, k);
        matrix left = BLOCK(p->a, p->top + k, 0, p->a.rows - p->top - k, p->a.columns);
        element *v = COLUMN(left, k);
        for (int64_t l = 0; l < k; l++) p->row[l] = conjugate(AT(p->f, k, l));
        add_columns(run, -1, BLOCK(left, 0, 0, left.rows, k), p->row, v);
        tau[k] = make_reflector(run, left.rows, v);
        element beta = v[0];
        v[0] = 1;
        extend_update(run, p, left, k, tau[k]);
        trusted = finish_row(run, p, left, k);
        v[0] = beta;
    }
    const int64_t below = p->a.rows - p->top - k, after = p->a.columns - k;
    multiply(run, -1, BLOCK(p->a, p->top + k, 0, below, k), ISOBIT_AS_IS,
             BLOCK(p->f, k, 0, after, k), ISOBIT_ADJOINT, 1,
             BLOCK(p->a, p->top + k, k, below, after));
    return k;
}

static void factor_pivoted(linalg_run *run, matrix a, int64_t top, int64_t *pivots, element *tau) {
    const int64_t n = a.columns;
    pivoting p = {a,
                  top,
                  pivots,
                  TAKE(run, real, n),
                  TAKE(run, real, n),
                  take_matrix(run, n, isobit_min(WIDTH, isobit_min(n, a.rows))),
                  TAKE(run, element, n)};
    for (int64_t j = 0; j < n; j++) p.lengths[j] = -1;
    while (p.top < a.rows && p.a.columns) {
        for (int64_t j = 0; j < p.a.columns; j++)
            if (p.lengths[j] < 0)
                p.lengths[j] = p.measured[j] = vector_norm(run, a.rows - p.top, &AT(p.a, p.top, j));
        int64_t done = factor_block(run, &p, tau);
        p.a = BLOCK(p.a, 0, done, a.rows, p.a.columns - done);
        p.top += done, p.pivots += done, p.lengths += done, p.measured += done, tau += done;
    }
}

void COMPOSITE(isobit_pivoted_qr_member)(linalg_run *run, const void *given, int64_t member) {
    const isobit_qr_args *args = given;
    const matrix a = member_of(args->a, member);
    element *tau = MEMBER_DATA(element, args->tau, member);
    int64_t *pivots = MEMBER_DATA(int64_t, args->pivots, member), fixed = 0;
    for (int64_t j = 0; j < a.columns; j++) {
        bool goes_first = pivots[j] != 0;
        pivots[j] = j + 1;
        if (goes_first && j != fixed) swap_columns(run, a, pivots, fixed, j);
        fixed += goes_first;
    }
    if (a.rows == 0 || a.columns == 0) return;
    fixed = isobit_min(fixed, a.rows);
    const matrix first = BLOCK(a, 0, 0, a.rows, fixed);
    const matrix rest = BLOCK(a, 0, fixed, a.rows, a.columns - fixed);
    factor_qr(run, first, tau);
    apply_reflectors(run, ISOBIT_LEFT, true, first, tau, rest);
    factor_pivoted(run, rest, fixed, pivots + fixed, tau + fixed);
}
