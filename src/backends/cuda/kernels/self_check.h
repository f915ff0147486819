/* What the host and self_check.cu share. */
#ifndef ISOBIT_KERNELS_SELF_CHECK_H
#define ISOBIT_KERNELS_SELF_CHECK_H

#include <stdint.h>

enum { CHECK_LANES = 32, CHECK_ROWS = 16, CHECK_COLUMNS = 8, CHECK_TERMS = 32 };

typedef struct self_check_question {
    int8_t left[CHECK_ROWS][CHECK_TERMS], right[CHECK_COLUMNS][CHECK_TERMS];
    double f64[CHECK_LANES];
    float f32[CHECK_LANES];
} self_check_question;

typedef struct self_check_answer {
    double f64[CHECK_LANES][4];
    float f32[CHECK_LANES][4];
    int32_t dots[CHECK_LANES];
    uint16_t bf16_nans[CHECK_LANES];
    int32_t half_products[CHECK_ROWS][CHECK_COLUMNS], products[CHECK_ROWS][CHECK_COLUMNS];
} self_check_answer;

typedef struct self_check_args {
    const self_check_question *question;
    self_check_answer *answer;
} self_check_args;

#endif
