#include "torch/plan_cache.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { SLOT_BITS = 13, SLOTS = 1 << SLOT_BITS, MOST_WORDS = 4 << 20 };

typedef struct entry {
    int64_t length;
    int64_t words[]; /* the signature, and then the plan */
} entry;

typedef struct cache {
    int64_t entries, words;
    entry *slots[SLOTS]; /* at most half are taken */
} cache;

static pthread_key_t own_cache;
static bool has_key;

static void empty(cache *it) {
    for (int i = 0; i < SLOTS; i++) free(it->slots[i]);
    memset(it, 0, sizeof *it);
}

static void destroy(void *it) { empty(it), free(it); }

__attribute__((constructor)) static void make_key(void) {
    has_key = pthread_key_create(&own_cache, destroy) == 0;
}

/* That of the signature's entry, or the free one where it belongs. */
static entry **slot_of(cache *it, const signature *key) {
    for (uint64_t i = key->hash * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS);; i++) {
        entry **slot = &it->slots[i % SLOTS];
        if (!*slot || ((*slot)->length == key->length &&
                       !memcmp((*slot)->words, key->words, key->length * sizeof(int64_t))))
            return slot;
    }
}

const int64_t *find_plan(const signature *key) {
    cache *it = has_key ? pthread_getspecific(own_cache) : NULL;
    const entry *found = it ? *slot_of(it, key) : NULL;
    return found ? found->words + found->length : NULL;
}

void keep_plan(const signature *key, const int64_t *plan, int64_t words) {
    if (!has_key) return;
    cache *it = pthread_getspecific(own_cache);
    if (!it && (!(it = calloc(1, sizeof *it)) || pthread_setspecific(own_cache, it))) {
        free(it);
        return;
    }
    if (it->entries == SLOTS / 2 || it->words > MOST_WORDS) empty(it);
    entry **slot = slot_of(it, key);
    if (*slot || !(*slot = malloc(sizeof **slot + (key->length + words) * sizeof(int64_t)))) return;
    (*slot)->length = key->length;
    memcpy((*slot)->words, key->words, key->length * sizeof(int64_t));
    memcpy((*slot)->words + key->length, plan, words * sizeof(int64_t));
    it->entries++, it->words += key->length + words;
}
