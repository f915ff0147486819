/* GEMM in the reference's order. One thread makes each chain of a run. Sums of runs start from -0,
 * which adds nothing to the first, whatever its sign. */
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/gemm.h"
#include "numerics/real.h"

typedef vector_of<real> reals;
constexpr int WIDTH = reals::WIDTH;

INLINE real *element_of(const gemm_result &c, int64_t member, int64_t i, int64_t j) {
    return (real *)c.data + member * c.member_stride + i * c.row_stride + j * c.column_stride;
}

INLINE bool takes_part(const gemm_result &c, int64_t i, int64_t j) {
    return j - i >= c.low && j - i <= c.high;
}

INLINE void finish(const gemm_result &c, real *element, real sum) {
    real alpha = (real)c.alpha, beta = (real)c.beta;
    *element = canonical(beta == 0 ? alpha * sum : fused(alpha, sum, beta * *element));
}

#include "backends/cuda/kernels/gemm_thin.cuh"
#include "backends/cuda/kernels/gemm_tiles.cuh"

KERNEL(TYPED(gemm_combine), GEMM_THREADS, 4, combine_args) {
    int64_t index = (int64_t)blockIdx.x * GEMM_THREADS + threadIdx.x;
    int64_t output = index % args.outputs, first = index / args.outputs * args.per_sum;
    if (args.count ? first >= args.count : index >= args.outputs) return;
    real sum = -(real)0;
    for (int64_t slice = first; slice < smaller(first + args.per_sum, args.count); slice++)
        sum += ((const real *)args.from)[slice * args.outputs + output];
    if (args.to) {
        ((real *)args.to)[index] = sum;
        return;
    }
    const gemm_result &c = args.result;
    int64_t i = output / c.n % c.m, j = output % c.n;
    if (!takes_part(c, i, j)) return;
    real *element = element_of(c, output / c.n / c.m, i, j);
    if (args.count)
        finish(c, element, sum);
    else
        *element = c.beta == 0 ? 0 : canonical((real)c.beta * *element);
}

INLINE int64_t source_offset(const pack_args &args, int64_t term, int64_t line) {
    if (!args.packed_columns) return term * args.from.term_stride + line * args.from.line_stride;
    constexpr int PANEL = GEMM_PANEL_BYTES / sizeof(real);
    int64_t start = term - term % GEMM_RUN, length = smaller<int64_t>(GEMM_RUN, args.k - start);
    return start * args.packed_columns + (line / PANEL * length + term - start) * PANEL +
           line % PANEL;
}

/* A block turns a square through shared memory, so that it reads and writes along memory. */
KERNEL(TYPED(gemm_pack), GEMM_THREADS, 4, pack_args) {
    typedef real square[PACK_SIDE][PACK_SIDE + 1];
    SHARED(square, turning);
    constexpr int STEP = GEMM_THREADS / PACK_SIDE;
    unsigned across = (unsigned)divide_up(args.lines, PACK_SIDE);
    unsigned down = (unsigned)divide_up(args.terms, PACK_SIDE);
    int64_t first_line = (int64_t)(blockIdx.x % across) * PACK_SIDE;
    int64_t first_term = (int64_t)(blockIdx.x / across % down) * PACK_SIDE;
    int64_t member = blockIdx.x / across / down;
    int near = threadIdx.x % PACK_SIDE, far = threadIdx.x / PACK_SIDE;

    const real *from = (const real *)args.from.data + member * args.from.member_stride;
    bool along_terms = llabs(args.from.term_stride) < llabs(args.from.line_stride);
    EACH(i, PACK_SIDE / STEP) {
        int t = along_terms ? near : far + i * STEP, l = along_terms ? far + i * STEP : near;
        bool inside = first_term + t < args.k && first_line + l < args.from.lines;
        turning[t][l] =
            inside ? from[source_offset(args, first_term + t, first_line + l)] : (real)args.padding;
    }
    __syncthreads();
    real *to = (real *)args.to + member * args.terms * args.lines;
    EACH(i, PACK_SIDE / STEP) {
        int64_t term = first_term + far + i * STEP, line = first_line + near;
        if (term < args.terms && line < args.lines)
            to[term * args.lines + line] = turning[far + i * STEP][near];
    }
}
