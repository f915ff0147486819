/* The formulas of topology, as rows that runtime/formula_row.h describes. */
#ifndef ISOBIT_TOPOLOGY_FORMULAS_H
#define ISOBIT_TOPOLOGY_FORMULAS_H

#include "runtime/formula_row.h"

/* clang-format off */
#define ISOBIT_TOPOLOGY_FORMULAS(X) \
    X(DISTANCES, distances, OWN, ISOBIT_REAL_TYPES, 3, "N M D", \
      isobit_reference_distances, isobit_simd_distances) \
    X(EDGES, edges, OWN, ISOBIT_REAL_TYPES, 2, "N D", isobit_reference_edges, isobit_simd_edges) \
    X(H0, h0, OWN, ISOBIT_REAL_TYPES, 2, "N D", isobit_reference_h0, isobit_simd_h0) \
    X(RIPS, rips, OWN, ISOBIT_REAL_TYPES, 2, "N DIM", isobit_reference_rips, isobit_simd_rips) \
    X(NEAREST, nearest, OWN, ISOBIT_REAL_TYPES, 3, "N D K", \
      isobit_reference_nearest, isobit_simd_nearest) \
    X(GREEDY, greedy, OWN, ISOBIT_REAL_TYPES, 3, "N D K", \
      isobit_reference_greedy, isobit_simd_greedy) \
    X(CUBICAL, cubical, OWN, ISOBIT_REAL_TYPES, 3, "DEPTH HEIGHT WIDTH", \
      isobit_reference_cubical, isobit_simd_cubical) \
    X(BOTTLENECK, bottleneck, OWN, ISOBIT_REAL_TYPES, 2, "N M", \
      isobit_reference_matching, isobit_simd_matching) \
    X(WASSERSTEIN, wasserstein, OWN, ISOBIT_REAL_TYPES, 2, "N M", \
      isobit_reference_matching, isobit_simd_matching)
/* clang-format on */

ISOBIT_TOPOLOGY_FORMULAS(ISOBIT_DECLARE_REFERENCE)

#endif
