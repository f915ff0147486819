/* NumPy's vector sorts leave equal keys, and the two sides of a partition, in an order that depends
 * on the instruction set. These passes turn what they found into the one stable order. */
#include <stdlib.h>
#include <string.h>

#include "exec/numpy/kernels.h"
#include "exec/numpy/layer.h"
#include "numerics/unroll.h"

/* The elements along the axis, at one place on the others. */
typedef struct lane {
    char *data;
    intptr_t step;
} lane;

typedef struct key_type {
    int kind, size;
    bool descending;
} key_type;

static intptr_t count_lanes(const numpy_array *array, int axis) {
    intptr_t count = 1;
    for (int i = 0; i < array->rank; i++) count *= i == axis ? 1 : array->shape[i];
    return count;
}

static lane lane_at(const numpy_array *array, int axis, intptr_t number) {
    char *data = array->data;
    for (int i = array->rank - 1; i >= 0 && number; i--) {
        if (i == axis) continue;
        data += number % array->shape[i] * array->steps[i];
        number /= array->shape[i];
    }
    return (lane){data, array->steps[axis]};
}

INLINE intptr_t *index_at(lane order, intptr_t i) {
    return (intptr_t *)(order.data + i * order.step);
}

/* An integer in the key's order. The zeros are equal, and so are the NaNs, which come last. */
INLINE uint64_t rank_at(lane keys, intptr_t i, key_type type) {
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * type.size - 1), flip = -(uint64_t)type.descending;
    memcpy(&bits, keys.data + i * keys.step, type.size);
    if (type.kind != 'f') return bits ^ (type.kind == 'i' ? sign : 0) ^ flip;
    int fraction_bits = type.size == 2 ? 10 : type.size == 4 ? 23 : 52;
    uint64_t infinity = sign - ((uint64_t)1 << fraction_bits), magnitude = bits & ~sign;
    uint64_t negative = -(uint64_t)(bits >= sign) ^ flip;
    return magnitude > infinity ? UINT64_MAX : sign + ((magnitude ^ negative) - negative);
}

/* `last` is all zero, and is left so. For a key in a run of equal ones it gets the run's last
 * place, and until the run is full, that place holds the next one to fill. */
INLINE void order_lane(lane keys, key_type type, intptr_t length, lane order, intptr_t *last) {
    bool has_ties = false;
    for (intptr_t start = 0, end = 1; end < length; start = end++) {
        uint64_t rank = rank_at(keys, *index_at(order, start), type);
        while (end < length && rank_at(keys, *index_at(order, end), type) == rank) end++;
        if (end == start + 1) continue;
        has_ties = true;
        for (intptr_t i = start; i < end; i++) last[*index_at(order, i)] = end - 1;
        *index_at(order, end - 1) = start;
    }
    for (intptr_t i = 0; has_ties && i < length; i++) {
        if (!last[i]) continue;
        intptr_t place = (*index_at(order, last[i]))++;
        *index_at(order, place) = i;
        last[i] = 0;
    }
}

INLINE void split_lane(lane keys, key_type type, intptr_t length, uint64_t pivot, lane out,
                       bool indices) {
    intptr_t next[3] = {0};
    for (intptr_t i = 0; i < length; i++) {
        uint64_t rank = rank_at(keys, i, type);
        next[1] += rank < pivot;
        next[2] += rank <= pivot;
    }
    for (intptr_t i = 0; i < length; i++) {
        uint64_t rank = rank_at(keys, i, type);
        intptr_t place = next[(rank >= pivot) + (rank > pivot)]++;
        if (indices)
            *index_at(out, place) = i;
        else
            memcpy(out.data + place * out.step, keys.data + i * keys.step, type.size);
    }
}

/* Each size gets code of its own. */
#define BY_SIZE(function, keys, kind, size, descending, ...)                                       \
    ((size) == 2   ? function(keys, (key_type){kind, 2, descending}, __VA_ARGS__)                  \
     : (size) == 4 ? function(keys, (key_type){kind, 4, descending}, __VA_ARGS__)                  \
                   : function(keys, (key_type){kind, 8, descending}, __VA_ARGS__))

bool isobit_numpy_has_distinct_ties(const numpy_array *vector, int size) {
    const numpy_kernels *kernels = numpy_kernels_for(size == 4 ? ISOBIT_F32 : ISOBIT_F64);
    return kernels->find_special(vector->data, vector->shape[0], vector->steps[0]) &
           (FOUND_NEGATIVE_ZERO | FOUND_NAN);
}

bool isobit_numpy_order_ties(const numpy_array *keys, int kind, int size, int axis,
                             const numpy_array *order) {
    intptr_t length = keys->shape[axis], lanes = count_lanes(keys, axis);
    intptr_t *last = calloc(length, sizeof *last);
    if (!last) return false;
    for (intptr_t i = 0; i < lanes; i++) {
        lane from = lane_at(keys, axis, i), to = lane_at(order, axis, i);
        BY_SIZE(order_lane, from, kind, size, false, length, to, last);
    }
    free(last);
    return true;
}

void isobit_numpy_split(const numpy_array *keys, int kind, int size, int axis,
                        const numpy_array *selected, intptr_t kth, bool descending,
                        const numpy_array *order) {
    intptr_t length = keys->shape[axis], lanes = count_lanes(keys, axis);
    for (intptr_t i = 0; i < lanes; i++) {
        lane from = lane_at(keys, axis, i), to = lane_at(order ? order : selected, axis, i);
        uint64_t pivot =
            rank_at(lane_at(selected, axis, i), kth, (key_type){kind, size, descending});
        BY_SIZE(split_lane, from, kind, size, descending, length, pivot, to, order != NULL);
    }
}
