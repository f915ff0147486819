/* Each thread's plans, by the signatures of the calls that they serve. */
#ifndef ISOBIT_TORCH_PLAN_CACHE_H
#define ISOBIT_TORCH_PLAN_CACHE_H

#include <stdint.h>

enum { MOST_SIGNATURE_WORDS = 256 };

typedef struct signature {
    int64_t length; /* past the most if it did not fit */
    uint64_t hash;
    int64_t words[MOST_SIGNATURE_WORDS];
} signature;

static inline void append(signature *key, int64_t word) {
    if (key->length < MOST_SIGNATURE_WORDS) key->words[key->length] = word;
    key->length++;
    key->hash = (key->hash << 7 | key->hash >> 57) + (uint64_t)word;
}

/* NULL if there is none. It lasts until this thread next keeps a plan. */
const int64_t *find_plan(const signature *key);

/* Copies a plan for a signature that has none. A full cache is emptied first. */
void keep_plan(const signature *key, const int64_t *plan, int64_t words);

#endif
