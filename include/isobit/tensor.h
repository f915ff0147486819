/* What a framework's operators are built from, on strided arrays in host memory: expressions, which
 * fuse elementwise steps with sums along lines; attention with masks and gradients; pooling
 * with indices; and resampling. */
#ifndef ISOBIT_TENSOR_H
#define ISOBIT_TENSOR_H

#include <isobit/array.h>
#include <isobit/window.h>

#define ISOBIT_EXPRESSION_MAX_STEPS 256
#define ISOBIT_EXPRESSION_MAX_ARRAYS 16

/* Each rounds at most once, or has the bits of the map of its name. */
typedef enum isobit_term {
    /* These three take an index `a` into a list of the call. */
    ISOBIT_TERM_INPUT = 1,
    ISOBIT_TERM_CONSTANT = 2,
    /* A multiple of 2^-24 or 2^-53 in [0, 1), from the SplitMix64 sequence whose seed is the key.
     * Element i in C order has the top bits of output i in f64, and in f32 those of the upper or
     * lower half of output i / 2. */
    ISOBIT_TERM_UNIFORM = 3,
    /* The others take the values of earlier steps. One of them: */
    ISOBIT_TERM_NEGATE = 4,
    ISOBIT_TERM_ABS = 5,
    ISOBIT_TERM_SQRT = 6,
    ISOBIT_TERM_EXP = 7,
    ISOBIT_TERM_EXPM1 = 8,
    ISOBIT_TERM_LOG = 9,
    ISOBIT_TERM_LOG1P = 10,
    ISOBIT_TERM_TANH = 11,
    ISOBIT_TERM_SIGMOID = 12,
    ISOBIT_TERM_ERF = 13,
    ISOBIT_TERM_SIN = 14,
    ISOBIT_TERM_COS = 15,
    /* Term i of a line is added to chain i % 32, which starts at +0. Then the second half of the
     * chains is added to the first, down to one. Zeros before or after a line change no bit. */
    ISOBIT_TERM_LINE_SUM = 16,
    ISOBIT_TERM_LINE_MAX = 17,
    /* Two: */
    ISOBIT_TERM_ADD = 18,
    ISOBIT_TERM_SUBTRACT = 19,
    ISOBIT_TERM_MULTIPLY = 20,
    ISOBIT_TERM_DIVIDE = 21,
    ISOBIT_TERM_POW = 22,
    ISOBIT_TERM_MAX = 23, /* a NaN wins, and +0 is above -0 */
    ISOBIT_TERM_MIN = 24,
    ISOBIT_TERM_LESS = 25, /* 1 or 0 */
    ISOBIT_TERM_EQUAL = 26,
    /* Three: */
    ISOBIT_TERM_FMA = 27,    /* a b + c */
    ISOBIT_TERM_SELECT = 28, /* c where a is zero, and otherwise b */
    /* Two again: */
    ISOBIT_TERM_FMOD = 29 /* as in C, so exact */
} isobit_term;

typedef struct isobit_step {
    isobit_term term;
    int32_t a, b, c;
} isobit_step;

/* Inputs are broadcast to `shape`. An output has that shape, or a length of 1 on all axes of a line
 * if its value is the same along it. An output may be an input, element for element. Where it
 * shares other elements with any array, its values are unspecified. Types mix as in array.h. */
typedef struct isobit_expression_args {
    size_t struct_size;
    int64_t rank;
    const int64_t *shape;
    int64_t line_rank; /* how many of the last axes make a line, in C order */
    int64_t step_count;
    const isobit_step *steps;
    int64_t input_count;
    const isobit_array *inputs;
    int64_t constant_count;
    const double *constants; /* each is rounded to the type that is computed in */
    int64_t key_count;
    const uint64_t *keys;
    int64_t output_count;
    const isobit_array *outputs;
    const int64_t *results; /* for each output, the step whose value it gets */
} isobit_expression_args;

ISOBIT_API isobit_status isobit_expression(const isobit_expression_args *args);

/* y = softmax((scale q) k^T + mask) v, in f32 or f64. Arrays are samples x heads x tokens x width.
 * k and v may have fewer heads, each of which then serves adjacent heads of q.
 *
 * Each sum is one chain from +0, in order. So a key whose weight is zero changes no bit wherever it
 * stands, if it is finite, and a query's result does not depend on the other queries. A query with
 * no key gives zeros. */
typedef struct isobit_masked_attention_args {
    size_t struct_size;
    const isobit_array *q, *k, *v;
    const isobit_array *mask; /* or NULL; broadcast to samples x heads x queries x keys */
    int64_t causal;           /* if set, query i sees only keys 0 to i */
    double scale;
    const isobit_array *y;
    const isobit_array *logsumexp; /* of each query's scores, with a width of 1; 0 with no key */
    /* If the gradient of y is given, the call reads y and logsumexp, and writes the other three. */
    const isobit_array *by_y;
    const isobit_array *by_q, *by_k, *by_v;
} isobit_masked_attention_args;

ISOBIT_API isobit_status isobit_masked_attention(const isobit_masked_attention_args *args);

/* Max pooling that also tells where each result lies in its plane, as row * width + column. Of
 * equal values the first counts, and of NaNs the last. Padding is never chosen, and a window with
 * nothing else has the index -1. `pooling` is not read. A padded plane has fewer than 2^31
 * elements. */
ISOBIT_API isobit_status isobit_window_argmax(const isobit_window_args *args, int64_t *indices);

/* y[o, i, j] = the sum over t of weights[t, i] x[o, indices[t, i], j], as one chain of fused
 * multiply-adds from -0. An index of -1 leaves its term out. Arrays are contiguous, and y overlaps
 * no other. */
typedef struct isobit_resample_args {
    size_t struct_size;
    isobit_precision precision;
    int64_t outer, inputs, outputs, inner, taps;
    const int64_t *indices; /* taps x outputs */
    const double *weights;  /* the same; each is rounded to `precision` */
    const void *x;          /* outer x inputs x inner */
    void *y;                /* outer x outputs x inner */
} isobit_resample_args;

ISOBIT_API isobit_status isobit_resample(const isobit_resample_args *args);

#endif
