/* The distances of six points to two vectors of points. Each lane holds one pair's chain. */
#include "backends/simd/topology/points.h"
#include "dense/product.h"
#include "numerics/vector/bits.h"

enum { STEPS = 4, SUMS = TILE_ROWS * VECTORS };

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

/* A tile's sums, whose roots are still to be taken. */
typedef struct backlog {
    vec sums[SUMS];
    real *places[SUMS];
} backlog;

INLINE void store_root(const backlog *it, int64_t s) {
    vstore(it->places[s], vcanonical(vsqrt(it->sums[s])));
}

/* The loop is as wide as a core can issue, so its own counting matters. With `waiting`, c starts at
 * 0, and each of the first SUMS passes takes one of its roots. */
INLINE void sum_run(const tile *it, bool manhattan, int64_t c, int64_t end, vec sums[SUMS],
                    const backlog *waiting) {
    const real *rows[TILE_ROWS], *panel = (const real *)it->panel + c * PANEL_POINTS;
    UNROLL(r, TILE_ROWS) {
        rows[r] = (const real *)it->rows[r];
        sums[2 * r] = sums[2 * r + 1] = vzero();
    }
    if (!manhattan) {
        KEEP_ROLLED for (; c + STEPS <= end; c += STEPS) {
            if (waiting && c < STEPS * SUMS) store_root(waiting, (int64_t)((uint64_t)c / STEPS));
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
        sum_run(it, true, start, end, run, NULL);
    else
        sum_run(it, false, start, end, run, NULL);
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

/* A maximum may lose a NaN, so a total beside it keeps one. */
static __attribute__((noinline)) void find_largest(const tile *it, vec largest[SUMS]) {
    UNROLL(v, VECTORS) {
        const real *panel = (const real *)it->panel + v * LANES;
        vec peaks[TILE_ROWS], totals[TILE_ROWS];
        UNROLL(r, TILE_ROWS) peaks[r] = totals[r] = vzero();
        KEEP_ROLLED for (int64_t c = 0; c < it->coordinates; c++, panel += PANEL_POINTS) {
            UNROLL(r, TILE_ROWS) {
                vec size = vabs(vsplat(((const real *)it->rows[r])[c]) - vload(panel));
                peaks[r] = vgreater(size, peaks[r]), totals[r] += size;
            }
        }
        UNROLL(r, TILE_ROWS) {
            largest[VECTORS * r + v] = vselect(totals[r] >= vzero(), peaks[r], totals[r]);
        }
    }
}

INLINE void sum_all(const tile *it, vec total[SUMS]) {
    if (it->metric == ISOBIT_METRIC_CHEBYSHEV) {
        find_largest(it, total);
        return;
    }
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

INLINE real *place_of(char *const out[TILE_ROWS], int64_t panel, int64_t s) {
    return (real *)out[s / VECTORS] + panel * PANEL_POINTS + s % VECTORS * LANES;
}

INLINE void store_lengths(isobit_metric metric, const vec sums[SUMS], char *const out[TILE_ROWS],
                          int64_t panel) {
    UNROLL(s, SUMS) {
        vstore(place_of(out, panel, s), vcanonical(finish(metric, sums[s])));
    }
}

/* A later tile's lines arrive during the sums. */
INLINE void turn_to(tile *at, const tile *first, char *const out[TILE_ROWS], int64_t panel) {
    at->panel = first->panel + panel * first->coordinates * PANEL_POINTS * (int64_t)sizeof(real);
    UNROLL_BY(s, SUMS, VECTOR_IS_LINE ? 1 : VECTORS) {
        __builtin_prefetch(place_of(out, panel + 2, s), 1);
    }
}

/* Twelve roots of 512 bits in a row stall the core, so they go among the next tile's sums. */
static void measure_with_backlog(const tile *first, int64_t panels, char *const out[TILE_ROWS]) {
    tile at = *first;
    backlog waiting;
    sum_run(&at, false, 0, at.coordinates, waiting.sums, NULL);
    for (int64_t panel = 1; panel < panels; panel++) {
        vec run[SUMS];
        UNROLL(s, SUMS) waiting.places[s] = place_of(out, panel - 1, s);
        turn_to(&at, first, out, panel);
        sum_run(&at, false, 0, at.coordinates, run, &waiting);
        for (int64_t s = at.coordinates / STEPS; s < SUMS; s++) store_root(&waiting, s);
        UNROLL(s, SUMS) waiting.sums[s] = run[s];
    }
    store_lengths(ISOBIT_METRIC_EUCLIDEAN, waiting.sums, out, panels - 1);
}

/* The commonest case stays in registers. */
static void measure(const tile *first, int64_t panels, char *const out[TILE_ROWS]) {
    tile at = *first;
    bool one_run = at.metric == ISOBIT_METRIC_EUCLIDEAN && at.coordinates <= ISOBIT_RUN;
    if (VECTOR_IS_LINE && one_run && at.coordinates >= STEPS * SUMS / 2) {
        measure_with_backlog(first, panels, out);
        return;
    }
    for (int64_t panel = 0; panel < panels; panel++) {
        turn_to(&at, first, out, panel);
        if (one_run) {
            vec run[SUMS];
            sum_run(&at, false, 0, at.coordinates, run, NULL);
            store_lengths(ISOBIT_METRIC_EUCLIDEAN, run, out, panel);
        } else {
            vec sums[SUMS];
            sum_all(&at, sums);
            store_lengths(at.metric, sums, out, panel);
        }
    }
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

const tile_variant VARIANT(isobit_tile) = {PANEL_POINTS, measure, select_near, scale_points,
                                           transpose_points};
