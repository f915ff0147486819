/* A variant's kernels, which hand its tables to the code that is compiled once. */
#include "backends/simd/kernels.h"
#include "backends/simd/topology/stages.h"

/* Ranks are integers, so the scans are compiled for one type alone. */
#define SCANS ISOBIT_EXPAND_VARIANT(isobit_scan, ISOBIT_VECTOR, f32)

extern const tile_variant VARIANT(isobit_tile);
extern const scan_variant SCANS;

isobit_status VARIANT(isobit_simd_rips)(const void *call, isobit_context *context) {
    return isobit_find_bars(call, &VARIANT(isobit_tile), &SCANS, context);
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
