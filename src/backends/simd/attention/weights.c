/* The softmax of a tile's scores, less its division. */
#define ANY_FMA_FORM

#include "backends/simd/attention/attention.h"
#include "backends/simd/attention/vectors.h"

/* Pads the scores to whole steps with -infinity, whose weight of +0 changes no chain. */
INLINE real find_peak(float *scores, int64_t count) {
    vec peaks[CHAIN_VECTORS];
    UNROLL_BY(i, WEIGHT_STEP, LANES) {
        vstore(scores + count + i, vsplat(-INFINITY));
    }
    UNROLL(v, CHAIN_VECTORS) {
        peaks[v] = vsplat(-REAL_LARGEST);
    }
    for (int64_t i = 0; i < count; i += CHAINS) {
        UNROLL(v, CHAIN_VECTORS) {
            peaks[v] = vgreater(vload(scores + i + v * LANES), peaks[v]);
        }
    }
    UNROLL(v, CHAIN_VECTORS - 1) {
        peaks[0] = vgreater(peaks[0], peaks[v + 1]);
    }
    UNROLL(level, __builtin_ctz(LANES)) {
        peaks[0] = vgreater(veven(peaks[0], peaks[0]), vodd(peaks[0], peaks[0]));
    }
    return peaks[0][0];
}

/* Replaces the scores by their weights, and returns the total. */
INLINE real weigh(float *scores, int64_t count, real peak) {
    vec totals[CHAIN_VECTORS] = {0};
    for (float *end = scores + count; scores < end; scores += WEIGHT_STEP) {
        vec weights[WEIGHT_STEP / LANES];
        UNROLL(v, WEIGHT_STEP / LANES) {
            weights[v] = softmax_weight(vload(scores + v * LANES) - vsplat(peak));
        }
        UNROLL(v, WEIGHT_STEP / LANES) {
            vstore(scores + v * LANES, weights[v]);
            totals[v % CHAIN_VECTORS] += weights[v];
        }
    }
    real chains[CHAINS];
    store_chains(chains, totals);
    return join_chains(chains);
}

void weigh_scores(const query_tile *tile) {
    float *scores = tile->scores + tile->begin % PAGE_POSITIONS;
    float *peaks = tile->partials + peak_index(tile->call->head_size), *totals = peaks + 1;
    for (int64_t r = 0; r < tile->rows; r++)
        peaks[r * TILE_STEP] = find_peak(scores + r * TILE_STEP, tile->counts[r]);
    for (int64_t r = 0; r < tile->rows; r++)
        totals[r * TILE_STEP] =
            weigh(scores + r * TILE_STEP, tile->counts[r], peaks[r * TILE_STEP]);
}
