/* What the host and the Maxwell kernels share. Arrays lie as wave/grid.h says, so a CPU can go on
 * from what a GPU has kept. Offsets within a state count elements. */
#ifndef ISOBIT_KERNELS_MAXWELL_H
#define ISOBIT_KERNELS_MAXWELL_H

#include <stdint.h>

#include "wave/scheme.h"

enum { MAXWELL_THREADS = 128, MAXWELL_VECTOR_BYTES = 16 };

/* An array for each shot of a launch. */
typedef struct shot_array {
    char *first;
    int64_t shot_bytes;
} shot_array;

typedef struct maxwell_axis {
    int32_t before, model, length, gap_begin;
    int64_t stride, gap, slab_strides[3];
} maxwell_axis;

typedef struct maxwell_grid {
    maxwell_axis axes[3];
    int64_t origin, size;
    int32_t sets, shots;
} maxwell_grid;

/* wave_points, with each row sorted by column and then by index, and a value for each point. */
typedef struct maxwell_points {
    shot_array first, points, values; /* with no values, the points are ignored */
    int64_t stride;                   /* from one point's value to the next, in elements */
    int64_t are_doubles;              /* else the values have the grid's precision */
} maxwell_points;

enum { MAXWELL_COURANT = 0, MAXWELL_RATIOS = 3, MAXWELL_RATES = MAXWELL_RATIOS + WAVE_MAX_RADIUS };

typedef struct maxwell_step_args {
    maxwell_grid grid;
    int64_t fields[2][3], memory[2][3][3], inverse_memory[3][3], polarization;
    const void *retain, *respond, *strengths; /* [set], and [pole][set], of whole arrays */
    const void *inverse_mu[3], *filters[3][2][WAVE_FILTER_TERMS];
    union {
        double as_f64[MAXWELL_RATES + WAVE_MAX_POLES];
        float as_f32[MAXWELL_RATES + WAVE_MAX_POLES];
    } constants;
    int32_t radius, poles;

    /* A thread has one vector of a row, in `depth` planes (in 2-D, rows) one after another.
     * Threads are numbered by shot, then layer of that depth, strip, row and vector. */
    int32_t strip_vectors, strips, layers, depth;

    shot_array from, to; /* states; the same, unless one kernel does both halves */
    shot_array exponent, last_exponent;
    maxwell_points emitters, listeners;
    double listener_unit;
    int32_t mode;
    int16_t bf16, unstretch;
    shot_array frame, frame_before;
    shot_array terms; /* [0 for the change, 1 for the sum][set] of whole arrays */
} maxwell_step_args;

typedef struct maxwell_scan_args {
    wave_scan scan;
    wave_range *found; /* for each warp */
} maxwell_scan_args;

typedef struct maxwell_model_args {
    maxwell_grid grid;
    const void *eps_r, *sigma, *mu_r, *conductors, *pole_strengths;
    void *retain, *respond, *strengths, *inverse_mu[3];
    int64_t cells, poles;
    double loss_unit, relaxation[WAVE_MAX_POLES];
} maxwell_model_args;

typedef struct maxwell_rescale_args {
    shot_array state, exponents; /* the old exponent, and the new */
    int64_t vectors, shot_blocks;
} maxwell_rescale_args;

typedef struct maxwell_snapshot_args {
    maxwell_grid grid;
    shot_array field, exponent, picture;
    double unit;
} maxwell_snapshot_args;

/* Between a value for each of the model's cells, and a term of each shot, times its two factors. */
typedef struct maxwell_cells_args {
    maxwell_grid grid;
    void *cells;
    shot_array term, factors;
} maxwell_cells_args;

/* One array of a saved state. Saving also writes the exponent. */
typedef struct maxwell_part_args {
    maxwell_grid grid;
    shot_array array, exponent, saved;
    int64_t first_value, strides[3];
    int32_t lengths[3], skips[3]; /* a slab has so many cells of the model after the low layer */
    int64_t saving;
} maxwell_part_args;

typedef struct maxwell_inspect_args {
    shot_array saved;
    int64_t values, shot_blocks;
    int32_t *exponents, *damaged; /* [shot]; a sound shot's flag is left alone */
} maxwell_inspect_args;

#endif
