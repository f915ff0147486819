/* Maps and reductions on random views, against the contiguous calls on copies of them. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "gemm_fixture.h"
#include "numerics/elements.h"
#include "runtime/sizes.h"

enum { RANK = 4, UNTOUCHED = 0x5A };

typedef struct view {
    int64_t shape[RANK], strides[RANK], count, bytes;
    isobit_precision type;
    int32_t rank;
    char *memory, *data;
} view;

static isobit_array array_of(const view *it) {
    return (isobit_array){sizeof(isobit_array), it->data, it->type, it->rank, it->shape,
                          it->strides};
}

/* Of element `index` of an array of `shape`, to which the view is broadcast. */
static int64_t place_of(const view *it, int32_t rank, const int64_t *shape, int64_t index) {
    int64_t place = 0;
    for (int32_t i = 1; i <= it->rank; index /= shape[rank - i++])
        if (it->shape[it->rank - i] > 1)
            place += index % shape[rank - i] * it->strides[it->rank - i];
    return place;
}

/* Its axes lie in any order, and may run backwards, have gaps, or in an input stand still. */
static view random_view(isobit_precision type, int32_t rank, const int64_t *shape, bool is_input) {
    view it = {.type = type, .rank = rank, .count = 1};
    int32_t order[RANK] = {3, 2, 1, 0};
    bool shuffled = random_bits() % 2, ragged = random_bits() % 2;
    for (int i = 1; i < RANK && shuffled; i++) {
        int64_t other = random_between(0, i);
        int32_t swapped = order[i];
        order[i] = order[other], order[other] = swapped;
    }
    int64_t span = 1, first = 0;
    for (int i = 0; i < RANK; i++) {
        if (order[i] >= rank) continue;
        int64_t length = it.shape[order[i]] = shape[order[i]],
                kind = ragged ? random_between(0, 5) : 5;
        int64_t step = kind == 0 && is_input ? 0 : kind == 1 ? span + random_between(1, 2) : span;
        it.strides[order[i]] = kind == 2 ? -step : step;
        it.count *= length;
        span += step * isobit_max(length - 1, 0);
        if (kind == 2) first += step * isobit_max(length - 1, 0);
    }
    int64_t size = isobit_element_size(type), misaligned = random_between(0, 1);
    it.bytes = span * size + misaligned;
    it.memory = memset(malloc(it.bytes), UNTOUCHED, it.bytes);
    it.data = it.memory + misaligned + first * size;
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-7};
    bool special = it.count < 200 && random_bits() % 2;
    for (int64_t i = 0; is_input && i < span; i++)
        store_real(type, it.memory + misaligned, i,
                   special && random_bits() % 16 == 0 ? specials[random_bits() % 6]
                                                      : (double)random_between(-2000, 9000) / 997);
    return it;
}

static isobit_precision random_type_in(isobit_precision accumulator) {
    static const isobit_precision singles[] = {ISOBIT_F32, ISOBIT_F32, ISOBIT_F32, ISOBIT_F16,
                                               ISOBIT_BF16};
    return accumulator == ISOBIT_F32 ? singles[random_bits() % ISOBIT_COUNT(singles)] : accumulator;
}

static int32_t random_shape(int64_t shape[RANK]) {
    int32_t rank = (int32_t)random_between(0, RANK);
    for (int i = 0; i < rank; i++) shape[i] = random_bits() % 40 ? random_between(1, 4) : 0;
    int64_t longest = is_reduced_run() ? 80 : rank < 3 && random_bits() % 8 == 0 ? 20000 : 600;
    if (rank && random_bits() % 2)
        shape[random_bits() % 2 ? rank - 1 : random_between(0, rank - 1)] =
            random_between(1, longest);
    return rank;
}

/* In C order and the accumulator's type. The caller frees it. */
static void *compact(const view *it, const view *like) {
    isobit_precision wide = isobit_type_of(it->type)->accumulator;
    void *copy = malloc(isobit_max(like->count, 1) * sizeof(double));
    for (int64_t i = 0; i < like->count; i++)
        store_real(wide, copy, i,
                   load_real(it->type, it->data, place_of(it, like->rank, like->shape, i)));
    return copy;
}

typedef struct strided_call {
    isobit_formula formula;
    view x, second, y;
    int32_t first_axis, axis_count;
} strided_call;

static isobit_status run(const strided_call *call) {
    isobit_array x = array_of(&call->x), second = array_of(&call->second), y = array_of(&call->y);
    switch (isobit_formula_form(call->formula)) {
    case ISOBIT_FORM_MAP: return isobit_array_map(call->formula, &x, &y);
    case ISOBIT_FORM_BINARY_MAP: return isobit_array_binary_map(call->formula, &x, &second, &y);
    default: return isobit_array_reduce(call->formula, &x, call->first_axis, call->axis_count, &y);
    }
}

/* Each path must write `results` to y, rounded once, and nothing between its elements. */
static void check_every_path(strided_call *call, void *results) {
    const view *y = &call->y;
    char *before = memcpy(malloc(y->bytes), y->memory, y->bytes);
    for (int64_t i = 0; i < y->count; i++)
        store_real(y->type, y->data, place_of(y, y->rank, y->shape, i),
                   load_real(isobit_type_of(y->type)->accumulator, results, i));
    char *expected = memcpy(malloc(y->bytes), y->memory, y->bytes);
    for (const isobit_isa *isa = identical_isas();; isa++) {
        memcpy(y->memory, before, y->bytes);
        use(*isa ? ISOBIT_BACKEND_SIMD : ISOBIT_BACKEND_REFERENCE, *isa, random_between(1, 3));
        CHECK_OK(run(call));
        CHECK(memcmp(expected, y->memory, y->bytes) == 0);
        if (!*isa) break;
    }
    if (call->x.memory != y->memory) free(call->x.memory);
    free(call->second.memory), free(y->memory), free(before), free(expected), free(results);
}

static view random_operand(isobit_precision accumulator, const view *y) {
    int64_t shape[RANK];
    bool broadcast = random_bits() % 3 == 0;
    int32_t rank = broadcast ? (int32_t)random_between(0, y->rank) : y->rank;
    for (int i = 0; i < rank; i++)
        shape[i] = broadcast && random_bits() % 2 ? 1 : y->shape[y->rank - rank + i];
    return random_view(random_type_in(accumulator), rank, shape, true);
}

static void maps(void) {
    isobit_formula unary = ISOBIT_FORMULA_GEMM;
    for (int round = 0; round < 30 + scaled(900); round++) {
        isobit_precision wide = round % 3 ? ISOBIT_F32 : ISOBIT_F64;
        if (round % 2) unary = next_formula(unary, ISOBIT_FORM_MAP, ISOBIT_FORM_MAP);
        strided_call call = {.formula = round % 2 ? unary : ISOBIT_FORMULA_POW};
        int64_t shape[RANK];
        int32_t rank = random_shape(shape);
        call.y = random_view(random_type_in(wide), rank, shape, false);
        call.x = round % 7 ? random_operand(wide, &call.y) : call.y;
        for (int64_t i = 0; round % 7 == 0 && i < call.y.count; i++)
            store_real(call.y.type, call.y.data, place_of(&call.y, call.y.rank, call.y.shape, i),
                       (double)(i % 50) / 9);
        call.second = random_operand(wide, &call.y);
        note("round %d", round);
        void *x = compact(&call.x, &call.y), *second = compact(&call.second, &call.y);
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(round % 2 ? isobit_map(unary, wide, call.y.count, x, x)
                           : isobit_pow(wide, call.y.count, x, 1, second, 1, x));
        check_every_path(&call, x);
        free(second);
    }
}

static void reductions(void) {
    isobit_formula formula = ISOBIT_FORMULA_GEMM;
    for (int round = 0; round < 30 + scaled(1200); round++) {
        isobit_precision wide = round % 3 ? ISOBIT_F32 : ISOBIT_F64;
        formula = next_formula(formula, ISOBIT_FORM_REDUCTION, ISOBIT_FORM_NORMALIZATION);
        int64_t shape[RANK], sizes[] = {1, 1, 1};
        int32_t rank = random_shape(shape), first = (int32_t)random_between(0, rank - (rank > 0));
        int32_t count = (int32_t)random_between(rank && round % 11, rank - first);
        strided_call call = {.formula = formula, .first_axis = first, .axis_count = count};
        call.x = random_view(random_type_in(wide), rank, shape, true);
        for (int i = 0; i < rank; i++) {
            int part = (i >= first) + (i >= first + count);
            sizes[part] *= shape[i];
            if (part == 1 && isobit_formula_form(formula) == ISOBIT_FORM_REDUCTION) shape[i] = 1;
        }
        call.y = random_view(random_type_in(wide), rank, shape, false);
        note("round %d", round);
        void *x = compact(&call.x, &call.x), *y = compact(&call.y, &call.y);
        use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
        CHECK_OK(isobit_reduce(formula, wide, sizes[0], sizes[1], sizes[2], x, y));
        check_every_path(&call, y);
        free(x);
    }
}

#define ARRAY(data, type, rank, shape, strides)                                                    \
    (&(isobit_array){sizeof(isobit_array), data, type, rank, shape, strides})
#define MATRIX(data, rows, columns, row_stride, column_stride)                                     \
    ARRAY(data, ISOBIT_F32, 2, ((int64_t[]){rows, columns}),                                       \
          ((int64_t[]){row_stride, column_stride}))

static void a_known_answer(void) {
    float x[] = {1, 2, 3, 4, 5, 6}, two = 2, y[6] = {0}, sums[3] = {0};
    CHECK_OK(isobit_array_binary_map(ISOBIT_FORMULA_POW, MATRIX(x + 2, 3, 2, -1, 3),
                                     ARRAY(&two, ISOBIT_F32, 0, NULL, NULL),
                                     MATRIX(y, 3, 2, 2, 1)));
    CHECK(y[0] == 9 && y[1] == 36 && y[2] == 4 && y[3] == 25 && y[4] == 1 && y[5] == 16);
    CHECK_OK(isobit_array_reduce(ISOBIT_FORMULA_SUM, MATRIX(x + 2, 3, 2, -1, 3), 1, 1,
                                 MATRIX(sums, 3, 1, 1, 1)));
    CHECK(sums[0] == 9 && sums[1] == 7 && sums[2] == 5);
}

static void refusals_leave_the_output(void) {
    const isobit_formula exp = ISOBIT_FORMULA_EXP, sum = ISOBIT_FORMULA_SUM;
    const isobit_status argument = ISOBIT_ERROR_ARGUMENT, limit = ISOBIT_ERROR_LIMIT;
    float x[6] = {0}, y[6] = {0};
    const isobit_array *from = MATRIX(x, 2, 3, 3, 1), *to = MATRIX(y, 2, 3, 3, 1);
    CHECK_FAILS(isobit_array_map(sum, from, to), argument, "not a map of one argument");
    CHECK_FAILS(isobit_array_binary_map(exp, from, from, to), argument, "not a map of two");
    CHECK_FAILS(isobit_array_reduce(exp, from, 0, 1, to), argument, "not a reduction");
    CHECK_FAILS(isobit_array_map(exp, NULL, to), argument, "null");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(NULL, 2, 3, 3, 1), to), argument, "x is a null");
    CHECK_FAILS(isobit_array_map(exp, ARRAY(x, ISOBIT_F32, 2, NULL, NULL), to), argument,
                "shape of x");
    CHECK_FAILS(isobit_array_map(exp, ARRAY(x, ISOBIT_F32, 65, NULL, NULL), to), limit, "rank");
    CHECK_FAILS(isobit_array_map(exp, ARRAY(x, ISOBIT_C64, 0, NULL, NULL), to), argument, "c64");
    CHECK_FAILS(isobit_array_map(exp, ARRAY(x, ISOBIT_F64, 0, NULL, NULL), to), argument,
                "x is f64 and y is f32");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(x, 2, -3, 3, 1), to), argument, "negative");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(x, 3, 2, 2, 1), to), argument, "broadcast");
    CHECK_FAILS(isobit_array_map(exp, from, ARRAY(y, ISOBIT_F32, 0, NULL, NULL)), argument,
                "broadcast");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(x, 2, 3, INT64_MIN, 1), to), limit, "address space");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(x, 2, 3, INT64_C(-1) * (INT64_C(1) << 58), 1), to),
                limit, "address space");
    CHECK_FAILS(isobit_array_map(exp, from, MATRIX(y, 2, 3, 0, 1)), argument, "overlap itself");
    CHECK_FAILS(isobit_array_map(exp, from, MATRIX(y, 2, 3, 2, 1)), argument, "overlap itself");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(y, 2, 3, 1, 2), to), argument, "y overlaps x");
    CHECK_FAILS(isobit_array_map(exp, MATRIX(y, 1, 3, 3, 1), to), argument, "y overlaps x");
    CHECK_FAILS(isobit_array_reduce(ISOBIT_FORMULA_SOFTMAX, to, 1, 1, to), argument,
                "y overlaps x");
    CHECK_FAILS(isobit_array_reduce(sum, from, 1, 1, to), argument, "a length of 1");
    CHECK_FAILS(isobit_array_reduce(sum, from, 1, 2, to), argument, "x has 2 axes");
    CHECK_FAILS(isobit_array_reduce(sum, from, -1, 1, to), argument, "x has 2 axes");
    for (int i = 0; i < 6; i++) CHECK(y[i] == 0);
}

TEST_MAIN(TEST(a_known_answer), TEST(maps), TEST(reductions), TEST(refusals_leave_the_output))
