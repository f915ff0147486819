/* A radix sort from the top digit, which fits each digit to the range of the keys at hand. */
#include "runtime/sizes.h"
#include "topology/edge.h"

enum { MAX_DIGIT_BITS = 10, BUCKETS = 1 << MAX_DIGIT_BITS, FEW = 24, SPARE_EDGES = 4096 };

typedef struct buckets {
    isobit_edge *edges;
    int first;
    int64_t count, ends[BUCKETS];
} buckets;

int isobit_compare_edges(const void *a, const void *b) {
    return edge_precedes(b, a, BY_LENGTH) - edge_precedes(a, b, BY_LENGTH);
}

static void insertion_sort(isobit_edge *edges, int64_t count, int first) {
    for (int64_t i = 1; i < count; i++) {
        isobit_edge moved = edges[i];
        int64_t j = i;
        for (; j && edge_precedes(&moved, &edges[j - 1], first); j--) edges[j] = edges[j - 1];
        edges[j] = moved;
    }
}

typedef struct digit {
    int word, shift;
    uint64_t low;
} digit;

static inline int64_t digit_of(digit it, const isobit_edge *edge) {
    return (int64_t)((edge->word[it.word] - it.low) >> it.shift);
}

/* Each swap puts one edge in its bucket for good. Sweeping, rather than following one cycle, keeps
 * the swaps independent, so that their cache misses overlap. */
static void permute(const buckets *split, digit by, int64_t *next) {
    isobit_edge *edges = split->edges;
    for (bool unsettled = true; unsettled;) {
        unsettled = false;
        for (int64_t b = 0; b < split->count; b++) {
            for (int64_t i = next[b], end = split->ends[b]; i < end; i++) {
                isobit_edge moved = edges[i], *place = &edges[next[digit_of(by, &moved)]++];
                edges[i] = *place;
                *place = moved;
            }
            unsettled |= next[b] < split->ends[b];
        }
    }
}

/* Leaves no bucket if all edges are equal. Not inlined, to keep its arrays out of the recursion. */
static __attribute__((noinline)) void distribute(buckets *split, int64_t count) {
    isobit_edge *edges = split->edges;
    digit by = {!split->first, 0, 0};
    uint64_t high = 0;
    for (int tries = 0; tries < 2 && by.low == high; tries++) {
        by.word = !by.word;
        by.low = high = edges[0].word[by.word];
        for (int64_t i = 1; i < count; i++) {
            uint64_t key = edges[i].word[by.word];
            by.low = key < by.low ? key : by.low;
            high = key > high ? key : high;
        }
    }
    split->count = 0;
    if (by.low == high) return;
    int64_t bits = isobit_min(MAX_DIGIT_BITS, 64 - __builtin_clzll((uint64_t)count));
    by.shift = (int)isobit_max(0, 64 - __builtin_clzll(high - by.low) - bits);
    split->count = (int64_t)((high - by.low) >> by.shift) + 1;

    int64_t next[BUCKETS];
    memset(next, 0, (size_t)split->count * sizeof *next);
    for (int64_t i = 0; i < count; i++) next[digit_of(by, &edges[i])]++;
    for (int64_t b = 0, start = 0; b < split->count; b++) {
        split->ends[b] = start + next[b];
        next[b] = start;
        start = split->ends[b];
    }
    if (count > SPARE_EDGES) {
        permute(split, by, next);
        return;
    }
    isobit_edge spare[SPARE_EDGES];
    for (int64_t i = 0; i < count; i++) spare[next[digit_of(by, &edges[i])]++] = edges[i];
    memcpy(edges, spare, (size_t)count * sizeof *edges);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level settles at least five of the 128 bits */
static void sort_range(isobit_edge *edges, int64_t count, int first) {
    if (count <= FEW) {
        insertion_sort(edges, count, first);
        return;
    }
    buckets split;
    split.edges = edges;
    split.first = first;
    distribute(&split, count);
    for (int64_t b = 0, start = 0; b < split.count; start = split.ends[b++])
        if (split.ends[b] - start > 1) sort_range(edges + start, split.ends[b] - start, first);
}

static void sort_bucket(const void *job, int64_t b, isobit_worker *worker) {
    const buckets *split = job;
    int64_t start = b ? split->ends[b - 1] : 0;
    sort_range(split->edges + start, split->ends[b] - start, split->first);
    isobit_advance(worker, split->ends[b] - start);
}

void isobit_sort_edges(isobit_edge *edges, int64_t count, int first, isobit_context *context) {
    if (context && count > 4 * SPARE_EDGES) {
        buckets split = {.edges = edges, .first = first};
        distribute(&split, count);
        isobit_run_tasks(context, sort_bucket, &split, split.count, isobit_max_threads(context), 0);
    } else {
        sort_range(edges, count, first);
    }
}
