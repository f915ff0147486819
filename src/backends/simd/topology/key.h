/* Keys as values, and a queue of them, for a file that defines KEY_WORDS. */
#ifndef ISOBIT_SIMD_TOPOLOGY_KEY_H
#define ISOBIT_SIMD_TOPOLOGY_KEY_H

#include "backends/simd/topology/complex.h"

typedef struct key {
    uint64_t word[KEY_WORDS];
} key;

enum { LAST_WORD = KEY_WORDS - 1 };

static inline bool key_less(key a, key b) {
    for (int w = 0; w < LAST_WORD; w++)
        if (a.word[w] != b.word[w]) return a.word[w] < b.word[w];
    return a.word[LAST_WORD] < b.word[LAST_WORD];
}

/* No cofacet is zero, since the first edge is the last of no triangle. */
static inline bool is_unset(key it) { return !key_less((key){{0}}, it); }

static inline int32_t rank_of(const key_layout *layout, key it) {
    return (int32_t)(it.word[0] >> layout->rank_shift);
}

static inline uint64_t coefficient_of(const key_layout *layout, key it) {
    return layout->coefficient_mask ? it.word[LAST_WORD] & layout->coefficient_mask : 1;
}

static inline key with_coefficient(const key_layout *layout, key it, uint64_t coefficient) {
    it.word[LAST_WORD] ^= (it.word[LAST_WORD] ^ coefficient) & layout->coefficient_mask;
    return it;
}

static inline bool same_simplex(const key_layout *layout, key a, key b) {
    uint64_t differences = (a.word[LAST_WORD] ^ b.word[LAST_WORD]) & ~layout->coefficient_mask;
    for (int w = 0; w < LAST_WORD; w++) differences |= a.word[w] ^ b.word[w];
    return !differences;
}

/* Its high bits are the well mixed ones. */
static inline uint64_t hash_key(key it) {
    uint64_t hash = 0;
    for (int w = 0; w < KEY_WORDS; w++)
        hash = (hash ^ hash >> 29 ^ it.word[w] ^ it.word[w] >> 32) * 0x9E3779B97F4A7C15U;
    return hash;
}

static inline key make_key(const key_layout *layout, int32_t rank, const int32_t *others,
                           int32_t count, uint64_t coefficient) {
    key it;
    pack_key(layout, KEY_WORDS, rank, others, count, coefficient, it.word);
    return it;
}

static inline void read_others(const key_layout *layout, key it, int32_t count, int32_t *others) {
    for (int32_t k = 0; k < count; k++)
        others[k] = (int32_t)(it.word[KEY_WORDS > 1 ? layout->word[k] : 0] >> layout->shift[k] &
                              layout->vertex_mask);
}

static inline int compare_keys(const void *a, const void *b) {
    return key_less(*(const key *)b, *(const key *)a) - key_less(*(const key *)a, *(const key *)b);
}

/* A sum of keys that gives up its terms in order. Nothing is added below the latest term taken, so
 * ranks can wait unsorted, by the highest bit in which they differ from its rank. Those of that
 * very rank are in a binary heap. A failed allocation loses a key, and exhausts the budget. */
typedef struct queue {
    key_layout layout;
    isobit_budget *budget;
    uint64_t modulus;
    int32_t rank;
    uint32_t occupied;
    isobit_list heap, waiting[31];
} queue;

static inline void clear_queue(queue *it, int32_t rank) {
    for (; it->occupied; it->occupied &= it->occupied - 1)
        it->waiting[__builtin_ctz(it->occupied)].count = 0;
    it->heap.count = 0;
    it->rank = rank;
}

static inline void release_queue(queue *it, isobit_budget *budget) {
    isobit_release(budget, &it->heap);
    for (int bit = 0; bit < 31; bit++) isobit_release(budget, &it->waiting[bit]);
}

static inline void rise(key *heap, int64_t hole, key added) {
    for (; hole && key_less(added, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = added;
}

static inline void enqueue(queue *it, key added) {
    uint32_t differences = (uint32_t)(rank_of(&it->layout, added) ^ it->rank);
    if (differences) {
        int bit = 31 - __builtin_clz(differences);
        key *place = isobit_extend(it->budget, &it->waiting[bit], 1, sizeof added);
        if (!place) return;
        *place = added;
        it->occupied |= 1U << bit;
    } else if (isobit_extend(it->budget, &it->heap, 1, sizeof added)) {
        rise(it->heap.items, it->heap.count - 1, added);
    }
}

static inline key take_top(isobit_list *list) {
    key *heap = list->items, top = heap[0];
    int64_t count = --list->count, hole = 0;
    for (int64_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
        child += key_less(heap[child + 1], heap[child]);
        heap[hole] = heap[child];
    }
    rise(heap, hole, heap[count]);
    return top;
}

static inline void move_to_next_rank(queue *it) {
    isobit_list *nearest = &it->waiting[__builtin_ctz(it->occupied)];
    const key *keys = nearest->items;
    int64_t count = nearest->count;
    uint64_t lowest = UINT64_MAX;
    for (int64_t i = 0; i < count; i++)
        lowest = keys[i].word[0] < lowest ? keys[i].word[0] : lowest;
    it->rank = (int32_t)(lowest >> it->layout.rank_shift);
    it->occupied &= it->occupied - 1;
    nearest->count = 0;
    for (int64_t i = 0; i < count; i++) enqueue(it, keys[i]);
}

/* Takes the first term that does not cancel. False if there is none. */
static inline bool dequeue(queue *it, key *first) {
    while (it->heap.count || it->occupied) {
        if (!it->heap.count) {
            move_to_next_rank(it);
            continue;
        }
        key top = take_top(&it->heap);
        uint64_t sum = coefficient_of(&it->layout, top);
        while (it->heap.count && same_simplex(&it->layout, top, *(const key *)it->heap.items)) {
            sum += coefficient_of(&it->layout, take_top(&it->heap));
            sum -= sum >= it->modulus ? it->modulus : 0;
        }
        if (!sum) continue;
        *first = with_coefficient(&it->layout, top, sum);
        return true;
    }
    return false;
}

#endif
