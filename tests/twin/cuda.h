/* CUDA's built-in functions and kernels/instructions.cuh, for the host. The layouts are those of
 * the PTX manual; the backend's self-check holds a real device to them. */
#ifndef ISOBIT_TESTS_TWIN_CUDA_H
#define ISOBIT_TESTS_TWIN_CUDA_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_grid.h"
#include "numerics/half.h"
#include "numerics/unroll.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
struct twin_index {
    unsigned x;
};
#define threadIdx (twin_index{twin_thread})
#define blockIdx (twin_index{twin_block_index})
#define gridDim (twin_index{twin_block_count})
#define ARCHITECTURE twin_architecture

#define KERNEL(name, threads, blocks, type) TWIN_KERNEL(name, threads, type)
#define TWIN_KERNEL(name, threads, type)                                                           \
    void name##_body(const type &args);                                                            \
    twin_kernel name##_entry = {TWIN_MODULE,                                                       \
                                #name,                                                             \
                                threads,                                                           \
                                sizeof(type),                                                      \
                                [](const void *args) { name##_body(*(const type *)args); },        \
                                nullptr};                                                          \
    __attribute__((constructor)) void name##_enlist() {                                            \
        name##_entry.next = twin_kernels, twin_kernels = &name##_entry;                            \
    }                                                                                              \
    void name##_body(const type &args)

#define SHARED(type, name)                                                                         \
    static char name##_key;                                                                        \
    type &name = *(type *)twin_shared(&name##_key, sizeof(type))

struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};

template <typename To, typename From> INLINE To twin_bits(const From &from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* The NaN that x86's arithmetic makes shows as the one that a GPU's does. */
INLINE unsigned __float_as_uint(float x) {
    unsigned bits = twin_bits<unsigned>(x);
    return bits == 0xFFC00000 ? 0x7FFFFFFF : bits;
}
INLINE int __float_as_int(float x) { return (int)__float_as_uint(x); }
INLINE float __uint_as_float(unsigned x) { return twin_bits<float>(x); }
INLINE float __int_as_float(int x) { return twin_bits<float>(x); }
INLINE long long __double_as_longlong(double x) { return twin_bits<long long>(x); }
INLINE double __longlong_as_double(long long x) { return twin_bits<double>(x); }
INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
template <typename T> INLINE T __ldg(const T *address) { return *address; }
template <typename T> INLINE void __stwb(T *address, T value) { *address = value; }

INLINE float half_to_float(uint16_t bits) { return f16_to_float(bits); }

INLINE int twin_byte(unsigned word, int index) { return (int8_t)(word >> 8 * index); }

INLINE int dp4a(int a, int b, int sum) {
    unsigned total = (unsigned)sum;
    for (int i = 0; i < 4; i++) total += (unsigned)(twin_byte(a, i) * twin_byte(b, i));
    return (int)total;
}

INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    uint64_t bytes = (uint64_t)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++)
        result |= (unsigned)(bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
    return result;
}

/* Only for integers. Fibers take turns, so it needs no lock. */
template <typename T> INLINE T atomicAdd(T *address, T value) {
    static_assert(T(1) / 2 == 0);
    T old = *address;
    *address = old + value;
    return old;
}

INLINE unsigned atomicMax(unsigned *address, unsigned value) {
    unsigned old = *address;
    *address = old > value ? old : value;
    return old;
}

INLINE int twin_lane() { return (int)(twin_thread % TWIN_WARP); }

template <typename T> INLINE const twin_offer *twin_share(unsigned mask, const T &offer, int site) {
    if (mask != 0xFFFFFFFF) twin_fault("a mask of part of the warp, at line %d", site);
    return twin_exchange(site, &offer, sizeof offer);
}

#define TWIN_SITE int site = __builtin_LINE()

INLINE void __syncthreads(TWIN_SITE) { twin_barrier(site); }
INLINE void __syncwarp(TWIN_SITE) { twin_exchange(site, nullptr, 0); }

template <typename T>
INLINE T __shfl_sync(unsigned mask, T value, int source, int width = TWIN_WARP, TWIN_SITE) {
    int lane = twin_lane() / width * width + (source & (width - 1));
    return twin_bits<T>(twin_share(mask, value, site)[lane]);
}

template <typename T> INLINE T __shfl_xor_sync(unsigned mask, T value, int flipped, TWIN_SITE) {
    return __shfl_sync(mask, value, twin_lane() ^ flipped, TWIN_WARP, site);
}

template <typename T> INLINE T __shfl_up_sync(unsigned mask, T value, unsigned by, TWIN_SITE) {
    int source = twin_lane() - (int)by;
    return __shfl_sync(mask, value, source < 0 ? twin_lane() : source, TWIN_WARP, site);
}

template <typename T> INLINE T __shfl_down_sync(unsigned mask, T value, unsigned by, TWIN_SITE) {
    int source = twin_lane() + (int)by;
    return __shfl_sync(mask, value, source >= TWIN_WARP ? twin_lane() : source, TWIN_WARP, site);
}

INLINE unsigned __ballot_sync(unsigned mask, bool vote, TWIN_SITE) {
    const twin_offer *all = twin_share(mask, vote, site);
    unsigned votes = 0;
    for (int lane = 0; lane < TWIN_WARP; lane++) votes |= (unsigned)all[lane].bytes[0] << lane;
    return votes;
}

/* Before sm_80 the copy is an ordinary one. */
INLINE void start_copy(void *to, const void *from) {
    if (ARCHITECTURE >= 80) return twin_start_copy(to, from);
    *(uint4 *)to = *(const uint4 *)from;
}
INLINE void commit_copies() { twin_commit_copies(); }
template <int PENDING> INLINE void await_copies() { twin_await_copies(PENDING); }

inline void load_matrices(uint32_t (&words)[4], const void *row, TWIN_SITE) {
    if ((uintptr_t)row % 16 || !twin_is_shared(row, 16))
        twin_fault("a row that is misaligned or not in shared memory, at line %d", site);
    const twin_offer *rows = twin_exchange(site, row, 16);
    for (int i = 0; i < 4; i++)
        memcpy(&words[i], rows[8 * i + twin_lane() / 4].bytes + twin_lane() % 4 * 4, 4);
}

/* Each lane offers words of A and then of B. Returns the 16 products of one word of each. */
inline int32_t twin_products(const twin_offer *all, int a_word, int b_word, int column) {
    int32_t sum = 0;
    for (int quad = 0; quad < 4; quad++) {
        int a = 0, b = 0;
        memcpy(&a, all[twin_lane() / 4 * 4 + quad].bytes + 4 * a_word, 4);
        memcpy(&b, all[(twin_lane() % 4 * 2 + column) * 4 + quad].bytes + 4 * b_word, 4);
        sum = dp4a(a, b, sum);
    }
    return sum;
}

INLINE void twin_needs_sm_80(int site) {
    if (ARCHITECTURE < 80) twin_fault("sm_%d lacks the instruction of line %d", ARCHITECTURE, site);
}

inline void mma_m8n8k16(int32_t &c0, int32_t &c1, uint32_t a, uint32_t b, TWIN_SITE) {
    const uint32_t words[] = {a, b};
    const twin_offer *all = twin_exchange(site, words, sizeof words);
    c0 += twin_products(all, 0, 1, 0), c1 += twin_products(all, 0, 1, 1);
}

inline void mma_m16n8k16(int32_t (&c)[4], uint32_t a0, uint32_t a1, uint32_t b, TWIN_SITE) {
    twin_needs_sm_80(site);
    const uint32_t words[] = {a0, a1, b};
    const twin_offer *all = twin_exchange(site, words, sizeof words);
    for (int i = 0; i < 4; i++) c[i] += twin_products(all, i / 2, 2, i % 2);
}

inline void mma_m16n8k32(int32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                         TWIN_SITE) {
    twin_needs_sm_80(site);
    const uint32_t words[] = {a[0], a[1], a[2], a[3], b0, b1};
    const twin_offer *all = twin_exchange(site, words, sizeof words);
    for (int i = 0; i < 4; i++)
        c[i] += twin_products(all, i / 2, 4, i % 2) + twin_products(all, 2 + i / 2, 5, i % 2);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

#endif
