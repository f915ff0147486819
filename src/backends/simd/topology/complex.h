/* The Rips complex of a graph, held as the few columns that are not in apparent pairs.
 *
 * A key is a simplex and a coefficient, in words that order as the filtration does: the rank of its
 * last edge, then its other vertices in ascending order, then the coefficient. Over Z/2 that is
 * always 1, and takes no bits. */
#ifndef ISOBIT_SIMD_TOPOLOGY_COMPLEX_H
#define ISOBIT_SIMD_TOPOLOGY_COMPLEX_H

#include "backends/simd/topology/graph.h"

enum { MAX_KEY_WORDS = 8 };

typedef struct key_layout {
    int32_t words, rank_shift;
    int32_t slots; /* the other vertices that fit */
    uint64_t vertex_mask, coefficient_mask;
    uint8_t word[ISOBIT_MAX_DIM], shift[ISOBIT_MAX_DIM];
} key_layout;

/* `words` is the layout's, passed apart so that it can be a constant. */
static inline void pack_key(const key_layout *layout, int32_t words, int32_t rank,
                            const int32_t *others, int32_t count, uint64_t coefficient,
                            uint64_t *key) {
    key[0] = (uint64_t)rank << layout->rank_shift;
    for (int32_t w = 1; w < words; w++) key[w] = 0;
    for (int32_t k = 0; k < count; k++)
        key[words > 1 ? layout->word[k] : 0] |= (uint64_t)others[k] << layout->shift[k];
    key[words - 1] |= coefficient & layout->coefficient_mask;
}

typedef struct rips_complex {
    isobit_context *context;
    isobit_budget *budget;
    const isobit_rips_call *call;
    graph graph;
    key_layout layout;
    int32_t top;          /* the highest dimension that may have bars */
    atomic_bool too_high; /* a column's cofacets do not fit in a key */
    /* For each dimension from 1, pairs of keys: a simplex, and its first cofacet if that is known
     * to be in no apparent pair, or else zero. */
    isobit_list columns[ISOBIT_MAX_DIM + 2];
} rips_complex;

/* Lists the columns of dimensions 1 to `top`, in no order. Among the edges are those that merge
 * components. */
bool isobit_list_columns(rips_complex *it, int64_t share);

/* Reduces the columns and adds the bars, with keys of 1, 2 or MAX_KEY_WORDS words. `merging` has a
 * bit for each edge that merges components. Returns false on a failure, and also gives up so after
 * `allowance` operations. */
typedef bool reduce_fn(rips_complex *it, const uint64_t *merging, double allowance, int64_t share);
reduce_fn isobit_reduce_narrow, isobit_reduce_wide, isobit_reduce_widest;

#endif
