/* The memory that a strided batch of matrices occupies. */
#ifndef ISOBIT_DENSE_VIEW_H
#define ISOBIT_DENSE_VIEW_H

#include <isobit/gemm.h>
#include <stdbool.h>

#include "runtime/resident.h"

/* Every count is positive. */
typedef struct isobit_view {
    const char *data;
    int64_t element_size, rows, columns, batch;
    isobit_strides strides;
    uintptr_t begin, end; /* the bytes that it spans, set by isobit_measure_view */
} isobit_view;

/* Refuses a null pointer, and a span past the address space. */
isobit_status isobit_measure_view(isobit_view *view, const char *name);

/* The lowest address of a measured view. */
static inline const char *isobit_view_first(const isobit_view *view) {
    return view->data - ((uintptr_t)view->data - view->begin);
}

/* isobit_locate for a measured view. */
isobit_status isobit_locate_view(const isobit_view *view, const char *name, isobit_place *place);

/* False only if no two elements share an address. */
bool isobit_view_may_repeat(const isobit_view *view);

/* False only if the views share no element. Exact for blocks of one matrix. */
bool isobit_views_may_overlap(const isobit_view *x, const isobit_view *y);

/* Points the view at a new compact copy, which is returned for the caller to free; or NULL. */
void *isobit_copy_view(isobit_view *view);

/* Copies `count` elements of `size` bytes, `stride` elements apart, to adjacent places. */
void isobit_gather(char *to, const char *from, int64_t stride, int64_t count, int64_t size);

#endif
