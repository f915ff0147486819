/* Holds a device to known answers before it serves: its rounding, and the layouts of the
 * instructions that the kernels share data through. The host computes the same in plain C. */
#include "backends/cuda/kernels/self_check.h"

#include <math.h>
#include <string.h>

#include "backends/cuda/job.h"

static void make_question(self_check_question *it) {
    uint32_t state = 1;
    for (int lane = 0; lane < CHECK_LANES; lane++) {
        for (int i = 0; i < CHECK_TERMS; i++) {
            state = state * 1664525 + 1013904223;
            it->left[lane % CHECK_ROWS][i] = (int8_t)(state >> 24);
            it->right[lane % CHECK_COLUMNS][i] = (int8_t)(state >> 16);
        }
        double x = (double)(state >> 8 | 1) / 3;
        it->f32[lane] = (float)(x * (lane % 2 ? 0x1p-22 : 0x1p-88)); /* squares may be subnormal */
        it->f64[lane] = x * (lane % 2 ? 0x1p-22 : 0x1p-540);
    }
}

static int32_t dot(const int8_t *x, const int8_t *y, int count) {
    int32_t sum = 0;
    for (int i = 0; i < count; i++) sum += x[i] * y[i];
    return sum;
}

static void make_answer(const self_check_question *it, self_check_answer *answer) {
    for (int lane = 0; lane < CHECK_LANES; lane++) {
        float x = it->f32[lane], y = it->f32[lane ^ 2];
        double u = it->f64[lane], v = it->f64[lane ^ 2];
        memcpy(answer->f32[lane], (float[]){x * y - y * y, fmaf(x, y, -(y * y)), x / y, sqrtf(x)},
               sizeof answer->f32[lane]);
        memcpy(answer->f64[lane], (double[]){u * v - v * v, fma(u, v, -(v * v)), u / v, sqrt(u)},
               sizeof answer->f64[lane]);
        answer->bf16_nans[lane] = 0x7FC0;
        answer->dots[lane] = dot(it->left[lane % CHECK_ROWS], it->right[lane % CHECK_COLUMNS], 4);
    }
    for (int i = 0; i < CHECK_ROWS; i++) {
        for (int j = 0; j < CHECK_COLUMNS; j++) {
            answer->half_products[i][j] = dot(it->left[i], it->right[j], CHECK_TERMS / 2);
            answer->products[i][j] = dot(it->left[i], it->right[j], CHECK_TERMS);
        }
    }
}

const char *isobit_self_check(isobit_cuda_device *device, bool *wrong) {
    self_check_question question;
    self_check_answer expected, got;
    make_question(&question);
    make_answer(&question, &expected);

    isobit_context context = {0};
    isobit_cuda_job job = isobit_cuda_begin_on(device, &context);
    self_check_args args = {isobit_cuda_input(&job, &question, sizeof question, 1),
                            isobit_cuda_output(&job, &got, sizeof got, 1)};
    isobit_cuda_launch(&job, "self_check", "self_check", 1, CHECK_LANES, &args, sizeof args);
    if (isobit_cuda_end(&job)) return context.refusal;
    *wrong = memcmp((const char *)&got, (const char *)&expected, sizeof got) != 0;
    return *wrong ? "it gave a wrong answer to known arithmetic" : NULL;
}
