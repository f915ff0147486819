/* Shares attention among threads. A unit is some rows of one sequence that read one head of keys.
 * With too few units, as in decoding one long sequence, tasks take ranges of a unit's blocks, and a
 * second round merges their results in order. */
#include "backends/simd/attention/attention.h"

#include <string.h>

#include "backends/simd/attention/vectors.h"
#include "backends/simd/kernels.h"
#include "runtime/scratch.h"

enum { UNIT_ROWS = 8 * TILE_QUERIES, WORK_PER_THREAD = 60000, APPENDED_PER_THREAD = 1024 };
#define MOST_PARTIAL_BYTES (8 * ISOBIT_MIB)

typedef struct plan {
    const isobit_attention_call *call;
    int64_t group;        /* query heads to a head of keys */
    int64_t *first_units; /* of each sequence, and then their number */
    int64_t most_rows, most_blocks;
    int64_t splits;  /* tasks to a unit */
    float *partials; /* if units are split: [unit][block][row] */
} plan;

/* Row r of a sequence is member r % group of the query r / group. */
typedef struct unit {
    const isobit_attention_sequence *sequence;
    int64_t kv_head, first_row, rows, blocks;
    isobit_seen_keys seen[UNIT_ROWS];
} unit;

typedef struct scratch {
    float q[UNIT_ROWS * TILE_STEP], merged[UNIT_ROWS * TILE_STEP];
    float scores[TILE_QUERIES * TILE_STEP], block[TILE_QUERIES * TILE_STEP];
} scratch;

static int64_t count_blocks(isobit_seen_keys seen) {
    return isobit_divide_up(seen.end - seen.begin, BLOCK_KEYS);
}

/* A head's later rows come first, since they see more keys. */
static void find_unit(const plan *all, int64_t index, unit *it) {
    int64_t low = 0, high = all->call->count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(all->first_units[middle] <= index ? &low : &high) = middle;
    }
    it->sequence = &all->call->sequences[low];
    int64_t rows = it->sequence->queries * all->group, chunks = isobit_divide_up(rows, UNIT_ROWS);
    index -= all->first_units[low];
    it->kv_head = index / chunks;
    it->first_row = (chunks - 1 - index % chunks) * UNIT_ROWS;
    it->rows = isobit_min(UNIT_ROWS, rows - it->first_row);
    for (int64_t r = 0; r < it->rows; r++)
        it->seen[r] =
            isobit_keys_seen_by(all->call, it->sequence, (it->first_row + r) / all->group);
    it->blocks = count_blocks(
        isobit_keys_seen_by(all->call, it->sequence, (it->first_row + it->rows - 1) / all->group));
}

static int64_t row_offset(const plan *all, const unit *it, int64_t r, isobit_head_steps steps) {
    int64_t row = it->first_row + r;
    return row / all->group * steps.position +
           (it->kv_head * all->group + row % all->group) * steps.head;
}

static void scale_queries(const plan *all, const unit *it, float *to) {
    const vec scale = vsplat(all->call->scale);
    for (int64_t r = 0; r < it->rows; r++, to += TILE_STEP) {
        const real *q = it->sequence->q + row_offset(all, it, r, all->call->q_steps);
        for (int64_t e = 0, left = all->call->head_size; left > 0; e += LANES, left -= LANES)
            vstore(to + e, load_some(q + e, left) * scale);
    }
}

static void merge(float *merged, const float *block, int64_t head_size) {
    const int64_t peak_at = peak_index(head_size), total_at = peak_at + 1;
    vec old_peak = vsplat(merged[peak_at]), own_peak = vsplat(block[peak_at]);
    vec peak = vgreater(own_peak, old_peak);
    vec earlier = softmax_weight(old_peak - peak), later = softmax_weight(own_peak - peak);
    merged[peak_at] = peak[0];
    merged[total_at] = real_fma(block[total_at], later[0], merged[total_at] * earlier[0]);
    for (int64_t e = 0; e < head_size; e += LANES)
        vstore(merged + e, vfma(vload(block + e), later, vload(merged + e) * earlier));
}

static void deliver(const plan *all, const unit *it, int64_t r, const float *merged) {
    real *y = it->sequence->y + row_offset(all, it, r, all->call->y_steps);
    const vec total = vsplat(merged[peak_index(all->call->head_size) + 1]);
    for (int64_t e = 0, left = all->call->head_size; left > 0; e += LANES, left -= LANES)
        store_some(y + e, vload(merged + e) / total, left);
}

static float *stored_partial(const plan *all, int64_t index, int64_t block, int64_t r) {
    return all->partials + ((index * all->most_blocks + block) * all->most_rows + r) *
                               partial_length(all->call->head_size);
}

static head_pages pages_of(const isobit_attention_call *call, const unit *it, int64_t kv_head) {
    return (head_pages){it->sequence->pages,
                        (call->first_head + kv_head) *
                            isobit_head_bytes(call->page_type, call->head_size),
                        (it->sequence->length - 1) / PAGE_POSITIONS};
}

/* Takes the rows from r on that see the block, and start where r does; possibly none. */
static void fill_tile(query_tile *tile, const unit *it, int64_t r, int64_t block) {
    int64_t left = it->rows - r;
    int64_t most = isobit_divide_up(left, isobit_divide_up(left, TILE_QUERIES));
    const isobit_seen_keys *seen = it->seen + r;
    tile->begin = seen->begin + block * BLOCK_KEYS;
    for (tile->rows = 0; tile->rows < most; tile->rows++) {
        int64_t count = isobit_min(BLOCK_KEYS, seen[tile->rows].end - tile->begin);
        if (seen[tile->rows].begin != seen->begin || count <= 0) return;
        tile->counts[tile->rows] = count;
    }
}

static void attend_block(const plan *all, int64_t index, const unit *it, int64_t block,
                         scratch *own) {
    const isobit_attention_call *call = all->call;
    const bool is_last = block + 1 == it->blocks, in_place = !all->partials && block == 0;
    query_tile tile = {.call = call,
                       .keys = pages_of(call, it, it->kv_head),
                       .scores = own->scores,
                       .fetches = true,
                       .next = pages_of(call, it, it->kv_head + is_last),
                       .next_page = (it->seen[0].begin + (is_last ? 0 : block + 1) * BLOCK_KEYS) /
                                    PAGE_POSITIONS};
    for (int64_t r = 0; r < it->rows; r += isobit_max(1, tile.rows)) {
        fill_tile(&tile, it, r, block);
        if (!tile.rows) continue;
        tile.q = own->q + r * TILE_STEP;
        tile.partials = in_place ? own->merged + r * TILE_STEP : own->block;
        attend_tile(&tile);
        tile.fetches = false;
        for (int64_t i = 0; !in_place && i < tile.rows; i++) {
            if (all->partials)
                memcpy(stored_partial(all, index, block, r + i), own->block + i * TILE_STEP,
                       (size_t)partial_length(call->head_size) * sizeof(float));
            else
                merge(own->merged + (r + i) * TILE_STEP, own->block + i * TILE_STEP,
                      call->head_size);
        }
    }
}

static void attend(const void *job, int64_t task, isobit_worker *worker) {
    const plan *all = job;
    const int64_t index = task / all->splits, split = task % all->splits;
    scratch *own = worker->scratch;
    unit it;
    find_unit(all, index, &it);
    scale_queries(all, &it, own->q);
    const int64_t end = (split + 1) * it.blocks / all->splits;
    for (int64_t block = split * it.blocks / all->splits; block < end; block++) {
        attend_block(all, index, &it, block, own);
        isobit_seen_keys middle = it.seen[it.rows / 2];
        int64_t keys = isobit_clamp(middle.end - middle.begin - block * BLOCK_KEYS, 0, BLOCK_KEYS);
        if (!isobit_advance(worker, 2 * it.rows * keys * all->call->head_size)) return;
    }
    for (int64_t r = 0; !all->partials && r < it.rows; r++)
        deliver(all, &it, r, own->merged + r * TILE_STEP);
}

static void merge_unit(const void *job, int64_t index, isobit_worker *worker) {
    (void)worker;
    const plan *all = job;
    unit it;
    find_unit(all, index, &it);
    for (int64_t r = 0; r < it.rows; r++) {
        float *merged = stored_partial(all, index, 0, r);
        for (int64_t block = 1; block < count_blocks(it.seen[r]); block++)
            merge(merged, stored_partial(all, index, block, r), all->call->head_size);
        deliver(all, &it, r, merged);
    }
}

static void append(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const isobit_attention_call *call = job;
    append_to_pages(call, &call->sequences[task / call->kv_heads], task % call->kv_heads);
}

/* Returns the number of elements to append. */
static double count_units(plan *all) {
    const isobit_attention_call *call = all->call;
    double appended = 0;
    all->first_units[0] = 0;
    for (int64_t i = 0; i < call->count; i++) {
        const isobit_attention_sequence *it = &call->sequences[i];
        int64_t rows = it->queries * all->group;
        int64_t blocks = rows ? count_blocks(isobit_keys_seen_by(call, it, it->queries - 1)) : 0;
        all->first_units[i + 1] =
            all->first_units[i] + call->kv_heads * isobit_divide_up(rows, UNIT_ROWS);
        all->most_rows = isobit_max(all->most_rows, isobit_min(rows, UNIT_ROWS));
        all->most_blocks = isobit_max(all->most_blocks, blocks);
        appended += (double)(it->appended * call->kv_heads * call->head_size);
    }
    return appended;
}

/* Without the memory for it, units stay whole. */
static void split_units(plan *all, int64_t units, int64_t threads) {
    int64_t splits = isobit_min(all->most_blocks, isobit_divide_up(3 * threads, units));
    if (threads == 1 || splits == 1) return;
    int64_t bytes = units * all->most_blocks * all->most_rows *
                    partial_length(all->call->head_size) * (int64_t)sizeof(float);
    if (bytes <= MOST_PARTIAL_BYTES) all->partials = isobit_scratch_take(bytes);
    if (all->partials) all->splits = splits;
}

isobit_status VARIANT(isobit_simd_attention)(const void *given, isobit_context *context) {
    const isobit_attention_call *call = given;
    scratch *own = isobit_scratch_take((int64_t)sizeof *own + (call->count + 1) * 8);
    if (!own) return ISOBIT_ERROR_MEMORY;
    plan all = {call, call->heads / call->kv_heads, (int64_t *)(own + 1), .splits = 1};
    double appended = count_units(&all);
    context->scratch = own;
    context->total_work = isobit_attention_work(call);
    int64_t units = all.first_units[call->count];
    int64_t threads = isobit_useful_threads(context, context->total_work, WORK_PER_THREAD);
    if (units) split_units(&all, units, threads);

    isobit_run_tasks(context, append, call, call->count * call->kv_heads,
                     isobit_useful_threads(context, appended, APPENDED_PER_THREAD), 0);
    isobit_run_tasks(context, attend, &all, units * all.splits, threads, sizeof *own);
    if (all.partials) {
        isobit_run_tasks(context, merge_unit, &all, units,
                         isobit_useful_threads(context, context->total_work / (double)BLOCK_KEYS,
                                               WORK_PER_THREAD / 4.0),
                         0);
        isobit_scratch_give(all.partials);
    }
    isobit_scratch_give(own);
    return isobit_stopped(context);
}
