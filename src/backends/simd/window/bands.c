/* Cuts a call into bands, and makes their shifted copies. */
#include "backends/simd/window/pixels.h"

enum {
    BAND_PIXELS = 1024,
    BAND_BYTES = 384 << 10,
    UNIT_BYTES = 24 << 10,
    TARGET_BYTES = 256 << 10
};

/* The height that wastes the fewest lanes, and copies the fewest rows twice. */
static int64_t choose_band_rows(const banding *it, int64_t most) {
    const int64_t rows = it->down.places, width = it->across.places;
    int64_t best = most, least_cost = INT64_MAX;
    for (int64_t height = most; height > most / 2; height--) {
        int64_t cost = rows / height * isobit_divide_up(height * width, LANES) +
                       isobit_divide_up(rows % height * width, LANES);
        cost = 4 * cost + isobit_divide_up(rows, height);
        if (cost < least_cost) least_cost = cost, best = height;
    }
    return best;
}

void cut_bands(banding *it, int64_t threads) {
    const int64_t size = sizeof(real), width = it->across.places, rows = it->down.places;
    const int64_t reach = (it->down.taps - 1) * it->down.step,
                  wanted = threads > 1 ? 3 * threads : 1;
    it->phases = isobit_min(it->down.stride, reach + 1), it->extra_rows = reach / it->down.stride;
    const int64_t copies = it->across.taps * it->phases;
    int64_t pixels =
        isobit_min(BAND_BYTES / (it->sources * copies * size), TARGET_BYTES / (it->targets * size));
    pixels = isobit_min(pixels, rows * width / isobit_divide_up(wanted, it->members));
    pixels = isobit_clamp(pixels, 16 * LANES, BAND_PIXELS);
    it->band_rows = choose_band_rows(it, isobit_clamp(pixels / width, 1, rows));
    it->bands = isobit_divide_up(rows, it->band_rows);
    /* An odd number of lines spreads the copies over the cache's sets. */
    it->copy_length =
        (isobit_divide_up((it->band_rows + it->extra_rows) * width + LANES - 1, LINE) | 1) * LINE;
    it->source_length = copies * it->copy_length;
    it->unit_members = isobit_clamp(UNIT_BYTES / (it->sources * it->source_length * size), 1,
                                    isobit_divide_up(it->members, wanted));
    int64_t units = isobit_divide_up(it->members, it->unit_members) * it->bands;
    int64_t blocks = isobit_min(isobit_divide_up(wanted - threads + 1, units),
                                isobit_divide_up(it->targets, 4 * TILE_ROWS));
    it->block_targets = isobit_round_up(isobit_divide_up(it->targets, blocks), TILE_ROWS);
    it->blocks = isobit_divide_up(it->targets, it->block_targets);
    it->units = units * it->blocks;
    it->task_units = isobit_divide_up(it->units, threads == 1 ? 1 : 8 * threads);
}

/* These write whole vectors, so each may spoil what the next one writes. */
INLINE void clear(real *to, int64_t count) {
    KEEP_ROLLED
    for (int64_t i = 0; i < count; i += LANES) {
        vec zeros = vzero();
        PIN(zeros); /* or it becomes a call of memset */
        vstore(to + i, zeros);
    }
}

INLINE void copy(real *to, const real *from, int64_t count, int64_t step) {
    int64_t i = 0;
    if (step == 1) {
        KEEP_ROLLED
        for (; i + LANES <= count; i += LANES) {
            vec moved = vload(from + i);
            PIN(moved);
            vstore(to + i, moved);
        }
        if (i < count) vstore(to + i, vload_part(from + i, count - i));
    } else if (step == 2) {
        for (; i + LANES < count; i += LANES)
            vstore(to + i, veven(vload(from + 2 * i), vload(from + 2 * i + LANES)));
        int64_t left = 2 * (count - i) - 1;
        vec second = left > LANES ? vload_part(from + 2 * i + LANES, left - LANES) : vzero();
        vstore(to + i, veven(load_some(from + 2 * i, left), second));
    } else {
        for (; i < count; i++) to[i] = from[i * step];
    }
}

/* Of `count` places that read `first` and then every `stride`th, those in an axis of `size`. */
typedef struct inside {
    int64_t begin, end;
} inside;

static inside find_inside(int64_t first, int64_t stride, int64_t count, int64_t size) {
    int64_t begin = isobit_clamp(isobit_divide_up(-first, stride), 0, count);
    return (inside){begin, isobit_clamp(isobit_divide_up(size - first, stride), begin, count)};
}

/* One copy of each plane, whose first element would be that at (top, left). */
static void copy_planes(const banding *it, const real *from, int64_t planes, int64_t top,
                        int64_t left, int64_t rows, real *to) {
    const walk down = it->down, across = it->across;
    const int64_t width = across.places, pitch = it->source_length;
    inside i = find_inside(top, down.stride, rows, down.size);
    const inside j = find_inside(left, across.stride, width, across.size);
    if (j.begin == j.end) i.end = i.begin;
    const bool is_flat = down.stride == 1 && across.stride == 1 && width == across.size;
    const int64_t begin = i.begin * width + j.begin, gap = width - (j.end - j.begin);
    const int64_t end = i.begin < i.end ? (i.end - 1) * width + j.end : 0;
    from += (top + i.begin * down.stride) * across.size + left + j.begin * across.stride;
    for (; planes > 0; planes--, from += down.size * across.size, to += pitch) {
        if (end) clear(to, begin);
        if (end && is_flat) {
            copy(to + begin, from, end - begin, 1);
            for (int64_t k = 1; k <= gap; k++)
                for (int64_t at = begin + width - k; at < end; at += width) to[at] = 0;
        } else if (end) {
            const real *row = from;
            for (int64_t at = begin; at < end; at += width, row += down.stride * across.size) {
                copy(to + at, row, width - gap, across.stride);
                if (at + width < end) clear(to + at + width - gap, gap);
            }
        }
        clear(to + end, rows * width - end);
    }
}

void stage_band(const banding *it, const real *planes, const band *own, real *to) {
    const int64_t plane = it->down.size * it->across.size, count = own->members * it->sources;
    for (int64_t across = 0; across < it->across.taps; across++)
        for (int64_t phase = 0; phase < it->phases; phase++)
            copy_planes(it, planes + own->member * it->sources * plane, count,
                        own->row * it->down.stride + it->down.shift + phase,
                        it->across.shift + across * it->across.step, own->rows + it->extra_rows,
                        to + (across * it->phases + phase) * it->copy_length);
}
