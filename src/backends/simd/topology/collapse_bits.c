/* The collapse of a dense graph, over a row of bits for each vertex. */
#include "backends/simd/topology/collapse.h"

typedef struct collapse {
    collapser base;
    int64_t words;
    uint64_t *early;      /* a row of bits for each vertex: the edges before the one at hand */
    uint64_t *ever;       /* and with them the later ones that stay */
    isobit_edge *stayers; /* a hash table of those, with a time in place of the length */
    int64_t stayer_count, slots;

    /* The common neighbours of the edge at hand, in the `count` words that have any. */
    int64_t count, *word;
    uint64_t *present, *future, *candidates;
    int32_t *arrivals; /* by vertex, for those of the future */
} collapse;

static isobit_edge *stayer_slot(const collapse *it, uint64_t ends) {
    for (uint64_t slot = ends * 0x9E3779B97F4A7C15U >> 32;; slot++) {
        isobit_edge *entry = &it->stayers[slot & (uint64_t)(it->slots - 1)];
        if (entry->word[BY_ENDS] == ends || !entry->word[BY_ENDS]) return entry;
    }
}

/* A failure exhausts the budget, which ends the sweep. */
static void record_stayer(collapse *it, isobit_edge edge) {
    if (3 * ++it->stayer_count > 2 * it->slots) {
        isobit_edge *old = it->stayers,
                    *fresh = isobit_take(it->base.budget, 2 * it->slots, sizeof *old);
        if (!fresh) return;
        it->stayers = fresh;
        it->slots *= 2;
        for (int64_t i = 0; i < it->slots / 2; i++)
            if (old[i].word[BY_ENDS]) *stayer_slot(it, old[i].word[BY_ENDS]) = old[i];
        isobit_give(it->base.budget, old);
    }
    *stayer_slot(it, edge.word[BY_ENDS]) = edge;
}

static inline bool has_bit(const uint64_t *row, int32_t bit) {
    return row[bit / 64] >> bit % 64 & 1;
}

static void flip_edge(const collapse *it, uint64_t *rows, isobit_edge edge) {
    int32_t i = edge_i(edge), j = edge_j(edge);
    rows[i * it->words + j / 64] ^= UINT64_C(1) << j % 64;
    rows[j * it->words + i / 64] ^= UINT64_C(1) << i % 64;
}

/* When two vertices are joined. Any time before the edge at hand is as good as 0. */
static inline int32_t time_of(collapse *it, int32_t a, int32_t b) {
    if (has_bit(it->early + a * it->words, b)) return 0;
    if (!has_bit(it->ever + a * it->words, b)) return NO_EDGE;
    it->base.operations += 8;
    return (int32_t)stayer_slot(it, make_ascending_edge(a, b, 0).word[BY_ENDS])->word[BY_LENGTH];
}

static inline int32_t vertex_in(const collapse *it, int64_t k, uint64_t bits) {
    return (int32_t)(64 * it->word[k] + __builtin_ctzll(bits));
}

/* A present neighbour that `vertex` is not joined to by `now`, or -1. */
static int32_t find_witness(collapse *it, int32_t vertex, int32_t now, bool delayed) {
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
static int32_t find_dominator(collapse *it, int32_t now, bool delayed) {
    memcpy(it->candidates, it->present, (size_t)it->count * sizeof *it->present);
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

static int32_t arrival_of(collapse *it, isobit_edge edge, int32_t vertex) {
    return (int32_t)isobit_max(time_of(it, edge_i(edge), vertex),
                               time_of(it, edge_j(edge), vertex));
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

static int32_t time_of_entry(collapse *it, isobit_edge edge, int32_t now) {
    int64_t i = edge_i(edge) * it->words, j = edge_j(edge) * it->words, count = 0;
    const uint64_t *ever = it->ever, *early = it->early;
    for (int64_t w = 0, words = it->words, *word = it->word; w < words; w++) {
        word[count] = w;
        count += (ever[i + w] & ever[j + w]) != 0;
    }
    for (int64_t k = 0; k < count; k++) {
        int64_t w = it->word[k];
        uint64_t present = it->present[k] = early[i + w] & early[j + w];
        it->future[k] = ever[i + w] & ever[j + w] & ~present;
    }
    it->count = count;
    it->base.operations += 16 + it->words + 2 * count;
    for (bool delayed = false;; delayed = true) {
        int32_t dominator = find_dominator(it, now, delayed);
        if (dominator < 0) return now;
        now = end_of_reign(it, edge, dominator, delayed);
        if (now == NO_EDGE) return now;
        admit_arrivals(it, edge, now, delayed);
    }
}

static int32_t entry_time(collapser *base, isobit_edge edge, int32_t now) {
    collapse *it = (collapse *)base;
    flip_edge(it, it->early, edge);
    int32_t time = time_of_entry(it, edge, now);
    if (time == NO_EDGE)
        flip_edge(it, it->ever, edge);
    else
        record_stayer(it, (isobit_edge){{(uint64_t)time, edge.word[BY_ENDS]}});
    return time;
}

void isobit_collapse_with_bits(collapser base) {
    isobit_budget *budget = base.budget;
    int64_t vertices = base.vertices;
    collapse it = {.base = base, .words = isobit_divide_up(vertices, 64), .slots = 256};
    it.base.entry_time = entry_time;
    void *arrays[] = {it.early = isobit_take(budget, vertices * it.words, sizeof *it.early),
                      it.ever = isobit_take(budget, vertices * it.words, sizeof *it.ever),
                      it.word = isobit_take(budget, it.words, sizeof *it.word),
                      it.present = isobit_take(budget, it.words, sizeof *it.present),
                      it.future = isobit_take(budget, it.words, sizeof *it.future),
                      it.candidates = isobit_take(budget, it.words, sizeof *it.candidates),
                      it.arrivals = isobit_take(budget, vertices, sizeof *it.arrivals)};
    it.stayers = isobit_take(budget, it.slots, sizeof *it.stayers);
    if (!isobit_stopped(base.context)) {
        for (int64_t rank = 0; rank < base.edges->count; rank++)
            flip_edge(&it, it.early, ((const isobit_edge *)base.edges->items)[rank]);
        memcpy(it.ever, it.early, (size_t)(vertices * it.words) * sizeof *it.ever);
        isobit_sweep_edges(&it.base);
    }
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) isobit_give(budget, arrays[i]);
    isobit_give(budget, it.stayers);
}
