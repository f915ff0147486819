#include "backends/simd/topology/panels.h"

#include "numerics/real.h"

static inline void scatter(real *to, const real *from, int64_t count, int64_t stride) {
    for (int64_t k = 0; k < count; k++) to[k * stride] = from[k];
}

void VARIANT(isobit_scatter_lengths)(void *to, const void *from, int64_t count, int64_t stride) {
    scatter(to, from, count, stride);
}

void VARIANT(isobit_pack_panels)(const isobit_cloud *cloud, int64_t coordinates,
                                 const int32_t *order, int64_t first, int64_t count,
                                 int64_t panel_points, void *panels) {
    for (int64_t done = 0; done < count; done += panel_points) {
        for (int64_t lane = 0; lane < panel_points; lane++) {
            int64_t place = first + isobit_min(done + lane, count - 1);
            scatter((real *)panels + done * coordinates + lane,
                    (const real *)point_at(cloud, order ? order[place] : place), coordinates,
                    panel_points);
        }
    }
}
