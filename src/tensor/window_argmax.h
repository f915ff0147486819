/* A checked call of isobit_window_argmax. */
#ifndef ISOBIT_TENSOR_WINDOW_ARGMAX_H
#define ISOBIT_TENSOR_WINDOW_ARGMAX_H

#include <isobit/tensor.h>

typedef struct isobit_window_argmax_call {
    isobit_window_args args; /* with no zero stride or dilation */
    int64_t places[2];
    int64_t *indices;
} isobit_window_argmax_call;

#endif
