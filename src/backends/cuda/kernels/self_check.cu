/* One warp's answers to the questions of ../self_check.c. */
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/self_check.h"

template <typename T> INLINE void round_four_ways(T x, T (&results)[4]) {
    T y = __shfl_xor_sync(ALL_LANES, x, 2);
    results[0] = x * y - y * y;
    results[1] = fused(x, y, -(y * y));
    results[2] = x / y;
    results[3] = sqrt(x);
}

KERNEL(self_check, CHECK_LANES, 1, self_check_args) {
    const self_check_question &question = *args.question;
    self_check_answer &answer = *args.answer;
    int lane = threadIdx.x, row = lane / 4, quad = lane % 4;
    round_four_ways(question.f32[lane], answer.f32[lane]);
    round_four_ways(question.f64[lane], answer.f64[lane]);
    answer.bf16_nans[lane] = float_to_bf16(sqrt(-question.f32[lane]));
    answer.dots[lane] = dp4a(*(const int *)question.left[lane % CHECK_ROWS],
                             *(const int *)question.right[lane % CHECK_COLUMNS], 0);

    typedef vector_of<int8_t> halves[CHECK_ROWS][2];
    SHARED(halves, left);
    start_copy(&left[lane / 2][lane % 2], &question.left[lane / 2][lane % 2 * 16]);
    commit_copies();
    await_copies<0>();
    __syncthreads();

    uint32_t a[4];
    load_matrices(a, &left[lane % CHECK_ROWS][lane / CHECK_ROWS]);
    const uint32_t *b = (const uint32_t *)question.right[row];
    int32_t half[4] = {}, whole[4] = {};
    multiply_bytes(half, a[0], a[1], b[quad]);
    multiply_bytes(whole, a, b[quad], b[quad + 4]);
    EACH(i, 4) {
        answer.half_products[row + i / 2 * 8][2 * quad + i % 2] = half[i];
        answer.products[row + i / 2 * 8][2 * quad + i % 2] = whole[i];
    }
}
