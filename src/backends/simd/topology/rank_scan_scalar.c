/* The searches in rows of ranks, for a CPU with none of the backend's instruction sets. */
#include "backends/simd/topology/variant.h"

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

const scan_variant VARIANT(isobit_scan) = {earlier, share_earlier, common};
