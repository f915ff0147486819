/* Checks on the strided arrays that cross the API. */
#ifndef ISOBIT_RUNTIME_ARRAY_H
#define ISOBIT_RUNTIME_ARRAY_H

#include <isobit/array.h>

#include "runtime/check.h"

typedef struct isobit_checked_array {
    isobit_extent extent; /* its name, and the bytes that it spans */
    char *data;
    isobit_precision type;
    int32_t rank;
    const int64_t *shape;
    int64_t count;
    int64_t steps[ISOBIT_ARRAY_MAX_RANK]; /* in bytes; 0 on an axis of length 1, and if empty */
} isobit_checked_array;

#define ISOBIT_ANY_REAL_TYPE                                                                       \
    (ISOBIT_TYPE_SET(ISOBIT_REAL_TYPES) | ISOBIT_BIT(ISOBIT_F16) | ISOBIT_BIT(ISOBIT_BF16))

/* Takes the types in the set `taken`. */
isobit_status isobit_check_array_of(uint32_t taken, const char *name, const isobit_array *given,
                                    isobit_checked_array *array);

static inline isobit_status isobit_check_array(const char *name, const isobit_array *given,
                                               isobit_checked_array *array) {
    return isobit_check_array_of(ISOBIT_ANY_REAL_TYPE, name, given, array);
}

/* Refuses an output that may overlap itself. */
isobit_status isobit_check_output(const isobit_checked_array *array);

/* Refuses arrays that are computed in different types. */
isobit_status isobit_check_accumulators(const isobit_checked_array *a,
                                        const isobit_checked_array *b);

/* Gives an array the shape of another, with steps of 0 where it is repeated. */
isobit_status isobit_broadcast(isobit_checked_array *array, const isobit_checked_array *to);

/* Lists its axes from the longest step to the shortest, and ties in order. */
void isobit_order_axes(const isobit_checked_array *array, int32_t order[ISOBIT_ARRAY_MAX_RANK]);

#endif
