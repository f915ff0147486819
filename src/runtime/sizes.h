/* Arithmetic on sizes. */
#ifndef ISOBIT_RUNTIME_SIZES_H
#define ISOBIT_RUNTIME_SIZES_H

#include "numerics/types.h"

#define ISOBIT_KIB INT64_C(1024)
#define ISOBIT_MIB (1024 * ISOBIT_KIB)
#define ISOBIT_HUGE_PAGE (2 * ISOBIT_MIB)
#define ISOBIT_CACHE_LINE INT64_C(64)

static inline int64_t isobit_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t isobit_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t isobit_abs(int64_t a) { return a < 0 ? -a : a; }

static inline int64_t isobit_clamp(int64_t value, int64_t low, int64_t high) {
    return isobit_max(low, isobit_min(value, high));
}

static inline int64_t isobit_divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t isobit_round_up(int64_t a, int64_t b) { return isobit_divide_up(a, b) * b; }

#endif
