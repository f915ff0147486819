/* A checked call of cubical persistence, and what its kernels share. */
#ifndef ISOBIT_TOPOLOGY_CUBICAL_H
#define ISOBIT_TOPOLOGY_CUBICAL_H

#include <isobit/cubical.h>

#include "topology/calls.h"
#include "topology/stages.h"

enum { MAX_IMAGE_RANK = 3, NO_PIXEL = -1 };

/* The bars of one image and dimension. A pixel's level is its value times the call's `sign`.
 * `pairs` holds what make_pixel_pair gives. */
typedef struct image_diagram {
    isobit_list pairs;
    double *deaths; /* as levels, once arranged */
} image_diagram;

/* Axes of one pixel have been moved to the front, so the last `rank` of the shape are the others.
 * No image is empty. */
typedef struct isobit_cubical_call {
    isobit_precision precision;
    bool by_vertices;
    const char *pixels;
    double sign;
    int64_t images, shape[MAX_IMAGE_RANK], image_pixels;
    int32_t rank, dims;
    image_diagram *diagrams; /* `dims` for each image */
    isobit_budget *budget;
} isobit_cubical_call;

static inline const char *image_at(const isobit_cubical_call *call, int64_t image) {
    return call->pixels + image * call->image_pixels * isobit_element_size(call->precision);
}

/* -0 becomes +0. */
static inline double level_at(const isobit_cubical_call *call, const char *image, int64_t pixel) {
    return call->sign * load_real(call->precision, image, pixel) + 0.0;
}

static inline isobit_edge make_pixel_pair(double birth_level, int32_t birth, int32_t death) {
    return (isobit_edge){{order_bits(birth_level), (uint64_t)birth << 32 | (uint32_t)death}};
}

/* Sorts the pairs that a kernel has listed, and sets the deaths. False if the budget is exhausted.
 * The context is as for isobit_sort_edges. */
bool isobit_arrange_image_diagram(const isobit_cubical_call *call, int64_t image, int32_t dim,
                                  isobit_context *context);

#endif
