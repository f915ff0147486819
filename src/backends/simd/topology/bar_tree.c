/* The searches among bars, in a tree of boxes with eight children each. The bars come in the order
 * of a k-d tree, so runs of them are its nodes. Compiled as f64. A box's value is computed as a
 * bar's is, from its nearest point and its highest weight, and so none of its bars has a lower one.
 */
#include "numerics/vector/bits.h"
#include "topology/matching/matching.h"

enum { FAN_BITS = 3, FAN = 1 << FAN_BITS, MAX_LEVELS = 9 };

/* Padded with hidden entries to whole groups. At level 0 a box is one bar. */
typedef struct level {
    double *low_birth, *low_death, *high_birth, *high_death, *weights;
    int32_t count;
} level;

typedef struct bar_tree {
    int top;
    level levels[MAX_LEVELS];
    double storage[];
} bar_tree;

static double extreme_of(const double *values, int64_t count, bool highest) {
    double found = values[0];
    for (int64_t k = 1; k < count; k++)
        found = (highest ? values[k] > found : values[k] < found) ? values[k] : found;
    return found;
}

static void enclose(const level *below, const level *own) {
    for (int64_t box = 0, first = 0; box < own->count; box++, first += FAN) {
        int64_t count = isobit_min(FAN, below->count - first);
        own->low_birth[box] = extreme_of(below->low_birth + first, count, false);
        own->low_death[box] = extreme_of(below->low_death + first, count, false);
        own->high_birth[box] = extreme_of(below->high_birth + first, count, true);
        own->high_death[box] = extreme_of(below->high_death + first, count, true);
    }
}

static bool open_search(bar_search *it, isobit_budget *budget) {
    int64_t values = 3 * (int64_t)it->count + 5 * (it->count / (FAN - 1) + MAX_LEVELS * (FAN + 1));
    bar_tree *tree =
        isobit_take(budget, 1, (int64_t)sizeof *tree + values * (int64_t)sizeof(double));
    if (!tree) return false;
    double *next = tree->storage;
    for (int32_t count = it->count;; count = (int32_t)isobit_divide_up(count, FAN), tree->top++) {
        int64_t room = isobit_round_up(count, FAN), high = tree->top ? 3 * room : room;
        level *own = &tree->levels[tree->top];
        *own = (level){next + room, next + 2 * room, next + high, next + high + room, next, count};
        next += high + 2 * room;
        for (int64_t k = 0; k < room; k++) own->weights[k] = -INFINITY;
        for (int32_t k = 0; !tree->top && k < count; k++)
            own->low_birth[k] = it->bars[k].birth, own->low_death[k] = it->bars[k].death;
        if (tree->top) enclose(own - 1, own);
        if (count <= FAN) break;
    }
    it->index = tree, it->weights = tree->levels[0].weights;
    return true;
}

static void refresh(const bar_search *it) {
    const bar_tree *tree = it->index;
    for (const level *own = tree->levels + 1; own <= tree->levels + tree->top; own++)
        for (int64_t box = 0; box < own->count; box++)
            own->weights[box] = extreme_of(own[-1].weights + FAN * box, FAN, true);
}

static void hide(const bar_search *it, int32_t bar) {
    const bar_tree *tree = it->index;
    it->weights[bar] = -INFINITY;
    for (const level *own = tree->levels + 1; own <= tree->levels + tree->top; own++) {
        bar >>= FAN_BITS;
        double highest = extreme_of(own[-1].weights + FAN * (int64_t)bar, FAN, true);
        if (highest == own->weights[bar]) return;
        own->weights[bar] = highest;
    }
}

typedef struct query {
    const level *levels;
    cost_rule rule;
    plane_point from;
} query;

INLINE vec gap_to(double from, const double *low, const double *high) {
    return vgreater(vgreater(vload(low) - vsplat(from), vsplat(from) - vload(high)), vzero());
}

INLINE vec costs_across(const cost_rule *rule, vec a, vec b) {
    vec length = vgreater(a, b);
    if (rule->metric == ISOBIT_METRIC_MANHATTAN) length = a + b;
    if (rule->metric == ISOBIT_METRIC_EUCLIDEAN) length = vsqrt(a * a + b * b);
    if (rule->order == 0) return length;
    if (rule->order == 2) {
        length *= vsplat(rule->inverse_reach);
        length = length * length * vsplat(rule->cap);
    } else if (rule->order != 1) {
        for (int lane = 0; lane < LANES; lane++) length[lane] = cost_of(rule, length[lane]);
        return length;
    }
    return length + vsplat(ROUNDS_TO_WHOLE) - vsplat(ROUNDS_TO_WHOLE);
}

/* Stores the values of a group's boxes, and sets a bit for each that is at most `bound`. */
INLINE uint32_t value_group(const query *it, int depth, int64_t first, double bound,
                            double values[FAN]) {
    const level *own = &it->levels[depth];
    uint32_t within = 0;
    UNROLL_BY(k, FAN, LANES) {
        int64_t at = first + k;
        vec value =
            costs_across(&it->rule,
                         gap_to(it->from.birth, own->low_birth + at, own->high_birth + at),
                         gap_to(it->from.death, own->low_death + at, own->high_death + at)) -
            vload(own->weights + at);
        vstore(values + k, value);
        within |= lane_bits(value <= vsplat(bound)) << k;
    }
    return within;
}

typedef struct ranking {
    found_bar *found, worst; /* only what comes before `worst` is wanted */
    int count, most;
} ranking;

INLINE bool may_enter(const ranking *best, double value, int64_t first_bar) {
    return value < best->worst.value || (value == best->worst.value && first_bar < best->worst.bar);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void rank_group(const query *it, int depth, int64_t first, ranking *best) {
    double values[FAN];
    for (uint32_t left = value_group(it, depth, first, best->worst.value, values); left;) {
        int child = __builtin_ctz(left);
        for (uint32_t rest = left & (left - 1); rest; rest &= rest - 1)
            child = values[__builtin_ctz(rest)] < values[child] ? __builtin_ctz(rest) : child;
        left &= ~(1U << child);
        if (!may_enter(best, values[child], (first + child) << (FAN_BITS * depth))) return;
        if (depth) {
            rank_group(it, depth - 1, FAN * (first + child), best);
            continue;
        }
        found_bar own = {values[child], (int32_t)first + child};
        best->count = insert_found(best->found, best->count, best->most, own);
        if (best->count == best->most) best->worst = best->found[best->most - 1];
    }
}

static int cheapest(const bar_search *it, plane_point from, double bound, int most,
                    found_bar *found) {
    const bar_tree *tree = it->index;
    ranking best = {found, {bound, 0}, 0, most};
    rank_group(&(query){tree->levels, *it->rule, from}, tree->top, 0, &best);
    return best.count;
}

static int32_t any_within(const bar_search *it, plane_point from, double bound, bool last) {
    const bar_tree *tree = it->index;
    const query own = {tree->levels, *it->rule, from};
    uint32_t left[MAX_LEVELS];
    double values[FAN];
    int64_t first = 0;
    for (int depth = tree->top;; depth--) {
        left[depth] = value_group(&own, depth, first, bound, values);
        for (; !left[depth]; depth++, first = first / FAN / FAN * FAN)
            if (depth == tree->top) return -1;
        int child = last ? 31 - __builtin_clz(left[depth]) : __builtin_ctz(left[depth]);
        left[depth] &= ~(1U << child);
        if (!depth) return (int32_t)first + child;
        first = FAN * (first + child);
    }
}

const search_kernels VARIANT(isobit_bar_searches) = {open_search, refresh, hide, cheapest,
                                                     any_within};
