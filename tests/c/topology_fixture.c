#include "topology_fixture.h"

#include <stdlib.h>

#include "numerics/elements.h"
#include "topology/calls.h"
#include "verify/paths.h"

isobit_points random_cloud(isobit_precision precision, int64_t count, int64_t coordinates,
                           spread kind) {
    bool single = precision == ISOBIT_F32, by_rows = random_bits() % 4;
    void *data =
        malloc((size_t)isobit_max(1, count * coordinates * isobit_element_size(precision)));
    CHECK(data);
    isobit_points cloud = {data, count, by_rows ? coordinates : 1, by_rows ? 1 : count};
    for (int64_t i = 0; i < count; i++) {
        double centre = kind == CLUSTERS ? (double)(random_bits() % 5) * 1000 : 0;
        for (int64_t c = 0; c < coordinates; c++) {
            double value = centre + (double)(random_bits() >> 11 | 1) * 0x1p-52 - 1;
            if (kind == GRID) value = (double)random_between(1, 4);
            if (kind == NEAR_GRID) value = (double)random_between(1, 2) * (1 + value * 0x1p-21);
            if (kind == MINUTE) value *= (single ? 0x1p-72 : 0x1p-520) * (i % 2 ? 1 : 0x1p10);
            if (kind == VAST) value *= single ? 0x1p64 : 0x1p512;
            store_real(precision, data, i * cloud.row + c * cloud.column, value);
        }
    }
    return cloud;
}

spread random_spread(isobit_metric metric) {
    spread kind = (spread)random_between(0, SPREAD_COUNT - 1);
    return kind == MINUTE && metric == ISOBIT_METRIC_SQEUCLIDEAN ? UNIFORM : kind;
}

double largest_threshold(isobit_precision precision) { return isobit_type_of(precision)->largest; }

isobit_precision random_precision(void) { return random_bits() % 2 ? ISOBIT_F32 : ISOBIT_F64; }

bool next_simd_path(isobit_formula formula, int32_t *cursor) {
    while (*cursor < isobit_path_count()) {
        isobit_path path = {.struct_size = sizeof path};
        char reason[128] = "";
        CHECK_OK(isobit_get_path((*cursor)++, &path));
        if (path.formula == formula && path.backend == ISOBIT_BACKEND_SIMD &&
            select_path(&path, random_between(1, 4), false, reason, sizeof reason))
            return true;
    }
    return false;
}
