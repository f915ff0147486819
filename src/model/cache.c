#include "model/cache.h"

#include <stdlib.h>
#include <string.h>

#include "model/digest.h"
#include "runtime/check.h"
#include "runtime/system.h"

#define TOKEN_BYTES sizeof(int32_t[PAGE_POSITIONS])

isobit_status isobit_start_cache(page_cache *cache, int64_t count, isobit_slabs slabs) {
    int64_t bytes = 0;
    *cache = (page_cache){.count = count, .slabs = slabs};
    cache->idle.older = cache->idle.newer = &cache->idle;
    isobit_status status = isobit_count_elements(
        "the cache", (int64_t[]){isobit_divide_up(count, SLAB_PAGES), slabs.slab_bytes}, 2, &bytes);
    if (status) return status;
    cache->memory = isobit_allocate(bytes);
    cache->pages = calloc((size_t)count, sizeof *cache->pages);
    cache->buckets = calloc((size_t)count, sizeof(cache_page *));
    if (cache->memory && cache->pages && cache->buckets) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY,
                       "no memory for a cache of %" PRId64 " tokens, which is %" PRId64 " bytes",
                       count * PAGE_POSITIONS, bytes);
}

void isobit_end_cache(page_cache *cache) {
    free(cache->memory);
    free(cache->pages);
    free(cache->buckets);
}

/* The link to the page with this content, or the null one that ends its bucket. */
static cache_page **find_link(const page_cache *cache, prefix_id before, const int32_t *tokens) {
    uint64_t digest = isobit_extend_digest(before, tokens, TOKEN_BYTES);
    cache_page **link = &cache->buckets[digest % (uint64_t)cache->count];
    while (*link &&
           ((*link)->before != before || memcmp((*link)->tokens, tokens, TOKEN_BYTES) != 0))
        link = &(*link)->next_in_bucket;
    return link;
}

static void withdraw(page_cache *cache, cache_page *page) {
    if (page->prefix) *find_link(cache, page->before, page->tokens) = page->next_in_bucket;
    page->prefix = 0;
}

static void hold(page_cache *cache, page_table *table, cache_page *page) {
    if (page->holders++ == 0) {
        if (page->older) page->older->newer = page->newer, page->newer->older = page->older;
        cache->held++;
    }
    table->pages[table->count++] =
        cache->memory + isobit_page_offset(cache->slabs, page - cache->pages);
}

static cache_page *page_at(const page_cache *cache, const char *address) {
    int64_t offset = address - cache->memory, slab_bytes = cache->slabs.slab_bytes;
    return &cache->pages[offset / slab_bytes * SLAB_PAGES +
                         offset % slab_bytes / cache->slabs.slot_bytes];
}

/* One with nothing worth keeping goes first, and then one that was never touched. */
void isobit_add_page(page_cache *cache, page_table *table) {
    cache_page *page = cache->idle.newer;
    if ((page == &cache->idle || page->prefix) && cache->touched < cache->count)
        page = &cache->pages[cache->touched++];
    withdraw(cache, page);
    hold(cache, table, page);
}

void isobit_adopt_pages(page_cache *cache, page_table *table, const int32_t *tokens,
                        int64_t length) {
    while (table->full == table->count && table->count < length / PAGE_POSITIONS) {
        cache_page *page = *find_link(cache, table->prefix, tokens + table->full * PAGE_POSITIONS);
        if (!page) return;
        hold(cache, table, page);
        table->full++, table->prefix = page->prefix;
    }
}

/* A page whose content is published already stays private. */
void isobit_publish_pages(page_cache *cache, page_table *table, const int32_t *tokens,
                          int64_t length) {
    for (; table->full < length / PAGE_POSITIONS; table->full++) {
        const int32_t *own = tokens + table->full * PAGE_POSITIONS;
        cache_page **link = find_link(cache, table->prefix, own);
        if (!*link) {
            cache_page *page = *link = page_at(cache, table->pages[table->full]);
            page->before = table->prefix, page->prefix = ++cache->prefixes;
            page->next_in_bucket = NULL;
            memcpy(page->tokens, own, TOKEN_BYTES);
        }
        table->prefix = (*link)->prefix;
    }
}

/* The last goes first, so that a page outlasts those that are found through it. */
void isobit_release_pages(page_cache *cache, page_table *table) {
    while (table->count) {
        cache_page *page = page_at(cache, table->pages[--table->count]);
        if (--page->holders) continue;
        page->older = page->prefix ? cache->idle.older : &cache->idle;
        page->newer = page->older->newer;
        page->older->newer = page->newer->older = page;
        cache->held--;
    }
    table->full = 0, table->prefix = 0;
}

void isobit_forget_pages(page_cache *cache) {
    for (int64_t i = 0; i < cache->touched; i++) withdraw(cache, &cache->pages[i]);
}
