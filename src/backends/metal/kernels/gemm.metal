// A B on SIMD-group matrices. Each of the four groups keeps a quarter of the tile in registers.
enum { FRAGMENT = 8, QUARTER = GPU_TILE / 2, FRAGMENTS = QUARTER / FRAGMENT };

#define EACH_FRAGMENT(i) _Pragma("clang loop unroll(full)") for (uint i = 0; (i) < FRAGMENTS; (i)++)

kernel void isobit_gemm_tiles(constant metal_gemm_arguments &sizes [[buffer(0)]],
                              device const float *a [[buffer(1)]],
                              device const float *b [[buffer(2)]], device float *c [[buffer(3)]],
                              uint group [[threadgroup_position_in_grid]],
                              uint quarter [[simdgroup_index_in_threadgroup]]) {
    tile_offsets offsets = locate_tile(sizes, group);
    ulong terms = sizes.terms, width = GPU_TILE;
    ulong row = quarter / 2 * QUARTER, column = quarter % 2 * QUARTER;
    a += offsets.a + row * terms;
    b += offsets.b + column;
    c += offsets.c + row * width + column;

    simdgroup_float8x8 sums[FRAGMENTS][FRAGMENTS], left[FRAGMENTS], right[FRAGMENTS];
    EACH_FRAGMENT(i) {
        EACH_FRAGMENT(j) { sums[i][j] = make_filled_simdgroup_matrix<float, 8, 8>(0.0f); }
    }
    for (uint term = 0; term < sizes.terms; term += FRAGMENT) {
        EACH_FRAGMENT(i) {
            simdgroup_load(left[i], a + i * FRAGMENT * terms, terms);
            simdgroup_load(right[i], b + i * FRAGMENT, width);
        }
        EACH_FRAGMENT(i) {
            EACH_FRAGMENT(j) {
                simdgroup_multiply_accumulate(sums[i][j], left[i], right[j], sums[i][j]);
            }
        }
        a += FRAGMENT;
        b += FRAGMENT * width;
    }
    EACH_FRAGMENT(i) {
        EACH_FRAGMENT(j) { simdgroup_store(sums[i][j], c + (i * width + j) * FRAGMENT, width); }
    }
}
