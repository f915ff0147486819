/* Few rows against a narrow B whose rows are contiguous, as in the covariance of 3-D points. C has
 * too few chains to hide the latency of a multiply-add, so several runs go side by side. */
#include "backends/simd/gemm/routes.h"

enum { MOST_RUNS = 8 };

/* Adds `runs` runs of `length` terms from `start` on, for `count` columns from `b`. */
INLINE void add_runs(int rows, int runs, const isobit_product *p, const real *b, int64_t count,
                     int64_t start, int64_t length, vec *sums) {
    const int64_t a_row = p->a_strides.row, a_step = p->a_strides.column, b_step = p->b_strides.row;
    const real *a = (const real *)p->a + start * a_step;
    vec chains[MOST_RUNS][RUNS_MAX_ROWS];
    UNROLL(u, runs)
        UNROLL(r, rows) chains[u][r] = vzero();
    b += start * b_step;
    KEEP_ROLLED
    for (; length > 0; length--, a += a_step, b += b_step)
        UNROLL(u, runs) {
            vec row = vload_part(b + u * ISOBIT_RUN * b_step, count);
            UNROLL(r, rows) {
                chains[u][r] =
                    vfma(vsplat(a[r * a_row + u * ISOBIT_RUN * a_step]), row, chains[u][r]);
            }
        }
    UNROLL(u, runs)
        UNROLL(r, rows) sums[r] += chains[u][r];
}

INLINE void sum_columns(int rows, const isobit_product *p, int64_t column) {
    const int runs = rows == 1 ? MOST_RUNS : rows == 2 ? 4 : 3;
    const int64_t count = isobit_min(LANES, p->n - column);
    const real *b = (const real *)p->b + column;
    vec sums[RUNS_MAX_ROWS]; /* -0 plus the first run is that run */
    UNROLL(r, rows) sums[r] = vsplat((real)-0.0);
    int64_t start = 0;
    for (; start + runs * ISOBIT_RUN <= p->k; start += runs * ISOBIT_RUN)
        add_runs(rows, runs, p, b, count, start, ISOBIT_RUN, sums);
    for (; start + 2 * ISOBIT_RUN <= p->k; start += 2 * ISOBIT_RUN)
        add_runs(rows, 2, p, b, count, start, ISOBIT_RUN, sums);
    for (; start < p->k; start += ISOBIT_RUN)
        add_runs(rows, 1, p, b, count, start, isobit_min(ISOBIT_RUN, p->k - start), sums);
    destination to = final_destination(p);
    emit_sums(&to, column, (const real *)sums, LANES, rows, count);
}

void route_runs(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    (void)blocking;
    for (int64_t column = 0; column < p->n; column += LANES) {
        switch (p->m) {
        case 1: sum_columns(1, p, column); break;
        case 2: sum_columns(2, p, column); break;
        case 3: sum_columns(3, p, column); break;
        default: sum_columns(4, p, column); break;
        }
    }
    isobit_advance(worker, p->m * p->n * p->k);
}
