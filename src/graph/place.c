/* Places a plan's values in one block of memory. */
#include <stdlib.h>

#include "graph/plan.h"

#define MOST_HOLES 256 /* beyond them, the smallest is given up, so that placing stays linear */
#define MOST_BYTES (INT64_C(1) << 56)

typedef struct hole {
    int64_t offset, bytes;
} hole;

typedef struct arena {
    hole holes[MOST_HOLES + 1];
    int64_t count, bytes;
} arena;

static int64_t room_for(const program *it, int64_t value) {
    return isobit_round_up(bytes_of(it, value), ISOBIT_CACHE_LINE);
}

/* The smallest hole that is large enough; else the end, with a hole that touches it. */
static int64_t take(arena *space, int64_t bytes) {
    hole *best = NULL, *last = NULL;
    for (hole *it = space->holes; it < space->holes + space->count; it++) {
        if (it->bytes >= bytes && (!best || it->bytes < best->bytes)) best = it;
        if (it->offset + it->bytes == space->bytes) last = it;
    }
    if (!best) best = last;
    int64_t offset = best ? best->offset : space->bytes;
    space->bytes = isobit_min(isobit_max(space->bytes, offset + bytes), MOST_BYTES);
    if (best) best->offset += bytes, best->bytes -= bytes;
    if (best && best->bytes <= 0) *best = space->holes[--space->count];
    return offset;
}

static void give(arena *space, hole freed) {
    if (freed.bytes == 0) return;
    for (int64_t i = space->count - 1; i >= 0; i--) {
        hole it = space->holes[i];
        if (it.offset + it.bytes != freed.offset && freed.offset + freed.bytes != it.offset)
            continue;
        freed = (hole){isobit_min(it.offset, freed.offset), it.bytes + freed.bytes};
        space->holes[i] = space->holes[--space->count];
    }
    space->holes[space->count++] = freed;
    if (space->count <= MOST_HOLES) return;
    hole *smallest = space->holes;
    for (hole *it = smallest; it < space->holes + space->count; it++)
        smallest = it->bytes < smallest->bytes ? it : smallest;
    *smallest = space->holes[--space->count];
}

enum { UNPLACED = 0, OUTPUT = -1 };

static void give_if_last(const isobit_plan *plan, arena *space, int64_t *last, int64_t value,
                         int64_t step_number) {
    int64_t home = plan->home[value];
    if (last[home] != step_number || !plan->member_of[home]) return;
    give(space, (hole){plan->offset[home], room_for(&plan->program, home)});
    last[home] = UNPLACED;
}

/* An output is computed where the caller wants it, or in its spare, which follow the buffers. */
isobit_status isobit_place_values(isobit_plan *plan) {
    const program *it = &plan->program;
    int64_t *last = calloc((size_t)it->count, sizeof *last); /* the step that needs each, from 1 */
    if (!last) return NO_MEMORY_FOR_PLAN;
    for (int64_t i = 0; i < plan->step_count; i++) {
        const plan_step *own = &plan->steps[i];
        for (int64_t k = 0; k < own->write_count; k++) last[own->writes[k]] = i + 1;
        for (int64_t k = 0; k < own->read_count; k++) last[plan->home[own->reads[k]]] = i + 1;
    }
    for (int64_t i = 0; i < it->output_count; i++) last[plan->home[it->outputs[i]]] = OUTPUT;

    arena space = {.count = 0};
    for (int64_t i = 0; i < plan->step_count; i++) {
        const plan_step *own = &plan->steps[i];
        for (int64_t k = 0; k < own->write_count; k++)
            plan->offset[own->writes[k]] =
                last[own->writes[k]] == OUTPUT ? 0 : take(&space, room_for(it, own->writes[k]));
        for (int64_t k = 0; k < own->read_count; k++)
            give_if_last(plan, &space, last, own->reads[k], i + 1);
        for (int64_t k = 0; k < own->write_count; k++)
            give_if_last(plan, &space, last, own->writes[k], i + 1);
    }
    free(last);
    plan->all_bytes = plan->buffer_bytes = space.bytes;
    for (int64_t i = 0; i < it->output_count && plan->all_bytes < MOST_BYTES; i++) {
        plan->spares[i] = plan->all_bytes;
        plan->all_bytes += room_for(it, it->outputs[i]);
    }
    return plan->all_bytes < MOST_BYTES
               ? ISOBIT_OK
               : ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the plan needs more than 2^56 bytes");
}
