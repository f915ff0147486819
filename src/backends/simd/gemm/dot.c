/* Dot products, one at a time. A run is one chain, so speed comes from summing runs side by side.
 */
#include "backends/simd/gemm/routes.h"

#define SCALAR_CHAINS 4

/* LANES whole runs, one to a lane. Their reads are far apart, which defeats the CPU's prefetcher,
 * so this fetches the next LANES runs in memory order. */
static void sum_runs_in_lanes(const real *x, const real *y, real *sums) {
    vec chains = vzero();
    for (int64_t l = 0; l < ISOBIT_RUN; l += LINE) {
        UNROLL_BY(c, LINE, CHUNK) {
            vec xs[CHUNK], ys[CHUNK];
            vload_transposed(x + l + c, ISOBIT_RUN, xs);
            vload_transposed(y + l + c, ISOBIT_RUN, ys);
            UNROLL(i, CHUNK) {
                chains = vfma(xs[i], ys[i], chains);
            }
        }
        UNROLL(i, LANES) {
            __builtin_prefetch(x + (ISOBIT_RUN + l) * LANES + i * LINE, 0, 2);
            __builtin_prefetch(y + (ISOBIT_RUN + l) * LANES + i * LINE, 0, 2);
        }
    }
    vstore(sums, chains);
}

INLINE void sum_runs(int runs, const real *x, int64_t x_step, const real *y, int64_t y_step,
                     int64_t length, real *sums) {
    real chains[SCALAR_CHAINS] = {0};
    for (int64_t l = 0; l < length; l++, x += x_step, y += y_step) {
        UNROLL(r, runs) {
            chains[r] =
                scalar_fma(x[r * ISOBIT_RUN * x_step], y[r * ISOBIT_RUN * y_step], chains[r]);
        }
    }
    UNROLL(r, runs) {
        sums[r] = chains[r];
    }
}

static real group_sum(const real *x, int64_t x_step, const real *y, int64_t y_step, int64_t k) {
    real total = (real)-0.0; /* adding the first run to -0 gives that run exactly */
    for (int64_t l = 0, runs = 0; l < k; l += runs * ISOBIT_RUN) {
        real sums[LANES > SCALAR_CHAINS ? LANES : SCALAR_CHAINS];
        const real *xs = x + l * x_step, *ys = y + l * y_step;
        int64_t whole = (k - l) / ISOBIT_RUN;
        if (whole >= LANES && LANES >= SCALAR_CHAINS && x_step == 1 && y_step == 1)
            runs = LANES, sum_runs_in_lanes(xs, ys, sums);
        else if (whole >= SCALAR_CHAINS)
            runs = SCALAR_CHAINS, sum_runs(SCALAR_CHAINS, xs, x_step, ys, y_step, ISOBIT_RUN, sums);
        else if (whole >= 2)
            runs = 2, sum_runs(2, xs, x_step, ys, y_step, ISOBIT_RUN, sums);
        else
            runs = 1, sum_runs(1, xs, x_step, ys, y_step, isobit_min(ISOBIT_RUN, k - l), sums);
        for (int64_t r = 0; r < runs; r++) total += sums[r];
    }
    return total;
}

void route_dot(const isobit_product *p, const gemm_blocking *blocking, isobit_worker *worker) {
    (void)blocking;
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n; j++) {
            isobit_product one = *p;
            isobit_select_block(&one, i, 1, j, 1);
            real sum[LANES] = {group_sum((const real *)one.a, p->a_strides.column,
                                         (const real *)one.b, p->b_strides.row, p->k)};
            destination to = final_destination(&one);
            emit_sums(&to, 0, sum, 0, 1, 1);
        }
    }
    isobit_advance(worker, p->m * p->n * p->k);
}
