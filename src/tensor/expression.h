/* A checked call of isobit_expression. */
#ifndef ISOBIT_TENSOR_EXPRESSION_H
#define ISOBIT_TENSOR_EXPRESSION_H

#include <isobit/tensor.h>

#include "numerics/layout.h"

typedef struct isobit_lines {
    isobit_precision type;
    /* A vector may read past a line up to here, since nothing writes there. */
    uintptr_t readable_end;
    char *data; /* NULL if it is empty */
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

/* How many earlier steps a term reads; 0 also for an unknown one. */
static inline int isobit_arity(isobit_term term) {
    switch (term) {
    case ISOBIT_TERM_INPUT:
    case ISOBIT_TERM_CONSTANT:
    case ISOBIT_TERM_UNIFORM: return 0;
    case ISOBIT_TERM_NEGATE:
    case ISOBIT_TERM_ABS:
    case ISOBIT_TERM_SQRT:
    case ISOBIT_TERM_EXP:
    case ISOBIT_TERM_EXPM1:
    case ISOBIT_TERM_LOG:
    case ISOBIT_TERM_LOG1P:
    case ISOBIT_TERM_TANH:
    case ISOBIT_TERM_SIGMOID:
    case ISOBIT_TERM_ERF:
    case ISOBIT_TERM_SIN:
    case ISOBIT_TERM_COS:
    case ISOBIT_TERM_LINE_SUM:
    case ISOBIT_TERM_LINE_MAX: return 1;
    case ISOBIT_TERM_ADD:
    case ISOBIT_TERM_SUBTRACT:
    case ISOBIT_TERM_MULTIPLY:
    case ISOBIT_TERM_DIVIDE:
    case ISOBIT_TERM_POW:
    case ISOBIT_TERM_MAX:
    case ISOBIT_TERM_MIN:
    case ISOBIT_TERM_LESS:
    case ISOBIT_TERM_EQUAL:
    case ISOBIT_TERM_FMOD: return 2;
    case ISOBIT_TERM_FMA:
    case ISOBIT_TERM_SELECT: return 3;
    }
    return 0;
}

#endif
