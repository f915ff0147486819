/* The pages of keys and values. A full page is published under its tokens and the page before it,
 * so a later sequence with the same start takes it instead of computing it. A published page that
 * nobody holds stays until its room is needed, the least recently used going first. */
#ifndef ISOBIT_MODEL_CACHE_H
#define ISOBIT_MODEL_CACHE_H

#include "attention/attention.h"

/* Stands for a sequence of whole pages of tokens, and is never used for another. 0 is the empty
 * one. */
typedef uint64_t prefix_id;

typedef struct cache_page {
    int64_t holders;
    prefix_id before, prefix; /* without it, and with it; the second is 0 unless it is published */
    int32_t tokens[PAGE_POSITIONS];
    struct cache_page *next_in_bucket, *older, *newer;
} cache_page;

typedef struct page_cache {
    isobit_slabs slabs;
    int64_t count;
    int64_t touched, held; /* pages */
    char *memory;
    cache_page *pages, **buckets;
    cache_page idle; /* the ends of the ring of pages that were touched, and are not held */
    prefix_id prefixes;
} page_cache;

/* The pages of one sequence. The first `full` of them are `prefix`. */
typedef struct page_table {
    char **pages;
    int64_t count, full;
    prefix_id prefix;
} page_table;

/* The cache must not move afterwards. End it whether or not this fails. */
isobit_status isobit_start_cache(page_cache *cache, int64_t count, isobit_slabs slabs);
void isobit_end_cache(page_cache *cache);

static inline int64_t isobit_available_pages(const page_cache *cache) {
    return cache->count - cache->held;
}

/* Adds a page, of which one must be available. */
void isobit_add_page(page_cache *cache, page_table *table);

/* Adds the published pages that match the first `length` tokens, if the table's own are all full.
 */
void isobit_adopt_pages(page_cache *cache, page_table *table, const int32_t *tokens,
                        int64_t length);

/* Publishes the pages that the first `length` tokens fill. */
void isobit_publish_pages(page_cache *cache, page_table *table, const int32_t *tokens,
                          int64_t length);

void isobit_release_pages(page_cache *cache, page_table *table);

/* Withdraws all published pages. */
void isobit_forget_pages(page_cache *cache);

#endif
