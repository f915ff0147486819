/* The steps of the quantized product that are the same for every kind. */
#include "backends/cuda/kernels/linear.cuh"

INLINE uint32_t as_halves(int low, int high) { return (uint16_t)low | (uint32_t)high << 16; }

/* Eight lanes take a segment. Those past k are zeros. */
KERNEL(linear_quantize, LINEAR_THREADS, 4, linear_quantize_args) {
    if (blockIdx.x == 0 && threadIdx.x == 0 && args.header[0])
        EACH(i, 8) ((uint64_t *)args.to)[i - 8] = args.header[i];
    constexpr int RUN_THREADS = LINEAR_RUN / 4, RUNS = LINEAR_THREADS / RUN_THREADS;
    unsigned down = (unsigned)divide_up(args.m, RUNS);
    int64_t run = blockIdx.x / down;
    int64_t row = (int64_t)(blockIdx.x % down) * RUNS + threadIdx.x / RUN_THREADS;
    int64_t term = run * LINEAR_RUN + threadIdx.x % RUN_THREADS * 4;
    if (row >= args.m) return;

    vector_of<float> x = {};
    if (term < args.k) {
        const float *from = args.x + row * args.x_row + term;
        if ((uintptr_t)from % sizeof x == 0)
            x = *(const vector_of<float> *)from;
        else
            EACH(i, 4) x.at[i] = from[i];
    }
    uint32_t peak_bits = 0; /* magnitudes are in the order of their bits, with NaNs last */
    EACH(i, 4) peak_bits = larger(peak_bits, __float_as_uint(x.at[i]) & 0x7FFFFFFF);
    EACH(i, 3) peak_bits = larger(peak_bits, __shfl_xor_sync(ALL_LANES, peak_bits, 1 << i));
    float peak = __uint_as_float(peak_bits), scale = 0;
    int codes[4] = {};
    if (peak_bits >= 0x7F800000) {
        scale = canonical(peak - peak);
    } else if (peak >= SMALLEST_PEAK) {
        scale = peak / 127;
        float factor = 127 / peak;
        EACH(i, 4) codes[i] = (int)rintf(x.at[i] * factor);
    }

    int own[2], other[2]; /* of each half, the sums of the even and the odd pairs */
    EACH(p, 2) {
        own[p] = codes[2 * p] + codes[2 * p + 1];
        EACH(i, 2) own[p] += __shfl_xor_sync(ALL_LANES, own[p], 1 << i);
        other[p] = __shfl_xor_sync(ALL_LANES, own[p], 4);
    }
    int part = threadIdx.x % 8, s = threadIdx.x % RUN_THREADS / 8;
    activation_record &to = ((activation_record *)args.to)[(run * args.m + row) * SEGMENTS + s];
    uint32_t word = 0;
    EACH(i, 4) word |= (uint32_t)(uint8_t)codes[i] << 8 * i;
    to.used.codes[part / 4].at[part % 4] = word;
    if (part) return;
    int first = own[0] + own[1], second = other[0] + other[1];
    to.used.of = {scale, (float)(first + second), {(float)first, (float)second}};
    to.starts = {{as_halves(-16 * (own[0] + other[0]), -16 * (own[1] + other[1])),
                  as_halves(-32 * own[0], -32 * own[1]), as_halves(-32 * other[0], -32 * other[1]),
                  0}};
}

/* Of the four bytes at `from`, the first `count`. */
INLINE uint32_t word_at(const uint8_t *from, int64_t count) {
    if (count >= 4 && (uintptr_t)from % 4 == 0) return *(const uint32_t *)from;
    uint32_t word = 0;
    EACH(i, 4) word |= i < count ? (uint32_t)from[i] << 8 * i : 0;
    return word;
}

/* From stored rows at any address to strips. A block turns some words of one strip's rows. */
KERNEL(linear_pack, LINEAR_THREADS, 4, linear_convert_args) {
    typedef uint32_t rows[STRIP_ROWS][STRIP_PACK_WORDS + WARP / STRIP_ROWS];
    SHARED(rows, turning);
    constexpr int PASSES = STRIP_ROWS * STRIP_PACK_WORDS / LINEAR_THREADS;
    int64_t run_words = divide_up(args.run_bytes, 4);
    int64_t row_words = divide_up(args.k, LINEAR_RUN) * run_words;
    unsigned across = (unsigned)divide_up(row_words, STRIP_PACK_WORDS);
    int64_t strip = blockIdx.x / across, first = (int64_t)(blockIdx.x % across) * STRIP_PACK_WORDS;

    int64_t word = first + threadIdx.x % STRIP_PACK_WORDS;
    int64_t offset = word / run_words * args.run_bytes + word % run_words * 4;
    EACH(pass, PASSES) {
        unsigned lane = pass * (STRIP_ROWS / PASSES) + threadIdx.x / STRIP_PACK_WORDS;
        int64_t row = strip * STRIP_ROWS + lane;
        turning[lane][threadIdx.x % STRIP_PACK_WORDS] =
            word_at((const uint8_t *)args.from + row * args.row_bytes + offset,
                    row < args.n ? args.row_bytes - offset : 0);
    }
    __syncthreads();
    uint32_t *to = (uint32_t *)args.to + (strip * row_words + first) * STRIP_ROWS;
    EACH(pass, PASSES) {
        unsigned index = pass * LINEAR_THREADS + threadIdx.x;
        if (first + index / STRIP_ROWS < row_words)
            to[index] = turning[index % STRIP_ROWS][index / STRIP_ROWS];
    }
}

KERNEL(linear_add, LINEAR_THREADS, 4, linear_add_args) {
    const linear_result &to = args.result;
    int64_t index = (int64_t)blockIdx.x * LINEAR_THREADS + threadIdx.x;
    if (index >= to.m * to.n) return;
    float sum = args.count ? -0.0F : 0;
    for (int64_t slice = 0; slice < args.count; slice++)
        sum += args.sums[slice * to.m * to.n + index];
    to.y[index / to.n * to.row_stride + index % to.n] = canonical(sum);
}
