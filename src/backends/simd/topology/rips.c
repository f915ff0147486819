/* The steps of a Rips call, and the choice among them. */
#include <math.h>

#include "backends/simd/topology/collapse.h"
#include "backends/simd/topology/complex.h"
#include "backends/simd/topology/distinct.h"
#include "runtime/error.h"
#include "topology/barcode.h"

/* Costs for each edge, in operations of a nanosecond or two, as measured on clouds and networks.
 * An edge costs about this much in dimension 2, and this many times more in each one above. */
#define EDGE_COST 600.0
#define EDGE_COST_GROWTH 6.0
/* In dimension 1, and in dimension 2 of a sparse graph, an edge costs no more than its collapse
 * unless it is in a long bar's cocycle. A reduction that passes its allowance has met such a bar.
 */
#define DENSE_ALLOWANCE 64.0
#define SPARSE_ALLOWANCE 600.0
#define COCYCLE_EDGE_COST 2000.0

static int bits_for(int64_t count) {
    return count > 2 ? 64 - __builtin_clzll((uint64_t)count - 1) : 1;
}

/* No field straddles two words. */
static key_layout lay_out_keys(const rips_complex *it, int32_t words) {
    int vertex_bits = bits_for(it->graph.vertices);
    int coefficient_bits = it->call->modulus == 2 ? 0 : bits_for(it->call->modulus);
    key_layout layout = {.words = words,
                         .rank_shift = 64 - bits_for(it->graph.edge_count),
                         .vertex_mask = (UINT64_C(1) << vertex_bits) - 1,
                         .coefficient_mask = (UINT64_C(1) << coefficient_bits) - 1};
    for (int32_t word = 0; word < words; word++) {
        int shift = word ? 64 : layout.rank_shift, floor = word == words - 1 ? coefficient_bits : 0;
        for (; (shift -= vertex_bits) >= floor && layout.slots < ISOBIT_MAX_DIM; layout.slots++) {
            layout.word[layout.slots] = (uint8_t)word;
            layout.shift[layout.slots] = (uint8_t)shift;
        }
    }
    return layout;
}

static reduce_fn *choose_keys(rips_complex *it) {
    it->layout = lay_out_keys(it, 1);
    if (it->layout.slots >= it->top) return isobit_reduce_narrow;
    it->layout = lay_out_keys(it, 2);
    if (it->layout.slots >= it->top) return isobit_reduce_wide;
    it->layout = lay_out_keys(it, MAX_KEY_WORDS);
    return isobit_reduce_widest;
}

/* The bars of dimension 0, from sorted edges. Sets a bit of `merging` for each that ends one. */
static bool merge_components(const isobit_rips_call *call, uint64_t *merging) {
    const isobit_edge *edges = call->graph.edges->items;
    int64_t n = call->graph.points.x.count, components = n;
    int32_t *forest = isobit_take(call->graph.budget, n, sizeof *forest);
    bool fits = forest != NULL;
    for (int64_t rank = 0; rank < call->graph.edges->count && components > 1 && fits; rank++) {
        int32_t root = join_ends(forest, edges[rank]);
        if (root < 0) continue;
        components--;
        merging[rank / 64] |= UINT64_C(1) << rank % 64;
        int32_t ends[] = {edge_i(edges[rank]), edge_j(edges[rank])};
        if (edge_length(edges[rank]) > 0)
            fits = isobit_add_bar(call, 0, 0, edge_length(edges[rank]), &root, ends);
    }
    for (int32_t root = 0; root < n && fits; root++)
        if (!forest[root]) fits = isobit_add_bar(call, 0, 0, INFINITY, &root, NULL);
    isobit_give(call->graph.budget, forest);
    return fits;
}

/* False if the call has stopped, or the reduction has passed its allowance. */
static bool attempt(const isobit_rips_call *call, const scan_variant *scans, double allowance,
                    int64_t share, isobit_context *context) {
    isobit_budget *budget = call->graph.budget;
    const isobit_list *edges = call->graph.edges;
    rips_complex it = {.context = context, .budget = budget, .call = call};
    uint64_t *merging = isobit_take(budget, edges->count / 64 + 1, sizeof *merging);
    isobit_forget_bars(call);
    bool finished = merging && merge_components(call, merging);
    if (finished && call->max_dim > 0 && edges->count) {
        finished = isobit_build_graph(budget, edges, call->graph.points.x.count, scans, context,
                                      &it.graph);
        it.top =
            (int32_t)isobit_min(isobit_min(call->max_dim, it.graph.max_degree), ISOBIT_MAX_DIM + 1);
        reduce_fn *reduce = choose_keys(&it);
        finished = finished && isobit_list_columns(&it, share / 3);
        finished = finished && reduce(&it, merging, allowance, share - share / 3);
    }
    for (int32_t dim = 1; dim <= it.top; dim++) isobit_release(budget, &it.columns[dim]);
    isobit_release_graph(budget, &it.graph);
    isobit_give(budget, merging);
    if (atomic_load(&it.too_high) && !isobit_stopped(context))
        isobit_stop(context, isobit_refuse_dimension());
    return finished;
}

/* A later pass removes less, and pays only in the higher dimensions. */
static bool collapse_in_passes(const isobit_rips_call *call, double worth,
                               isobit_context *context) {
    isobit_list *edges = call->graph.edges;
    for (int64_t pass = 0; pass < isobit_max(1, call->max_dim - 2); pass++) {
        int64_t before = edges->count;
        if (!isobit_collapse_edges(&call->graph, worth, context)) return false;
        if (edges->count >= before - before / 8) break;
    }
    return true;
}

static bool reduce_sorted(const isobit_rips_call *call, const scan_variant *scans, int64_t share,
                          isobit_context *context) {
    int64_t edges = call->graph.edges->count;
    bool dense = suits_bits(call->graph.points.x.count, edges);
    if (!call->max_dim || !edges || call->simplices || call->cocycles)
        return attempt(call, scans, INFINITY, share, context);

    double worth = EDGE_COST;
    for (int64_t dim = 2; dim < isobit_min(call->max_dim, ISOBIT_MAX_DIM); dim++)
        worth *= EDGE_COST_GROWTH;
    if (call->max_dim <= (dense ? 1 : 2)) {
        double allowance = (dense ? DENSE_ALLOWANCE : SPARSE_ALLOWANCE) * (double)edges;
        share /= 2;
        if (attempt(call, scans, allowance, share, context)) return true;
        if (isobit_stopped(context)) return false;
        worth = COCYCLE_EDGE_COST;
    }
    return collapse_in_passes(call, worth, context) &&
           attempt(call, scans, INFINITY, share, context);
}

static bool run_stages(const isobit_rips_call *call, const tile_variant *tiles,
                       const scan_variant *scans, isobit_context *context) {
    isobit_list *edges = call->graph.edges;
    int64_t quarter = WHOLE_CALL / 4;
    edges_stage *find = call->max_dim ? isobit_find_edges : isobit_find_merges;
    if ((call->from_points && !find(&call->graph, tiles, quarter, context)) ||
        !isobit_trim_to_cone(call, context))
        return false;
    if (edges->count >= NO_EDGE) {
        isobit_stop(context, ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                                         "the graph has 2^31 edges or more: lower the threshold"));
        return false;
    }
    isobit_sort_edges(edges->items, edges->count, BY_LENGTH, context);
    return !isobit_stopped(context) &&
           reduce_sorted(call, scans, (call->from_points ? 3 : 4) * quarter, context);
}

/* Repeated points add only bars of zero length, and would make a graph dense whatever its
 * threshold. They stay if the caller wants vertices, or all pairs anyway. */
isobit_status isobit_find_bars(const isobit_rips_call *call, const tile_variant *tiles,
                               const scan_variant *scans, isobit_context *context) {
    isobit_budget *budget = call->graph.budget;
    bool keeps_repeats = !call->from_points || !call->max_dim || call->simplices ||
                         call->cocycles || joins_all(&call->graph);
    isobit_rips_call reduced = *call;
    distinct_points distinct = {0};
    begin_stages(budget, context);
    if (keeps_repeats || isobit_drop_repeats(budget, &reduced.graph.points, &distinct))
        run_stages(&reduced, tiles, scans, context);
    isobit_release_distinct(budget, &distinct);
    return end_stages(budget);
}
