/* The names and constants of the scheme, which GPU kernels read too. */
#ifndef ISOBIT_WAVE_SCHEME_H
#define ISOBIT_WAVE_SCHEME_H

#include <stdint.h>

enum { WAVE_H, WAVE_E }; /* the halves of a step, in order */
enum { WAVE_MAX_RADIUS = 4, WAVE_MAX_POLES = 16 };
enum { WAVE_MAX_EXPONENT = 1000, WAVE_SILENT = WAVE_MAX_EXPONENT + 1 /* no current yet */ };
enum { WAVE_WHOLE = -1 }; /* as the axis of a slab: a whole array */

/* Smaller values of E and of the filters' memories become +0. Currents are scaled so that their
 * peak is at least 2^10, and the product of two values that are left is no subnormal. */
#define WAVE_TINY_f32 0x1p-50F
#define WAVE_TINY_f64 0x1p-400
#define WAVE_LARGEST_SAVED 0x1p100

/* The CPML's filter of a derivative x is y = gain x + memory; memory = decay memory + feed x. */
enum { WAVE_GAIN, WAVE_FEED, WAVE_DECAY, WAVE_INVERSE_GAIN, WAVE_FILTER_TERMS };

/* What a GPU's step does with E afterwards. */
typedef enum wave_sweep_mode {
    WAVE_PROPAGATE, /* nothing more */
    WAVE_RECORD,    /* writes `weight` E to the step's frame */
    WAVE_CORRELATE, /* adds the frame times E's change, and times its sum, to `terms` */
    WAVE_SCATTER    /* drives E by `terms` times the change, and the sum, of two frames */
} wave_sweep_mode;

typedef struct wave_range {
    double low, high;
} wave_range;

/* Asks for the extremes of (value + the sum of shares times strengths) times factor, over `runs`
 * runs of cells that are not marked. Only `values` must be set. NaN counts as infinity. */
typedef struct wave_scan {
    const void *values, *factors, *marks, *strengths;
    int64_t cells; /* of an array, and of each pole's strengths */
    int64_t first, runs, run_length, run_stride;
    int64_t poles;
    double shares[WAVE_MAX_POLES];
} wave_scan;

typedef struct wave_point {
    int64_t column;
    int32_t component, index;
} wave_point;

#endif
