#include "backends/simd/topology/distinct.h"

static uint64_t hash_point(const char *point, int64_t bytes) {
    uint64_t hash = 0;
    for (int64_t done = 0; done < bytes; done += 4) {
        uint32_t word;
        memcpy(&word, point + done, sizeof word);
        hash = (hash ^ hash >> 29 ^ word) * 0x9E3779B97F4A7C15U;
    }
    return hash;
}

/* Sets each point's first equal, and returns how many are their own. Sorting by hash takes linear
 * time on any input, and a collision only leaves some repeats in. */
static int64_t find_first_equals(const isobit_cloud *cloud, int64_t bytes, isobit_edge *hashed,
                                 int32_t *firsts) {
    for (int64_t i = 0; i < cloud->count; i++)
        hashed[i] = (isobit_edge){{hash_point(point_at(cloud, i), bytes), (uint64_t)i}};
    isobit_sort_edges(hashed, cloud->count, 0, NULL);
    int64_t count = 0;
    for (int64_t k = 0, start = 0; k < cloud->count; k++) {
        if (hashed[k].word[0] != hashed[start].word[0]) start = k;
        int32_t own = edge_j(hashed[k]), first = edge_j(hashed[start]);
        bool repeats =
            k > start && !memcmp(point_at(cloud, own), point_at(cloud, first), (size_t)bytes);
        firsts[own] = repeats ? first : own;
        count += !repeats;
    }
    return count;
}

bool isobit_drop_repeats(isobit_budget *budget, isobit_pairing *p, distinct_points *distinct) {
    int64_t n = p->x.count, bytes = p->coordinates * isobit_element_size(p->precision);
    int32_t *kept_as = isobit_take(budget, n, sizeof *kept_as);
    isobit_edge *hashed = isobit_take(budget, n, sizeof *hashed);
    bool fits = kept_as && hashed;
    int64_t count = fits ? find_first_equals(&p->x, bytes, hashed, kept_as) : n;
    isobit_give(budget, hashed);
    *distinct = (distinct_points){0};
    if (count == n) {
        isobit_give(budget, kept_as);
        return fits;
    }
    *distinct = (distinct_points){kept_as, isobit_take(budget, count, sizeof(int32_t)),
                                  isobit_take(budget, count, bytes)};
    if (!distinct->origins || !distinct->coordinates) return false;
    for (int32_t i = 0, kept = 0; i < n; i++) {
        if (kept_as[i] < i) {
            kept_as[i] = kept_as[kept_as[i]];
            continue;
        }
        memcpy(distinct->coordinates + kept * bytes, point_at(&p->x, i), (size_t)bytes);
        distinct->origins[kept] = i;
        kept_as[i] = kept++;
    }
    p->x = p->y = (isobit_cloud){distinct->coordinates, count, bytes, 1, false, false};
    return true;
}

void isobit_release_distinct(isobit_budget *budget, distinct_points *distinct) {
    isobit_give(budget, distinct->kept_as);
    isobit_give(budget, distinct->origins);
    isobit_give(budget, distinct->coordinates);
}
