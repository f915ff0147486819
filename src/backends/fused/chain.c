/* Runs a chain a tile at a time. A link takes the one before it from registers, and any other value
 * from L1. */
#include "backends/fused/layer_end.h"
#include "graph/arithmetic.h"

#if !ISOBIT_IS_SCALAR && REGISTERS == 32
#define TILE_VECTORS 16
#else
#define TILE_VECTORS 8
#endif
#define TILE ((int64_t)TILE_VECTORS * LANES)
#define BLOCK (1024 / (int64_t)sizeof(real)) /* for which leaves are looked up */
#define FETCH_AHEAD (4 * BLOCK)

#define apply_map VARIANT(isobit_map_range)
isobit_map_range_fn apply_map;

/* Vectors that lie `step` apart: LANES, or 0 if one stands for all. */
typedef struct operand {
    const real *data;
    int64_t step;
} operand;

typedef real block[BLOCK + 2 * LANES]; /* so that whole vectors can be written */

/* Reads in place where it can, and else copies the block's elements out. Moves the cursor on. */
static operand read_leaf(const strided *layout, cursor *at, const real *data, int64_t count,
                         real *copy) {
    const int64_t step = layout->steps[0], size = layout->sizes[0];
    if (at->index[0] == size) next_row(layout, at);
    const real *row = data + at->offset;
    if (at->index[0] + count <= size && (!step || count % TILE == 0)) {
        at->index[0] += count, at->offset += count * step;
        if (!step) vstore(copy, vsplat(*row));
        return step ? (operand){row, LANES} : (operand){copy, 0};
    }
    for (int64_t done = 0;; next_row(layout, at), row = data + at->offset) {
        int64_t length = isobit_min(size - at->index[0], count - done);
        for (int64_t i = 0; i < length; i += LANES)
            vstore(copy + done + i, step ? load_some(row + i, length - i) : vsplat(*row));
        at->index[0] += length, at->offset += length * step;
        if ((done += length) == count) break;
    }
    for (int64_t i = count; i < isobit_round_up(count, TILE); i += LANES)
        vstore(copy + i, NUMBER(1));
    return (operand){copy, LANES};
}

INLINE void apply_at(int64_t step, isobit_op op, bool strong_zeros, bool holds_second,
                     const real *other, vec *held) {
    UNROLL(v, TILE_VECTORS) {
        const vec read = vload(other + v * step);
        held[v] = holds_second ? arithmetic(op, strong_zeros, read, held[v])
                               : arithmetic(op, strong_zeros, held[v], read);
    }
}

/* With a constant step, no load waits for the address of the one before it. */
INLINE void apply(isobit_op op, bool strong_zeros, bool holds_second, operand other, vec *held) {
    const bool commutes = op == ISOBIT_OP_ADD || op == ISOBIT_OP_MULTIPLY ||
                          op == ISOBIT_OP_MAXIMUM || op == ISOBIT_OP_EQUAL;
    if (holds_second && !commutes) {
        if (other.step)
            apply_at(LANES, op, strong_zeros, true, other.data, held);
        else
            apply_at(0, op, strong_zeros, true, other.data, held);
    } else {
        if (other.step)
            apply_at(LANES, op, strong_zeros, false, other.data, held);
        else
            apply_at(0, op, strong_zeros, false, other.data, held);
    }
}

INLINE void load_tile(operand from, vec *held) {
    UNROLL(v, TILE_VECTORS) held[v] = vload(from.data + v * from.step);
}

static void run_map(isobit_op op, operand a, operand b, int64_t count, real *y) {
    isobit_map_call call = {.formula = formula_of(op),
                            .x = a.data,
                            .exponent = b.data,
                            .x_step = !!a.step,
                            .exponent_step = !!b.step,
                            .y = y};
    if (!a.step && (!b.step || kind_of(op) == UNARY_MAP_OP)) count = 1;
    apply_map(&call, 0, count);
    const vec rest = vsplat(y[0]);
    for (int64_t i = count; i < TILE; i += LANES) vstore(y + i, rest);
}

#define APPLY_CASE(OP, ...)                                                                        \
    case ISOBIT_OP_##OP: apply(ISOBIT_OP_##OP, false, link->held == 1, other, held); break;

/* A NaN's bits never reach a number's, so only the last link's need to be made canonical. */
static void run_tile(const chain *it, const operand *operands, int64_t count, real *y) {
    vec held[TILE_VECTORS] = {0};
    for (int i = 0; i < it->link_count; i++) {
        const chain_link *link = &it->links[i];
        const operand first = operands[link->operands[0]], second = operands[link->operands[1]];
        const operand other = link->held == 1 ? first : second;
        real *own = (real *)operands[MOST_LEAVES + i].data;
        if (kind_of(link->op) != ARITHMETIC_OP) {
            run_map(link->op, first, second, count, own);
            load_tile((operand){own, LANES}, held);
            continue;
        }
        if (link->held == NONE_HELD) load_tile(first, held);
        if (link->strong_zeros && link->op == ISOBIT_OP_DIVIDE) {
            apply(ISOBIT_OP_DIVIDE, true, link->held == 1, other, held);
        } else if (link->strong_zeros) {
            apply(ISOBIT_OP_MULTIPLY, true, link->held == 1, other, held);
        } else {
            switch (link->op) {
                ARITHMETIC_OPS(APPLY_CASE)
            default: break;
            }
        }
        if (link->is_stored)
            UNROLL(v, TILE_VECTORS) vstore(own + v * LANES, held[v]);
    }
    real *to = count == TILE ? y : (real *)operands[MOST_LEAVES].data;
    UNROLL(v, TILE_VECTORS) vstore(to + v * LANES, vcanonical(held[v]));
    for (int64_t i = 0; to != y && i < count; i += LANES)
        store_some(y + i, vload(to + i), count - i);
}

static void run_links(const chain *it, void *const *at, void *result, int64_t begin, int64_t end) {
    _Alignas(ISOBIT_CACHE_LINE) block copies[MOST_LEAVES];
    _Alignas(ISOBIT_CACHE_LINE) real tiles[MOST_LINKS][TILE + LANES];
    operand operands[MOST_LEAVES + MOST_LINKS];
    cursor cursors[MOST_LEAVES];
    for (int i = 0; i < it->leaf_count; i++) cursors[i] = cursor_at(&it->leaves[i].layout, begin);
    for (int i = 0; i < it->link_count; i++) operands[MOST_LEAVES + i] = (operand){tiles[i], LANES};
    while (begin < end && it->link_count > 0) {
        const int64_t stop = isobit_min(begin + BLOCK, end);
        for (int i = 0; i < it->leaf_count; i++) {
            const leaf *own = &it->leaves[i];
            operands[i] =
                read_leaf(&own->layout, &cursors[i], at[own->value], stop - begin, copies[i]);
            if (own->layout.rank == 1 && own->layout.steps[0] && at[own->value] != result)
                UNROLL_BY(line, 1024, ISOBIT_CACHE_LINE) {
                    __builtin_prefetch((const char *)(operands[i].data + FETCH_AHEAD) + line, 0, 2);
                }
        }
        for (; begin < stop; begin += TILE) {
            run_tile(it, operands, isobit_min(TILE, stop - begin), (real *)result + begin);
            for (int i = 0; TILE < BLOCK && i < it->leaf_count; i++)
                operands[i].data += TILE_VECTORS * operands[i].step;
        }
    }
}

static void run_chain(const chain *it, void *const *at, void *result, int64_t begin, int64_t end) {
    if (it->ends_layer) begin = end_layer(it, at, result, begin, end);
    if (begin < end) run_links(it, at, result, begin, end);
}

static isobit_status run_fusion(isobit_parent parent, const program *it, const plan_step *own,
                                void *const *at) {
    return isobit_run_fusion(run_chain, parent, it, own, at);
}

isobit_status VARIANT(isobit_fused)(const void *call, isobit_context *context) {
    return isobit_run_plan(call, run_fusion, context);
}
