/* Finds the simplices that are in no apparent pair, without visiting most of those that are.
 *
 * The simplices whose last edge is e are e with a clique of its lune. Write the clique as its
 * lowest vertex u and the rest, and let C be the lune's vertices that are joined to all of the rest
 * and lie below it. The simplex is in an apparent pair with a facet if u is the lowest of C, and
 * with a cofacet if u has a lower neighbour in C. So the columns are the other local minima of C,
 * and where the lowest of C is joined to all of C there are none, in any dimension. */
#include <stdlib.h>

#include "backends/simd/topology/complex.h"
#include "backends/simd/topology/locked_append.h"

enum { NONE = INT32_MAX, MOST_TASK_VERTICES = 8, BATCH_WORDS = 1024 };

/* A patch of more vertices is made only if at least this share of its pairs may be edges. */
enum { SMALL_PATCH = 128, PATCH_ONE_IN = 16 };

/* One worker's state. It works in a patch: the whole matrix of a dense graph, or else a matrix made
 * for the neighbours of one vertex, the centre. */
typedef struct explorer {
    const struct survey *survey;
    isobit_worker *worker;
    rank_matrix patch;
    int64_t size;
    neighbour *members; /* of a made patch, by vertex */
    int32_t *places;    /* for each vertex, where it is in a made patch, or 0 */
    isobit_list made_ranks, bits, stamps;
    finder finder;
    isobit_list sets; /* without a patch: C for each depth, one after another */

    int32_t rank; /* of the edge at hand */
    uint64_t *rows, *lune;
    int32_t chosen[ISOBIT_MAX_DIM]; /* the rest of the clique, from the highest down */
    isobit_list found[ISOBIT_MAX_DIM + 2];
} explorer;

typedef struct survey {
    rips_complex *complex;
    explorer *explorers;
    int64_t task_vertices, task_share;
    pthread_mutex_t *lock;
} survey;

static void hand_in(explorer *it, int32_t dim) {
    rips_complex *complex = it->survey->complex;
    append_locked(complex->budget, it->survey->lock, &complex->columns[dim], it->found[dim].items,
                  it->found[dim].count, 16 * complex->layout.words);
    it->found[dim].count = 0;
}

/* Room for a column's two keys, the second of them zero. */
static uint64_t *add_column(explorer *it, int32_t dim, const int32_t *others) {
    const rips_complex *complex = it->survey->complex;
    int32_t words = complex->layout.words;
    if (it->found[dim].count * words >= BATCH_WORDS) hand_in(it, dim);
    uint64_t *keys = isobit_extend(complex->budget, &it->found[dim], 1, 16 * words);
    if (!keys) return NULL;
    pack_key(&complex->layout, words, it->rank, others, dim - 1, 1, keys);
    memset(keys + words, 0, (size_t)words * sizeof *keys);
    return keys;
}

/* The patch's vertices that an earlier edge joins to this one. */
static inline const uint64_t *row_of(explorer *it, int32_t place) {
    uint64_t *row = it->rows + place * it->patch.words;
    int32_t *stamp = (int32_t *)it->stamps.items + place;
    if (*stamp != it->rank) {
        *stamp = it->rank;
        it->survey->complex->graph.scans->earlier(matrix_row(&it->patch, place), it->patch.words,
                                                  it->rank, row);
    }
    return row;
}

static inline int32_t lowest_of_both(const uint64_t *a, const uint64_t *b, int64_t words) {
    for (int64_t w = 0; w < words; w++)
        if (a[w] & b[w]) return (int32_t)(64 * w + __builtin_ctzll(a[w] & b[w]));
    return NONE;
}

static int32_t vertex_at(const explorer *it, int32_t place) {
    return it->members ? it->members[place].vertex : place;
}

static int32_t first_cofacet_vertex(explorer *it, int32_t depth, int32_t lowest) {
    const uint64_t *row = row_of(it, lowest);
    for (int64_t w = lowest / 64; w < it->patch.words; w++) {
        uint64_t common = it->lune[w] & row[w];
        for (int32_t k = 0; k < depth && common; k++) common &= row_of(it, it->chosen[k])[w];
        if (common) return (int32_t)(64 * w + __builtin_ctzll(common));
    }
    return NONE;
}

/* Whether a key holds the cofacets of a column with `depth` chosen vertices. If not, the call ends.
 */
static bool has_room(const explorer *it, int32_t depth) {
    rips_complex *complex = it->survey->complex;
    if (depth + 2 <= complex->layout.slots) return true;
    atomic_store(&complex->too_high, true);
    return false;
}

/* A first cofacet in the same lune, and in no apparent pair, will mostly make an emergent pair. */
static void report_column(explorer *it, const uint64_t *set, int64_t words, int32_t depth,
                          int32_t lowest) {
    rips_complex *complex = it->survey->complex;
    if (!has_room(it, depth)) return;
    int32_t others[ISOBIT_MAX_DIM + 1] = {vertex_at(it, lowest)}, count = depth + 1;
    for (int32_t k = 0; k < depth; k++) others[depth - k] = vertex_at(it, it->chosen[k]);
    uint64_t *keys = add_column(it, depth + 2, others);
    int32_t added = first_cofacet_vertex(it, depth, lowest);
    if (!keys || added == NONE || lowest_of_both(set, row_of(it, added), words) == lowest) return;

    int32_t vertex = vertex_at(it, added), position = count;
    for (; position && others[position - 1] > vertex; position--)
        others[position] = others[position - 1];
    others[position] = vertex;
    isobit_edge edge = complex->graph.edges[it->rank];
    position += (edge_i(edge) < vertex) + (edge_j(edge) < vertex);
    pack_key(&complex->layout, complex->layout.words, it->rank, others, count + 1,
             position % 2 ? complex->call->modulus - 1 : 1, keys + complex->layout.words);
}

/* `set` is C for the `depth` chosen vertices, in its first `words` words, with free rows after it.
 * NOLINTNEXTLINE(misc-no-recursion): to the depth of the top dimension */
static void explore(explorer *it, uint64_t *set, int64_t words, int32_t depth) {
    int32_t first = lowest_of_both(set, set, words);
    uint64_t *next = set + it->patch.words;
    const uint64_t *joined = row_of(it, first);
    for (int64_t w = 0; w < words; w++) next[w] = set[w] & ~joined[w];
    next[first / 64] &= next[first / 64] - 1;
    int32_t stranger = lowest_of_both(next, next, words);
    if (stranger == NONE) return;

    for (int64_t w = stranger / 64; w < words; w++) {
        while (next[w]) {
            int32_t place = (int32_t)(64 * w + __builtin_ctzll(next[w]));
            next[w] &= next[w] - 1;
            int32_t lower = lowest_of_both(set, row_of(it, place), w + 1);
            if (lower > place) {
                report_column(it, set, words, depth, place);
                continue;
            }
            const uint64_t *excused = row_of(it, lower);
            for (int64_t k = w; k < words; k++) next[k] &= ~excused[k];
        }
    }
    const rips_complex *complex = it->survey->complex;
    if (depth + 3 > complex->top || !isobit_advance(it->worker, 64 * words) ||
        atomic_load_explicit(&complex->too_high, memory_order_relaxed))
        return;
    for (int64_t w = stranger / 64; w < words; w++) {
        uint64_t bits = w == stranger / 64 ? set[w] >> stranger % 64 << stranger % 64 : set[w];
        for (; bits; bits &= bits - 1) {
            it->chosen[depth] = (int32_t)(64 * w + __builtin_ctzll(bits));
            const uint64_t *row = row_of(it, it->chosen[depth]);
            uint64_t any = next[w] = set[w] & row[w] & ((bits & -bits) - 1);
            bool several = any & (any - 1);
            for (int64_t k = 0; k < w; k++) {
                next[k] = set[k] & row[k];
                several |= (next[k] & (next[k] - 1)) | ((next[k] != 0) & (any != 0));
                any |= next[k];
            }
            if (several) explore(it, next, w + 1, depth + 1);
        }
    }
}

/* `centre` is one end's row of ranks, and `place` is the other end. */
static void explore_edge(explorer *it, const int32_t *centre, int32_t place) {
    const rips_complex *complex = it->survey->complex;
    const scan_variant *scans = complex->graph.scans;
    int64_t words = it->patch.words;
    it->rank = centre[place];
    if (complex->top == 1) {
        if (!scans->share_earlier(centre, matrix_row(&it->patch, place), words, it->rank))
            add_column(it, 1, NULL);
        return;
    }
    const uint64_t *row = row_of(it, place);
    scans->earlier(centre, words, it->rank, it->lune);
    uint64_t any = 0;
    for (int64_t w = 0; w < words; w++) any |= it->lune[w] &= row[w];
    if (any)
        explore(it, it->lune, words, 0);
    else
        add_column(it, 1, NULL);
}

static void *reserve(const explorer *it, isobit_list *list, int64_t count, int64_t size) {
    list->count = 0;
    return isobit_extend(it->survey->complex->budget, list, count, size);
}

static bool make_room_for_bits(explorer *it) {
    int32_t top = it->survey->complex->top;
    if (top == 1) return true;
    it->rows = reserve(it, &it->bits, (it->size + top) * it->patch.words, sizeof *it->rows);
    int32_t *stamps = reserve(it, &it->stamps, it->size, sizeof *stamps);
    if (!it->rows || !stamps) return false;
    it->lune = it->rows + it->size * it->patch.words;
    for (int64_t place = 0; place < it->size; place++) stamps[place] = NO_EDGE;
    return true;
}

static void explore_dense(explorer *it, const graph *g, int32_t vertex) {
    it->patch = g->matrix;
    it->size = g->vertices;
    if (!it->rows && !make_room_for_bits(it)) return;
    const int32_t *centre = matrix_row(&g->matrix, vertex);
    for (int32_t other = 0; other < vertex; other++)
        if (centre[other] != NO_EDGE) explore_edge(it, centre, other);
}

/* An edge belongs to the end with fewer neighbours, which keeps the patches small. */
static bool owns(const graph *g, int32_t vertex, int32_t other) {
    return degree(g, vertex) != degree(g, other) ? degree(g, vertex) < degree(g, other)
                                                 : vertex < other;
}

static int compare_members(const void *a, const void *b) {
    return ((const neighbour *)a)->vertex - ((const neighbour *)b)->vertex;
}

/* Makes the patch of the centre's first `size` neighbours, and gives the centre's own row. */
static const int32_t *make_patch(explorer *it, const graph *g, const neighbour *around) {
    memcpy(it->members, around, (size_t)it->size * sizeof *around);
    qsort(it->members, (size_t)it->size, sizeof *around, compare_members);
    it->patch = shape_matrix(it->size + 1);
    int64_t count = (it->size + 1) * it->patch.stride;
    it->patch.ranks = reserve(it, &it->made_ranks, count, sizeof(int32_t));
    if (!it->patch.ranks || !make_room_for_bits(it)) return NULL;
    for (int64_t k = 0; k < count; k++) it->patch.ranks[k] = NO_EDGE;

    /* Places count down from `size`, so that a stranger's zero means the spare column. */
    int32_t *centre = matrix_row(&it->patch, it->size), last = around[it->size - 1].rank;
    for (int32_t place = 0; place < it->size; place++) {
        it->places[it->members[place].vertex] = place - (int32_t)it->size;
        centre[place] = it->members[place].rank;
    }
    for (int32_t place = 0; place < it->size; place++) {
        int32_t vertex = it->members[place].vertex,
                *spare = matrix_row(&it->patch, place) + it->size;
        const neighbour *next = g->neighbours + g->starts[vertex], *end = next + degree(g, vertex);
        if (prefers_lookups(g, vertex, it->size))
            for (int32_t other = 0; other < it->size; other++)
                spare[other - it->size] = isobit_hub_rank(g, vertex, it->members[other].vertex);
        else
            for (; next < end && next->rank < last; next++)
                spare[it->places[next->vertex]] = next->rank;
        *spare = NO_EDGE;
    }
    for (int32_t place = 0; place < it->size; place++) it->places[it->members[place].vertex] = 0;
    return centre;
}

/* Whether the edge to around[k] has a lune. The neighbours before it have their places set. */
static bool has_lune(const explorer *it, const graph *g, const neighbour *around, int64_t k) {
    int32_t other = around[k].vertex;
    if (prefers_lookups(g, other, k)) {
        while (k && isobit_hub_rank(g, other, around[k - 1].vertex) > it->rank) k--;
        return k > 0;
    }
    const neighbour *next = g->neighbours + g->starts[other];
    while (next->rank < it->rank && !it->places[next->vertex]) next++;
    return next->rank < it->rank;
}

/* For dimension 1 alone, one vertex in a lune settles an edge, and no patch is needed. */
static void find_empty_lunes(explorer *it, const graph *g, int32_t vertex,
                             const neighbour *around) {
    for (int64_t k = 0; k < it->size; k++) {
        if (owns(g, vertex, around[k].vertex)) {
            it->rank = around[k].rank;
            if (!has_lune(it, g, around, k)) add_column(it, 1, NULL);
        }
        it->places[around[k].vertex] = 1;
    }
    for (int64_t k = 0; k < it->size; k++) it->places[around[k].vertex] = 0;
}

/* Appends to `sets` the common neighbours of a simplex that earlier edges join to it, and that lie
 * below `bound`. Returns how many lie anywhere below `wider`, which is no lower. */
static int64_t push_set(explorer *it, const int32_t *simplex, int32_t size, int32_t bound,
                        int32_t wider) {
    const rips_complex *complex = it->survey->complex;
    int64_t count = isobit_find_common(&complex->graph, &it->finder, simplex, size, it->rank - 1),
            inside = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t vertex = it->finder.found[i].vertex;
        inside += vertex < wider;
        int32_t *place =
            vertex < bound ? isobit_extend(complex->budget, &it->sets, 1, sizeof vertex) : NULL;
        if (place) *place = vertex;
    }
    return inside;
}

/* As `explore`, over lists. `simplex` is the edge's ends and the `depth` chosen vertices, and C is
 * the end of `sets` from `first`.
 * NOLINTNEXTLINE(misc-no-recursion): to the depth of the top dimension */
static void explore_lists(explorer *it, int32_t *simplex, int32_t depth, int64_t first) {
    rips_complex *complex = it->survey->complex;
    int64_t end = it->sets.count;
    int32_t lowest = NONE, *added = &simplex[depth + 2], bound = depth ? added[-1] : NONE;
    for (int64_t k = first; k < end; k++)
        lowest = (int32_t)isobit_min(lowest, ((const int32_t *)it->sets.items)[k]);
    *added = lowest;
    if (push_set(it, simplex, depth + 3, 0, bound) == end - first - 1) return;
    for (int64_t k = first; k < end && isobit_advance(it->worker, 256) &&
                            !atomic_load_explicit(&complex->too_high, memory_order_relaxed);
         k++, it->sets.count = end) {
        *added = ((const int32_t *)it->sets.items)[k];
        if (*added == lowest) continue;
        int64_t lower = push_set(it, simplex, depth + 3, *added, *added);
        if (!lower && has_room(it, depth)) {
            int32_t others[ISOBIT_MAX_DIM + 1];
            for (int32_t d = 0; d <= depth; d++) others[d] = added[-d];
            add_column(it, depth + 2, others);
        }
        if (it->sets.count > end + 1 && depth + 3 <= complex->top)
            explore_lists(it, simplex, depth + 1, end);
    }
}

/* Whether a patch would be both large and nearly empty, as that of a hub joined to another. */
static bool wastes_patch(const graph *g, const neighbour *around, int64_t size) {
    if (size < SMALL_PATCH) return false;
    int64_t entries = 0;
    for (int64_t k = 0; k < size; k++) entries += isobit_min(degree(g, around[k].vertex), size);
    return entries < size * size / PATCH_ONE_IN;
}

static void explore_without_patch(explorer *it, const graph *g, int32_t vertex,
                                  const neighbour *around) {
    if (!isobit_equip_finder(it->survey->complex->budget, g, &it->finder)) return;
    for (int64_t k = 0; k < it->size; k++) {
        if (!owns(g, vertex, around[k].vertex)) continue;
        int32_t simplex[ISOBIT_MAX_DIM + 4] = {vertex, around[k].vertex};
        it->rank = around[k].rank;
        it->sets.count = 0;
        if (!push_set(it, simplex, 2, NONE, NONE))
            add_column(it, 1, NULL);
        else if (it->sets.count)
            explore_lists(it, simplex, 0, 0);
    }
}

static void explore_sparse(explorer *it, const graph *g, int32_t vertex) {
    const rips_complex *complex = it->survey->complex;
    const neighbour *around = g->neighbours + g->starts[vertex];
    if (!it->places) {
        it->places = isobit_take(complex->budget, g->vertices, sizeof *it->places);
        it->members = isobit_take(complex->budget, g->max_degree, sizeof *it->members);
    }
    it->size = degree(g, vertex);
    while (it->size && !owns(g, vertex, around[it->size - 1].vertex)) it->size--;
    if (!it->size || !it->places || !it->members) return;
    if (complex->top == 1) {
        find_empty_lunes(it, g, vertex, around);
        return;
    }
    if (wastes_patch(g, around, it->size)) {
        explore_without_patch(it, g, vertex, around);
        return;
    }
    const int32_t *centre = make_patch(it, g, around);
    for (int32_t place = 0; centre && place < it->size; place++)
        if (owns(g, vertex, it->members[place].vertex)) explore_edge(it, centre, place);
}

/* The last vertices of a dense graph own the most edges, so they go first. */
static void explore_vertices(const void *erased, int64_t task, isobit_worker *worker) {
    const survey *all = erased;
    const graph *g = &all->complex->graph;
    explorer *it = &all->explorers[worker->index];
    it->survey = all;
    it->worker = worker;
    int64_t end = g->vertices - task * all->task_vertices;
    for (int64_t vertex = isobit_max(0, end - all->task_vertices);
         vertex < end && isobit_advance(worker, 64 * it->size); vertex++)
        (g->starts ? explore_sparse : explore_dense)(it, g, (int32_t)vertex);
    isobit_advance(worker, all->task_share);
}

bool isobit_list_columns(rips_complex *complex, int64_t share) {
    isobit_context *context = complex->context;
    isobit_budget *budget = complex->budget;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int64_t threads =
        threads_for(context, (double)complex->graph.edge_count * (complex->top == 1 ? 4 : 64));
    int64_t task_vertices =
        isobit_clamp(complex->graph.vertices / (16 * threads), 1, MOST_TASK_VERTICES);
    int64_t tasks = isobit_divide_up(complex->graph.vertices, task_vertices);
    survey all = {complex, isobit_take(budget, threads, sizeof(explorer)), task_vertices,
                  share / tasks, &lock};
    if (!all.explorers) return false;
    isobit_run_tasks(context, explore_vertices, &all, tasks, threads, 0);
    for (explorer *it = all.explorers; it < all.explorers + threads; it++) {
        for (int32_t dim = 1; it->survey && dim <= complex->top; dim++) {
            hand_in(it, dim);
            isobit_release(budget, &it->found[dim]);
        }
        void *arrays[] = {it->members,    it->places,       it->made_ranks.items,
                          it->bits.items, it->stamps.items, it->sets.items};
        for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) isobit_give(budget, arrays[i]);
        isobit_release_finder(budget, &it->finder);
    }
    isobit_give(budget, all.explorers);
    return !isobit_stopped(context) && !atomic_load(&complex->too_high);
}
