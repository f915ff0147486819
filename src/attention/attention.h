/* A checked attention, as backends receive it: each sequence appends keys and values to its pages,
 * and then its queries read the pages. All appending comes before any reading, so sequences may
 * share a page that one of them fills in the same call. */
#ifndef ISOBIT_ATTENTION_ATTENTION_H
#define ISOBIT_ATTENTION_ATTENTION_H

#include <isobit/attention.h>

#include "runtime/context.h"
#include "runtime/sizes.h"

/* A query takes the keys that it sees in blocks of this many, counted from the first of them. */
#define BLOCK_KEYS INT64_C(256)

/* A page has this many positions. A head's keys are [element][position], and its values are
 * [strip][position][element of the strip], where a strip has as many elements as a page has
 * positions. So both products of attention read lines of the same length, in order. */
#define PAGE_POSITIONS INT64_C(32)

/* Pages are interleaved in slabs: each head in turn has the keys of all of a slab's pages, and then
 * their values. Successive pages then make streams that are long enough for a CPU's prefetcher. */
#define SLAB_PAGES INT64_C(8)

/* The room for one head's keys in one page, and for its values. */
static inline int64_t isobit_slot_elements(int64_t head_size) {
    return isobit_round_up(head_size, PAGE_POSITIONS) * PAGE_POSITIONS;
}

static inline int64_t isobit_key_index(int64_t position, int64_t element) {
    return element * PAGE_POSITIONS + position % PAGE_POSITIONS;
}

static inline int64_t isobit_value_index(int64_t head_size, int64_t position, int64_t element) {
    int64_t in_strip = element % PAGE_POSITIONS;
    return SLAB_PAGES * isobit_slot_elements(head_size) +
           (element - in_strip + position % PAGE_POSITIONS) * PAGE_POSITIONS + in_strip;
}

/* From a head to the next. */
static inline int64_t isobit_head_bytes(isobit_precision type, int64_t head_size) {
    return 2 * SLAB_PAGES * isobit_slot_elements(head_size) * isobit_element_size(type);
}

typedef struct isobit_slabs {
    int64_t slot_bytes, slab_bytes;
} isobit_slabs;

static inline isobit_slabs isobit_slabs_of(isobit_precision type, int64_t head_size,
                                           int64_t heads) {
    int64_t head_bytes = isobit_head_bytes(type, head_size);
    return (isobit_slabs){head_bytes / (2 * SLAB_PAGES), heads * head_bytes};
}

static inline int64_t isobit_slabs_bytes(isobit_slabs it, int64_t pages) {
    return isobit_divide_up(pages, SLAB_PAGES) * it.slab_bytes;
}

static inline int64_t isobit_page_offset(isobit_slabs it, int64_t page) {
    return page / SLAB_PAGES * it.slab_bytes + page % SLAB_PAGES * it.slot_bytes;
}

/* Its queries, and the keys and values that it appends, are the last of `length` positions. */
typedef struct isobit_attention_sequence {
    int64_t length, queries, appended;
    const float *q;
    const char *k, *v;
    float *y;
    char *const *pages; /* position p is in page p / PAGE_POSITIONS */
} isobit_attention_sequence;

typedef struct isobit_attention_call {
    const isobit_attention_sequence *sequences;
    int64_t count, heads, kv_heads, head_size, window;
    bool causal;
    float scale;
    isobit_precision given_type, page_type; /* f32 may be given for f16 pages, and is rounded */
    int64_t first_head; /* of a page's heads, the one that stands for the call's first */
    isobit_head_steps q_steps, k_steps, v_steps, y_steps; /* `batch` is not used */
} isobit_attention_call;

static inline char *isobit_head_page(const isobit_attention_call *call,
                                     const isobit_attention_sequence *sequence, int64_t kv_head,
                                     int64_t position) {
    return sequence->pages[position / PAGE_POSITIONS] +
           (call->first_head + kv_head) * isobit_head_bytes(call->page_type, call->head_size);
}

/* The positions that a query sees. */
typedef struct isobit_seen_keys {
    int64_t begin, end;
} isobit_seen_keys;

static inline isobit_seen_keys isobit_keys_seen_by(const isobit_attention_call *call,
                                                   const isobit_attention_sequence *sequence,
                                                   int64_t query) {
    int64_t end =
        call->causal ? sequence->length - sequence->queries + query + 1 : sequence->length;
    return (isobit_seen_keys){call->window ? isobit_max(0, end - call->window) : 0, end};
}

/* In multiply-adds. */
double isobit_attention_work(const isobit_attention_call *call);

/* As isobit_dispatch_child. */
isobit_status isobit_attention_child(isobit_parent parent, const isobit_attention_call *call);

#endif
