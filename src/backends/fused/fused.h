/* The fused backend. It is elected onto groups of nodes when a plan is compiled, from its manifest
 * alone. A fusion is a head, a chain of elementwise nodes, or a head with a chain as its epilogue.
 */
#ifndef ISOBIT_FUSED_FUSED_H
#define ISOBIT_FUSED_FUSED_H

#include "graph/backend.h"
#include "graph/groups.h"
#include "graph/strided.h"
#include "numerics/variant.h"
#include "runtime/registry.h"

#define MOST_LINKS 15
#define MOST_LEAVES (MOST_LINKS + 1)

typedef struct leaf {
    int64_t value;
    strided layout; /* against the chain's result */
} leaf;

/* Operands count the leaves from 0, and then the links from MOST_LEAVES. */
typedef struct chain_link {
    isobit_op op;
    bool strong_zeros;
    int operands[2];
    int held;       /* which operand is the link before, and still in registers */
    bool is_stored; /* whether a later link reads it otherwise */
} chain_link;

enum { NONE_HELD = -1, NO_LEAF = -1 };
enum { SOURCE, MEAN, SCALE, BIAS, ADDEND, FLOOR, NEGATED_CEILING, LAYER_PARTS };

typedef struct chain {
    int leaf_count, link_count;
    leaf leaves[MOST_LEAVES];
    chain_link links[MOST_LINKS];
    bool ends_layer;        /* has the form in layer_end.h */
    int parts[LAYER_PARTS]; /* the leaf for each part of that */
} chain;

/* Fills in `parts`, and says whether they are the whole chain. */
bool isobit_find_layer_parts(chain *it);

struct fusion {
    int64_t head; /* the last node of a product or a group, or 0 */
    double head_work;
    group group;
    node product;        /* what a head with no formula computes */
    bool has_batch_norm; /* among the links */
    int64_t link_values[MOST_LINKS];
    chain chain;
};

extern const isobit_elector isobit_fused_elector;

/* Elements `begin` to `end` of the chain's result, which may be one of the leaves itself. */
typedef void chain_fn(const chain *it, void *const *at, void *result, int64_t begin, int64_t end);

/* What a variant's kernel does with each fusion, given its own chain_fn. */
isobit_status isobit_run_fusion(chain_fn *run, isobit_parent parent, const program *it,
                                const plan_step *own, void *const *at);

ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_fused, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_fused, avx2, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_fused, avx512, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_kernel_fn, isobit_fused, neon, ISOBIT_REAL_TYPES)

#endif
