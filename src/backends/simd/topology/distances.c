/* The table of distances. A task packs a block of y that fits in L2, and runs rows of x over it. */
#include <stdlib.h>

#include "backends/simd/topology/panels.h"
#include "backends/simd/topology/stages.h"
#include "runtime/system.h"

/* From here on, a distance costs more than storing it a second time across the diagonal. */
enum { MIRROR_COORDINATES = 96 };
enum { SCALED_POINTS = 8 * TILE_ROWS };

#define THREAD_WORK 1e6 /* terms that pay for another thread */

typedef struct table {
    const isobit_distances_call *call;
    const tile_variant *tiles;
    scatter_fn *scatter;
    int64_t block_rows, block_columns, column_blocks;
    int64_t scaled_offset; /* in scratch, of room for SCALED_POINTS */
    bool mirrored;
} table;

/* For a tile that an edge or the diagonal cuts, or that is mirrored. */
static void store_in_parts(const table *it, const tile *work, int64_t i, int64_t rows, int64_t j) {
    const isobit_distances_call *call = it->call;
    int64_t size = isobit_element_size(call->points.precision);
    int64_t end = isobit_min(j + it->tiles->panel_points, call->points.y.count);
    char lengths[TILE_ROWS][MAX_PANEL_ROW_BYTES], *out[TILE_ROWS];
    for (int r = 0; r < TILE_ROWS; r++) out[r] = lengths[r];
    it->tiles->measure(work, 1, out);
    for (int64_t r = 0; r < rows; r++, i++) {
        int64_t start = isobit_max(j, call->points.within ? i + 1 : it->mirrored ? i : 0);
        if (start >= end) continue;
        const char *from = lengths[r] + (start - j) * size;
        memcpy(call->out + distance_place(call, i, start) * size, from,
               (size_t)((end - start) * size));
        if (it->mirrored)
            it->scatter(call->out + distance_place(call, start, i) * size, from, end - start,
                        call->out_row);
    }
}

/* Gives the definition's length to those pairs of a row whose plain sums left the normal range. */
static void rescale_row(const table *it, int64_t i, int64_t first, int64_t end) {
    const isobit_distances_call *call = it->call;
    const isobit_pairing *p = &call->points;
    int64_t size = isobit_element_size(p->precision), origin = distance_place(call, i, 0);
    first = origin + isobit_max(first, p->within ? i + 1 : it->mirrored ? i : 0), end += origin;
    for (int64_t place = first;
         (place = definition_in(p->precision)->find_out_of_range(call->out, place, end)) < end;
         place++) {
        int64_t j = place - origin;
        if (!memcmp(point_at(&p->x, i), point_at(&p->y, j), (size_t)(p->coordinates * size)))
            continue;
        double length = defined_distance(p, i, j);
        store_real(p->precision, call->out, place, length);
        if (it->mirrored) store_real(p->precision, call->out, distance_place(call, j, i), length);
    }
}

static void fill_block(const void *erased, int64_t task, isobit_worker *worker) {
    const table *it = erased;
    const isobit_distances_call *call = it->call;
    const isobit_pairing *p = &call->points;
    int64_t size = isobit_element_size(p->precision), width = it->tiles->panel_points;
    int64_t top = task / it->column_blocks * it->block_rows;
    int64_t left = task % it->column_blocks * it->block_columns;
    int64_t right = isobit_min(left + it->block_columns, p->y.count);
    bool upper = p->within || it->mirrored;
    int64_t bottom = isobit_min(top + it->block_rows, upper ? right : p->x.count);
    if (top >= bottom) return;
    const int64_t row_bytes = p->coordinates * size;
    char *scaled = (char *)worker->scratch + it->scaled_offset;
    for (int64_t j = left; j < right; j += width) {
        int64_t count = isobit_min(width, right - j);
        if (p->y.unscaled) it->tiles->scale(&p->y, p->coordinates, j, count, scaled);
        it->tiles->transpose(p->y.unscaled ? scaled : point_at(&p->y, j),
                             p->y.unscaled ? row_bytes : p->y.step, count, p->coordinates,
                             (char *)worker->scratch + (j - left) * row_bytes);
    }

    tile work = {.metric = p->metric, .coordinates = p->coordinates};
    for (int64_t i = top; i < bottom; i += TILE_ROWS) {
        int64_t rows = isobit_min(TILE_ROWS, bottom - i), places[TILE_ROWS];
        if (p->x.unscaled && (i - top) % SCALED_POINTS == 0)
            it->tiles->scale(&p->x, p->coordinates, i, isobit_min(SCALED_POINTS, bottom - i),
                             scaled);
        for (int64_t r = 0; r < TILE_ROWS; r++) {
            int64_t own = i + isobit_min(r, rows - 1);
            work.rows[r] = p->x.unscaled ? scaled + (own - top) % SCALED_POINTS * row_bytes
                                         : point_at(&p->x, own);
            places[r] = distance_place(call, own, 0);
        }
        int64_t start = upper ? isobit_max(left, i / width * width) : left;
        for (int64_t j = start, panels = 0; j < right; j += panels * width) {
            panels = 1;
            work.panel = (const char *)worker->scratch + (j - left) * p->coordinates * size;
            if (it->mirrored || j + width > right || (upper && j < i + rows)) {
                store_in_parts(it, &work, i, rows, j);
                continue;
            }
            char *out[TILE_ROWS];
            for (int r = 0; r < TILE_ROWS; r++) out[r] = call->out + (places[r] + j) * size;
            panels = (right - j) / width;
            it->tiles->measure(&work, panels, out);
        }
        for (int64_t r = 0; may_rescale(p) && r < rows; r++) rescale_row(it, i + r, start, right);
        if (!isobit_advance(worker, rows * (right - start) * (p->coordinates + 8))) return;
    }
}

static bool is_one_cloud(const isobit_pairing *p) {
    return p->x.data == p->y.data && p->x.count == p->y.count && p->x.step == p->y.step;
}

typedef struct scaling {
    const isobit_pairing *pairing;
    const tile_variant *tiles;
    char *rows;
} scaling;

static void scale_block(const void *erased, int64_t task, isobit_worker *worker) {
    const scaling *it = erased;
    const isobit_pairing *p = it->pairing;
    const int64_t first = task * SCALED_POINTS;
    it->tiles->scale(&p->x, p->coordinates, first, isobit_min(SCALED_POINTS, p->x.count - first),
                     it->rows + first * p->coordinates * isobit_element_size(p->precision));
    isobit_advance(worker, 0);
}

/* Scales x once, into memory for the caller to free. Without that, each task scales its own. */
static void *scale_x(isobit_pairing *p, const tile_variant *tiles, int64_t threads,
                     isobit_context *context) {
    int64_t step = p->coordinates * isobit_element_size(p->precision), bytes = 0;
    if (__builtin_mul_overflow(step, p->x.count, &bytes)) return NULL;
    scaling it = {p, tiles, isobit_allocate(bytes)};
    if (!it.rows) return NULL;
    isobit_run_tasks(context, scale_block, &it, isobit_divide_up(p->x.count, SCALED_POINTS),
                     threads, 0);
    bool same = is_one_cloud(p);
    p->x = (isobit_cloud){it.rows, p->x.count, step, 1, false, false};
    if (same) p->y = p->x;
    return it.rows;
}

isobit_status isobit_fill_distances(const isobit_distances_call *given, const tile_variant *tiles,
                                    isobit_context *context) {
    isobit_distances_call own = *given, *call = &own;
    isobit_pairing *p = &call->points;
    if (!p->x.count || !p->y.count) return ISOBIT_OK;
    int64_t width = tiles->panel_points;
    int64_t panel_bytes = width * p->coordinates * isobit_element_size(p->precision);
    int64_t panels = context->conditions->profile->l2_bytes / 2 / isobit_max(panel_bytes, 64);
    panels = isobit_clamp(panels, 1, isobit_divide_up(p->y.count, width));

    table it = {.call = call,
                .tiles = tiles,
                .scatter = ISOBIT_SCALAR_VARIANT(isobit_scatter_lengths, p->precision),
                .block_columns = panels * width};
    it.mirrored = !p->within && p->coordinates >= MIRROR_COORDINATES && is_one_cloud(p);
    it.column_blocks = isobit_divide_up(p->y.count, it.block_columns);
    double work = (double)p->x.count * (double)p->y.count * (double)(p->coordinates + 8) /
                  (p->within || it.mirrored ? 2 : 1);
    context->total_work = work;
    int64_t threads = isobit_useful_threads(context, THREAD_WORK + work, THREAD_WORK);
    int64_t row_blocks = threads > 1 ? isobit_divide_up(8 * threads, it.column_blocks) : 1;
    it.block_rows = isobit_round_up(isobit_divide_up(p->x.count, row_blocks), 4 * TILE_ROWS);
    void *scaled =
        p->x.unscaled && it.column_blocks > 2 ? scale_x(p, tiles, threads, context) : NULL;
    it.scaled_offset = panels * panel_bytes;
    int64_t scaled_bytes = p->x.unscaled || p->y.unscaled ? SCALED_POINTS * panel_bytes / width : 0;
    isobit_status status = isobit_run_tasks(
        context, fill_block, &it, isobit_divide_up(p->x.count, it.block_rows) * it.column_blocks,
        threads, it.scaled_offset + scaled_bytes);
    free(scaled);
    return status;
}
