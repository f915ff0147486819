/* The sweep for a single right-hand side, which reads the triangle once, down its columns. */
#define ANY_FMA_FORM
#include "linalg/triangular/sweep.h"
#include "numerics/vector/elements.h"

#define GROUP 8 /* unknowns that are found before the later sums hear of them */

/* `t`, `x` and `sums` are those of the group's first unknown. `row` is 1 or -1. */
INLINE void solve_group(int64_t count, const real *t, int64_t row, int64_t term, bool unit, real *x,
                        int64_t step, const real *sums, real found[GROUP]) {
    UNROLL(i, GROUP) {
        if (i >= count) break;
        real sum = sums ? sums[i * row] : 0;
        UNROLL(k, GROUP) {
            if (k >= i) continue;
            sum = real_fma(t[i * row + k * term], found[k], sum);
        }
        found[i] = x[i * step] - sum;
        if (!unit) found[i] /= t[i * row + i * term];
        x[i * step] = found[i];
    }
}

INLINE void add_group(int64_t count, const real *t, int64_t term, const real found[GROUP],
                      bool is_first, real *sums) {
    vec sum = is_first ? vzero() : vload_elements(sums, count);
    UNROLL(k, GROUP) {
        sum = vfma(vload_elements(t + k * term, count), vsplat(found[k]), sum);
    }
    vstore_elements(sums, sum, count);
}

INLINE void sweep_towards(int64_t row, const sweep *by, real *x, int64_t step, real *sums) {
    const int64_t n = by->order, term = by->term;
    if (row < 0) sums += n - 1;
    for (int64_t top = 0; top < n; top += GROUP) {
        const real *t = by->origin + top * (row + term);
        real found[GROUP] = {0};
        solve_group(n - top, t, row, term, by->unit, x + top * step, step,
                    top ? sums + top * row : NULL, found);
        const int64_t rest = n - top - GROUP, lowest = row > 0 ? GROUP : top + 1 - n;
        if (rest <= 0) break;
        real *later = sums + top * row + lowest;
        int64_t i = 0;
        for (; i + LANES <= rest; i += LANES)
            add_group(LANES, t + lowest + i, term, found, !top, later + i);
        if (i < rest) add_group(rest - i, t + lowest + i, term, found, !top, later + i);
    }
}

void VARIANT(isobit_sweep_vector)(const sweep *by, real *x, int64_t step, real *sums) {
    if (by->backward)
        sweep_towards(-1, by, x, step, sums);
    else
        sweep_towards(1, by, x, step, sums);
}
