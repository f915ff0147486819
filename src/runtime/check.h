/* Checks on arguments that every family's entry points make. */
#ifndef ISOBIT_RUNTIME_CHECK_H
#define ISOBIT_RUNTIME_CHECK_H

#include <inttypes.h>
#include <stdbool.h>

#include "numerics/types.h"
#include "runtime/error.h"
#include "runtime/resident.h"

#define ISOBIT_MAX_SIZE (INT64_C(1) << 48)

/* Sets the message, with the names of the type and of those in `taken`. */
__attribute__((cold)) void isobit_refuse_type(isobit_precision precision, uint32_t taken);

/* For the calls that take f32 and f64. */
static inline isobit_status isobit_check_precision(isobit_precision precision) {
    const uint32_t taken = ISOBIT_TYPE_SET(ISOBIT_REAL_TYPES);
    if (isobit_type_is_in(precision, taken)) return ISOBIT_OK;
    isobit_refuse_type(precision, taken);
    return ISOBIT_ERROR_ARGUMENT;
}

static inline isobit_status isobit_check_size(const char *name, int64_t size) {
    if (size >= 0 && size <= ISOBIT_MAX_SIZE) return ISOBIT_OK;
    if (size < 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is negative (%" PRId64 ")", name, size);
    return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "%s is %" PRId64 ", past the limit of 2^48", name, size);
}

/* The product of the sizes. Those that are not zero must be within the limit by themselves. */
isobit_status isobit_count_elements(const char *name, const int64_t *sizes, int64_t rank,
                                    int64_t *count);

static inline bool isobit_extents_overlap(const isobit_extent *a, const isobit_extent *b) {
    uintptr_t x = (uintptr_t)a->first, y = (uintptr_t)b->first;
    return a->bytes && b->bytes && x < y + (uintptr_t)b->bytes && y < x + (uintptr_t)a->bytes;
}

/* Each must have an address unless it is empty, and the first `outputs` must overlap no other.
 * `place` gets where they are; if it is NULL, they must be on the host. */
isobit_status isobit_check_extents(const isobit_extent *all, int count, int outputs,
                                   isobit_place *place);

#endif
