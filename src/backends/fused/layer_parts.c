/* Recognizes the chains that layer_end.h runs. */
#include "backends/fused/fused.h"

#define SHORTEST_ROW 16

static const isobit_op op_of[LAYER_PARTS] = {
    [MEAN] = ISOBIT_OP_SUBTRACT, [SCALE] = ISOBIT_OP_MULTIPLY,
    [BIAS] = ISOBIT_OP_ADD,      [ADDEND] = ISOBIT_OP_ADD,
    [FLOOR] = ISOBIT_OP_MAXIMUM, [NEGATED_CEILING] = ISOBIT_OP_MAXIMUM};

static bool can_be(const chain *it, int operand, int part) {
    if (operand >= MOST_LEAVES) return false;
    const strided *layout = &it->leaves[operand].layout;
    return layout->sizes[0] >= SHORTEST_ROW &&
           layout->steps[0] == (part == SOURCE || part == ADDEND);
}

static bool negates_held(const chain *it, int link) {
    return link < it->link_count && it->links[link].op == ISOBIT_OP_NEGATE &&
           it->links[link].held == 0;
}

bool isobit_find_layer_parts(chain *it) {
    for (int part = 0; part < LAYER_PARTS; part++) it->parts[part] = NO_LEAF;
    int next = 0;
    for (int part = MEAN; part < LAYER_PARTS && next < it->link_count; part++) {
        const int negated = part == NEGATED_CEILING;
        if (negated && !(negates_held(it, next) && negates_held(it, next + 2))) break;
        const chain_link *link = &it->links[next + negated];
        const int held = next ? link->held : !can_be(it, link->operands[0], SOURCE);
        if (link->op != op_of[part] || link->strong_zeros || held == NONE_HELD ||
            (part == MEAN && held) || !can_be(it, link->operands[!held], part))
            continue;
        if (!next) it->parts[SOURCE] = link->operands[held];
        it->parts[part] = link->operands[!held];
        next += 1 + 2 * negated;
    }
    return next && next == it->link_count && can_be(it, it->parts[SOURCE], SOURCE);
}
