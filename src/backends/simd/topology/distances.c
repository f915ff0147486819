/* The table of distances. A task packs a block of y that fits in L2, and runs rows of x over it. */
#include "backends/simd/topology/panels.h"
#include "backends/simd/topology/stages.h"

/* From here on, a distance costs more than storing it a second time across the diagonal. */
enum { MIRROR_COORDINATES = 96 };

#define THREAD_WORK 1e6 /* terms that pay for another thread */

typedef struct table {
    const isobit_distances_call *call;
    const tile_variant *tiles;
    pack_panels_fn *pack;
    scatter_fn *scatter;
    int64_t block_rows, block_columns, column_blocks;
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
    it->pack(&p->y, p->coordinates, NULL, left, right - left, width, worker->scratch);

    tile work = {.metric = p->metric, .coordinates = p->coordinates};
    for (int64_t i = top; i < bottom; i += TILE_ROWS) {
        int64_t rows = isobit_min(TILE_ROWS, bottom - i), places[TILE_ROWS];
        for (int64_t r = 0; r < TILE_ROWS; r++) {
            work.rows[r] = point_at(&p->x, i + isobit_min(r, rows - 1));
            places[r] = distance_place(call, i + isobit_min(r, rows - 1), 0);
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

isobit_status isobit_fill_distances(const isobit_distances_call *call, const tile_variant *tiles,
                                    isobit_context *context) {
    const isobit_pairing *p = &call->points;
    if (!p->x.count || !p->y.count) return ISOBIT_OK;
    int64_t width = tiles->panel_points;
    int64_t panel_bytes = width * p->coordinates * isobit_element_size(p->precision);
    int64_t panels = context->conditions->profile->l2_bytes / 2 / isobit_max(panel_bytes, 64);
    panels = isobit_clamp(panels, 1, isobit_divide_up(p->y.count, width));

    table it = {.call = call,
                .tiles = tiles,
                .pack = ISOBIT_SCALAR_VARIANT(isobit_pack_panels, p->precision),
                .scatter = ISOBIT_SCALAR_VARIANT(isobit_scatter_lengths, p->precision),
                .block_columns = panels * width};
    it.mirrored = !p->within && p->coordinates >= MIRROR_COORDINATES && p->x.data == p->y.data &&
                  p->x.count == p->y.count && p->x.step == p->y.step;
    it.column_blocks = isobit_divide_up(p->y.count, it.block_columns);
    double work = (double)p->x.count * (double)p->y.count * (double)(p->coordinates + 8) /
                  (p->within || it.mirrored ? 2 : 1);
    context->total_work = work;
    int64_t threads = isobit_useful_threads(context, THREAD_WORK + work, THREAD_WORK);
    int64_t row_blocks = threads > 1 ? isobit_divide_up(8 * threads, it.column_blocks) : 1;
    it.block_rows = isobit_round_up(isobit_divide_up(p->x.count, row_blocks), 4 * TILE_ROWS);
    return isobit_run_tasks(context, fill_block, &it,
                            isobit_divide_up(p->x.count, it.block_rows) * it.column_blocks, threads,
                            panels * panel_bytes);
}
