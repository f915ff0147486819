/* What the files of one variant of attention share. The heads that read one head of keys, at
 * successive positions, are the rows of register tiles, so each key is loaded once for all. */
#ifndef ISOBIT_SIMD_ATTENTION_H
#define ISOBIT_SIMD_ATTENTION_H

#include "attention/attention.h"
#include "numerics/vector/vector.h"

#define TILE_QUERIES 6
#define WEIGHT_STEP 32 /* scores that are weighed side by side */

/* The step between a tile's rows of queries, scores or sums. A block's scores start and end
 * anywhere in a page, and are padded to whole steps. */
#define TILE_STEP (BLOCK_KEYS + PAGE_POSITIONS + WEIGHT_STEP + 16)

/* A row's result over some keys: its sums in whole strips, and then its peak and its total. */
static inline int64_t peak_index(int64_t head_size) {
    return isobit_round_up(head_size, PAGE_POSITIONS);
}
static inline int64_t partial_length(int64_t head_size) { return peak_index(head_size) + 16; }

/* One head's part of a sequence's pages, up to the page `last`. */
typedef struct head_pages {
    char *const *pages;
    int64_t offset, last;
} head_pages;

/* Rows whose block starts at the same key. They see `counts` of its keys, in rising order. */
typedef struct query_tile {
    const isobit_attention_call *call;
    head_pages keys;
    int64_t rows, begin, counts[TILE_QUERIES];
    const float *q; /* scaled */
    float *scores, *partials;
    /* If `fetches`, the block's values are fetched while it is scored, and the keys of `next` from
     * the page `next_page` on while the values are summed. */
    bool fetches;
    head_pages next;
    int64_t next_page;
} query_tile;

#define attend_tile VARIANT(isobit_attend_tile)
#define weigh_scores VARIANT(isobit_weigh_scores)
#define append_to_pages VARIANT(isobit_append_to_pages)

void attend_tile(const query_tile *tile);

/* Replaces the scores by their weights, and sets each row's peak and total. */
void weigh_scores(const query_tile *tile);

/* Appends a sequence's keys and values of one head. */
void append_to_pages(const isobit_attention_call *call, const isobit_attention_sequence *sequence,
                     int64_t kv_head);

#endif
