/* Seeded clouds, and the paths that must agree on them. */
#ifndef ISOBIT_TESTS_TOPOLOGY_FIXTURE_H
#define ISOBIT_TESTS_TOPOLOGY_FIXTURE_H

#include "check.h"

typedef enum spread { UNIFORM, GRID, NEAR_GRID, CLUSTERS, MINUTE, VAST, SPREAD_COUNT } spread;

/* In a block of exactly its size, stored by rows or by columns. The caller frees `data`. GRID has
 * ties and duplicates, and NEAR_GRID ties between tight clusters. Many squares of MINUTE underflow,
 * and many of VAST overflow. No point is 0. */
isobit_points random_cloud(isobit_precision precision, int64_t count, int64_t coordinates,
                           spread kind);

/* Any, but MINUTE for a metric whose lengths it would make underflow. */
spread random_spread(isobit_metric metric);

/* The threshold that joins every pair whose length does not overflow. */
double largest_threshold(isobit_precision precision);

isobit_precision random_precision(void);

/* Selects each usable simd path of a formula in turn, from *cursor = 0, on a random number of
 * threads. False after the last. */
bool next_simd_path(isobit_formula formula, int32_t *cursor);

#endif
