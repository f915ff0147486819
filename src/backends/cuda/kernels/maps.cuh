/* The maps, from the text that defines them. A thread takes 16 bytes of the result. */
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/maps.h"
#include "maps/formulas.h"

#define ISOBIT_IS_SCALAR 1
#include "maps/functions.h"

typedef vector_of<real> reals;

INLINE bool is_whole_vector(const real *first, int64_t left) {
    return left >= reals::WIDTH && (uintptr_t)first % sizeof(reals) == 0;
}

INLINE reals load_operand(const void *array, int64_t step, int64_t first, int64_t left) {
    const real *from = (const real *)array + first * step;
    if (step && is_whole_vector(from, left)) return *(const reals *)from;
    reals some;
    EACH(i, reals::WIDTH) some.at[i] = from[i < left ? i * step : 0];
    return some;
}

template <bool BINARY, typename Function>
INLINE void apply(const map_args &args, Function function) {
    int64_t first = ((int64_t)blockIdx.x * MAP_THREADS + threadIdx.x) * reals::WIDTH;
    int64_t left = args.count - first;
    if (left <= 0) return;
    reals x = load_operand(args.x, args.x_step, first, left), y;
    reals exponent = BINARY ? load_operand(args.exponent, args.exponent_step, first, left) : x;
    EACH(i, reals::WIDTH) y.at[i] = canonical(function(x.at[i], exponent.at[i]));

    real *to = (real *)args.y + first;
    if (is_whole_vector(to, left)) {
        *(reals *)to = y;
        return;
    }
    EACH(i, reals::WIDTH) {
        if (i < left) to[i] = y.at[i];
    }
}

#define UNARY_KERNEL(MEMBER, name, ...)                                                            \
    KERNEL(TYPED(maps_##name), MAP_THREADS, 2, map_args) {                                         \
        apply<false>(args, [](real x, real) { return map_##name(x); });                            \
    }

ISOBIT_GPU_MAPS(UNARY_KERNEL)

KERNEL(TYPED(maps_pow), MAP_THREADS, 2, map_args) {
    apply<true>(args, [](real x, real y) { return map_pow(x, y); });
}
