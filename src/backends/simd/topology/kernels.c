/* A variant's kernels, which hand its tables to the code that is compiled once. */
#include "backends/simd/kernels.h"
#include "backends/simd/topology/cubical/grid.h"
#include "topology/matching/matching.h"

/* Ranks are integers, and bars are widened, so these are compiled for one type alone. */
#define SCANS ISOBIT_EXPAND_VARIANT(isobit_scan, ISOBIT_VECTOR, f32)
#define BAR_SEARCHES ISOBIT_EXPAND_VARIANT(isobit_bar_searches, ISOBIT_VECTOR, f64)

extern const tile_variant VARIANT(isobit_tile);
extern const scan_variant SCANS;
extern const search_kernels BAR_SEARCHES;
extern const gradient_variant VARIANT(isobit_gradient);

isobit_status VARIANT(isobit_simd_rips)(const void *call, isobit_context *context) {
    return isobit_find_bars(call, &VARIANT(isobit_tile), &SCANS, context);
}

isobit_status VARIANT(isobit_simd_nearest)(const void *call, isobit_context *context) {
    return isobit_find_nearest(call, &VARIANT(isobit_tile), context);
}

isobit_status VARIANT(isobit_simd_greedy)(const void *call, isobit_context *context) {
    return isobit_sample_greedily(call, &VARIANT(isobit_tile), context);
}

isobit_status VARIANT(isobit_simd_cubical)(const void *call, isobit_context *context) {
    return isobit_find_image_bars(call, &VARIANT(isobit_gradient), context);
}

isobit_status VARIANT(isobit_simd_matching)(const void *call, isobit_context *context) {
    return isobit_match_diagrams(call, &BAR_SEARCHES, isobit_max_threads(context), context);
}

#if !ISOBIT_IS_SCALAR
isobit_status VARIANT(isobit_simd_distances)(const void *call, isobit_context *context) {
    return isobit_fill_distances(call, &VARIANT(isobit_tile), context);
}

isobit_status VARIANT(isobit_simd_edges)(const void *call, isobit_context *context) {
    return list_sorted(isobit_find_edges, BY_ENDS, call, &VARIANT(isobit_tile), context);
}

isobit_status VARIANT(isobit_simd_h0)(const void *call, isobit_context *context) {
    return list_sorted(isobit_find_merges, BY_LENGTH, call, &VARIANT(isobit_tile), context);
}
#endif
