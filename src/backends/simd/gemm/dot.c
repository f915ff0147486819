/* Dot products, one at a time. A run is one chain, so speed comes from summing runs side by side.
 */
#include "backends/simd/gemm/routes.h"

#define SCALAR_CHAINS 4

/* Adds LANES * `each` whole runs to `total`. A lane takes `each` consecutive ones, so that it reads
 * along memory, as the CPU's prefetcher expects. */
static real add_runs_in_lanes(real total, const real *x, const real *y, int64_t each) {
    vec sums[ISOBIT_RUN / LANES];
    for (int64_t run = 0; run < each; run++) {
        vec chains = vzero();
        KEEP_ROLLED
        for (int64_t l = 0; l < ISOBIT_RUN; l += LINE) {
            UNROLL_BY(c, LINE, CHUNK) {
                vec xs[CHUNK], ys[CHUNK];
                vload_transposed(x + c, each * ISOBIT_RUN, xs);
                vload_transposed(y + c, each * ISOBIT_RUN, ys);
                UNROLL(i, CHUNK) {
                    chains = vfma(xs[i], ys[i], chains);
                }
            }
            UNROLL(i, LANES) {
                __builtin_prefetch(x + i * each * ISOBIT_RUN + 6 * LINE, 0, 2);
                __builtin_prefetch(y + i * each * ISOBIT_RUN + 6 * LINE, 0, 2);
            }
            ADVANCE(x, LINE);
            ADVANCE(y, LINE);
        }
        sums[run] = chains;
    }
    for (int i = 0; i < LANES; i++)
        for (int64_t run = 0; run < each; run++) total += sums[run][i];
    return total;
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

static real group_sum(const real *x, int64_t x_step, const real *y, int64_t y_step, int64_t k) {
    real total = (real)-0.0; /* adding the first run to -0 gives that run exactly */
    for (int64_t l = 0, runs = 0; l < k; l += runs * ISOBIT_RUN) {
        const real *xs = x + l * x_step, *ys = y + l * y_step;
        int64_t whole = (k - l) / ISOBIT_RUN;
        if (whole >= LANES && LANES >= SCALAR_CHAINS && x_step == 1 && y_step == 1) {
            runs = ((whole / LANES - 1) | 1) * LANES; /* odd, so that lanes use different sets */
            total = add_runs_in_lanes(total, xs, ys, runs / LANES);
        } else if (whole >= SCALAR_CHAINS) {
            runs = SCALAR_CHAINS;
            total = add_runs(SCALAR_CHAINS, total, xs, x_step, ys, y_step, ISOBIT_RUN);
        } else if (whole >= 2) {
            runs = 2;
            total = add_runs(2, total, xs, x_step, ys, y_step, ISOBIT_RUN);
        } else {
            runs = 1;
            total = add_runs(1, total, xs, x_step, ys, y_step, isobit_min(ISOBIT_RUN, k - l));
        }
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
