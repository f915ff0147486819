/* Hager's estimate of a 1-norm, with Higham's refinements (ACM TOMS 14, 1988). */
#include "linalg/condition.h"

#define MOST_COLUMNS 4 /* of the inverse, that the search tries */

typedef struct estimator {
    linalg_run *run;
    column_solver *solve;
    const void *factors;
    int64_t n;
    element *x, *signs;
    element *witness; /* optional */
    real scale;       /* of every right-hand side, and so of the estimate */
    bool overflowed;  /* or met a NaN */
} estimator;

/* Solves for x, and gives the solution's 1-norm. */
static real solve_and_measure(estimator *e, bool adjoint) {
    e->solve(e->run, e->factors, adjoint, (matrix){e->x, e->n, 1, e->n});
    real sum = 0;
    for (int64_t i = 0; i < e->n; i++) sum += modulus(e->x[i]);
    e->overflowed |= !(sum <= REAL_LARGEST);
    return sum;
}

/* Replaces x by its signs, and tells whether any differs from the last time. */
static bool take_signs(estimator *e) {
    bool changed = false;
    for (int64_t i = 0; i < e->n; i++) {
        real size = modulus(e->x[i]);
        element sign = size > 0 ? over_real(e->x[i], size) : 1;
        changed |= sign != e->signs[i];
        e->signs[i] = sign;
        e->x[i] = times_real(sign, e->scale);
    }
    return changed;
}

static int64_t steepest_column(const estimator *e) {
    int64_t best = 0;
    real largest = 0;
    for (int64_t i = 0; i < e->n; i++) {
        real size = modulus(e->x[i]);
        if (size > largest) largest = size, best = i;
    }
    return best;
}

static void keep_witness(estimator *e, real size) {
    if (!e->witness || e->overflowed || size == 0) return;
    for (int64_t i = 0; i < e->n; i++) e->witness[i] = over_real(e->x[i], size);
}

/* Climbs from the mean of the inverse's columns to the column where the gradient points. */
static real climb(estimator *e) {
    for (int64_t i = 0; i < e->n; i++) e->x[i] = e->scale / (real)e->n, e->signs[i] = 0;
    real estimate = solve_and_measure(e, false);
    keep_witness(e, estimate);
    int64_t column = 0;
    for (int tried = 0; tried < MOST_COLUMNS && e->n > 1 && !e->overflowed; tried++) {
        if (!take_signs(e)) break;
        solve_and_measure(e, true);
        int64_t next = steepest_column(e);
        if (tried && modulus(e->x[column]) == modulus(e->x[next])) break;
        column = next;
        for (int64_t i = 0; i < e->n; i++) e->x[i] = i == column ? e->scale : 0;
        real found = solve_and_measure(e, false);
        if (found <= estimate) break;
        estimate = found;
        keep_witness(e, found);
    }
    return estimate;
}

/* A last trial, with alternating signs, catches the matrices that mislead the climb. */
static real estimate_at_scale(estimator *e, real scale) {
    e->scale = scale, e->overflowed = false;
    real estimate = climb(e);
    if (e->n == 1 || e->overflowed) return estimate;
    for (int64_t i = 0; i < e->n; i++)
        e->x[i] = (i % 2 ? -scale : scale) * (1 + (real)i / (real)(e->n - 1));
    const real size = solve_and_measure(e, false), last = size / ((real)1.5 * (real)e->n);
    if (last > estimate) keep_witness(e, size);
    return real_greater(last, estimate);
}

/* With right-hand sides of size s, a solution lies between s / norm and that times the condition
 * number, and its terms are `norm` times as large. The first scale centres those in the range of
 * the type. The second is the least that keeps them clear of underflow. */
real reciprocal_condition(linalg_run *run, int64_t n, real norm, column_solver *solve,
                          const void *factors, element *witness) {
    for (int64_t i = 0; witness && i < n; i++) witness[i] = 1 / (real)n;
    if (n == 0) return 1;
    if (isnan(norm)) return norm;
    if (norm <= 0 || norm > REAL_LARGEST) return 0;
    const workspace_mark mark = run->workspace;
    estimator e = {run,     solve, factors, n, TAKE(run, element, n), TAKE(run, element, n),
                   witness, 0,     false};
    real estimate = estimate_at_scale(&e, 1 / normalizing_scale(real_sqrt(norm)));
    if (e.overflowed) {
        real least = REAL_SMALLEST / REAL_EPSILON * real_greater(norm, 1) * (real)n;
        estimate = estimate_at_scale(&e, 1 / normalizing_scale(least));
    }
    release(run, mark);
    return e.overflowed || estimate == 0 ? 0 : e.scale / norm / estimate;
}
