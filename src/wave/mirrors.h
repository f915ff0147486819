/* The method of images, for stencils above order 2. Along a line of the grid, a conducting node or
 * a bare wall ends an interval. A difference never reads past such an end: it takes E's odd image
 * there, and H's even one. So nothing passes a thin conductor, and a wall keeps the full order. */
#ifndef ISOBIT_WAVE_MIRRORS_H
#define ISOBIT_WAVE_MIRRORS_H

#include "runtime/context.h"
#include "wave/grid.h"

enum { WAVE_MIRROR_CODES = (WAVE_MAX_RADIUS + 1) * WAVE_MAX_RADIUS };

/* What stands for one of a stencil's points: the value at that `tap`, times the sign. */
typedef struct wave_image {
    int8_t tap, sign;
} wave_image;

typedef struct wave_mirrors {
    uint8_t *conductors[3]; /* [component of E]: whole arrays of flags */
    /* [component of E][axis]: whole arrays that say how far the ends of an index's interval are, or
     * 0 if out of reach. They serve that component's differences, and those of H that update it. */
    uint8_t *codes[3][3];
    uint8_t *rows;                                                /* [row]: whether it has a code */
    wave_image images[2][WAVE_MIRROR_CODES][2 * WAVE_MAX_RADIUS]; /* [half][code][tap] */
} wave_mirrors;

/* The codes for the difference along an axis that enters component c of a half. */
static inline const uint8_t *wave_mirror_codes(const wave_mirrors *mirrors, int half, int c,
                                               int axis) {
    return mirrors->codes[half == WAVE_E ? c : 3 - c - axis][axis];
}

wave_mirrors *isobit_wave_carve_mirrors(const wave_grid *grid, wave_arena *arena);
void isobit_wave_build_mirrors(const isobit_wave_problem *problem, const wave_grid *grid,
                               wave_mirrors *mirrors, isobit_context *context);

#endif
