/* Loads and stores the elements of strided arrays, and converts the storage types on the way. */
#include "numerics/elements.h"
#include "numerics/half.h"
#include "numerics/layout.h"
#include "numerics/real.h"
#include "numerics/unroll.h"

INLINE void transfer_one(isobit_precision type, bool stores, char *element, real *number) {
    isobit_loose_half *half = (isobit_loose_half *)element;
    if (type == REAL_TYPE && stores)
        *(real *)element = *number;
    else if (type == REAL_TYPE)
        *number = *(real *)element;
    else if (stores)
        *half = type == ISOBIT_F16 ? float_to_f16((float)*number) : float_to_bf16((float)*number);
    else
        *number = type == ISOBIT_F16 ? f16_to_float(*half) : bf16_to_float(*half);
}

/* That of one part of complex numbers, for which the compiler then uses vectors. */
enum { PART_STEP = 2 * sizeof(real) };

INLINE void transfer_row(isobit_precision type, bool stores, char *elements, int64_t element_step,
                         int64_t count, real *numbers, int64_t step) {
    for (int64_t i = 0; i < count; i++)
        transfer_one(type, stores, elements + i * element_step, numbers + i * step);
}

/* Goes along the fastest axis, and counts the others as an odometer does. */
INLINE void transfer_as(isobit_precision type, bool stores, isobit_elements all, real *numbers,
                        int64_t step) {
    const isobit_axis *axes = all.layout->axes;
    int32_t fastest = all.layout->rank - 1;
    if (all.count == 0) return;
    if (fastest < 0) {
        transfer_one(type, stores, all.data, numbers);
        return;
    }
    int64_t indices[ISOBIT_ARRAY_MAX_RANK], offset = 0;
    for (int32_t i = fastest; i >= 0; all.first /= axes[i--].length) {
        indices[i] = all.first % axes[i].length;
        offset += indices[i] * axes[i].step;
    }
    const isobit_axis row = axes[fastest];
    for (int64_t done = 0, column = indices[fastest];; column = 0) {
        int64_t left = all.count - done;
        int64_t count = row.length - column < left ? row.length - column : left;
        if (type == REAL_TYPE && row.step == PART_STEP && step == 1)
            transfer_row(type, stores, all.data + offset, PART_STEP, count, numbers + done, 1);
        else
            transfer_row(type, stores, all.data + offset, row.step, count, numbers + done * step,
                         step);
        if ((done += count) == all.count) return;
        offset -= column * row.step;
        for (int32_t i = fastest - 1; i >= 0; indices[i--] = 0) {
            if (++indices[i] < axes[i].length) {
                offset += axes[i].step;
                break;
            }
            offset -= (axes[i].length - 1) * axes[i].step;
        }
    }
}

/* The entry points let through only the types that are computed in this one. */
INLINE void transfer(bool stores, isobit_elements all, real *numbers, int64_t step) {
    if (all.type == REAL_TYPE) transfer_as(REAL_TYPE, stores, all, numbers, step);
    if (ISOBIT_REAL_BITS != 32) return;
    if (all.type == ISOBIT_F16) transfer_as(ISOBIT_F16, stores, all, numbers, step);
    if (all.type == ISOBIT_BF16) transfer_as(ISOBIT_BF16, stores, all, numbers, step);
}

void VARIANT(isobit_load_elements)(isobit_elements elements, void *numbers, int64_t step) {
    transfer(false, elements, numbers, step);
}

void VARIANT(isobit_store_elements)(isobit_elements elements, void *numbers, int64_t step) {
    transfer(true, elements, numbers, step);
}
