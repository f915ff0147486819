/* Moving coordinates and lengths about, in each precision. */
#ifndef ISOBIT_SIMD_TOPOLOGY_PANELS_H
#define ISOBIT_SIMD_TOPOLOGY_PANELS_H

#include "topology/calls.h"

/* Copies points into panels, in the given order or their own. The last panel repeats its last
 * point. */
typedef void pack_panels_fn(const isobit_cloud *cloud, int64_t coordinates, const int32_t *order,
                            int64_t first, int64_t count, int64_t panel_points, void *panels);

/* Copies adjacent elements to places `stride` elements apart. */
typedef void scatter_fn(void *to, const void *from, int64_t count, int64_t stride);

ISOBIT_DECLARE_VARIANTS(pack_panels_fn, isobit_pack_panels, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(scatter_fn, isobit_scatter_lengths, scalar, ISOBIT_REAL_TYPES)

#endif
