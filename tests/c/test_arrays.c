/* Every path of the maps, the reductions and the formulas on images against the reference, between
 * guard pages. */
#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gemm_fixture.h"
#include "runtime/error.h"
#include "runtime/sizes.h"

typedef isobit_status call_fn(const void *args);

static matrix random_array(isobit_precision precision, int64_t count, double scale, bool special) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-42, 3e38, 1};
    matrix it = random_matrix(precision, 1, count, 1, ROWS);
    for (int64_t i = 0; i < count && (special || scale != 1); i++)
        set(&it, 0, 0, i,
            special && random_bits() % 16 == 0 ? specials[random_bits() % 8]
                                               : scale * get(&it, 0, 0, i));
    return it;
}

/* The kernels run under another rounding mode, which must change nothing. */
static void check_call(call_fn *call, const void *args, matrix *y) {
    char *expected = malloc(y->bytes);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(call(args));
    memcpy(expected, y->first, y->bytes);
    for (const isobit_isa *isa = identical_isas(); *isa; isa++) {
        memset(y->first, y->columns ? 0x55 : 0xFF, y->bytes);
        use(ISOBIT_BACKEND_SIMD, *isa, random_between(1, 3));
        fesetround(FE_UPWARD);
        isobit_status status = call(args);
        fesetround(FE_TONEAREST);
        CHECK(status == ISOBIT_OK && (!y->columns || memcmp(expected, y->first, y->bytes) == 0));
    }
    free(expected);
    free_matrix(y);
}

static isobit_precision random_precision(void) {
    return random_bits() % 2 ? ISOBIT_F32 : ISOBIT_F64;
}

typedef struct array_args {
    isobit_formula formula;
    isobit_precision precision;
    int64_t sizes[3]; /* for a map: the count and two steps */
    const void *x, *exponent;
    void *y;
} array_args;

static isobit_status call_map(const void *given) {
    const array_args *it = given;
    if (it->formula != ISOBIT_FORMULA_POW)
        return isobit_map(it->formula, it->precision, it->sizes[0], it->x, it->y);
    return isobit_pow(it->precision, it->sizes[0], it->x, it->sizes[1], it->exponent, it->sizes[2],
                      it->y);
}

static void maps(void) {
    static const double scales[] = {1, 7, 110, 800, 1e6, 1e30, 1e-39};
    isobit_formula formula = ISOBIT_FORMULA_GEMM;
    for (int round = 0; round < 24 + scaled(600); round++) {
        isobit_precision precision = round % 2 ? ISOBIT_F32 : ISOBIT_F64;
        if (round % 2 == 0)
            formula = next_formula(formula, ISOBIT_FORM_MAP, ISOBIT_FORM_BINARY_MAP);
        int64_t count = random_between(0, round % 101 == 100 ? 40000 : 70);
        matrix x = random_array(precision, count, scales[random_bits() % 7], random_bits() % 2);
        matrix exponent = random_array(precision, count, 9, random_bits() % 2),
               y = random_array(precision, count, 1, false);
        array_args args = {
            formula, precision,     {count, random_bits() % 4 > 0, random_bits() % 4 > 0},
            x.data,  exponent.data, y.data};
        note("formula %d, %" PRId64 " elements", args.formula, count);
        check_call(call_map, &args, &y);
        free_matrix(&x), free_matrix(&exponent);
    }
}

static isobit_status call_reduce(const void *given) {
    const array_args *it = given;
    return isobit_reduce(it->formula, it->precision, it->sizes[0], it->sizes[1], it->sizes[2],
                         it->x, it->y);
}

static void check_reduction(isobit_formula formula, int64_t outer, int64_t length, int64_t inner) {
    isobit_precision precision = random_precision();
    matrix x =
        random_array(precision, outer * length * inner, 30, length < 20 && random_bits() % 2);
    matrix y = random_array(
        precision, outer * inner * (formula == ISOBIT_FORMULA_SOFTMAX ? length : 1), 1, false);
    note("formula %d, %" PRId64 "x%" PRId64 "x%" PRId64, formula, outer, length, inner);
    check_call(call_reduce,
               &(array_args){formula, precision, {outer, length, inner}, x.data, NULL, y.data}, &y);
    free_matrix(&x);
}

static isobit_formula next_reduction(isobit_formula after) {
    return next_formula(after, ISOBIT_FORM_REDUCTION, ISOBIT_FORM_NORMALIZATION);
}

static void reductions(void) {
    const isobit_formula first = next_reduction(ISOBIT_FORMULA_GEMM);
    isobit_formula formula = first;
    for (int round = 0; round < 10 + scaled(400); round++) {
        int64_t length = random_between(0, round % 3          ? 12
                                           : is_reduced_run() ? 300
                                                              : 900),
                many = random_between(0, length > 12 && is_reduced_run() ? 3 : 70);
        bool adjacent = round % 2;
        if (!adjacent) formula = next_reduction(formula);
        check_reduction(formula, adjacent ? many : random_between(1, 2), length,
                        adjacent ? 1 : many);
    }
    if (is_reduced_run()) return;
    formula = first;
    do {
        check_reduction(formula, 2, 140001, 1);
        check_reduction(formula, 1, 66000, 3);
        check_reduction(formula, 150, 700, 1);
        check_reduction(formula, 40, 9, 130);
        check_reduction(formula, 1, 270, 1100);
    } while ((formula = next_reduction(formula)) != first);
}

static isobit_status call_window(const void *given) {
    const isobit_window_args *args = given;
    return (args->pooling ? isobit_window_reduce : isobit_window_product)(args);
}

typedef struct gradient_args {
    isobit_window_args product;
    void *by_x, *by_weights;
} gradient_args;

static isobit_status call_gradient(const void *given) {
    const gradient_args *it = given;
    return isobit_window_gradient(&it->product, it->by_x, it->by_weights);
}

static void check_gradients(isobit_window_args args, int64_t pixels, int64_t weights, int64_t ys) {
    matrix y = random_array(args.precision, ys, 1, random_bits() % 4 == 0),
           by_x = random_array(args.precision, pixels, 1, false),
           by_weights = random_array(args.precision, weights, 1, false);
    args.y = y.data;
    check_call(call_gradient, &(gradient_args){args, by_x.data, NULL}, &by_x);
    check_call(call_gradient, &(gradient_args){args, NULL, by_weights.data}, &by_weights);
    free_matrix(&y);
}

static void check_layout(isobit_window_args args, bool last) {
    int64_t rows = 0, columns = 0;
    if (isobit_window_places(&args.window, args.height, args.width, &rows, &columns)) return;
    args.struct_size = sizeof args, args.precision = random_precision();
    matrix x = random_array(args.precision, args.images * args.channels * args.height * args.width,
                            1, random_bits() % 4 == 0);
    matrix weights = random_array(args.precision,
                                  args.outputs * args.channels / args.groups * args.window.size[0] *
                                      args.window.size[1],
                                  1, random_bits() % 8 == 0);
    matrix bias = random_array(args.precision, args.outputs, 1, false);
    matrix y = random_array(
        args.precision,
        args.images * (args.pooling ? args.channels : args.outputs) * rows * columns, 1, false);
    args.x = x.data, args.weights = weights.data, args.bias = random_bits() % 2 ? bias.data : NULL,
    args.y = y.data;
    note("pooling %d, last %d, %" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 " to %" PRId64,
         args.pooling, last, args.images, args.channels, args.height, args.width, args.outputs);
    args.channels_last = !args.pooling && last;
    if (!args.pooling) check_gradients(args, x.columns, weights.columns, y.columns);
    check_call(call_window, &args, &y);
    free_matrix(&x), free_matrix(&weights), free_matrix(&bias);
}

static void check_window(isobit_window_args args) {
    check_layout(args, false);
    if (!args.pooling) check_layout(args, true);
}

static void windows(void) {
    int64_t side = is_reduced_run() ? 5 : 22;
    for (int round = 0; round < 12 + scaled(300); round++) {
        int64_t groups = random_between(1, 2),
                outputs = round % 3 ? random_between(4, round % 5 ? 20 : 70) : random_between(1, 3);
        isobit_window_args args = {.pooling = (isobit_pooling)(round % 2 ? 0 : round / 2 % 3 + 1),
                                   .images = random_between(1, is_reduced_run() ? 2 : 4),
                                   .channels = groups * random_between(round % 50 > 0, 3),
                                   .height = random_between(1, side),
                                   .width = random_between(1, side),
                                   .outputs = groups * outputs,
                                   .groups = groups};
        for (int axis = 0; axis < 2; axis++) {
            args.window.size[axis] = random_between(1, 3),
            args.window.stride[axis] = random_between(0, 3);
            args.window.padding[axis] = random_between(0, 2),
            args.window.dilation[axis] = random_between(0, 2);
        }
        check_window(args);
    }
}

/* Networks' own windows, whose groups have one plane or a few. */
static void square_windows_of_many_groups(void) {
    int64_t side = is_reduced_run() ? 7 : 40;
    for (int round = 0; round < 8 + scaled(160); round++) {
        int64_t groups = random_between(1, is_reduced_run() ? 3 : 12),
                each = round % 4 == 3 ? 3 : 1;
        int64_t size =
            round % 4 ? 1 + 2 * random_between(1, round % 5 ? 1 : 3) : random_between(2, 3);
        int64_t stride = random_between(1, 2),
                padding = round % 3 ? size / 2 : random_between(0, size);
        check_window((isobit_window_args){
            .pooling = round % 4 ? 0 : ISOBIT_POOLING_MAX,
            .images = random_between(1, 3),
            .channels = groups * each,
            .height = random_between(1, side),
            .width = random_between(1, side),
            .window = {{size, size}, {stride, stride}, {padding, padding}, {0, 0}},
            .outputs = groups * each * random_between(1, 2),
            .groups = groups});
    }
}

/* Several runs, groups, blocks of outputs and bands of rows; and an image that is mostly padding.
 */
static void large_windows(void) {
    static const isobit_window_args cases[] = {
        {.images = 2,
         .channels = 150,
         .height = 19,
         .width = 17,
         .outputs = 150,
         .groups = 150,
         .window = {{3, 3}, {1, 1}, {1, 1}, {1, 1}}},
        {.images = 1,
         .channels = 141,
         .height = 4,
         .width = 5,
         .outputs = 21,
         .groups = 1,
         .window = {{3, 2}, {1, 2}, {1, 1}, {1, 1}}},
        {.images = 2,
         .channels = 40,
         .height = 5,
         .width = 4,
         .outputs = 530,
         .groups = 1,
         .window = {{3, 3}, {2, 2}, {1, 1}, {1, 1}}},
        {.images = 2,
         .channels = 1,
         .height = 260,
         .width = 258,
         .outputs = 16,
         .groups = 1,
         .window = {.size = {1, 2}}},
        {.images = 2,
         .channels = 4,
         .height = 260,
         .width = 258,
         .outputs = 4,
         .groups = 4,
         .window = {{2, 1}, .padding = {1, 0}}},
        {.images = 260,
         .channels = 2,
         .height = 3,
         .width = 3,
         .outputs = 16,
         .groups = 1,
         .window = {.size = {2, 2}}},
        {.images = 1,
         .channels = 60,
         .height = 4,
         .width = 5,
         .outputs = 150,
         .groups = 1,
         .window = {{3, 3}, .padding = {1, 1}}},
        {.images = 3,
         .channels = 2,
         .height = 37,
         .width = 31,
         .outputs = 9,
         .groups = 1,
         .window = {{3, 2}, .padding = {1, 0}}},
        {.images = 1,
         .channels = 1,
         .height = 3,
         .width = 700,
         .outputs = 5,
         .groups = 1,
         .window = {.size = {2, 2}}},
        {.images = 1,
         .channels = 16500,
         .height = 2,
         .width = 3,
         .outputs = 4,
         .groups = 1,
         .window = {.size = {2, 2}}},
        {.images = 1,
         .channels = 2,
         .height = 150,
         .width = 130,
         .pooling = ISOBIT_POOLING_MAX,
         .groups = 1,
         .window = {{3, 3}, {2, 2}, {1, 1}, {1, 1}}},
        {.images = 1,
         .channels = 1,
         .height = 20,
         .width = 30,
         .pooling = ISOBIT_POOLING_MEAN,
         .groups = 1,
         .window = {.size = {19, 19}}},
        {.images = 1,
         .channels = 1,
         .height = 2,
         .width = 2,
         .outputs = 4,
         .groups = 1,
         .window = {{3, 3}, {1, 1}, {1 << 23, 1 << 23}, {1 << 23, 1 << 23}}},
    };
    for (int i = 0; i < ISOBIT_COUNT(cases) && !is_reduced_run(); i++) check_window(cases[i]);
}

static isobit_status call_batch_norm(const void *args) { return isobit_batch_norm(args); }

static void batch_norms(void) {
    for (int round = 0; round < 4 + scaled(100); round++) {
        isobit_batch_norm_args args = {sizeof args,
                                       random_precision(),
                                       round % 2,
                                       random_between(0, round % 7 == 6 ? 300 : 4),
                                       random_between(1, 19),
                                       round % 3 ? random_between(1, round % 7 == 5 ? 600 : 20) : 1,
                                       .epsilon = 1e-5};
        int64_t count = args.images * args.channels * args.pixels,
                each = args.channels * isobit_element_size(args.precision);
        matrix x = random_array(args.precision, count, 1, round % 10 == 9),
               y = random_array(args.precision, count, 1, false);
        matrix vectors = random_array(args.precision, 4 * args.channels, 1, false);
        args.x = x.data, args.y = y.data, args.scale = vectors.data,
        args.bias = vectors.data + each;
        args.mean = vectors.data + 2 * each, args.variance = vectors.data + 3 * each;
        check_call(call_batch_norm, &args, &y);
        free_matrix(&x), free_matrix(&vectors);
    }
}

static void each_entry_takes_its_own_formulas(void) {
    char maps[128] = "", reductions[128] = "";
    for (isobit_formula formula = 1; isobit_name(ISOBIT_NAMES_FORMULA, formula); formula++) {
        const char *name = isobit_name(ISOBIT_NAMES_FORMULA, formula);
        float x = 1, y = 0;
        if (isobit_map(formula, ISOBIT_F32, 1, &x, &y) == ISOBIT_OK)
            isobit_append(maps, sizeof maps, " %s", name);
        if (isobit_reduce(formula, ISOBIT_F32, 1, 1, 1, &x, &y) == ISOBIT_OK)
            isobit_append(reductions, sizeof reductions, " %s", name);
    }
    CHECK(strcmp(maps, " exp log log1p expm1 sqrt tanh sin cos erf sigmoid square") == 0);
    CHECK(strcmp(reductions, " sum max logsumexp softmax min") == 0);
}

static void refusals(void) {
    static float x[16], y[16];
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_POW, ISOBIT_F32, 1, x, y), ISOBIT_ERROR_ARGUMENT,
                "not a map");
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 4, x, x + 3), ISOBIT_ERROR_ARGUMENT,
                "y overlaps x");
    CHECK_FAILS(isobit_map(ISOBIT_FORMULA_EXP, ISOBIT_F32, 4, NULL, NULL), ISOBIT_ERROR_ARGUMENT,
                "null");
    CHECK_FAILS(isobit_pow(ISOBIT_F32, 4, x, 2, x, 1, y), ISOBIT_ERROR_ARGUMENT, "step");
    CHECK_FAILS(isobit_pow(ISOBIT_F32, 4, x, 1, x, 0, x), ISOBIT_ERROR_ARGUMENT,
                "y overlaps exponent");
    CHECK_FAILS(isobit_reduce(ISOBIT_FORMULA_SUM, ISOBIT_F32, INT64_MAX, 0, 4, x, y),
                ISOBIT_ERROR_LIMIT, "2^48");
    isobit_window_args args = {sizeof args, ISOBIT_F32, 0, 1, 3, 2,    2, {.size = {3, 1}},
                               x,           y,          2, 2, x, NULL, 0};
    CHECK_FAILS(isobit_window_product(&args), ISOBIT_ERROR_ARGUMENT, "spans 3 rows");
    args.window.size[0] = 1;
    CHECK_FAILS(isobit_window_product(&args), ISOBIT_ERROR_ARGUMENT, "2 groups do not divide 3");
    CHECK_FAILS(isobit_window_reduce(&args), ISOBIT_ERROR_ARGUMENT, "pooling 0");
    args.pooling = ISOBIT_POOLING_MAX, args.channels_last = 1;
    CHECK_FAILS(isobit_window_reduce(&args), ISOBIT_ERROR_ARGUMENT, "channels_last");
    CHECK(x[0] == 0 && y[0] == 0);
}

TEST_MAIN(TEST(maps), TEST(reductions), TEST(windows), TEST(square_windows_of_many_groups),
          TEST(large_windows), TEST(batch_norms), TEST(each_entry_takes_its_own_formulas),
          TEST(refusals))
