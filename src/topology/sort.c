/* A radix sort from the top digit, which fits each digit to the range of the keys at hand. */
#include "runtime/sizes.h"
#include "topology/edge.h"

enum { MAX_DIGIT_BITS = 10, BUCKETS = 1 << MAX_DIGIT_BITS, FEW = 24, SPARE_EDGES = 4096 };
enum { MOST_PARTS = 128, PART_EDGES = 2048, STRIPE_EDGES = 32 };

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

typedef struct key_range {
    uint64_t low, high;
} key_range;

static inline key_range range_of(const isobit_edge *edges, int64_t count, int word) {
    key_range keys = {UINT64_MAX, 0};
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = edges[i].word[word];
        keys.low = key < keys.low ? key : keys.low;
        keys.high = key > keys.high ? key : keys.high;
    }
    return keys;
}

/* Sets the number of buckets, to at most about `wanted`. */
static inline digit fit_digit(buckets *split, int word, key_range keys, int64_t wanted) {
    int64_t bits = isobit_min(MAX_DIGIT_BITS, 64 - __builtin_clzll((uint64_t)wanted));
    int shift = (int)isobit_max(0, 64 - __builtin_clzll(keys.high - keys.low) - bits);
    split->count = (int64_t)((keys.high - keys.low) >> shift) + 1;
    return (digit){word, shift, keys.low};
}

/* Turns each bucket's size in `next` to its start. */
static inline void lay_out(buckets *split, int64_t *next) {
    for (int64_t b = 0, start = 0; b < split->count; b++) {
        split->ends[b] = start + next[b];
        next[b] = start;
        start = split->ends[b];
    }
}

/* Leaves no bucket if all edges are equal. Not inlined, to keep its arrays out of the recursion. */
static __attribute__((noinline)) void distribute(buckets *split, int64_t count) {
    isobit_edge *edges = split->edges;
    int word = split->first;
    key_range keys = range_of(edges, count, word);
    if (keys.low == keys.high) keys = range_of(edges, count, word = !word);
    split->count = 0;
    if (keys.low == keys.high) return;
    digit by = fit_digit(split, word, keys,
                         count > SPARE_EDGES && word == BY_LENGTH ? count / 512 : count);

    int64_t next[BUCKETS];
    memset(next, 0, (size_t)split->count * sizeof *next);
    for (int64_t i = 0; i < count; i++) next[digit_of(by, &edges[i])]++;
    lay_out(split, next);
    if (count > SPARE_EDGES) {
        permute(split, by, next);
        return;
    }
    isobit_edge spare[SPARE_EDGES];
    for (int64_t i = 0; i < count; i++) spare[next[digit_of(by, &edges[i])]++] = edges[i];
    memcpy(edges, spare, (size_t)count * sizeof *edges);
}

/* Sorts by the top two digits of the lengths, the lower first, which leaves few ties among random
 * ones. Returns those two as one, whose shift is negative if all lengths are equal. */
static __attribute__((noinline)) digit sort_by_two_digits(isobit_edge *edges, int64_t count) {
    key_range keys = range_of(edges, count, BY_LENGTH);
    if (keys.low == keys.high) return (digit){.shift = -1};
    int bits = (int)isobit_min(MAX_DIGIT_BITS, 63 - __builtin_clzll((uint64_t)count));
    int width = 64 - __builtin_clzll(keys.high - keys.low), mask = (1 << bits) - 1;
    digit both = {BY_LENGTH, (int)isobit_max(0, width - 2 * bits), keys.low};
    uint16_t low[BUCKETS], high[BUCKETS];
    memset(low, 0, sizeof *low << bits);
    memset(high, 0, sizeof *high << bits);
    for (int64_t i = 0; i < count; i++)
        low[digit_of(both, &edges[i]) & mask]++, high[digit_of(both, &edges[i]) >> bits]++;
    for (int b = 0, low_start = 0, high_start = 0; b <= mask; b++) {
        int low_size = low[b], high_size = high[b];
        low[b] = (uint16_t)low_start, high[b] = (uint16_t)high_start;
        low_start += low_size, high_start += high_size;
    }
    isobit_edge spare[SPARE_EDGES];
    for (int64_t i = 0; i < count; i++) spare[low[digit_of(both, &edges[i]) & mask]++] = edges[i];
    for (int64_t i = 0; i < count; i++) edges[high[digit_of(both, &spare[i]) >> bits]++] = spare[i];
    return both;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level settles at least three of the 128 bits */
static void sort_range(isobit_edge *edges, int64_t count, int first) {
    if (count <= FEW) {
        insertion_sort(edges, count, first);
        return;
    }
    digit by = {.shift = -1};
    if (first == BY_LENGTH && count <= SPARE_EDGES) by = sort_by_two_digits(edges, count);
    for (int64_t start = 0, end = 1; by.shift >= 0 && end < count; start = end++) {
        while (end < count && digit_of(by, &edges[end]) == digit_of(by, &edges[start])) end++;
        if (end - start > 1) sort_range(edges + start, end - start, first);
    }
    if (by.shift >= 0) return;
    buckets split;
    split.edges = edges;
    split.first = first;
    distribute(&split, count);
    for (int64_t b = 0, start = 0; b < split.count; start = split.ends[b++])
        if (split.ends[b] - start > 1) sort_range(edges + start, split.ends[b] - start, first);
}

/* Threads distribute in place, as in PARADIS (Cho and others, 2015). Each part has a stripe of
 * every bucket, and swaps among those. Edges whose stripe is full wait for another round. */
typedef struct shared_split {
    buckets *split;
    int64_t count, parts;
    digit by;
    key_range keys[MOST_PARTS];
    _Atomic int64_t sizes[BUCKETS];
    int64_t next[BUCKETS]; /* each bucket is settled up to here */
} shared_split;

static void find_range(const void *job, int64_t part, isobit_worker *worker) {
    shared_split *it = *(shared_split *const *)job;
    int64_t from = it->count * part / it->parts, to = it->count * (part + 1) / it->parts;
    it->keys[part] = range_of(it->split->edges + from, to - from, it->by.word);
    isobit_advance(worker, to - from);
}

static void count_digits(const void *job, int64_t part, isobit_worker *worker) {
    shared_split *it = *(shared_split *const *)job;
    int64_t from = it->count * part / it->parts, to = it->count * (part + 1) / it->parts;
    int64_t sizes[BUCKETS] = {0};
    digit by = it->by;
    for (int64_t i = from; i < to; i++) sizes[digit_of(by, &it->split->edges[i])]++;
    for (int64_t b = 0; b < it->split->count; b++)
        if (sizes[b]) atomic_fetch_add_explicit(&it->sizes[b], sizes[b], memory_order_relaxed);
    isobit_advance(worker, to - from);
}

static void permute_stripes(const void *job, int64_t part, isobit_worker *worker) {
    const shared_split *it = *(shared_split *const *)job;
    isobit_edge *edges = it->split->edges;
    int64_t next[BUCKETS], ends[BUCKETS], count = it->split->count;
    digit by = it->by;
    for (int64_t b = 0; b < count; b++) {
        int64_t left = it->split->ends[b] - it->next[b];
        next[b] = it->next[b] + left * part / it->parts;
        ends[b] = it->next[b] + left * (part + 1) / it->parts;
    }
    for (int64_t swaps = 1, stuck = 0; swaps > stuck / 4 && isobit_advance(worker, swaps);) {
        swaps = stuck = 0;
        for (int64_t b = 0; b < count; b++) {
            for (int64_t i = next[b], end = ends[b]; i < end; i++) {
                isobit_edge moved = edges[i];
                int64_t home = digit_of(by, &moved);
                if (next[home] == ends[home]) {
                    stuck++;
                    continue;
                }
                isobit_edge *place = &edges[next[home]++];
                edges[i] = *place;
                *place = moved;
                swaps++;
            }
        }
    }
}

/* Moves the strangers in some buckets to their ends. */
static void gather_strangers(const void *job, int64_t part, isobit_worker *worker) {
    shared_split *it = *(shared_split *const *)job;
    isobit_edge *edges = it->split->edges;
    digit by = it->by;
    for (int64_t b = part; b < it->split->count; b += it->parts) {
        int64_t i = it->next[b], end = it->split->ends[b];
        for (;; i++) {
            while (i < end && digit_of(by, &edges[i]) == b) i++;
            while (i < end && digit_of(by, &edges[end - 1]) != b) end--;
            if (i == end) break;
            isobit_edge stranger = edges[i];
            edges[i] = edges[--end];
            edges[end] = stranger;
        }
        it->next[b] = i;
    }
    isobit_advance(worker, it->count / it->parts);
}

static int64_t count_parts(const isobit_context *context, int64_t edges) {
    return isobit_min(isobit_useful_threads(context, (double)edges, PART_EDGES), MOST_PARTS);
}

static bool run_parts(isobit_context *context, isobit_task_fn function, shared_split *it) {
    return !isobit_run_tasks(context, function, &it, it->parts, it->parts, 0);
}

/* As `distribute`. A stopped call also leaves no bucket. */
static __attribute__((noinline)) void distribute_shared(buckets *split, int64_t count,
                                                        isobit_context *context) {
    shared_split it = {split, count, count_parts(context, count), .by.word = !split->first};
    key_range keys = {0};
    for (int tries = 0; tries < 2 && keys.low == keys.high; tries++) {
        it.by.word = !it.by.word;
        if (!run_parts(context, find_range, &it)) return;
        keys = it.keys[0];
        for (const key_range *other = it.keys + 1; other < it.keys + it.parts; other++)
            keys = (key_range){other->low < keys.low ? other->low : keys.low,
                               other->high > keys.high ? other->high : keys.high};
    }
    if (keys.low == keys.high) return;
    it.by = fit_digit(split, it.by.word, keys, count / it.parts / STRIPE_EDGES);
    run_parts(context, count_digits, &it);
    for (int64_t b = 0; b < split->count; b++) it.next[b] = atomic_load(&it.sizes[b]);
    lay_out(split, it.next);
    for (int64_t left = count; it.parts > 1;) {
        if (!run_parts(context, permute_stripes, &it) || !run_parts(context, gather_strangers, &it))
            break;
        int64_t before = left;
        left = 0;
        for (int64_t b = 0; b < split->count; b++) left += split->ends[b] - it.next[b];
        it.parts =
            isobit_min(count_parts(context, left), left > before / 2 ? it.parts / 2 : it.parts);
    }
    if (isobit_stopped(context))
        split->count = 0;
    else
        permute(split, it.by, it.next);
}

typedef struct bucket_job {
    buckets split;
    int64_t most; /* a larger bucket is too much for one thread */
} bucket_job;

static void sort_bucket(const void *given, int64_t b, isobit_worker *worker) {
    const bucket_job *job = given;
    int64_t start = b ? job->split.ends[b - 1] : 0, count = job->split.ends[b] - start;
    if (count > job->most) return;
    sort_range(job->split.edges + start, count, job->split.first);
    isobit_advance(worker, count);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level settles at least seven of the 128 bits */
static void sort_shared(isobit_edge *edges, int64_t count, int first, int64_t most,
                        isobit_context *context) {
    bucket_job job = {{.edges = edges, .first = first}, most};
    if (isobit_pass_pays(count, count_parts(context, count)))
        distribute_shared(&job.split, count, context);
    else
        distribute(&job.split, count);
    isobit_run_tasks(context, sort_bucket, &job, job.split.count,
                     isobit_useful_threads(context, (double)count, PART_EDGES / 2.0), 0);
    for (int64_t b = 0, start = 0; b < job.split.count; start = job.split.ends[b++])
        if (job.split.ends[b] - start > most && !isobit_stopped(context))
            sort_shared(edges + start, job.split.ends[b] - start, first, most, context);
}

void isobit_sort_edges(isobit_edge *edges, int64_t count, int first, isobit_context *context) {
    if (context && count > 4 * PART_EDGES)
        sort_shared(edges, count, first,
                    isobit_max(count / isobit_max_threads(context), 2 * PART_EDGES), context);
    else
        sort_range(edges, count, first);
}
