/* Checks on arguments that every family's entry points make. */
#ifndef ISOBIT_RUNTIME_CHECK_H
#define ISOBIT_RUNTIME_CHECK_H

#include <inttypes.h>

#include "runtime/error.h"

#define ISOBIT_MAX_SIZE (INT64_C(1) << 48)

static inline isobit_status isobit_check_precision(isobit_precision precision) {
    if (precision == ISOBIT_F32 || precision == ISOBIT_F64) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "precision %d is neither f32 nor f64",
                       (int)precision);
}

static inline isobit_status isobit_check_size(const char *name, int64_t size) {
    if (size >= 0 && size <= ISOBIT_MAX_SIZE) return ISOBIT_OK;
    if (size < 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is negative (%" PRId64 ")", name, size);
    return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "%s is %" PRId64 ", past the limit of 2^48", name, size);
}

#endif
