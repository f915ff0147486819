/* All that the kernels need beyond C++ and CUDA's built-in functions. The host twin replaces this
 * file alone, with tests/twin/cuda.h. */
#ifndef ISOBIT_KERNELS_INSTRUCTIONS_CUH
#define ISOBIT_KERNELS_INSTRUCTIONS_CUH

#include <stdint.h>

#include "numerics/unroll.h"

/* 90 for sm_90. Test it with `if`, so that one build of the twin can be any GPU. */
#define ARCHITECTURE (__CUDA_ARCH__ / 10)

/* Starts a kernel that takes one struct, `args`, and runs in blocks of exactly `threads`. It gets
 * few enough registers that `blocks` of them fit on a multiprocessor. Grids have one axis. */
#define KERNEL(name, threads, blocks, type)                                                        \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const type args)

/* A variable in shared memory, of which a kernel has at most 48 KiB. */
#define SHARED(type, name) __shared__ type name

INLINE float half_to_float(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

/* Adds the four products of signed bytes to `sum`. NVRTC has __dp4a only from 12.3 on. */
INLINE int dp4a(int a, int b, int sum) {
    int total;
    asm("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(total) : "r"(a), "r"(b), "r"(sum));
    return total;
}

INLINE uint32_t shared_address(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* Starts to copy 16 aligned bytes from global to shared memory. commit_copies closes a batch, and
 * await_copies waits for all of this thread's but the latest `PENDING`. */
INLINE void start_copy(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)),
                 "l"(__cvta_generic_to_global(from))
                 : "memory");
#else
    *(uint4 *)to = *(const uint4 *)from;
#endif
}

INLINE void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

template <int PENDING> INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/* The warp reads four blocks of 8 rows of 16 aligned bytes from shared memory. Lane l names row
 * l % 8 of block l / 8, and gets bytes 4 (l % 4) on of row l / 4 of each block. */
INLINE void load_matrices(uint32_t (&words)[4], const void *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row))
                 : "memory");
}

/* The warp adds a product of signed bytes to C. Lane l holds terms 4 (l % 4) on of row l / 4 of A
 * and of column l / 4 of B, and of C the columns 2 (l % 4) and the next in row l / 4. */
INLINE void mma_m8n8k16(int32_t &c0, int32_t &c1, uint32_t a, uint32_t b) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(c0), "+r"(c1)
                 : "r"(a), "r"(b));
}

/* From sm_80 on. a1, c[2] and c[3] are 8 rows further down. */
INLINE void mma_m16n8k16(int32_t (&c)[4], uint32_t a0, uint32_t a1, uint32_t b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6},"
                 " {%0, %1, %2, %3};"
                 : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                 : "r"(a0), "r"(a1), "r"(b));
#endif
}

/* From sm_80 on. a[2], a[3] and b1 are 16 terms further on. */
INLINE void mma_m16n8k32(int32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3},"
                 " {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

#endif
