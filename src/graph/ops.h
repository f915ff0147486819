/* One row for each operation of isobit_op. A row's columns are, as far as its list has them:
 *
 *   MEMBER, name   of isobit_op, and in listings and Python
 *   operands       how many it takes
 *   traits         from op_trait
 *   record         its function in operations.c, which checks the arguments and gives the shape
 *   gradient       an expression of gradient.c for the gradient of the first operand `a`, or if
 *                  `second` is set that of `b`. `y` is the node and `g` its own gradient.
 *   translation    for StableHLO: NAMED(its operation there), or BY(a function of that backend)
 *   value          what the list says
 *
 * Each file expands its own column, so the functions that a row names are static. */
#ifndef ISOBIT_GRAPH_OPS_H
#define ISOBIT_GRAPH_OPS_H

#include <isobit/graph.h>
#include <stdbool.h>

typedef enum op_trait {
    OP_ONLY_OPERANDS = 1 << 0, /* it reads no other field of its arguments */
    OP_LAST_OPTIONAL = 1 << 1, /* of its operands */
    OP_FLAT = 1 << 2,          /* it passes on no gradient */
    OP_INPUT = 1 << 3,         /* each run is given its elements */
    OP_CONSTANT = 1 << 4,      /* the node owns its elements */
    OP_INDICES = 1 << 5,       /* its elements are indices */
    OP_INDEXED = 1 << 6,       /* its second operand's are */
    /* The attributes of its node */
    OP_AXES = 1 << 7,
    OP_ORDER = 1 << 8,
    OP_RANGE = 1 << 9,
    OP_WINDOW = 1 << 10,
    OP_FILL = 1 << 11,
} op_trait;

/* clang-format off */
#define LEAF_OPS(X) \
    X(INPUT, "input", 0, OP_INPUT, leaf) \
    X(INDEX_INPUT, "index_input", 0, OP_INPUT | OP_INDICES, leaf) \
    X(PARAMETER, "parameter", 0, 0, leaf) \
    X(CONSTANT, "constant", 0, OP_CONSTANT, constant) \
    X(INDEX_CONSTANT, "index_constant", 0, OP_CONSTANT | OP_INDICES, leaf)

/* Elementwise. The value is an expression of the vector layer. */
#define ARITHMETIC_OPS(X) \
    X(ADD, "add", 2, OP_ONLY_OPERANDS, apply, g, NAMED("add"), a + b) \
    X(SUBTRACT, "subtract", 2, OP_ONLY_OPERANDS, apply, \
      second ? NEGATED(unbroadcast(r, g, b)) : g, NAMED("subtract"), a - b) \
    X(MULTIPLY, "multiply", 2, OP_ONLY_OPERANDS, apply, \
      TIMES(g, second ? a : b), NAMED("multiply"), a * b) \
    X(DIVIDE, "divide", 2, OP_ONLY_OPERANDS, apply, \
      second ? NEGATED(TIMES(OVER(g, b), y)) : OVER(g, b), NAMED("divide"), a / b) \
    X(MAXIMUM, "maximum", 2, OP_ONLY_OPERANDS, apply, \
      TIMES(g, second ? APPLY(STEP, b, a) : APPLY(STEP, a, b)), NAMED("maximum"), maximum(a, b)) \
    X(EQUAL, "equal", 2, OP_ONLY_OPERANDS | OP_FLAT, apply, 0, BY(equal), \
      vselect(a == b, NUMBER(1), vzero())) \
    X(STEP, "step", 2, OP_ONLY_OPERANDS | OP_FLAT, apply, 0, BY(step), \
      vselect(a > b, NUMBER(1), vselect(a == b, NUMBER(0.5), vzero()))) \
    X(NEGATE, "negate", 1, OP_ONLY_OPERANDS, apply, NEGATED(g), NAMED("negate"), -a) \
    X(BROADCAST, "broadcast", 1, 0, broadcast, g, BY(reshape), a)

/* Elementwise. The value is that of the formula with the same MEMBER. */
#define MAP_OPS(X) \
    MAP_OP(X, EXP, "exp", TIMES(g, y), "exponential") \
    MAP_OP(X, LOG, "log", OVER(g, a), "log") \
    MAP_OP(X, LOG1P, "log1p", OVER(g, APPLY(ADD, a, NUMBER(1))), "log_plus_one") \
    MAP_OP(X, EXPM1, "expm1", TIMES(g, APPLY(EXP, a, 0)), "exponential_minus_one") \
    MAP_OP(X, SQRT, "sqrt", OVER(g, APPLY(ADD, y, y)), "sqrt") \
    MAP_OP(X, TANH, "tanh", TIMES(g, one_minus(r, APPLY(MULTIPLY, y, y))), "tanh") \
    MAP_OP(X, SIN, "sin", TIMES(g, APPLY(COS, a, 0)), "sine") \
    MAP_OP(X, COS, "cos", NEGATED(TIMES(g, APPLY(SIN, a, 0))), "cosine") \
    MAP_OP(X, ERF, "erf", TIMES(g, erf_slope(r, a)), "chlo.erf")

#define MAP_OP(X, MEMBER, name, gradient, translated) \
    X(MEMBER, name, 1, OP_ONLY_OPERANDS, apply, gradient, NAMED(translated))

/* Likewise. The value column has the formula's function, for operands that broadcast. */
#define BINARY_MAP_OPS(X) \
    X(POW, "pow", 2, OP_ONLY_OPERANDS, apply, \
      TIMES(g, second ? exponent_slope(r, a, y) : base_slope(r, a, b)), NAMED("power"), \
      map_pow(a, b))

/* The value is that of the formula with the same MEMBER. */
#define REDUCTION_OPS(X) \
    X(SUM, "sum", 1, OP_AXES, reduce, isobit_record_broadcast(r, g, *SHAPE_OF(r, a)), BY(sum)) \
    X(MAX, "max", 1, OP_AXES, reduce, max_rule(r, y, g), BY(max)) \
    X(LOGSUMEXP, "logsumexp", 1, OP_AXES, reduce, TIMES(g, REDUCED(SOFTMAX, a)), BY(logsumexp)) \
    X(SOFTMAX, "softmax", 1, OP_AXES, normalize, \
      TIMES(y, APPLY(SUBTRACT, g, REDUCED(SUM, TIMES(g, y)))), BY(softmax))

/* The value is GEMM's. */
#define PRODUCT_OPS(X) \
    X(MATMUL, "matmul", 2, OP_ONLY_OPERANDS, matmul, matmul_rule(r, own, g, second), BY(matmul))

/* The value is given by a function of movement.c. */
#define MOVEMENT_OPS(X) \
    X(PERMUTE, "permute", 1, OP_ORDER, permute, permute_rule(r, own, g), BY(permute), permute) \
    X(SLICE, "slice", 1, OP_RANGE, range, range_rule(r, ISOBIT_OP_PAD, own, g), BY(slice), slice) \
    X(PAD, "pad", 1, OP_RANGE | OP_FILL, range, \
      range_rule(r, ISOBIT_OP_SLICE, own, g), BY(pad), pad) \
    X(UNFOLD, "unfold", 1, OP_WINDOW | OP_FILL, unfold, \
      isobit_record_fold(r, g, own->window, *SHAPE_OF(r, a)), BY(fold_or_unfold), unfold) \
    X(FOLD, "fold", 1, OP_WINDOW, fold, \
      isobit_record_unfold(r, g, own->window, 0, NULL), BY(fold_or_unfold), fold) \
    X(GATHER, "gather", 2, OP_INDEXED | OP_AXES, gather, \
      isobit_record_scatter(r, g, b, own->axes.first, *SHAPE_OF(r, a)), BY(gather_or_scatter), \
      gather) \
    X(SCATTER, "scatter", 2, OP_INDEXED | OP_AXES, scatter, \
      isobit_record_gather(r, g, b, own->axes.first), BY(gather_or_scatter), scatter)

/* The elements are the operand's, in the same order. */
#define VIEW_OPS(X) \
    X(RESHAPE, "reshape", 1, 0, reshape, \
      isobit_record_reshape(r, g, *SHAPE_OF(r, a)), BY(reshape)) \
    X(STOP_GRADIENT, "stop_gradient", 1, OP_ONLY_OPERANDS | OP_FLAT, apply, 0, BY(reshape))

/* Recorded as several nodes of the other kinds. */
#define COMPOSITE_OPS(X) \
    X(LOG_SOFTMAX, "log_softmax", 1, 0, log_softmax) \
    X(CONVOLUTION, "convolution", 3, OP_LAST_OPTIONAL, convolution) \
    X(POOL, "pool", 1, 0, pool) \
    X(BATCH_MEAN, "batch_mean", 1, 0, batch_mean) \
    X(BATCH_VARIANCE, "batch_variance", 2, 0, batch_variance) \
    X(BATCH_NORM, "batch_norm", 5, 0, batch_norm)

/* The nodes that have operands. */
#define COMPUTED_OPS(X) \
    ARITHMETIC_OPS(X) MAP_OPS(X) BINARY_MAP_OPS(X) REDUCTION_OPS(X) PRODUCT_OPS(X) \
    MOVEMENT_OPS(X) VIEW_OPS(X)

#define ALL_OPS(X) LEAF_OPS(X) COMPUTED_OPS(X) COMPOSITE_OPS(X)
/* clang-format on */

/* The list that a row is in. */
typedef enum op_kind {
    LEAF_OP = 1,
    ARITHMETIC_OP,
    UNARY_MAP_OP,
    BINARY_MAP_OP,
    REDUCTION_OP,
    PRODUCT_OP,
    MOVEMENT_OP,
    VIEW_OP,
    COMPOSITE_OP
} op_kind;

typedef struct op_row {
    op_kind kind;
    int operand_count;
    unsigned traits;
    isobit_formula formula; /* of a map or a reduction, and otherwise zero */
} op_row;

/* By member. Row 0 is all zero. */
extern const op_row isobit_op_rows[];

static inline op_kind kind_of(isobit_op op) { return isobit_op_rows[op].kind; }
static inline isobit_formula formula_of(isobit_op op) { return isobit_op_rows[op].formula; }
static inline bool has_trait(isobit_op op, op_trait trait) {
    return isobit_op_rows[op].traits & trait;
}

static inline bool is_leaf(isobit_op op) { return kind_of(op) == LEAF_OP; }
static inline bool is_view(isobit_op op) { return kind_of(op) == VIEW_OP; }
static inline bool is_input(isobit_op op) { return has_trait(op, OP_INPUT); }
static inline bool is_constant(isobit_op op) { return has_trait(op, OP_CONSTANT); }
static inline bool is_index(isobit_op op) { return has_trait(op, OP_INDICES); }
static inline bool is_elementwise(isobit_op op) {
    op_kind kind = kind_of(op);
    return kind == ARITHMETIC_OP || kind == UNARY_MAP_OP || kind == BINARY_MAP_OP;
}

#endif
