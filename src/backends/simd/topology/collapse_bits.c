/* The collapse of a dense graph, over a row of bits for each vertex. */
#include "backends/simd/topology/collapse.h"

/* For a constant `shared`: whether other edges are pending. */
#define SPECIALIZED static inline __attribute__((always_inline))

/* A hash table of the edges that stay, with a time in place of the length. */
typedef struct stayers {
    isobit_edge *entries;
    int64_t count, slots;
} stayers;

typedef struct collapse {
    judge base;
    int64_t words;
    uint64_t *early;   /* a row of bits for each vertex: the edges before the batch */
    uint64_t *ever;    /* and with them the later ones that stay */
    uint64_t *pending; /* those of a batch of several */
    stayers *stayers;

    /* The common neighbours of the edge at hand, in the `count` words that have any. */
    int64_t count, *word;
    uint64_t *present, *future, *candidates;
    int32_t *arrivals; /* by vertex, for those of the future */
} collapse;

static isobit_edge *stayer_slot(const stayers *it, uint64_t ends) {
    for (uint64_t slot = ends * 0x9E3779B97F4A7C15U >> 32;; slot++) {
        isobit_edge *entry = &it->entries[slot & (uint64_t)(it->slots - 1)];
        if (entry->word[BY_ENDS] == ends || !entry->word[BY_ENDS]) return entry;
    }
}

/* A failure exhausts the budget, which ends the sweep. */
static void record_stayer(const collapse *of, isobit_edge edge, int32_t time) {
    isobit_budget *budget = of->base.sweep->budget;
    stayers *it = of->stayers;
    if (3 * ++it->count > 2 * it->slots) {
        isobit_edge *old = it->entries, *fresh = isobit_take(budget, 2 * it->slots, sizeof *old);
        if (!fresh) return;
        it->entries = fresh;
        it->slots *= 2;
        for (int64_t i = 0; i < it->slots / 2; i++)
            if (old[i].word[BY_ENDS]) *stayer_slot(it, old[i].word[BY_ENDS]) = old[i];
        isobit_give(budget, old);
    }
    *stayer_slot(it, edge.word[BY_ENDS]) = (isobit_edge){{(uint64_t)time, edge.word[BY_ENDS]}};
}

static inline bool has_bit(const uint64_t *row, uint32_t bit) {
    return row[bit / 64] >> bit % 64 & 1;
}

static inline void flip_edge(const collapse *it, uint64_t *rows, isobit_edge edge) {
    uint32_t i = (uint32_t)edge_i(edge), j = (uint32_t)edge_j(edge);
    int64_t words = it->words;
    rows[i * words + j / 64] ^= UINT64_C(1) << j % 64;
    rows[j * words + i / 64] ^= UINT64_C(1) << i % 64;
}

/* When two vertices are joined. Any time before the batch is as good as 0. */
static inline int32_t time_of(collapse *it, int32_t a, int32_t b) {
    if (has_bit(it->early + a * it->words, b)) return 0;
    if (!has_bit(it->ever + a * it->words, b)) return NO_EDGE;
    it->base.operations += 8;
    return (int32_t)stayer_slot(it->stayers, make_ascending_edge(a, b, 0).word[BY_ENDS])
        ->word[BY_LENGTH];
}

static inline int32_t vertex_in(const collapse *it, int64_t k, uint64_t bits) {
    return (int32_t)(64 * it->word[k] + __builtin_ctzll(bits));
}

/* A present neighbour that `vertex` is not joined to by `now`, or -1. */
static inline int32_t find_witness(collapse *it, int32_t vertex, int32_t now, bool delayed) {
    const uint64_t *row = it->early + vertex * it->words;
    for (int64_t k = 0; k < it->count; k++) {
        for (uint64_t bits = it->present[k] & ~row[it->word[k]]; bits; bits &= bits - 1) {
            int32_t other = vertex_in(it, k, bits);
            if (other != vertex && (!delayed || time_of(it, vertex, other) > now)) return other;
        }
    }
    return -1;
}

/* A witness against one candidate also rules out all others that it is not joined to. */
SPECIALIZED int32_t find_dominator(collapse *it, isobit_edge edge, int32_t now, bool delayed,
                                   bool shared) {
    memcpy(it->candidates, it->present, (size_t)it->count * sizeof *it->present);
    const uint64_t *i = it->ever + edge_i(edge) * it->words,
                   *j = it->ever + edge_j(edge) * it->words;
    for (int64_t k = shared ? it->count : 0; k--;)
        it->candidates[k] &= i[it->word[k]] & j[it->word[k]];
    for (int64_t k = 0; k < it->count; k++) {
        while (it->candidates[k]) {
            int32_t vertex = vertex_in(it, k, it->candidates[k]);
            it->candidates[k] &= it->candidates[k] - 1;
            it->base.operations += 8 + it->count;
            int32_t witness = find_witness(it, vertex, now, delayed);
            if (witness < 0) return vertex;
            const uint64_t *row = (delayed ? it->ever : it->early) + witness * it->words;
            for (int64_t rest = k; rest < it->count; rest++)
                it->candidates[rest] &= row[it->word[rest]];
        }
    }
    return -1;
}

/* The earliest that it may be. A common neighbour's edge that is not in `ever` is pending. */
static int32_t arrival_of(collapse *it, isobit_edge edge, int32_t vertex) {
    int32_t a = time_of(it, edge_i(edge), vertex), b = time_of(it, edge_j(edge), vertex);
    return (int32_t)isobit_max(a == NO_EDGE ? 0 : a, b == NO_EDGE ? 0 : b);
}

/* When the first neighbour arrives that the dominator is not yet joined to. */
static int32_t end_of_reign(collapse *it, isobit_edge edge, int32_t dominator, bool delayed) {
    const uint64_t *row = it->early + dominator * it->words;
    int32_t end = NO_EDGE;
    for (int64_t k = 0; k < it->count; k++) {
        for (uint64_t bits = it->future[k] & ~row[it->word[k]]; bits; bits &= bits - 1) {
            int32_t vertex = vertex_in(it, k, bits);
            int32_t arrival = delayed ? it->arrivals[vertex] : arrival_of(it, edge, vertex);
            if (arrival < end && time_of(it, dominator, vertex) > arrival) end = arrival;
        }
    }
    return end;
}

static void admit_arrivals(collapse *it, isobit_edge edge, int32_t now, bool delayed) {
    for (int64_t k = 0; k < it->count; k++) {
        for (uint64_t bits = it->future[k]; bits; bits &= bits - 1) {
            int32_t vertex = vertex_in(it, k, bits);
            if (!delayed) it->arrivals[vertex] = arrival_of(it, edge, vertex);
            it->present[k] |= it->arrivals[vertex] <= now ? bits & -bits : 0;
            it->base.operations += 2;
        }
        it->future[k] &= ~it->present[k];
    }
}

SPECIALIZED void find_neighbours(collapse *it, isobit_edge edge, bool shared) {
    int64_t i = edge_i(edge) * it->words, j = edge_j(edge) * it->words, count = 0;
    const uint64_t *ever = it->ever, *early = it->early, *pending = it->pending;
    for (int64_t w = 0, words = it->words, *word = it->word; w < words; w++) {
        uint64_t at_i = shared ? pending[i + w] : 0, at_j = shared ? pending[j + w] : 0;
        word[count] = w;
        count += ((ever[i + w] | at_i) & (ever[j + w] | at_j)) != 0;
    }
    for (int64_t k = 0; k < count; k++) {
        int64_t w = it->word[k];
        uint64_t at_i = shared ? pending[i + w] : 0, at_j = shared ? pending[j + w] : 0;
        uint64_t present = it->present[k] = (early[i + w] | at_i) & (early[j + w] | at_j);
        it->future[k] = (ever[i + w] | at_i) & (ever[j + w] | at_j) & ~present;
    }
    it->count = count;
    it->base.operations += 16 + it->words + 2 * count;
}

SPECIALIZED int32_t time_of_entry(collapse *it, isobit_edge edge, int32_t now, bool shared) {
    find_neighbours(it, edge, shared);
    for (bool delayed = false;; delayed = true) {
        int32_t dominator = find_dominator(it, edge, now, delayed, shared);
        if (dominator < 0) return now;
        now = end_of_reign(it, edge, dominator, delayed);
        if (now == NO_EDGE) return now;
        admit_arrivals(it, edge, now, delayed);
    }
}

static int32_t entry_time(judge *base, isobit_edge edge, int32_t now) {
    return time_of_entry((collapse *)base, edge, now, true);
}

static void open_batch(judge *base) {
    const collapse *it = (collapse *)base;
    const isobit_edge *all = base->sweep->edges->items;
    for (int32_t rank = base->sweep->first; rank < base->sweep->end; rank++) {
        flip_edge(it, it->early, all[rank]);
        flip_edge(it, it->ever, all[rank]);
        flip_edge(it, it->pending, all[rank]);
    }
}

static void settle_batch(judge *base) {
    const collapse *it = (collapse *)base;
    const collapser *sweep = base->sweep;
    for (int32_t rank = sweep->first; rank < sweep->end && !isobit_stopped(sweep->context);
         rank++) {
        isobit_edge edge = ((const isobit_edge *)sweep->edges->items)[rank];
        flip_edge(it, it->pending, edge);
        if (sweep->times[rank] == NO_EDGE) continue;
        flip_edge(it, it->ever, edge);
        record_stayer(it, edge, sweep->times[rank]);
    }
}

static int32_t settle_alone(judge *base, isobit_edge edge, int32_t now) {
    collapse *it = (collapse *)base;
    flip_edge(it, it->early, edge);
    int32_t time = time_of_entry(it, edge, now, false);
    if (time == NO_EDGE)
        flip_edge(it, it->ever, edge);
    else
        record_stayer(it, edge, time);
    return time;
}

void isobit_collapse_with_bits(collapser base) {
    isobit_budget *budget = base.budget;
    int64_t vertices = base.vertices, words = isobit_divide_up(vertices, 64);
    int64_t own_words = 4 * words + vertices / 2 + 16; /* with a cache line to spare */
    stayers table = {isobit_take(budget, 256, sizeof *table.entries), 0, 256};
    collapse it = {.base.sweep = &base, .words = words, .stayers = &table}, *judges;
    uint64_t *own;
    void *arrays[] = {it.early = isobit_take(budget, vertices * words, sizeof *it.early),
                      it.ever = isobit_take(budget, vertices * words, sizeof *it.ever),
                      it.pending = isobit_take(budget, base.threads > 1 ? vertices * words : 0,
                                               sizeof *it.pending),
                      own = isobit_take(budget, base.threads * own_words, sizeof *own),
                      base.judges = judges = isobit_take(budget, base.threads, sizeof *judges)};
    if (!isobit_stopped(base.context)) {
        for (int64_t index = 0; index < base.threads; index++, own += own_words) {
            it.word = (int64_t *)own, it.present = own + words, it.future = own + 2 * words;
            it.candidates = own + 3 * words, it.arrivals = (int32_t *)(own + 4 * words);
            judges[index] = it;
        }
        for (int64_t rank = 0; rank < base.edges->count; rank++)
            flip_edge(&it, it.early, ((const isobit_edge *)base.edges->items)[rank]);
        memcpy(it.ever, it.early, (size_t)(vertices * words) * sizeof *it.ever);
        base.judge_bytes = sizeof it;
        base.open_batch = open_batch, base.entry_time = entry_time,
        base.settle_batch = settle_batch;
        base.settle_alone = settle_alone;
        isobit_sweep_edges(&base);
    }
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) isobit_give(budget, arrays[i]);
    isobit_give(budget, table.entries);
}
