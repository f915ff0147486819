// The start of both kernel libraries, after arguments.h.
// Safe math alone would still fuse a * b + c.
#pragma METAL fp contract(off)

#include <metal_stdlib>

using namespace metal;

// Where a threadgroup's panels and its tile start, in elements.
struct tile_offsets {
    ulong a, b, c;
};

static tile_offsets locate_tile(constant metal_gemm_arguments &sizes, uint group) {
    uint tile = sizes.first_tile + group;
    uint column = tile % sizes.columns;
    uint row = tile / sizes.columns % sizes.rows;
    uint member = tile / sizes.columns / sizes.rows;
    ulong panel = ulong(sizes.terms) * GPU_TILE;
    tile_offsets offsets;
    offsets.a = ulong(member * sizes.a_step + row) * panel;
    offsets.b = ulong(member * sizes.b_step + column) * panel;
    offsets.c = ulong(tile) * GPU_TILE * GPU_TILE;
    return offsets;
}
