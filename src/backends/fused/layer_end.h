/* The chain that ends most layers of a network, in one loop:
 *   minimum(maximum((source - mean) * scale + bias + addend, floor), -negated_ceiling)
 * Any step may be absent. The source and the addend vary along their rows, and the rest do not. */
#ifndef ISOBIT_FUSED_LAYER_END_H
#define ISOBIT_FUSED_LAYER_END_H

#include "backends/fused/fused.h"
#include "maps/range.h"

INLINE void end_row(bool adds, const real *const from[LAYER_PARTS], int64_t count, real *y) {
    const real *source = from[SOURCE], *addend = from[ADDEND];
    const vec mean = vsplat(*from[MEAN]), scale = vsplat(*from[SCALE]), bias = vsplat(*from[BIAS]),
              lowest = vsplat(*from[FLOOR]), highest = vsplat(-*from[NEGATED_CEILING]);
    /* vgreater gives its second operand for a NaN, and for -0 against a floor of +0. */
    const vec zero = vsplat(*from[FLOOR] == 0 ? *from[FLOOR] : (real)-0.0);
    for (int64_t i = 0; i < count; i += LANES) {
        vec v = (load_some(source + i, count - i) - mean) * scale + bias;
        if (adds) v = v + load_some(addend + i, count - i);
        store_some(y + i, vcanonical(vlesser(highest, vgreater(lowest, v) + zero)), count - i);
    }
}

/* Returns where it stopped: `end`, or a row whose bounds need the care of the general chain. */
static int64_t end_layer(const chain *it, void *const *at, real *y, int64_t begin, int64_t end) {
    static const real absent[LAYER_PARTS] = {
        [SCALE] = 1, [BIAS] = (real)-0.0, [FLOOR] = -INFINITY, [NEGATED_CEILING] = -INFINITY};
    const real *from[LAYER_PARTS];
    cursor cursors[LAYER_PARTS];
    int moving[LAYER_PARTS], moving_count = 0;
    for (int part = 0; part < LAYER_PARTS; part++) {
        const leaf *own = it->parts[part] == NO_LEAF ? NULL : &it->leaves[it->parts[part]];
        from[part] = own ? at[own->value] : &absent[part];
        if (own && (own->layout.rank > 1 || own->layout.steps[0]))
            cursors[part] = cursor_at(&own->layout, begin), moving[moving_count++] = part;
    }
    for (int64_t count = 0; begin < end; begin += count) {
        const int64_t passed = count;
        count = end - begin;
        for (int i = 0; i < moving_count; i++) {
            const leaf *own = &it->leaves[it->parts[moving[i]]];
            cursor *place = &cursors[moving[i]];
            place->index[0] += passed, place->offset += passed * own->layout.steps[0];
            if (place->index[0] == own->layout.sizes[0]) next_row(&own->layout, place);
            from[moving[i]] = (const real *)at[own->value] + place->offset;
            count = isobit_min(count, own->layout.sizes[0] - place->index[0]);
        }
        if (isnan(*from[FLOOR]) || isnan(*from[NEGATED_CEILING]) || *from[NEGATED_CEILING] == 0)
            break;
        if (it->parts[ADDEND] == NO_LEAF)
            end_row(false, from, count, y + begin);
        else
            end_row(true, from, count, y + begin);
    }
    return begin;
}

#endif
