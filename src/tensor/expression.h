/* A checked call of isobit_expression. */
#ifndef ISOBIT_TENSOR_EXPRESSION_H
#define ISOBIT_TENSOR_EXPRESSION_H

#include <isobit/tensor.h>

#include "numerics/layout.h"

typedef struct isobit_lines {
    isobit_precision type;
    uintptr_t
        readable_end; /* a vector may read past a line up to here, since nothing writes there */
    char *data;       /* NULL if it is empty */
    isobit_layout across, along;
} isobit_lines;

typedef struct isobit_expression_call {
    const isobit_expression_args *args;
    int64_t lines, length;
    bool whole_lines; /* or else they may be cut into blocks */
    int64_t registers;
    uint8_t register_of[ISOBIT_EXPRESSION_MAX_STEPS];
    bool is_uniform[ISOBIT_EXPRESSION_MAX_STEPS];      /* whether it is the same along a line */
    isobit_lines arrays[ISOBIT_EXPRESSION_MAX_ARRAYS]; /* the inputs, and then the outputs */
} isobit_expression_call;

/* How many earlier steps a term reads. */
static inline int isobit_arity(isobit_term term) {
    return (term >= ISOBIT_TERM_NEGATE) + (term >= ISOBIT_TERM_ADD) + (term >= ISOBIT_TERM_FMA);
}

#endif
