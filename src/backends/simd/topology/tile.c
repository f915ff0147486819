/* The distances of six points to two vectors of points. Each lane holds one pair's chain. */
#include "backends/simd/topology/variant.h"
#include "backends/simd/vector/bits.h"
#include "dense/product.h"

enum { STEPS = 4, VECTORS = 2, PANEL_POINTS = VECTORS * LANES, SUMS = TILE_ROWS * VECTORS };

/* Keeps a row's steps together, and its sums in registers. */
#ifdef __x86_64__
#define HOLD(a, b) __asm__ volatile("" : "+v"(a), "+v"(b))
#else
#define HOLD(a, b) (void)0
#endif

INLINE void add_terms(const real *const rows[TILE_ROWS], const real *panel, int64_t c,
                      bool manhattan, vec sums[SUMS]) {
    vec y[VECTORS] = {vload(panel), vload(panel + LANES)};
    UNROLL(r, TILE_ROWS) {
        vec x = vsplat(rows[r][c]);
        UNROLL(v, VECTORS) {
            vec difference = x - y[v], *sum = &sums[VECTORS * r + v];
            if (manhattan)
                *sum += vabs(difference);
            else
                *sum = vfma(difference, difference, *sum);
        }
        HOLD(sums[2 * r], sums[2 * r + 1]);
    }
}

/* The loop is as wide as a core can issue, so its own counting matters. */
INLINE void sum_run(const tile *it, bool manhattan, int64_t c, int64_t end, vec sums[SUMS]) {
    const real *rows[TILE_ROWS], *panel = (const real *)it->panel + c * PANEL_POINTS;
    UNROLL(r, TILE_ROWS) {
        rows[r] = (const real *)it->rows[r];
        sums[2 * r] = sums[2 * r + 1] = vzero();
    }
    if (!manhattan) {
        KEEP_ROLLED for (; c + STEPS <= end; c += STEPS) {
            UNROLL(step, STEPS) {
                add_terms(rows, panel + step * PANEL_POINTS, c + step, false, sums);
            }
            ADVANCE(panel, STEPS * PANEL_POINTS);
        }
    }
    KEEP_ROLLED for (; c < end; c++, panel += PANEL_POINTS) {
        add_terms(rows, panel, c, manhattan, sums);
    }
}

/* Kept apart, so that the loop has every register to itself. */
static __attribute__((noinline)) void add_run(const tile *it, int64_t start, vec group[SUMS]) {
    vec run[SUMS];
    int64_t end = isobit_min(start + ISOBIT_RUN, it->coordinates);
    if (it->metric == ISOBIT_METRIC_MANHATTAN)
        sum_run(it, true, start, end, run);
    else
        sum_run(it, false, start, end, run);
    if (start % ISOBIT_GROUP == 0) {
        UNROLL(s, SUMS) {
            group[s] = run[s];
        }
    } else {
        UNROLL(s, SUMS) {
            group[s] += run[s];
        }
    }
}

static void sum_group(const tile *it, int64_t start, vec group[SUMS]) {
    int64_t end = isobit_min(start + ISOBIT_GROUP, it->coordinates);
    do add_run(it, start, group);
    while ((start += ISOBIT_RUN) < end);
}

INLINE void sum_all(const tile *it, vec total[SUMS]) {
    sum_group(it, 0, total);
    for (int64_t start = ISOBIT_GROUP; start < it->coordinates; start += ISOBIT_GROUP) {
        vec group[SUMS];
        sum_group(it, start, group);
        for (int s = 0; s < SUMS; s++) total[s] += group[s];
    }
}

INLINE vec finish(isobit_metric metric, vec sum) {
    if (metric == ISOBIT_METRIC_EUCLIDEAN) return vsqrt(sum);
    if (metric == ISOBIT_METRIC_COSINE) return sum * vsplat((real)0.5);
    return sum;
}

INLINE void store_lengths(isobit_metric metric, const vec sums[SUMS], char *const out[TILE_ROWS]) {
    UNROLL(s, SUMS) {
        vstore((real *)out[s / VECTORS] + s % VECTORS * LANES, vcanonical(finish(metric, sums[s])));
    }
}

/* The commonest case stays in registers. A later tile's lines arrive during the sums. */
static void measure(const tile *it, char *const out[TILE_ROWS]) {
    UNROLL(r, TILE_ROWS) {
        __builtin_prefetch(out[r] + 2 * sizeof(vec) * VECTORS, 1);
    }
    if (it->metric == ISOBIT_METRIC_EUCLIDEAN && it->coordinates <= ISOBIT_RUN) {
        vec run[SUMS];
        sum_run(it, false, 0, it->coordinates, run);
        store_lengths(ISOBIT_METRIC_EUCLIDEAN, run, out);
        return;
    }
    vec sums[SUMS];
    sum_all(it, sums);
    store_lengths(it->metric, sums, out);
}

static void select_near(const tile *it, const double bounds[TILE_ROWS], void *lengths,
                        uint32_t hits[TILE_ROWS]) {
    vec sums[SUMS];
    isobit_metric metric = it->metric;
    sum_all(it, sums);
    for (int r = 0; r < TILE_ROWS; r++) {
        uint32_t bits = 0;
        UNROLL(v, VECTORS) {
            vec length = finish(metric, sums[VECTORS * r + v]);
            vstore((real *)lengths + r * PANEL_POINTS + v * LANES, length);
            bits |= lane_bits(length <= vsplat((real)bounds[r])) << v * LANES;
        }
        hits[r] = bits;
    }
}

const tile_variant VARIANT(isobit_tile) = {PANEL_POINTS, measure, select_near};
