/* Dot products. A run is one chain, so speed comes from summing runs side by side: those of one
 * long product, or one of each of a batch. */
#include "backends/simd/gemm/routes.h"

enum { SCALAR_CHAINS = 4, MOST_COLUMNS = 3 };

/* One x against a few y, which share its transposition. */
typedef struct operands {
    const real *x, *y;
    int64_t x_step, y_step, y_column;
} operands;

INLINE void add_chunk(int columns, const real *x, int64_t x_lane, const real *y, int64_t y_lane,
                      int64_t y_column, vec *chains) {
    vec xs[CHUNK], ys[CHUNK];
    vload_transposed(x, x_lane, xs);
    UNROLL(j, columns) {
        vload_transposed(y + j * y_column, y_lane, ys);
        UNROLL(i, CHUNK) chains[j] = vfma(xs[i], ys[i], chains[j]);
    }
}

/* Adds LANES whole runs from `start` on to the totals, but for the first `skipped`. Lanes read too
 * briefly each for the CPU's own prefetcher, so the next ones are fetched. */
INLINE void add_runs_in_lanes(int columns, const operands *at, int64_t start, int64_t skipped,
                              real *totals) {
    const real *x = at->x + start, *y = at->y + start;
    const int64_t y_column = at->y_column;
    vec chains[MOST_COLUMNS] = {0};
    KEEP_ROLLED
    for (int64_t l = 0; l < ISOBIT_RUN; l += CHUNK) {
        add_chunk(columns, x + l, ISOBIT_RUN, y + l, ISOBIT_RUN, y_column, chains);
        UNROLL_BY(i, CHUNK * LANES, LINE) {
            int64_t ahead = (ISOBIT_RUN + l) * LANES + i;
            __builtin_prefetch(x + ahead, 0, 2);
            UNROLL(j, columns) __builtin_prefetch(y + j * y_column + ahead, 0, 2);
        }
    }
    UNROLL(j, columns) {
        real sums[LANES];
        vstore(sums, chains[j]);
        for (int64_t i = skipped; i < LANES; i++) totals[j] += sums[i];
    }
}

INLINE real add_runs(int runs, real total, const real *x, int64_t x_step, const real *y,
                     int64_t y_step, int64_t length) {
    real chains[SCALAR_CHAINS] = {0};
    for (int64_t l = 0; l < length; l++, x += x_step, y += y_step) {
        UNROLL(r, runs) {
            chains[r] =
                scalar_fma(x[r * ISOBIT_RUN * x_step], y[r * ISOBIT_RUN * y_step], chains[r]);
        }
    }
    UNROLL(r, runs) {
        total += chains[r];
    }
    return total;
}

static real add_scalar_runs(real total, const real *x, int64_t x_step, const real *y,
                            int64_t y_step, int64_t l, int64_t k) {
    for (int64_t runs = 0; l < k; l += runs * ISOBIT_RUN) {
        const real *xs = x + l * x_step, *ys = y + l * y_step;
        int64_t whole = (k - l) / ISOBIT_RUN;
        runs = whole >= SCALAR_CHAINS ? SCALAR_CHAINS : whole >= 2 ? 2 : 1;
        if (runs == SCALAR_CHAINS)
            total = add_runs(SCALAR_CHAINS, total, xs, x_step, ys, y_step, ISOBIT_RUN);
        else if (runs == 2)
            total = add_runs(2, total, xs, x_step, ys, y_step, ISOBIT_RUN);
        else
            total = add_runs(1, total, xs, x_step, ys, y_step, isobit_min(ISOBIT_RUN, k - l));
    }
    return total;
}

/* A last vector of runs moves back to fit. -0 plus the first run is that run. */
static void sum_group(const operands *at, int64_t columns, int64_t k, real *totals) {
    const int64_t whole = k / ISOBIT_RUN;
    bool in_lanes = whole >= LANES && LANES >= SCALAR_CHAINS && at->x_step == 1 && at->y_step == 1;
    for (int64_t j = 0; j < columns; j++) totals[j] = (real)-0.0;
    int64_t run = 0;
    for (; in_lanes && run + 1 < whole; run = isobit_min(run + LANES, whole)) {
        int64_t first = isobit_min(run, whole - LANES), start = first * ISOBIT_RUN;
        if (columns == 1) add_runs_in_lanes(1, at, start, run - first, totals);
        if (columns == 2) add_runs_in_lanes(2, at, start, run - first, totals);
        if (columns == 3) add_runs_in_lanes(3, at, start, run - first, totals);
    }
    for (int64_t j = 0; j < columns; j++)
        totals[j] = add_scalar_runs(totals[j], at->x, at->x_step, at->y + j * at->y_column,
                                    at->y_step, run * ISOBIT_RUN, k);
}

void route_dot(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    (void)blocking;
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n; j += MOST_COLUMNS) {
            isobit_product few = *p;
            isobit_select_block(&few, i, 1, j, MOST_COLUMNS);
            real sums[MOST_COLUMNS + LANES] = {0};
            sum_group(&(operands){(const real *)few.a, (const real *)few.b, p->a_strides.column,
                                  p->b_strides.row, p->b_strides.column},
                      few.n, p->k, sums);
            destination to = final_destination(&few);
            emit_sums(&to, 0, sums, 0, 1, few.n);
        }
    }
    isobit_advance(worker, p->m * p->n * p->k);
}

/* LANES members, whose terms are adjacent. */
static vec sum_members(const real *x, int64_t x_lane, const real *y, int64_t y_lane, int64_t k) {
    vec total = vsplat((real)-0.0);
    for (int64_t l = 0; l < k;) {
        const int64_t end = isobit_min(l + ISOBIT_RUN, k);
        vec chain = vzero();
        KEEP_ROLLED
        for (; l + CHUNK <= end; l += CHUNK) {
            add_chunk(1, x + l, x_lane, y + l, y_lane, 0, &chain);
            UNROLL_BY(i, CHUNK * LANES, LINE) {
                __builtin_prefetch(x + (x_lane + l) * LANES + i);
                __builtin_prefetch(y + (y_lane + l) * LANES + i);
            }
        }
        for (; l < end; l++) chain = vfma(vgather(x + l, x_lane), vgather(y + l, y_lane), chain);
        total += chain;
    }
    return total;
}

/* The last vector of members moves back to fit. */
void route_dots(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    const int64_t x_lane = p->a_strides.batch, y_lane = p->b_strides.batch;
    for (int64_t member = 0; p->batch < LANES && member < p->batch; member++) {
        isobit_product one = *p;
        isobit_select_member(&one, member);
        route_dot(&one, blocking, worker);
    }
    destination to = final_destination(p);
    to.out_column = p->c_strides.batch, to.low = -ISOBIT_UNBOUNDED, to.high = ISOBIT_UNBOUNDED;
    for (int64_t next = 0; p->batch >= LANES && next < p->batch; next += LANES) {
        const int64_t first = isobit_min(next, p->batch - LANES), count = first + LANES - next;
        real sums[2 * LANES] = {0};
        vstore(sums, sum_members((const real *)p->a + first * x_lane, x_lane,
                                 (const real *)p->b + first * y_lane, y_lane, p->k));
        emit_sums(&to, next, sums + (next - first), 0, 1, count);
        if (!isobit_advance(worker, count * p->k)) return;
    }
}
