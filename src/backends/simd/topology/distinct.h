/* A cloud without its repeated points. */
#ifndef ISOBIT_SIMD_TOPOLOGY_DISTINCT_H
#define ISOBIT_SIMD_TOPOLOGY_DISTINCT_H

#include "topology/calls.h"

/* All are NULL if no point was dropped. */
typedef struct distinct_points {
    int32_t *kept_as; /* for each point of the cloud, the kept one that equals it */
    int32_t *origins; /* for each kept point, its index in the cloud: they ascend */
    char *coordinates;
} distinct_points;

/* Changes a pairing within one cloud, so that of equal points only the first is left. Release
 * `distinct` also after a failure. */
bool isobit_drop_repeats(isobit_budget *budget, isobit_pairing *pairing, distinct_points *distinct);
void isobit_release_distinct(isobit_budget *budget, distinct_points *distinct);

#endif
