/* Feeds a map's strided arrays to a kernel for contiguous ones, a block at a time. */
#include "maps/maps.h"
#include "numerics/real.h"

enum { BLOCK = 512, SHORTEST_ROW = 64 }; /* a shorter row would leave too many vectors part full */

/* The elements from `first` to the end of its row, if a kernel can use them where they lie. */
static int64_t left_in_row(const isobit_strided *array, int64_t first) {
    if (array->type != REAL_TYPE || array->layout.rank == 0) return 0;
    isobit_axis row = array->layout.axes[array->layout.rank - 1];
    if (row.step != sizeof(real) || row.length < SHORTEST_ROW) return 0;
    return row.length - first % row.length;
}

void VARIANT(isobit_map_strided_range)(isobit_map_range_fn *range, const isobit_map_call *call,
                                       int64_t begin, int64_t end) {
    _Alignas(ISOBIT_CACHE_LINE) real blocks[MAP_ARRAYS][BLOCK];
    const isobit_strided *arrays = call->strided;
    int used = call->exponent ? MAP_ARRAYS : MAP_SECOND;
    isobit_map_call flat = {
        .formula = call->formula, .precision = REAL_TYPE, .x_step = 1, .exponent_step = 1};
    for (; begin < end; begin += flat.count) {
        void *at[MAP_ARRAYS] = {NULL};
        flat.count = end - begin;
        for (int i = 0; i < used; i++) {
            int64_t left = left_in_row(&arrays[i], begin);
            at[i] = left ? arrays[i].data + isobit_offset_of(&arrays[i].layout, begin)
                         : (char *)blocks[i];
            flat.count = isobit_min(flat.count, left ? left : BLOCK);
        }
        for (int i = MAP_X; i < used; i++)
            if (at[i] == blocks[i])
                VARIANT(isobit_load_elements)(elements_of(&arrays[i], begin, flat.count), at[i], 1);
        flat.x = at[MAP_X], flat.exponent = at[MAP_SECOND], flat.y = at[MAP_Y];
        range(&flat, 0, flat.count);
        if (flat.y == blocks[MAP_Y]) {
            const isobit_elements results = elements_of(&arrays[MAP_Y], begin, flat.count);
            VARIANT(isobit_store_elements)(results, flat.y, 1);
        }
    }
}
