/* Persistent homology of signals, images and volumes. docs/topology-reference.md defines it, bit
 * for bit. Every array is on the host, and `memory_limit` is as in topology.h. */
#ifndef ISOBIT_CUBICAL_H
#define ISOBIT_CUBICAL_H

#include <isobit/core.h>

/* What a pixel is in the complex. */
typedef enum isobit_construction {
    ISOBIT_CONSTRUCTION_CELLS = 1,   /* a top cell: pixels that share a corner touch */
    ISOBIT_CONSTRUCTION_VERTICES = 2 /* a vertex: only neighbours along an axis touch */
} isobit_construction;

typedef struct isobit_cubical_args {
    size_t struct_size;
    isobit_precision precision;
    isobit_construction construction;
    /* `images` of one shape, one after another, each in C's order. A pixel is finite, or never
     * enters: INFINITY, or -INFINITY with `superlevel`. */
    const void *pixels;
    int64_t images;
    int64_t shape[3];
    int32_t rank;       /* 1 to 3 */
    int32_t max_dim;    /* 0 to rank - 1 */
    int32_t superlevel; /* non-zero if high pixels enter first, so that a birth is above a death */
    int64_t memory_limit;
} isobit_cubical_args;

/* The bars of some images. It is immutable, so threads may share it. */
typedef struct isobit_image_bars isobit_image_bars;

ISOBIT_API isobit_status isobit_cubical(const isobit_cubical_args *args, isobit_image_bars **bars);

ISOBIT_API int64_t isobit_image_bars_count(const isobit_image_bars *bars);

/* Writes the bars by image, dimension, birth and death, and skips an array that is NULL.
 * - counts: of the bars in each image and dimension from 0 to max_dim.
 * - intervals: each bar's birth and death, in the call's precision.
 * - pixels: the two pixels with those values, by their place in the image; -1 for no death. */
ISOBIT_API isobit_status isobit_image_bars_copy(const isobit_image_bars *bars, int64_t *counts,
                                                void *intervals, int64_t *pixels);
ISOBIT_API void isobit_image_bars_free(isobit_image_bars *bars);

#endif
