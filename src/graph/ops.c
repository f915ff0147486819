#include "graph/ops.h"

#include <stddef.h>

#define ROW(kind, formula, MEMBER, name, operands, traits, ...)                                    \
    [ISOBIT_OP_##MEMBER] = {kind, operands, traits, formula},
#define FORMULA_ROW(kind, MEMBER, ...) ROW(kind, ISOBIT_FORMULA_##MEMBER, MEMBER, __VA_ARGS__)

#define LEAF(...) ROW(LEAF_OP, 0, __VA_ARGS__)
#define ARITHMETIC(...) ROW(ARITHMETIC_OP, 0, __VA_ARGS__)
#define MAP(...) FORMULA_ROW(UNARY_MAP_OP, __VA_ARGS__)
#define BINARY_MAP(...) FORMULA_ROW(BINARY_MAP_OP, __VA_ARGS__)
#define REDUCTION(...) FORMULA_ROW(REDUCTION_OP, __VA_ARGS__)
#define PRODUCT(...) ROW(PRODUCT_OP, 0, __VA_ARGS__)
#define MOVEMENT(...) ROW(MOVEMENT_OP, 0, __VA_ARGS__)
#define VIEW(...) ROW(VIEW_OP, 0, __VA_ARGS__)
#define COMPOSITE(...) ROW(COMPOSITE_OP, 0, __VA_ARGS__)

/* clang-format off */
const op_row isobit_op_rows[] = {
    LEAF_OPS(LEAF)
    ARITHMETIC_OPS(ARITHMETIC)
    MAP_OPS(MAP)
    BINARY_MAP_OPS(BINARY_MAP)
    REDUCTION_OPS(REDUCTION)
    PRODUCT_OPS(PRODUCT)
    MOVEMENT_OPS(MOVEMENT)
    VIEW_OPS(VIEW)
    COMPOSITE_OPS(COMPOSITE)
};
/* clang-format on */

/* With no default, this compiles only if the enum and the rows have the same members, once each. */
#pragma GCC diagnostic error "-Wswitch"
const char *isobit_op_name(isobit_op op) {
#define NAME_CASE(MEMBER, name, ...)                                                               \
    case ISOBIT_OP_##MEMBER: return name;
    switch (op) { ALL_OPS(NAME_CASE) }
    return NULL;
}

int32_t isobit_op_arity(isobit_op op) {
    return isobit_op_name(op) && has_trait(op, OP_ONLY_OPERANDS) ? isobit_op_rows[op].operand_count
                                                                 : 0;
}
