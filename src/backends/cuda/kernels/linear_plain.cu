/* Kinds of plain numbers, which stay as they are stored. */
#include "backends/cuda/kernels/linear.cuh"

struct f16 {
    uint16_t bits;
};
struct bf16 {
    uint16_t bits;
};

template <typename T> INLINE float widened(T number) { return (float)number; }
INLINE float widened(f16 number) { return half_to_float(number.bits); }
INLINE float widened(bf16 number) { return bf16_to_float(number.bits); }

constexpr int SLAB_VECTORS = 8;

/* A thread's vector v lies at v ^ thread % 8, so that neither way of going through them meets a
 * bank twice. */
template <typename T> struct slabs {
    vector_of<T> w[LINEAR_THREADS][SLAB_VECTORS];
    vector_of<float> x[STEP_RUNS][STRIP_ROWS];
};

/* Goes on with this thread's chain, for the first `length` terms of its slab. */
template <typename T> INLINE float follow_chain(float sum, const slabs<T> &staged, int length) {
    constexpr int WIDTH = vector_of<T>::WIDTH;
    EACH(v, SLAB_VECTORS) {
        vector_of<T> w = staged.w[threadIdx.x][v ^ threadIdx.x % SLAB_VECTORS];
        float next = sum;
        EACH(part, WIDTH / 4) {
            vector_of<float> x = staged.x[threadIdx.x / STRIP_ROWS][v * WIDTH / 4 + part];
            EACH(t, 4) next = fused(x.at[t], widened(w.at[4 * part + t]), next);
        }
        sum = v * WIDTH < length ? next : sum;
    }
    return sum;
}

/* For few rows of x, where the rows of W and of x are whole, aligned vectors. A thread follows one
 * run's chain. Its warp reads a slab of 128 bytes of each of its 32 runs along memory, and turns
 * them through shared memory, with the next in flight. Past an end, a load reads the last vector
 * again. */
template <typename T> INLINE void matvec(const linear_args &args) {
    constexpr int WIDTH = vector_of<T>::WIDTH, SLAB = SLAB_VECTORS * WIDTH;
    SHARED(slabs<T>, staged);
    SHARED(run_adder::board, posted);
    run_adder adder = {posted};
    int m = (int)args.result.m, lane = threadIdx.x % WARP, warp_first = threadIdx.x - lane;
    int64_t runs = divide_up(args.k, LINEAR_RUN);

    const T *rows[4]; /* load v is for thread 4 v + lane / 8 of the warp */
    EACH(v, 4) {
        int64_t row = (int64_t)blockIdx.x * STRIP_ROWS + 4 * v + lane / SLAB_VECTORS;
        rows[v] = (const T *)args.weights + smaller(row, args.result.n - 1) * args.k;
    }
    vector_of<T> w[SLAB_VECTORS];
    auto load_w = [&](int64_t warp_term) {
        EACH(v, SLAB_VECTORS) {
            int64_t term = warp_term + v / 4 * LINEAR_RUN + lane % SLAB_VECTORS * WIDTH;
            w[v] = *(const vector_of<T> *)(rows[v % 4] + smaller(term, args.k - WIDTH));
        }
    };
    vector_of<float> x[PLAIN_MATVEC_ROWS];
    auto load_x = [&](int i, int64_t own_term) {
        int64_t term = smaller<int64_t>(own_term + lane % (SLAB / 4) * 4, args.k - 4);
        x[i] = *(const vector_of<float> *)((const float *)args.x + i * args.x_row + term);
    };

    KEEP_ROLLED
    for (int64_t first = 0; first < runs; first += STEP_RUNS) {
        int64_t warp_term = (first + warp_first / STRIP_ROWS) * LINEAR_RUN;
        int64_t own_term = (first + threadIdx.x / STRIP_ROWS) * LINEAR_RUN;
        int warp_length = (int)smaller<int64_t>(LINEAR_RUN, args.k - warp_term);
        int length = (int)smaller<int64_t>(LINEAR_RUN, args.k - own_term);
        float sums[PLAIN_MATVEC_ROWS] = {};
        if (warp_length > 0) {
            load_w(warp_term);
            EACH(i, PLAIN_MATVEC_ROWS)
                if (i < m) load_x(i, own_term);
        }
        KEEP_ROLLED
        for (int start = 0; start < warp_length; start += SLAB) {
            bool more = start + SLAB < warp_length;
            EACH(v, SLAB_VECTORS) {
                int thread = warp_first + 4 * v + lane / SLAB_VECTORS;
                staged.w[thread][(lane ^ thread) % SLAB_VECTORS] = w[v];
            }
            if (more) load_w(warp_term + start + SLAB);
            EACH(i, PLAIN_MATVEC_ROWS) {
                if (i >= m) break;
                staged.x[threadIdx.x / STRIP_ROWS][lane % STRIP_ROWS] = x[i];
                if (more) load_x(i, own_term + start + SLAB);
                __syncwarp();
                sums[i] = follow_chain(sums[i], staged, length - start);
                __syncwarp();
            }
        }
        EACH(i, PLAIN_MATVEC_ROWS) adder.post(i, sums[i]);
        adder.add_step(m, first, runs);
    }
    adder.store(args);
}

KERNEL(linear_matvec_F32, LINEAR_THREADS, 2, linear_args) { matvec<float>(args); }
KERNEL(linear_matvec_F16, LINEAR_THREADS, 2, linear_args) { matvec<f16>(args); }
KERNEL(linear_matvec_BF16, LINEAR_THREADS, 2, linear_args) { matvec<bf16>(args); }

INLINE float number_at(const linear_convert_args &args, int64_t index) {
    switch (args.listed_kind) {
    case LISTED_F16: return widened(((const f16 *)args.from)[index]);
    case LISTED_BF16: return widened(((const bf16 *)args.from)[index]);
    case LISTED_F64: return widened(((const double *)args.from)[index]);
    case LISTED_I8: return widened(((const int8_t *)args.from)[index]);
    case LISTED_I16: return widened(((const int16_t *)args.from)[index]);
    case LISTED_I32: return widened(((const int32_t *)args.from)[index]);
    default: return widened(((const int64_t *)args.from)[index]);
    }
}

/* For GEMM, which reads F32 in place. A block turns a square through shared memory. */
KERNEL(linear_widen, LINEAR_THREADS, 4, linear_convert_args) {
    typedef float square[WIDEN_SIDE][WIDEN_SIDE + 1];
    SHARED(square, turning);
    constexpr int STEP = LINEAR_THREADS / WIDEN_SIDE;
    unsigned across = (unsigned)divide_up(args.k, WIDEN_SIDE);
    int64_t first_term = (int64_t)(blockIdx.x % across) * WIDEN_SIDE;
    int64_t first_row = (int64_t)(blockIdx.x / across) * WIDEN_SIDE;
    int64_t lines = divide_up(args.n, STRIP_ROWS) * STRIP_ROWS;
    int near = threadIdx.x % WIDEN_SIDE, far = threadIdx.x / WIDEN_SIDE;
    EACH(i, WIDEN_SIDE / STEP) {
        int64_t row = first_row + far + i * STEP, term = first_term + near;
        turning[far + i * STEP][near] =
            row < args.n && term < args.k ? number_at(args, row * args.k + term) : 0;
    }
    __syncthreads();
    EACH(i, WIDEN_SIDE / STEP) {
        int64_t row = first_row + near, term = first_term + far + i * STEP;
        if (row < lines && term < args.k)
            ((float *)args.to)[term * lines + row] = turning[near][far + i * STEP];
    }
}
