/* The kernels of a kind of integer codes, made from one function that unpacks a segment. */
#include "backends/cuda/kernels/linear.cuh"

/* One row's run, whose words are STRIDE apart. Offsets count bytes, as in the stored form. */
template <int STRIDE> struct run_reader {
    const uint32_t *words;

    uint32_t around(int offset) const { return words[(offset >> 2) * STRIDE]; }
    uint32_t byte(int offset) const { return around(offset) >> 8 * (offset & 3) & 0xFF; }
    float half(int offset) const {
        return half_to_float((uint16_t)(around(offset) >> 8 * (offset & 2)));
    }
    uint32_t word(int offset) const {
        if (!(offset & 3)) return around(offset);
        return __byte_perm(around(offset), around(offset + 4), 0x3210 + 0x1111 * (offset & 3));
    }

    /* Codes i to i + 3, a byte each, of a field that is dealt as in quant/decode.h. */
    uint32_t dealt(int field, int width, unsigned run, unsigned i) const {
        unsigned per_byte = 8 / width;
        return word(field + i / (run * per_byte) * run + i % run) >> i / run % per_byte * width &
               EACH_BYTE * ((1 << width) - 1);
    }
};

struct alignas(8) group_factors {
    float scale, offset;
};

/* A code is its byte, read as signed, less the kind's BIAS. */
struct segment {
    four_words codes[2];
    struct alignas(16) factors {
        group_factors group[2];
    } of;

    uint32_t &word(int w) { return codes[w / 4].at[w % 4]; }
};

/* An integer sum that starts from these bits is also the float SEED plus that sum, exactly, while
 * it stays below 2^22. A subtraction then stands in for a conversion, which is slower. */
constexpr int32_t SEED_BITS = 0x4B400000;
constexpr float SEED = 0x1.8p23F;

INLINE float unseeded(int32_t sum) { return __int_as_float(sum) - SEED; }

template <typename Kind> INLINE float sum_of_codes(const activation::factors &x, int g) {
    return Kind::GROUPS == 1 ? x.sum : x.half_sums[g];
}

/* The reference's step from a segment's exact products to its run's sum. */
template <typename Kind>
INLINE float add_segment(float sum, const float (&products)[Kind::GROUPS],
                         const segment::factors &w, const activation::factors &x) {
    float part = 0;
    EACH(g, Kind::GROUPS) {
        part = g ? fused(w.group[g].scale, products[g], part) : w.group[g].scale * products[g];
        if (Kind::HAS_OFFSET) part = fused(w.group[g].offset, sum_of_codes<Kind>(x, g), part);
    }
    return fused(part, x.scale, sum);
}

template <typename Kind> INLINE segment without_bias(segment it) {
    if (Kind::BIAS)
        EACH(w, 8) it.word(w) = (it.word(w) + EACH_BYTE * (128 - Kind::BIAS)) ^ EACH_BYTE * 128;
    return it;
}

/* Four neighbouring threads share this copy. */
INLINE void start_activation(activation &to, const activation_record &from) {
    int vector = threadIdx.x % 4;
    if (vector < 3) start_copy((four_words *)&to + vector, (const four_words *)&from + vector);
}

/* The first word of a row's run. */
template <typename Kind>
INLINE const uint32_t *find_run(const void *strips, int64_t runs, int64_t row, int64_t run) {
    uint64_t strip = (uint64_t)row / STRIP_ROWS, lane = (uint64_t)row % STRIP_ROWS;
    return (const uint32_t *)strips + (strip * runs + run) * Kind::RUN_WORDS * STRIP_ROWS + lane;
}

#include "backends/cuda/kernels/linear_matvec.cuh"
#include "backends/cuda/kernels/linear_mul_mm.cuh"

/* For GEMM. A block takes a run of two strips, and a warp one segment of their rows. */
template <typename Kind> INLINE void decode(const linear_convert_args &args) {
    int64_t runs = divide_up(args.k, LINEAR_RUN), run = blockIdx.x % (unsigned)runs;
    int64_t lines = divide_up(args.n, STRIP_ROWS) * STRIP_ROWS;
    int64_t row = (int64_t)(blockIdx.x / (unsigned)runs) * WARP + threadIdx.x % WARP;
    int s = threadIdx.x / WARP;
    int64_t first = run * LINEAR_RUN + s * SEGMENT;
    if (row >= lines || first >= args.k) return;
    segment it = Kind::unpack(run_reader<STRIP_ROWS>{find_run<Kind>(args.from, runs, row, run)}, s);
    float *to = (float *)args.to + first * lines + row;
    EACH(i, SEGMENT) {
        const group_factors &of = it.of.group[i / 16 % Kind::GROUPS];
        float value = of.scale * (float)((int8_t)(it.word(i / 4) >> i % 4 * 8) - Kind::BIAS);
        *to = Kind::HAS_OFFSET ? value + of.offset : value;
        to += lines;
    }
}

/* Follow it with the body of `segment (run_reader run, int s)`, which gives segment s of a run. */
#define DEFINE_KERNELS(name, run_words, groups, has_offset, bias)                                  \
    struct kind_##name {                                                                           \
        static constexpr int RUN_WORDS = (run_words), GROUPS = (groups), BIAS = (bias);            \
        static constexpr bool HAS_OFFSET = (has_offset);                                           \
        template <int STRIDE> INLINE segment unpack(run_reader<STRIDE> run, int s);                \
    };                                                                                             \
    KERNEL(linear_matvec_##name, LINEAR_THREADS, 2, linear_args) { matvec<kind_##name>(args); }    \
    KERNEL(linear_mul_mm_##name, MUL_MM_THREADS, (groups) == 1 ? 3 : 2, linear_args) {             \
        mul_mm<kind_##name>(args);                                                                 \
    }                                                                                              \
    KERNEL(linear_decode_##name, LINEAR_THREADS, 4, linear_convert_args) {                         \
        decode<kind_##name>(args);                                                                 \
    }                                                                                              \
    template <int STRIDE> segment kind_##name::unpack(run_reader<STRIDE> run, int s)

#define TUNE_KIND(kind, bias)                                                                      \
    DEFINE_KERNELS(kind, (LINEAR_RUN / kind##_VALUES * kind##_BYTES + 3) / 4,                      \
                   SEGMENT / kind##_GROUP, kind##_HAS_OFFSET, bias)
