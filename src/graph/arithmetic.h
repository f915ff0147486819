/* The elementwise nodes that are not maps. The interpreter and the fused chains share this text. */
#ifndef ISOBIT_GRAPH_ARITHMETIC_H
#define ISOBIT_GRAPH_ARITHMETIC_H

#include "graph/node.h"
#include "maps/range.h"

#define VALUE_CASE(MEMBER, name, operands, traits, record, gradient, translation, value)           \
    case ISOBIT_OP_##MEMBER: return value;

INLINE vec ieee_arithmetic(isobit_op op, vec a, vec b) {
    switch (op) {
        ARITHMETIC_OPS(VALUE_CASE)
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
