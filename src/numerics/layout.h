/* Where the elements of a strided array lie. They are numbered in C order. */
#ifndef ISOBIT_NUMERICS_LAYOUT_H
#define ISOBIT_NUMERICS_LAYOUT_H

#include <isobit/array.h>

#include "numerics/variant.h"

typedef struct isobit_axis {
    int64_t length, step; /* the step is in bytes */
} isobit_axis;

/* The fewest axes that give the same places in the same order, the slowest first. */
typedef struct isobit_layout {
    int32_t rank;
    isobit_axis axes[ISOBIT_ARRAY_MAX_RANK];
} isobit_layout;

/* Adds a faster axis to a layout, whose rank starts at 0. */
static inline void isobit_append_axis(isobit_layout *layout, int64_t length, int64_t step) {
    if (length == 1) return;
    int64_t span = 0;
    if (layout->rank && !__builtin_mul_overflow(length, step, &span) &&
        layout->axes[layout->rank - 1].step == span)
        length *= layout->axes[--layout->rank].length;
    layout->axes[layout->rank++] = (isobit_axis){length, step};
}

/* Whether each element is `step` bytes after the one before. */
static inline bool isobit_layout_has_step(const isobit_layout *layout, int64_t step) {
    return layout->rank == 0 || (layout->rank == 1 && layout->axes[0].step == step);
}

/* In bytes from element 0. */
static inline int64_t isobit_offset_of(const isobit_layout *layout, int64_t position) {
    int64_t offset = 0;
    for (int32_t i = layout->rank - 1; i > 0; position /= layout->axes[i--].length)
        offset += position % layout->axes[i].length * layout->axes[i].step;
    return layout->rank ? offset + position * layout->axes[0].step : 0;
}

/* Some elements of an array of `type`, which is the variant's own or is computed in it. */
typedef struct isobit_elements {
    isobit_precision type;
    char *data;
    const isobit_layout *layout;
    int64_t first, count;
} isobit_elements;

/* Copy them to or from numbers of the variant's type that are `step` elements apart. */
typedef void isobit_transfer_fn(isobit_elements elements, void *numbers, int64_t step);
ISOBIT_DECLARE_VARIANTS(isobit_transfer_fn, isobit_load_elements, scalar, ISOBIT_REAL_TYPES)
ISOBIT_DECLARE_VARIANTS(isobit_transfer_fn, isobit_store_elements, scalar, ISOBIT_REAL_TYPES)

#endif
