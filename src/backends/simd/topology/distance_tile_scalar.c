/* The tile for a CPU with none of the backend's instruction sets. The table of distances has no
 * row for it, so what that needs is left out. */
#include "backends/simd/topology/variant.h"
#include "numerics/real.h"

enum { PANEL_POINTS = 8 };

static void select_near(const tile *it, const double *bounds, void *lengths, uint32_t *hits) {
    for (int r = 0; r < TILE_ROWS; r++) {
        hits[r] = 0;
        for (int c = 0; c < PANEL_POINTS; c++) {
            double length = VARIANT(isobit_distance)
                                .distance(it->metric, it->rows[r], (const real *)it->panel + c,
                                          PANEL_POINTS, it->coordinates);
            ((real *)lengths)[r * PANEL_POINTS + c] = (real)length;
            hits[r] |= (uint32_t)(length <= bounds[r]) << c;
        }
    }
}

const tile_variant VARIANT(isobit_tile) = {.panel_points = PANEL_POINTS, .select = select_near};
