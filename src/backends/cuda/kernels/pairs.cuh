/* Distances and threshold edges, in the reference's order. One thread makes each chain of a run. */
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/pairs.h"
#include "numerics/real.h"

typedef vector_of<real> reals;
constexpr int WIDTH = reals::WIDTH, GROUP = PAIRS_RUN * PAIRS_RUN;

/* The most tiles on a multiprocessor with which no registers spill. */
#define TILE_BLOCKS (ARCHITECTURE < 100 ? BY_PRECISION(3, 2) : 2)

INLINE float magnitude(float x) { return fabsf(x); }
INLINE double magnitude(double x) { return fabs(x); }

/* A negative sum is a rescaled length: see find_sums. */
INLINE real length_of(int metric, real sum) {
    if (metric == PAIRS_EUCLIDEAN) return sum < 0 ? -sum : real_sqrt(sum);
    return metric == PAIRS_COSINE ? sum * (real)0.5 : sum;
}

#include "backends/cuda/kernels/pairs_tiles.cuh"

#include "backends/cuda/kernels/pairs_edges.cuh"

KERNEL(TYPED(pairs_distances), PAIRS_THREADS, TILE_BLOCKS, distances_args) {
    const pairs_band &band = args.band;
    tile_place at = find_tile(band, blockIdx.x);
    if (is_idle(band, at)) return;
    tile_sums sums = {};
    find_sums(band, at, at.i < band.end_row, sums);

    /* Each row of the condensed form is one shorter than the last. */
    int64_t i = at.i, n = band.x.count;
    int64_t place = at.j + (band.within ? i * (2 * n - i - 1) / 2 - i - 1 : i * args.out_row);
    int64_t step = band.within ? n - i - 2 : args.out_row;
    EACH(r, ROWS) {
        EACH(c, COLUMNS) {
            if (is_pair(band, at.i + r, at.j + c * WARP))
                ((real *)args.out)[place + c * WARP] =
                    canonical(length_of(band.metric, sums[r][c]));
        }
        place += step, step -= band.within;
    }
}

/* The warp's lanes make the chains of successive runs. */
INLINE real sum_of_squares(const real *point, int64_t terms) {
    real total = 0, group = 0;
    for (int64_t first = 0; first < terms; first += WARP * PAIRS_RUN) {
        int64_t start = first + threadIdx.x % WARP * PAIRS_RUN;
        int length = (int)smaller<int64_t>(PAIRS_RUN, terms - start);
        real chain = 0;
        for (int c = 0; c < length; c++) chain = fused(point[start + c], point[start + c], chain);
        if (first % GROUP == 0) total += group, group = 0;
        int runs = (int)smaller<int64_t>(WARP, divide_up(terms - first, PAIRS_RUN));
        for (int run = 0; run < runs; run++) group += __shfl_sync(ALL_LANES, chain, run);
    }
    return total + group;
}

/* What the entry points do for points on the host. A warp takes a point. */
KERNEL(TYPED(pairs_survey), PAIRS_THREADS, 4, survey_args) {
    static_assert(SURVEY_POINTS * WARP == PAIRS_THREADS);
    int64_t point = (int64_t)blockIdx.x * SURVEY_POINTS + threadIdx.x / WARP;
    if (point >= args.from.count) return;
    const real *from = (const real *)args.from.data + point * args.from.row;
    int lane = threadIdx.x % WARP;
    real largest = 0;
    bool flawed = false;
    for (int64_t c = lane; c < args.terms; c += WARP) {
        real size = magnitude(from[c * args.from.column]);
        flawed |= !(size < INFINITY);
        largest = larger(size, largest);
    }
    if (args.to) {
        for (int by = 1; by < WARP; by *= 2)
            largest = larger(__shfl_xor_sync(ALL_LANES, largest, by), largest);
        flawed |= largest == 0;
        real *to = (real *)args.to + point * args.to_row;
        KEEP_ROLLED
        for (int64_t c = lane; c < args.terms; c += WARP)
            to[c] = from[c * args.from.column] / largest;
        __syncwarp();
        real norm = real_sqrt(sum_of_squares(to, args.terms)); /* its shuffles follow its reads */
        KEEP_ROLLED
        for (int64_t c = lane; c < args.terms; c += WARP) to[c] /= norm;
    }
    if (flawed && args.flaw) atomicMax(args.flaw, (uint32_t)(args.from.count - point));
}
