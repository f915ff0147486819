#include "wave/mirrors.h"

#include <string.h>

#include "wave/rows.h"

/* A code is low + HIGH_UNIT * high. The low end is at the index plus 1 minus `low`, and the high
 * end at the index plus `high`. Either is 0 if there is no such end within reach. */
enum { HIGH_UNIT = WAVE_MAX_RADIUS + 1, FAR = 4 * WAVE_MAX_RADIUS };

wave_mirrors *isobit_wave_carve_mirrors(const wave_grid *grid, wave_arena *arena) {
    wave_mirrors *home = wave_carve(arena, 1, sizeof *home), own = {0};
    own.rows = wave_carve(arena, grid->axes[0].length * grid->axes[1].length, 1);
    WAVE_EACH_COMPONENT(grid, WAVE_E, c) {
        own.conductors[c] = wave_carve(arena, grid->size, 1);
        for (int axis = 0; axis < 3; axis++)
            if (wave_has_term(grid->mode, WAVE_E, c, axis))
                own.codes[c][axis] = wave_carve(arena, grid->size, 1);
    }
    if (home) *home = own;
    return home;
}

/* Places count half cells from the index's node. H's update reads E on the nodes, and E's reads H
 * between them. */
static void find_images(int radius, int half, int code, wave_image *images) {
    int low = code % HIGH_UNIT ? 2 * (1 - code % HIGH_UNIT) : -FAR;
    int high = code / HIGH_UNIT ? 2 * (code / HIGH_UNIT) : FAR;
    int first = 1 - 2 * radius + (half == WAVE_H);
    for (int tap = 0; tap < 2 * radius; tap++) {
        int place = first + 2 * tap, sign = 1;
        while (place < low || place > high) {
            place = 2 * (place < low ? low : high) - place;
            if (half == WAVE_H) sign = -sign;
        }
        images[tap] = (wave_image){(int8_t)((place - first) / 2), (int8_t)sign};
    }
}

typedef struct mirror_job {
    const isobit_wave_problem *problem;
    const wave_grid *grid;
    wave_mirrors *mirrors;
} mirror_job;

/* A high wall lies in the padding after the axis's last index. */
static void mark_row(const void *given, int64_t i, int64_t j, double *row) {
    const mirror_job *job = given;
    const wave_grid *grid = job->grid;
    int64_t length = grid->axes[2].length, index[2] = {i, j};
    WAVE_EACH_COMPONENT(grid, WAVE_E, c) {
        uint8_t *marks = job->mirrors->conductors[c] + wave_offset(grid, i, j, 0);
        isobit_wave_read_row(grid, WAVE_FLAGS, job->problem->conductors, WAVE_E, c, i, j, row);
        for (int64_t k = 0; k < length; k++) marks[k] = row[k] == 1;
        for (int axis = grid->first_axis; axis < 3; axis++) {
            const isobit_wave_layer *layers = job->problem->layers + 2 * (axis - grid->first_axis);
            bool low = axis != c && !layers[0].width, high = axis != c && !layers[1].width;
            if (axis == 2) {
                marks[0] |= low, marks[length] = high;
                continue;
            }
            if (low && index[axis] == 0) memset(marks, 1, (size_t)length);
            if (high && index[axis] == grid->axes[axis].length - 1)
                memset(marks + grid->axes[axis].stride, 1, (size_t)length);
        }
    }
}

/* Deep in a conductor the plain stencil gives zero too, and is faster. */
static bool code_line(int radius, const uint8_t *marks, int64_t stride, int64_t length,
                      uint8_t *restrict codes, uint8_t *restrict scratch) {
    uint8_t *high = scratch, *buried = scratch + length, any = 0;
    memset(high, 0, (size_t)length);
    memcpy(buried, marks + radius * stride, (size_t)length);
    for (int far = radius; far > 0; far--) {
        const uint8_t *below = marks + (1 - far) * stride, *above = marks + (far - 1) * stride;
        for (int64_t k = 0; k < length; k++) {
            codes[k] = below[k] ? (uint8_t)far : codes[k];
            high[k] = above[k] && far > 1 ? (uint8_t)(HIGH_UNIT * (far - 1)) : high[k];
            buried[k] &= below[k] & above[k];
        }
    }
    for (int64_t k = 0; k < length; k++) any |= codes[k] = buried[k] ? 0 : codes[k] + high[k];
    return any;
}

static void code_row(const void *given, int64_t i, int64_t j, double *scratch) {
    const mirror_job *job = given;
    const wave_grid *grid = job->grid;
    int64_t at = wave_offset(grid, i, j, 0);
    bool any = false;
    for (int c = 0; c < 3; c++) {
        for (int axis = 0; axis < 3; axis++) {
            if (!wave_has_term(grid->mode, WAVE_E, c, axis)) continue;
            uint8_t *codes = memset(job->mirrors->codes[c][axis] + at, 0, (size_t)grid->pitch);
            any |=
                code_line(grid->radius, job->mirrors->conductors[c] + at, grid->axes[axis].stride,
                          grid->axes[2].length, codes, (uint8_t *)scratch);
        }
    }
    job->mirrors->rows[i * grid->axes[1].length + j] = any;
}

void isobit_wave_build_mirrors(const isobit_wave_problem *problem, const wave_grid *grid,
                               wave_mirrors *mirrors, isobit_context *context) {
    for (int half = 0; half < 2; half++)
        for (int code = 0; code < WAVE_MIRROR_CODES; code++)
            find_images(grid->radius, half, code, mirrors->images[half][code]);
    WAVE_EACH_COMPONENT(grid, WAVE_E, c) memset(mirrors->conductors[c], 0, (size_t)grid->size);
    mirror_job job = {problem, grid, mirrors};
    isobit_wave_visit_rows(grid, mark_row, &job, grid->axes[0].length, grid->axes[1].length,
                           context);
    isobit_wave_visit_rows(grid, code_row, &job, grid->axes[0].length, grid->axes[1].length,
                           context);
}
