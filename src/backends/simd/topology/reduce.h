/* Cohomology with clearing, for a file that defines KEY_WORDS and the name REDUCE.
 *
 * A column only ever gains the finished column that owns its pivot, as in the textbook, so the
 * cocycles are the textbook's too. Threads take a batch of columns as far as the columns before the
 * batch allow. One thread then finishes them in order.
 *
 * If no cocycles are wanted, nothing is finished in order. A column owns its pivot until one that
 * comes before it arrives there, and then joins the next batch. The pairs end up the same. */
#include <math.h>
#include <stdlib.h>

#include "backends/simd/topology/coboundary.h"
#include "topology/barcode.h"

typedef struct column {
    key simplex, pivot;
} column;

/* Of a column that is more than its own simplex. */
typedef struct cochain {
    int64_t count;
    bool is_cocycle;
    key terms[];
} cochain;

/* The columns of one dimension, in the order of the filtration. */
typedef struct matrix {
    column *columns;
    cochain **cochains;
    int64_t count;
    uint32_t *owners; /* a hash table from pivots to columns, counted from 1 */
    int hash_shift;
} matrix;

enum { BATCH_PER_THREAD = 32 };

typedef struct reduction {
    rips_complex *complex;
    int32_t dim;
    matrix matrix;
    reducer *reducers;
    int64_t *batch;
    _Atomic int64_t operations;
    double allowance, column_allowance;
} reduction;

/* The slot that has this pivot's owner, or else the empty one that would. */
static uint32_t *owner_slot(const key_layout *layout, const matrix *it, key pivot) {
    uint64_t hash = hash_key(with_coefficient(layout, pivot, 0));
    for (uint64_t slot = hash >> it->hash_shift;; slot = (slot + 1) & UINT64_MAX >> it->hash_shift)
        if (!it->owners[slot] ||
            same_simplex(layout, it->columns[it->owners[slot] - 1].pivot, pivot))
            return &it->owners[slot];
}

static const key *terms_of(const matrix *it, int64_t index, int64_t *count) {
    *count = it->cochains[index] ? it->cochains[index]->count : 1;
    return it->cochains[index] ? it->cochains[index]->terms : &it->columns[index].simplex;
}

static bool may_continue(reduction *all, reducer *it, isobit_worker *worker) {
    int64_t operations = it->operations;
    if (operations < 1 << 14) return true;
    it->operations = 0;
    if ((double)(it->column_operations += operations) > all->column_allowance)
        atomic_store(&all->operations, INT64_MAX / 2);
    return (double)atomic_fetch_add(&all->operations, operations) <= all->allowance &&
           isobit_advance(worker, 8 * operations);
}

/* Moves the horizon on by half, and lists the cofacets from the rank `low` up to it. */
static bool look_ahead(reduction *all, reducer *it, int32_t low, isobit_worker *worker) {
    int32_t birth = rank_of(&it->queue.layout, *(const key *)it->cochain.items);
    int64_t last = all->complex->graph.edge_count - 1;
    it->horizon = low == birth ? low : (int32_t)isobit_min(last, (int64_t)low + low / 2 + 64);
    tidy_cochain(it);
    clear_queue(&it->queue, low);
    for (int64_t i = 0; i < it->cochain.count; i++) {
        enqueue_coboundary(it, ((const key *)it->cochain.items)[i], low);
        if (!may_continue(all, it, worker)) return false;
    }
    return true;
}

static bool add_owner(reduction *all, reducer *it, int64_t owner, isobit_worker *worker) {
    const key_layout *layout = &it->queue.layout;
    uint64_t prime = it->queue.modulus;
    uint64_t theirs = coefficient_of(layout, all->matrix.columns[owner].pivot);
    uint64_t factor = multiply(it, prime - coefficient_of(layout, it->pivot),
                               theirs == 1 ? 1 : modular_inverse(theirs, prime));
    int64_t count = 0;
    const key *terms = terms_of(&all->matrix, owner, &count);
    for (int64_t i = 0; i < count; i++) {
        key term = with_coefficient(layout, terms[i],
                                    multiply(it, factor, coefficient_of(layout, terms[i])));
        extend_cochain(it, term);
        enqueue_coboundary(it, term, rank_of(layout, it->pivot));
        if (!may_continue(all, it, worker)) return false;
    }
    return true;
}

static bool save_column(reduction *all, reducer *it, int64_t index, bool is_cocycle) {
    isobit_budget *budget = it->queue.budget;
    all->matrix.columns[index].pivot = is_cocycle ? (key){{0}} : it->pivot;
    tidy_cochain(it);
    if (it->cochain.count == 1 && !is_cocycle) return true;
    size_t bytes = (size_t)it->cochain.count * sizeof(key);
    cochain *saved = isobit_take(budget, 1, (int64_t)(sizeof *saved + bytes));
    if (!saved) return false;
    saved->count = it->cochain.count;
    saved->is_cocycle = is_cocycle;
    memcpy(saved->terms, it->cochain.items, bytes);
    isobit_give(budget, all->matrix.cochains[index]);
    all->matrix.cochains[index] = saved;
    return true;
}

static bool load_column(reduction *all, reducer *it, int64_t index) {
    const rips_complex *complex = it->complex = all->complex;
    if (!it->queue.budget)
        it->queue = (queue){.layout = complex->layout,
                            .budget = complex->budget,
                            .modulus = complex->call->modulus};
    it->dim = all->dim;
    it->column_operations = 0;
    it->pivot = all->matrix.columns[index].pivot;
    int64_t count = 0;
    const key *terms = terms_of(&all->matrix, index, &count);
    it->cochain.count = 0;
    key *copy = isobit_extend(it->queue.budget, &it->cochain, count, sizeof *copy);
    if (copy) memcpy(copy, terms, (size_t)count * sizeof *copy);
    if (!it->remembered && complex->graph.hub_edges)
        it->remembered = isobit_take(it->queue.budget, 1 << REMEMBERED_BITS, sizeof(first_cofacet));
    if (!it->cofacets)
        it->cofacets =
            isobit_take(it->queue.budget, complex->graph.max_degree + 1, sizeof(cofacet));
    return copy && it->cofacets &&
           isobit_equip_finder(complex->budget, &complex->graph, &it->finder);
}

/* Goes on until the column is zero, or has a pivot that no column before it owns. */
static bool reduce_column(reduction *all, reducer *it, int64_t index, isobit_worker *worker) {
    const key_layout *layout = &all->complex->layout;
    if (!load_column(all, it, index)) return false;
    bool has_pivot = !is_unset(it->pivot);
    key start = has_pivot ? it->pivot : all->matrix.columns[index].simplex;
    if (!look_ahead(all, it, rank_of(layout, start), worker)) return false;
    for (;; has_pivot = false) {
        while (!has_pivot && !dequeue(&it->queue, &it->pivot)) {
            if (it->horizon == all->complex->graph.edge_count - 1)
                return save_column(all, it, index, true);
            if (!look_ahead(all, it, it->horizon + 1, worker)) return false;
        }
        uint32_t owner = *owner_slot(layout, &all->matrix, it->pivot);
        if (owner ? owner - 1 < index : !cancel_apparent_pivot(it))
            return save_column(all, it, index, false);
        if (owner ? !add_owner(all, it, owner - 1, worker) : !may_continue(all, it, worker))
            return false;
    }
}

static bool needs_reducing(const reduction *all, int64_t index) {
    const matrix *it = &all->matrix;
    key pivot = it->columns[index].pivot;
    if (is_unset(pivot)) return !it->cochains[index] || !it->cochains[index]->is_cocycle;
    return *owner_slot(&all->complex->layout, it, pivot) != 0;
}

/* A column that is abandoned stays as it was. */
static void reduce_in_batch(const void *erased, int64_t task, isobit_worker *worker) {
    reduction *all = *(reduction *const *)erased;
    reduce_column(all, &all->reducers[worker->index], all->batch[task], worker);
}

static bool report_bar(const reduction *all, int64_t index) {
    const rips_complex *complex = all->complex;
    const key_layout *layout = &complex->layout;
    column it = all->matrix.columns[index];
    bool dies = !is_unset(it.pivot);
    if (dies && rank_of(layout, it.simplex) == rank_of(layout, it.pivot)) return true;
    simplex birth, death;
    unpack(complex, it.simplex, all->dim, &birth);
    if (dies) unpack(complex, it.pivot, all->dim + 1, &death);
    double from = edge_length(complex->graph.edges[birth.rank]);
    double to = dies ? edge_length(complex->graph.edges[death.rank]) : INFINITY;
    if (from == to) return true;
    bool fits = isobit_add_bar(complex->call, all->dim, from, to, birth.vertices,
                               dies ? death.vertices : NULL);
    int64_t count = 0;
    const key *terms = terms_of(&all->matrix, index, &count);
    for (int64_t i = 0; complex->call->cocycles && i < count && fits; i++) {
        unpack(complex, terms[i], all->dim, &birth);
        fits = isobit_add_term(complex->call, birth.vertices, coefficient_of(layout, terms[i]));
    }
    return fits;
}

static bool reduce_in_order(reduction *all, int64_t share) {
    isobit_context *context = all->complex->context;
    int64_t threads = isobit_max_threads(context);
    matrix *it = &all->matrix;
    isobit_worker worker = {.context = context};
    for (int64_t end = it->count, start = end; end > 0; end = start) {
        int64_t count = 0;
        if (threads == 1) start = isobit_max(0, end - 64);
        while (threads > 1 && start > 0 && count < BATCH_PER_THREAD * threads)
            if (needs_reducing(all, --start)) all->batch[count++] = start;
        if (count > 1 && isobit_run_tasks(context, reduce_in_batch, &all, count,
                                          threads_for(context, 1e4 * (double)count), 0))
            return false;
        for (int64_t index = end - 1; index >= start; index--) {
            if (needs_reducing(all, index) && !reduce_column(all, all->reducers, index, &worker))
                return false;
            key pivot = it->columns[index].pivot;
            if (!is_unset(pivot))
                *owner_slot(&all->complex->layout, it, pivot) = (uint32_t)index + 1;
            if (!report_bar(all, index)) return false;
        }
        if (!isobit_advance(&worker, share / it->count * (end - start))) return false;
    }
    return true;
}

/* Gives a column its pivot if it can. Returns the column that is left to reduce, or -1. */
static int64_t claim_pivot(reduction *all, int64_t index) {
    matrix *it = &all->matrix;
    if (is_unset(it->columns[index].pivot)) return needs_reducing(all, index) ? index : -1;
    uint32_t *slot = owner_slot(&all->complex->layout, it, it->columns[index].pivot);
    int64_t owner = (int64_t)*slot - 1;
    if (owner > index) return index;
    *slot = (uint32_t)index + 1;
    return owner;
}

static bool reduce_in_any_order(reduction *all, int64_t share) {
    isobit_context *context = all->complex->context;
    int64_t most = BATCH_PER_THREAD * isobit_max_threads(context), total = all->matrix.count;
    isobit_worker worker = {.context = context};
    for (int64_t start = total, count = 0; start > 0 || count;) {
        int64_t end = start;
        while (start > 0 && count < most)
            count += (all->batch[count] = claim_pivot(all, --start)) >= 0;
        if (isobit_run_tasks(context, reduce_in_batch, &all, count,
                             threads_for(context, 1e4 * (double)count), 0) ||
            (double)atomic_load(&all->operations) > all->allowance ||
            !isobit_advance(&worker, share / total * (end - start)))
            return false;
        int64_t left = 0;
        for (int64_t k = 0; k < count; k++)
            left += (all->batch[left] = claim_pivot(all, all->batch[k])) >= 0;
        count = left;
    }
    for (int64_t index = total - 1; index >= 0; index--)
        if (!report_bar(all, index)) return false;
    return true;
}

static void release_cochains(isobit_budget *budget, matrix *it) {
    for (int64_t i = 0; it->cochains && i < it->count; i++) isobit_give(budget, it->cochains[i]);
    isobit_give(budget, (void *)it->cochains);
    it->cochains = NULL;
}

/* Clearing: a simplex that ended a bar of the dimension below has no column. */
static bool prepare_matrix(reduction *all, const uint64_t *merging) {
    rips_complex *complex = all->complex;
    isobit_budget *budget = complex->budget;
    isobit_list *listed = &complex->columns[all->dim];
    matrix next = {.columns = listed->items, .hash_shift = 63};
    for (int64_t i = 0; i < listed->count; i++) {
        column candidate = next.columns[i];
        int32_t rank = rank_of(&complex->layout, candidate.simplex);
        if (all->dim == 1 ? !(merging[rank / 64] >> rank % 64 & 1)
                          : !*owner_slot(&complex->layout, &all->matrix, candidate.simplex))
            next.columns[next.count++] = candidate;
    }
    isobit_give(budget, all->matrix.owners);
    isobit_release(budget, &complex->columns[all->dim - 1]);
#if KEY_WORDS == 1 /* a column is then two words, as an edge is */
    isobit_sort_edges(listed->items, next.count, 0, complex->context);
#else
    if (next.count) qsort(next.columns, (size_t)next.count, sizeof(column), compare_keys);
#endif
    while (INT64_C(1) << (64 - next.hash_shift) < 2 * next.count) next.hash_shift--;
    next.owners = isobit_take(budget, INT64_C(1) << (64 - next.hash_shift), sizeof *next.owners);
    next.cochains = isobit_take(budget, next.count, sizeof(cochain *));
    if (next.count >= UINT32_MAX) isobit_exhaust_budget(budget);
    all->matrix = next;
    return !isobit_stopped(complex->context);
}

bool REDUCE(rips_complex *complex, const uint64_t *merging, double allowance, int64_t share) {
    isobit_budget *budget = complex->budget;
    int64_t threads = isobit_max_threads(complex->context);
    reduction all = {.complex = complex, .allowance = allowance};
    /* One thread has a column to itself, while all would share the collapse that replaces it. */
    all.column_allowance = allowance / (double)isobit_clamp(threads / 2, 1, 8);
    all.reducers = isobit_take(budget, threads, sizeof *all.reducers);
    all.batch = isobit_take(budget, BATCH_PER_THREAD * threads, sizeof *all.batch);
    bool going = all.reducers && all.batch;
    for (all.dim = 1; going && all.dim <= complex->top; all.dim++) {
        bool in_order = threads == 1 || complex->call->cocycles;
        going = prepare_matrix(&all, merging) &&
                (in_order ? reduce_in_order : reduce_in_any_order)(&all, share / complex->top);
        release_cochains(budget, &all.matrix);
    }
    for (int64_t index = 0; all.reducers && index < threads; index++) {
        isobit_release(budget, &all.reducers[index].cochain);
        isobit_give(budget, all.reducers[index].cofacets);
        isobit_give(budget, all.reducers[index].remembered);
        isobit_release_finder(budget, &all.reducers[index].finder);
        release_queue(&all.reducers[index].queue, budget);
    }
    isobit_give(budget, all.matrix.owners);
    isobit_give(budget, all.reducers);
    isobit_give(budget, all.batch);
    return going;
}
