/* Graphs of array operations: recorded, differentiated, and run by the interpreter or as a plan,
 * with the same bits. Arrays are contiguous and in C order. A value is a node's number, from 1. */
#ifndef ISOBIT_GRAPH_H
#define ISOBIT_GRAPH_H

#include <isobit/window.h>

#define ISOBIT_GRAPH_MAX_RANK 8
#define ISOBIT_GRAPH_MAX_OPERANDS 5

typedef struct isobit_graph isobit_graph;
typedef struct isobit_plan isobit_plan;

/* With the fields of isobit_node_args that each reads. Log-softmax, and those from convolution on,
 * are recorded as several simpler nodes. */
typedef enum isobit_op {
    ISOBIT_OP_INPUT = 1, /* shape */
    /* shape. Its elements are int64_t, for gather and scatter. */
    ISOBIT_OP_INDEX_INPUT = 2,
    /* shape, data: the caller's memory, which each run reads anew */
    ISOBIT_OP_PARAMETER = 3,
    /* shape, data, which is copied; without data, one `number` */
    ISOBIT_OP_CONSTANT = 4,
    ISOBIT_OP_INDEX_CONSTANT = 5, /* shape, data */
    /* Two operands each, which broadcast as in NumPy */
    ISOBIT_OP_ADD = 6,
    ISOBIT_OP_SUBTRACT = 7,
    ISOBIT_OP_MULTIPLY = 8,
    ISOBIT_OP_DIVIDE = 9,
    ISOBIT_OP_MAXIMUM = 10, /* a NaN wins, and +0 is above -0 */
    ISOBIT_OP_POW = 11,
    ISOBIT_OP_EQUAL = 12, /* 1 or 0 */
    /* 1 if the first is greater, 1/2 if they are equal, else 0 */
    ISOBIT_OP_STEP = 13,
    /* One operand each */
    ISOBIT_OP_NEGATE = 14,
    ISOBIT_OP_EXP = 15,
    ISOBIT_OP_LOG = 16,
    ISOBIT_OP_LOG1P = 17,
    ISOBIT_OP_EXPM1 = 18,
    ISOBIT_OP_SQRT = 19,
    ISOBIT_OP_TANH = 20,
    ISOBIT_OP_SIN = 21,
    ISOBIT_OP_COS = 22,
    ISOBIT_OP_ERF = 23,
    ISOBIT_OP_BROADCAST = 24, /* shape */
    ISOBIT_OP_RESHAPE = 25,   /* shape */
    ISOBIT_OP_STOP_GRADIENT = 26,
    ISOBIT_OP_PERMUTE = 27, /* axes */
    /* shape, begin, step: the result's index i is the operand's begin + i step */
    ISOBIT_OP_SLICE = 28,
    /* shape, begin, step: the operand's index i goes there; `number` elsewhere */
    ISOBIT_OP_PAD = 29,
    ISOBIT_OP_MATMUL = 30, /* by NumPy's rules */
    /* axes, keep_axes. Each stretch of adjacent axes is one sum, the last first. */
    ISOBIT_OP_SUM = 31,
    ISOBIT_OP_MAX = 32,         /* axes, keep_axes */
    ISOBIT_OP_LOGSUMEXP = 33,   /* axes, keep_axes */
    ISOBIT_OP_SOFTMAX = 34,     /* axes: one */
    ISOBIT_OP_LOG_SOFTMAX = 35, /* axes: one */
    /* window, `number` as padding: N x C x H x W to N x (C taps) x places */
    ISOBIT_OP_UNFOLD = 36,
    /* window, shape: the reverse, which adds where windows overlap */
    ISOBIT_OP_FOLD = 37,
    /* operands: x, indices; axes: one, which the indices replace */
    ISOBIT_OP_GATHER = 38,
    /* operands: updates, indices; axes: one; shape. It adds to zeros. */
    ISOBIT_OP_SCATTER = 39,
    /* operands: x, weights, optionally a bias; window but its size; groups */
    ISOBIT_OP_CONVOLUTION = 40,
    ISOBIT_OP_POOL = 41,           /* window, pooling */
    ISOBIT_OP_BATCH_MEAN = 42,     /* of each channel, which is axis 1 */
    ISOBIT_OP_BATCH_VARIANCE = 43, /* operands: x, its batch mean */
    /* operands: x, scale, bias, mean, variance; `number` is epsilon */
    ISOBIT_OP_BATCH_NORM = 44
} isobit_op;

/* The member's name in lower case, as listings have it. NULL for an unknown one. */
ISOBIT_API const char *isobit_op_name(isobit_op op);

/* The operands of an operation that reads no other field, which isobit_graph_apply then records;
 * 0 for any other. */
ISOBIT_API int32_t isobit_op_arity(isobit_op op);

typedef struct isobit_node_args {
    size_t struct_size;
    isobit_op op;
    isobit_pooling pooling;
    const char *name; /* optional, for messages and printing; it is copied */
    int64_t operands[ISOBIT_GRAPH_MAX_OPERANDS];
    int64_t rank;
    int64_t shape[ISOBIT_GRAPH_MAX_RANK];
    int32_t axis_count;
    int32_t keep_axes;                   /* if set, reduced axes stay, with a size of 1 */
    int64_t axes[ISOBIT_GRAPH_MAX_RANK]; /* negative ones count from the end */
    int64_t begin[ISOBIT_GRAPH_MAX_RANK];
    int64_t step[ISOBIT_GRAPH_MAX_RANK]; /* 0 stands for 1 */
    isobit_window window;
    int64_t groups; /* 0 stands for 1 */
    double number;  /* rounded to the graph's precision */
    const void *data;
} isobit_node_args;

ISOBIT_API isobit_status isobit_graph_create(isobit_precision precision, isobit_graph **graph);

/* Its plans go on working. A parameter's memory must outlive them too. */
ISOBIT_API void isobit_graph_free(isobit_graph *graph);

/* Records an operation. A refusal names the node, and leaves the graph as it was. */
ISOBIT_API isobit_status isobit_graph_add(isobit_graph *graph, const isobit_node_args *args,
                                          int64_t *value);

/* The same, for an operation that takes only one or two operands. `second` is 0 for none. */
ISOBIT_API isobit_status isobit_graph_apply(isobit_graph *graph, isobit_op op, int64_t first,
                                            int64_t second, int64_t *value);

typedef struct isobit_value_info {
    size_t struct_size;
    int64_t rank;
    int64_t shape[ISOBIT_GRAPH_MAX_RANK];
} isobit_value_info;

ISOBIT_API isobit_status isobit_graph_get_value(isobit_graph *graph, int64_t value,
                                                isobit_value_info *info);

/* Records the gradient of sum(output * seed) for each of `count` values, as ordinary nodes. With a
 * `seed` of 0, the output must have one element. */
ISOBIT_API isobit_status isobit_graph_gradients(isobit_graph *graph, int64_t output, int64_t seed,
                                                const int64_t *values, int64_t count,
                                                int64_t *gradients);

/* The memory of an input or an output. An output may overlap inputs and parameters, and then sees
 * their values at entry: that is how a step updates its parameters. Outputs must lie apart. */
typedef struct isobit_binding {
    int64_t value;
    void *data;
} isobit_binding;

/* The interpreter: one node at a time, which defines the results. Inputs that the outputs do not
 * need may be left out. */
ISOBIT_API isobit_status isobit_graph_evaluate(isobit_graph *graph, const isobit_binding *inputs,
                                               int64_t input_count, const isobit_binding *outputs,
                                               int64_t output_count);

ISOBIT_API isobit_status isobit_plan_create(isobit_graph *graph, const int64_t *outputs,
                                            int64_t count, isobit_plan **plan);
ISOBIT_API void isobit_plan_free(isobit_plan *plan);

/* `outputs` are the plan's, in its order. After a thread's first run it allocates nothing, unless
 * another thread is running the same plan. */
ISOBIT_API isobit_status isobit_plan_run(isobit_plan *plan, const isobit_binding *inputs,
                                         int64_t input_count, const isobit_binding *outputs,
                                         int64_t output_count);

typedef struct isobit_plan_info {
    size_t struct_size;
    int64_t node_count, step_count; /* the nodes that it needs, and the steps that they come to */
    int64_t buffer_bytes;           /* for values between the steps */
    int64_t argument_count;
    /* The inputs and parameters that it needs, in the order of recording. The plan owns them. */
    const int64_t *arguments;
} isobit_plan_info;

ISOBIT_API isobit_status isobit_plan_get_info(const isobit_plan *plan, isobit_plan_info *info);

/* These write text as snprintf does: what fits in `capacity`, with a terminator, and the length of
 * the whole. The first lists the nodes, the second the steps with what was elected and why. */
ISOBIT_API isobit_status isobit_graph_print(isobit_graph *graph, char *text, int64_t capacity,
                                            int64_t *length);
ISOBIT_API isobit_status isobit_plan_print(const isobit_plan *plan, char *text, int64_t capacity,
                                           int64_t *length);

/* A StableHLO module, whose `main` takes the plan's arguments. XLA runs it within the envelope. */
ISOBIT_API isobit_status isobit_plan_emit_stablehlo(const isobit_plan *plan, char *text,
                                                    int64_t capacity, int64_t *length);

#endif
