/* Places on the grid, and the values at them. */
#ifndef ISOBIT_KERNELS_MAXWELL_GRID_CUH
#define ISOBIT_KERNELS_MAXWELL_GRID_CUH

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/maxwell.h"
#include "numerics/real.h"

constexpr int WIDTH = MAXWELL_VECTOR_BYTES / sizeof(real);

/* N neighbours in a row, moved by one instruction. */
template <int N, typename T = real> struct alignas(N * sizeof(T)) span { T at[N]; };
typedef span<WIDTH> reals;

template <int N = WIDTH> INLINE span<N> load(const real *first) { return *(const span<N> *)first; }

/* After a select, the compiler would split a plain store into one for each value. */
INLINE void store(real *first, reals values) {
    uint4 bits;
    memcpy(&bits, &values, sizeof bits);
    __stwb((uint4 *)first, bits);
}
INLINE void store(real *first, span<1> value) { *first = value.at[0]; }

template <typename T> INLINE T *of_shot(const shot_array &array, int64_t shot) {
    return (T *)(array.first + shot * array.shot_bytes);
}

INLINE real flushed(real x) { return fabs(x) < TYPED(WAVE_TINY) ? 0 : x; }

/* In two factors, since it may be subnormal or zero. */
INLINE double power_of_two(int exponent) {
    int half = exponent / 2;
    return __longlong_as_double((int64_t)(1023 + half) << 52) *
           __longlong_as_double((int64_t)(1023 + exponent - half) << 52);
}

struct site {
    int index[3];
    int64_t at; /* within a whole array */
};

INLINE site site_at(const maxwell_grid &grid, int i, int j, int k) {
    return {{i, j, k}, grid.origin + i * grid.axes[0].stride + j * grid.axes[1].stride + k};
}

INLINE site moved(const maxwell_grid &grid, site it, int axis, int by) {
    it.index[axis] += by;
    it.at += axis == 2 ? by : by * grid.axes[axis].stride;
    return it;
}

/* Whether any of `count` cells from `index` on lies outside the model. */
INLINE bool meets_layer(const maxwell_axis &axis, int index, int count = 1) {
    return index < axis.before || index + count > axis.before + axis.model;
}

INLINE int64_t slab_offset(const maxwell_grid &grid, const site &it, int axis) {
    const maxwell_axis &slab = grid.axes[axis];
    return it.index[0] * slab.slab_strides[0] + it.index[1] * slab.slab_strides[1] + it.index[2] -
           (it.index[axis] < slab.gap_begin ? 0 : slab.gap * slab.slab_strides[axis]);
}

#endif
