/* Runs a chain a block at a time, so that the values between its links never leave L1. */
#include "backends/fused/fused.h"
#include "graph/arithmetic.h"

#define BLOCK (1024 / (int64_t)sizeof(real))

#define apply_map VARIANT(isobit_map_range)
isobit_map_range_fn apply_map;

/* A block's worth of elements; or with a step of 0, one for all of them. */
typedef struct operand {
    const real *data;
    int64_t step;
} operand;

typedef real block[BLOCK + LANES]; /* so that whole vectors can be written */

/* Reads in place where it can, and else copies the block's elements out. */
static operand read_leaf(const strided *layout, const real *data, int64_t begin, int64_t count,
                         real *copy) {
    const int64_t step = layout->steps[0];
    if (layout->rank == 1) return (operand){data + begin * step, step};
    cursor at = cursor_at(layout, begin);
    if (count <= layout->sizes[0] - at.index[0]) return (operand){data + at.offset, step};
    for (int64_t done = 0; done < count; next_row(layout, &at)) {
        int64_t length = isobit_min(layout->sizes[0] - at.index[0], count - done);
        const real *row = data + at.offset;
        for (int64_t i = 0; i < length; i += LANES)
            vstore(copy + done + i, step ? load_some(row + i, length - i) : vsplat(*row));
        done += length;
    }
    return (operand){copy, 1};
}

INLINE void apply_each(isobit_op op, bool strong_zeros, bool last, bool a_moves, bool b_moves,
                       const real *a, const real *b, int64_t count, real *y) {
    const vec first = vsplat(*a), second = vsplat(*b);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec result = arithmetic(op, strong_zeros, a_moves ? vload(a + i) : first,
                                b_moves ? vload(b + i) : second);
        vstore(y + i, last ? vcanonical(result) : result);
    }
    if (i == count) return;
    vec result = arithmetic(op, strong_zeros, a_moves ? vload_part(a + i, count - i) : first,
                            b_moves ? vload_part(b + i, count - i) : second);
    if (last)
        vstore_part(y + i, vcanonical(result), count - i);
    else
        vstore(y + i, result);
}

INLINE void apply(isobit_op op, bool strong_zeros, operand a, operand b, int64_t count, real *y) {
    if (a.step && b.step)
        apply_each(op, strong_zeros, false, true, true, a.data, b.data, count, y);
    else if (a.step)
        apply_each(op, strong_zeros, false, true, false, a.data, b.data, count, y);
    else
        apply_each(op, strong_zeros, false, false, true, a.data, b.data, count, y);
}

/* A link of single numbers gives a single number. */
static operand run_link(const chain_link *link, operand a, operand b, int64_t count, real *y) {
    const isobit_op op = link->op;
    operand result = {y, a.step || b.step};
    if (!result.step) count = a.step = b.step = 1;
    if (link->strong_zeros) {
        if (op == ISOBIT_OP_DIVIDE)
            apply(ISOBIT_OP_DIVIDE, true, a, b, count, y);
        else
            apply(ISOBIT_OP_MULTIPLY, true, a, b, count, y);
        return result;
    }
#define APPLY_CASE(OP, ...)                                                                        \
    case ISOBIT_OP_##OP: apply(ISOBIT_OP_##OP, false, a, b, count, y); break;
    switch (op) {
        ARITHMETIC_OPS(APPLY_CASE)
    default: {
        isobit_map_call call = {.formula = formula_of(op),
                                .x = a.data,
                                .exponent = b.data,
                                .x_step = a.step,
                                .exponent_step = b.step,
                                .y = y};
        apply_map(&call, 0, count);
    }
    }
    return result;
}

/* A NaN's bits never reach a number's, so only the last link's need to be made canonical. */
static void run_chain(const chain *it, void *const *at, void *result, int64_t begin, int64_t end) {
    _Alignas(ISOBIT_CACHE_LINE) block blocks[MOST_LEAVES + MOST_LINKS];
    operand operands[MOST_LEAVES + MOST_LINKS], last = {result, 0};
    for (; begin < end; begin += BLOCK) {
        int64_t count = isobit_min(BLOCK, end - begin);
        for (int i = 0; i < it->leaf_count; i++)
            operands[i] =
                read_leaf(&it->leaves[i].layout, at[it->leaves[i].value], begin, count, blocks[i]);
        for (int i = 0; i < it->link_count; i++) {
            const chain_link *link = &it->links[i];
            last = operands[MOST_LEAVES + i] =
                run_link(link, operands[link->operands[0]], operands[link->operands[1]], count,
                         blocks[MOST_LEAVES + i]);
        }
        if (last.step)
            apply_each(ISOBIT_OP_BROADCAST, false, true, true, false, last.data, last.data, count,
                       (real *)result + begin);
        else
            apply_each(ISOBIT_OP_BROADCAST, false, true, false, false, last.data, last.data, count,
                       (real *)result + begin);
    }
}

static isobit_status run_fusion(isobit_parent parent, const program *it, const plan_step *own,
                                void *const *at) {
    return isobit_run_fusion(run_chain, parent, it, own, at);
}

isobit_status VARIANT(isobit_fused)(const void *call, isobit_context *context) {
    return isobit_run_plan(call, run_fusion, context);
}
