/* The elementwise nodes that are not maps. The interpreter and the fused chains share this text. */
#ifndef ISOBIT_GRAPH_ARITHMETIC_H
#define ISOBIT_GRAPH_ARITHMETIC_H

#include "graph/node.h"
#include "maps/range.h"

#define ARITHMETIC_OPS(X)                                                                          \
    X(ADD) X(SUBTRACT) X(MULTIPLY) X(DIVIDE) X(MAXIMUM) X(EQUAL) X(STEP) X(NEGATE) X(BROADCAST)

INLINE vec ieee_arithmetic(isobit_op op, vec a, vec b) {
    switch (op) {
    case ISOBIT_OP_ADD: return a + b;
    case ISOBIT_OP_SUBTRACT: return a - b;
    case ISOBIT_OP_MULTIPLY: return a * b;
    case ISOBIT_OP_DIVIDE: return a / b;
    case ISOBIT_OP_MAXIMUM: return maximum(a, b);
    case ISOBIT_OP_EQUAL: return vselect(a == b, NUMBER(1), vzero());
    case ISOBIT_OP_STEP: return vselect(a > b, NUMBER(1), vselect(a == b, NUMBER(0.5), vzero()));
    case ISOBIT_OP_NEGATE: return -a;
    default: return a;
    }
}

/* A strong zero turns only NaN into zero. An infinite divisor counts as a zero factor. */
INLINE vec arithmetic(isobit_op op, bool strong_zeros, vec a, vec b) {
    vec result = ieee_arithmetic(op, a, b);
    if (!strong_zeros) return result;
    vmask vanishes =
        (a == vzero()) | (op == ISOBIT_OP_DIVIDE ? vabs(b) == NUMBER(INFINITY) : b == vzero());
    return vselect(vanishes & (result != result), vzero(), result);
}

#endif
