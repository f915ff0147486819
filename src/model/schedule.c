/* Chooses a batch, oldest request first. A request that runs out of pages takes those of the
 * newest, which later computes them again; so the oldest always finishes. */
#include "model/engine.h"

void isobit_evict(isobit_engine *engine, sequence *it) {
    isobit_release_pages(&engine->cache, &it->table);
    it->computed = 0;
}

static int64_t pages_lacking(const sequence *it, int64_t positions) {
    return isobit_divide_up(positions, PAGE_POSITIONS) - it->table.count;
}

/* Takes pages from the cache, up to the first position whose logits are needed. A request with none
 * of its own starts only if all its tokens fit, with a page to spare for each that is running. */
static bool admit(isobit_engine *engine, sequence *it, int64_t end) {
    const int64_t before = it->table.count;
    isobit_adopt_pages(&engine->cache, &it->table, it->tokens, it->next_output);
    if (before == 0 && engine->pass.chunk_count &&
        pages_lacking(it, end) + engine->pass.chunk_count >
            isobit_available_pages(&engine->cache)) {
        isobit_evict(engine, it);
        return false;
    }
    int64_t reused = (it->table.count - before) * PAGE_POSITIONS;
    it->computed += reused;
    engine->info.reused_tokens += reused;
    if (!it->started) it->cached_tokens = reused;
    it->started = true;
    return true;
}

/* Returns how far its pages reach, up to `end`. */
static int64_t find_pages(isobit_engine *engine, sequence *it, int64_t end) {
    sequence *victim = engine->newest;
    while (pages_lacking(it, end) > 0) {
        for (; !isobit_available_pages(&engine->cache) && victim != it; victim = victim->older) {
            engine->info.evictions += victim->table.count > 0;
            isobit_evict(engine, victim);
        }
        if (!isobit_available_pages(&engine->cache)) break;
        isobit_add_page(&engine->cache, &it->table);
    }
    return isobit_min(end, it->table.count * PAGE_POSITIONS);
}

/* Pages are published before they are computed, so that requests in one batch share them too.
 * Returns whether newer requests may follow. */
static bool add_chunk(isobit_engine *engine, sequence *it) {
    const int64_t known = isobit_min(it->length, it->end_output);
    if (!admit(engine, it, known)) return false;
    const int64_t wanted =
        isobit_min(known, it->computed + engine->info.batch_tokens - engine->pass.rows);
    const int64_t end = find_pages(engine, it, wanted);
    if (end == it->computed) return false;
    isobit_publish_pages(&engine->cache, &it->table, it->tokens, end);
    isobit_add_chunk(&engine->pass, it->tokens, it->computed, end,
                     isobit_max(0, end - it->next_output), it->table.pages);
    for (int64_t position = it->next_output; position < end; position++)
        engine->outputs[engine->output_count++] = (batch_output){.owner = it, .position = position};
    it->computed = end;
    it->in_batch = true;
    return end == wanted;
}

void isobit_schedule(isobit_engine *engine) {
    const int64_t room = engine->info.batch_tokens;
    engine->pass.rows = engine->pass.chunk_count = engine->batch_count = engine->output_count = 0;
    bool open = true;
    for (sequence *it = engine->oldest; it && open; it = it->newer) {
        if (it->next_output < it->end_output)
            open = add_chunk(engine, it);
        else
            it->in_batch = true;
        if (it->in_batch) engine->batch[engine->batch_count++] = it;
        open = open && engine->pass.rows < room && engine->batch_count < room;
    }
}
