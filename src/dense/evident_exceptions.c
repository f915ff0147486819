#include "dense/evident_exceptions.h"

#include <fenv.h>
#include <string.h>

#include "numerics/types.h"
#include "runtime/sizes.h"

/* By its bits, which raises nothing. */
static inline uint32_t borne_out_by(const char *real, int64_t size) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    if (size == sizeof wide)
        memcpy(&wide, real, sizeof wide);
    else
        memcpy(&narrow, real, sizeof narrow);
    uint64_t magnitude = wide << 1 | (uint64_t)narrow << 33;
    uint64_t infinity = ~UINT64_C(0) << (size == sizeof wide ? 53 : 56);
    if (magnitude < infinity) return 0;
    return FE_OVERFLOW | FE_DIVBYZERO | (magnitude > infinity ? FE_INVALID : 0);
}

uint32_t isobit_evident_exceptions(uint32_t raised, isobit_precision type,
                                   const isobit_view *output, isobit_part part) {
    const int64_t size = output->element_size, half = isobit_element_size(isobit_part_type(type));
    isobit_view view = *output;
    if (view.strides.column == 1) { /* so that the inner loop runs along memory */
        view.rows = output->columns, view.columns = output->rows;
        view.strides = (isobit_strides){1, output->strides.row, output->strides.batch};
        if (part) part = part == ISOBIT_PART_LOWER ? ISOBIT_PART_UPPER : ISOBIT_PART_LOWER;
    }
    uint32_t unseen = raised & ~(uint32_t)FE_UNDERFLOW;
    for (int64_t line = 0; line < view.batch * view.columns && unseen; line++) {
        int64_t member = line / view.columns, j = line % view.columns;
        const char *column =
            view.data + size * (member * view.strides.batch + j * view.strides.column);
        int64_t end = part == ISOBIT_PART_UPPER ? isobit_min(j + 1, view.rows) : view.rows;
        for (int64_t i = part == ISOBIT_PART_LOWER ? j : 0; i < end; i++)
            for (int64_t at = 0; at < size; at += half)
                unseen &= ~borne_out_by(column + size * i * view.strides.row + at, half);
    }
    return raised & ~unseen;
}
