/* The variants for a CPU with none of the backend's instruction sets. Only Rips has a row for
 * them, so `measure` is left out. */
#include "backends/simd/topology/variant.h"

enum { PANEL_POINTS = 8 };

static void select_near(isobit_precision precision, const tile *it, const double *bounds,
                        void *lengths, uint32_t *hits) {
    for (int r = 0; r < TILE_ROWS; r++) {
        hits[r] = 0;
        for (int c = 0; c < PANEL_POINTS; c++) {
            const char *point = it->panel + c * isobit_element_size(precision);
            double length = definition_in(precision)->distance(it->metric, it->rows[r], point,
                                                               PANEL_POINTS, it->coordinates);
            store_real(precision, lengths, r * PANEL_POINTS + c, length);
            hits[r] |= (uint32_t)(length <= bounds[r]) << c;
        }
    }
}

static void select_f32(const tile *it, const double *bounds, void *lengths, uint32_t *hits) {
    select_near(ISOBIT_F32, it, bounds, lengths, hits);
}

static void select_f64(const tile *it, const double *bounds, void *lengths, uint32_t *hits) {
    select_near(ISOBIT_F64, it, bounds, lengths, hits);
}

static void earlier(const int32_t *row, int64_t words, int32_t limit, uint64_t *bits) {
    for (int64_t w = 0; w < words; w++, row += 64) {
        uint64_t word = 0;
        for (int v = 63; v >= 0; v--) word = 2 * word + (row[v] < limit);
        bits[w] = word;
    }
}

static bool share_earlier(const int32_t *a, const int32_t *b, int64_t words, int32_t limit) {
    for (int64_t v = 0; v < 64 * words; v++)
        if (isobit_max(a[v], b[v]) < limit) return true;
    return false;
}

static int64_t common(const int32_t *const *rows, int32_t count, int64_t words, int32_t high,
                      neighbour *found) {
    int64_t total = 0;
    for (int32_t v = 0; v < 64 * words; v++) {
        int32_t rank = rows[0][v];
        for (int32_t r = 1; r < count && rank <= high; r++)
            rank = rows[r][v] > rank ? rows[r][v] : rank;
        if (rank <= high) found[total++] = (neighbour){v, rank};
    }
    return total;
}

const tile_variant isobit_tile_scalar_f32 = {PANEL_POINTS, NULL, select_f32};
const tile_variant isobit_tile_scalar_f64 = {PANEL_POINTS, NULL, select_f64};
const scan_variant isobit_scan_scalar_f32 = {earlier, share_earlier, common};
