/* A variant's ways to prepare points, as tile_variant describes them. */
#ifndef ISOBIT_SIMD_TOPOLOGY_POINTS_H
#define ISOBIT_SIMD_TOPOLOGY_POINTS_H

#include "backends/simd/topology/variant.h"
#include "numerics/vector/vector.h"

enum { VECTORS = 2, PANEL_POINTS = VECTORS * LANES };

#define scale_points VARIANT(isobit_scale_points)
#define transpose_points VARIANT(isobit_transpose_points)
scale_points_fn scale_points;
transpose_points_fn transpose_points;

#endif
