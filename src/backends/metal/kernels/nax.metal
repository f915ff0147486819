// A B on Metal 4's matmul2d, which the Neural Accelerators run. Relaxed precision is off: it would
// keep about 11 bits of each operand, far outside the envelope.
#include <metal_tensor>

#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>

using namespace mpp::tensor_ops;

using nax_shape = dextents<int32_t, 2>; // columns, then rows
using nax_view = tensor<device float, nax_shape, tensor_inline>;

kernel void isobit_gemm_nax(constant metal_gemm_arguments &sizes [[buffer(0)]],
                            device float *a [[buffer(1)]], device float *b [[buffer(2)]],
                            device float *c [[buffer(3)]],
                            uint group [[threadgroup_position_in_grid]]) {
    constexpr int32_t side = GPU_TILE;
    constexpr auto descriptor =
        matmul2d_descriptor(side, side, static_cast<int>(dynamic_extent), false, false, false);
    matmul2d<descriptor, execution_simdgroups<GPU_THREADS / GPU_LANES>> multiply;

    tile_offsets offsets = locate_tile(sizes, group);
    int32_t terms = int32_t(sizes.terms);
    nax_view left(a + offsets.a, nax_shape(terms, side));
    nax_view right(b + offsets.b, nax_shape(side, terms));
    nax_view tile(c + offsets.c, nax_shape(side, side));

    auto sums = multiply.get_destination_cooperative_tensor<nax_view, nax_view, float>();
    for (uint16_t i = 0; i < sums.get_capacity(); i++)
        if (sums.is_valid_element(i)) sums[i] = 0.0f;
    multiply.run(left, right, sums);
    sums.store(tile);
}
