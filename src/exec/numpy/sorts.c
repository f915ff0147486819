/* NumPy's vector sorts leave equal keys, and the two sides of a partition, in an order that depends
 * on the instruction set. These passes turn what they found into the one stable order. */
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
    bool is_float;
    int size;
    uint64_t flip; /* an integer's sign, and then every bit for a descending order */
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
    uint64_t bits = 0, sign = (uint64_t)1 << (8 * type.size - 1);
    memcpy(&bits, keys.data + i * keys.step, type.size);
    if (!type.is_float) return bits ^ type.flip;
    int fraction_bits = type.size == 2 ? 10 : type.size == 4 ? 23 : 52;
    uint64_t infinity = sign - ((uint64_t)1 << fraction_bits), magnitude = bits & ~sign;
    uint64_t negative = -(uint64_t)(bits >= sign) ^ type.flip;
    return magnitude > infinity ? UINT64_MAX : sign + ((magnitude ^ negative) - negative);
}

/* Where the run of `rank` ends, given a place within it. Most keys of a long run are never read. */
INLINE intptr_t end_of_run(lane keys, key_type type, intptr_t length, lane order, uint64_t rank,
                           intptr_t within) {
    intptr_t stride = 1;
    for (bool grows = true; stride; stride = grows ? 2 * stride : stride / 2) {
        intptr_t next = within + stride;
        if (next < length && rank_at(keys, *index_at(order, next), type) == rank)
            within = next;
        else
            grows = false;
    }
    return within + 1;
}

/* `last` is all zero, and is left so. For a key in a run of equal ones it gets the run's last
 * place, and until the run is full, that place holds the next one to fill. */
INLINE void order_lane(lane keys, key_type type, intptr_t length, lane order, intptr_t *last) {
    bool has_ties = false;
    for (intptr_t start = 0, end = 0; end < length - 1; start = end) {
        uint64_t rank = rank_at(keys, *index_at(order, start), type), next = 0;
        while (start < length - 1 &&
               (next = rank_at(keys, *index_at(order, start + 1), type)) != rank)
            rank = next, start++;
        if (start == length - 1) break;
        end = end_of_run(keys, type, length, order, rank, start + 1);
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
    intptr_t lesser = 0, equal = 0, greater = 0; /* the next place for each */
    for (intptr_t i = 0; i < length; i++) {
        uint64_t rank = rank_at(keys, i, type);
        equal += rank < pivot;
        greater += rank <= pivot;
    }
    for (intptr_t i = 0; i < length; i++) {
        uint64_t rank = rank_at(keys, i, type);
        intptr_t is_lesser = rank<pivot, is_greater = rank> pivot;
        intptr_t place =
            equal + ((lesser - equal) & -is_lesser) + ((greater - equal) & -is_greater);
        lesser += is_lesser, greater += is_greater, equal += 1 - is_lesser - is_greater;
        if (indices)
            *index_at(out, place) = i;
        else
            memcpy(out.data + place * out.step, keys.data + i * keys.step, type.size);
    }
}

/* Each size of floats, and of integers, gets code of its own. */
#define BY_SIZE(function, keys, is_float, flip, size, ...)                                         \
    ((size) == 2   ? function(keys, (key_type){is_float, 2, flip}, __VA_ARGS__)                    \
     : (size) == 4 ? function(keys, (key_type){is_float, 4, flip}, __VA_ARGS__)                    \
                   : function(keys, (key_type){is_float, 8, flip}, __VA_ARGS__))
#define BY_TYPE(function, keys, type, ...)                                                         \
    ((type).is_float ? BY_SIZE(function, keys, true, (type).flip, (type).size, __VA_ARGS__)        \
                     : BY_SIZE(function, keys, false, (type).flip, (type).size, __VA_ARGS__))

static key_type type_of_keys(int kind, int size, bool descending) {
    uint64_t sign = (uint64_t)(kind == 'i') << (8 * size - 1);
    return (key_type){kind == 'f', size, sign ^ -(uint64_t)descending};
}

unsigned isobit_numpy_find_special(const numpy_array *vector, int size) {
    const numpy_kernels *kernels = numpy_kernels_for(size == 4 ? ISOBIT_F32 : ISOBIT_F64);
    return kernels->find_special(vector->data, vector->shape[0], vector->steps[0]);
}

void isobit_numpy_order_ties(const numpy_array *keys, int kind, int size, int axis,
                             const numpy_array *order, const numpy_array *zeros) {
    intptr_t length = keys->shape[axis], lanes = count_lanes(keys, axis);
    key_type type = type_of_keys(kind, size, false);
    for (intptr_t i = 0; i < lanes; i++) {
        lane from = lane_at(keys, axis, i), to = lane_at(order, axis, i);
        BY_TYPE(order_lane, from, type, length, to, (intptr_t *)zeros->data);
    }
}

void isobit_numpy_split(const numpy_array *keys, int kind, int size, int axis,
                        const numpy_array *selected, intptr_t kth, bool descending,
                        const numpy_array *order) {
    intptr_t length = keys->shape[axis], lanes = count_lanes(keys, axis);
    key_type type = type_of_keys(kind, size, descending);
    for (intptr_t i = 0; i < lanes; i++) {
        lane from = lane_at(keys, axis, i), to = lane_at(order ? order : selected, axis, i);
        uint64_t pivot = rank_at(lane_at(selected, axis, i), kth, type);
        BY_TYPE(split_lane, from, type, length, pivot, to, order != NULL);
    }
}
