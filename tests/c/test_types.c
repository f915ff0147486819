/* The table of types, the conversions of the storage types, and the refusal of types by name. */
#include <math.h>

#include "check.h"
#include "numerics/elements.h"

static const isobit_precision halves[] = {ISOBIT_F16, ISOBIT_BF16};

/* From IEEE 754's formula, for a positive encoding. That of infinity gives the next power of 2. */
static double value_of(const isobit_type *type, int bits) {
    int fraction_bits = type->significand_bits - 1, exponent = bits >> fraction_bits;
    double fraction = ldexp(bits % (1 << fraction_bits), -fraction_bits);
    return type->smallest_normal * (exponent ? ldexp(1 + fraction, exponent - 1) : fraction);
}

static int narrowed(isobit_precision precision, float value) {
    uint16_t bits = 0;
    isobit_store_narrow(precision, &bits, 0, value);
    return bits;
}

static void every_half_and_every_tie(void) {
    for (int i = 0; i < ISOBIT_COUNT(halves); i++) {
        const isobit_type *type = isobit_type_of(halves[i]);
        const int infinity = halves[i] == ISOBIT_F16 ? 0x7C00 : 0x7F80;
        CHECK(value_of(type, infinity - 1) == type->largest);
        for (int bits = 0; bits < infinity; bits += is_reduced_run() ? 13 : 1) {
            note("%s %04x", type->name, bits);
            double value = value_of(type, bits);
            float tie = (float)((value + value_of(type, bits + 1)) / 2);
            for (int sign = 0; sign <= 0x8000; sign += 0x8000) {
                float unit = sign ? -1 : 1;
                uint16_t stored = (uint16_t)(sign | bits);
                double loaded = isobit_load_narrow(halves[i], &stored, 0);
                CHECK(loaded == unit * value && !signbit(loaded) == !sign);
                CHECK(narrowed(halves[i], unit * (float)value) == stored);
                CHECK(narrowed(halves[i], unit * nextafterf(tie, 0)) == stored);
                CHECK(narrowed(halves[i], unit * tie) == stored + bits % 2);
                CHECK(narrowed(halves[i], unit * nextafterf(tie, INFINITY)) == stored + 1);
            }
        }
        CHECK(narrowed(halves[i], FLT_MAX) == infinity);
        CHECK(narrowed(halves[i], -INFINITY) == (0x8000 | infinity));
        CHECK(isinf(round_real(halves[i], INFINITY)) && isnan(round_real(halves[i], -NAN)));
    }
}

static void each_has_a_row(void) {
    int32_t count = 0;
    while (isobit_name(ISOBIT_NAMES_PRECISION, count + 1)) {
        const isobit_type *type = isobit_type_of((isobit_precision)++count);
        const isobit_type *accumulator = isobit_type_of(type->accumulator);
        CHECK(accumulator->accumulator == type->accumulator && accumulator->size >= type->size);
        CHECK(accumulator->is_complex == type->is_complex);
        CHECK(type->decimal_digits == 1 + (int)ceil(type->significand_bits * log10(2)));
    }
    CHECK(count == ISOBIT_TYPE_SLOTS - 1);
    CHECK(!isobit_element_size(0) && !isobit_element_size((isobit_precision)ISOBIT_TYPE_SLOTS) &&
          !isobit_element_size(-1));
}

#define ARGS(type) (&(type){.struct_size = sizeof(type), .precision = precision})
#define CHECK_REFUSED(call) CHECK_FAILS(call, ISOBIT_ERROR_ARGUMENT, name ? name : "unknown")

static void a_type_without_kernels_is_refused(void) {
    for (isobit_precision precision = ISOBIT_F16; (int)precision <= ISOBIT_TYPE_SLOTS;
         precision++) {
        const char *name = isobit_name(ISOBIT_NAMES_PRECISION, (int32_t)precision);
        note("precision %d", (int)precision);
        isobit_graph *graph = NULL;
        isobit_barcode *barcode = NULL;
        isobit_offer offer = {.struct_size = sizeof offer};
        const bool multiplies = isobit_type_of(precision)->is_complex;
        if (!multiplies) CHECK_REFUSED(isobit_gemm(ARGS(isobit_gemm_args)));
        CHECK_REFUSED(isobit_window_product(ARGS(isobit_window_args)));
        CHECK_REFUSED(isobit_batch_norm(ARGS(isobit_batch_norm_args)));
        CHECK_REFUSED(isobit_distances(ARGS(isobit_distances_args)));
        isobit_rips_args *rips = ARGS(isobit_rips_args);
        rips->input = ISOBIT_RIPS_INPUT_POINTS, rips->modulus = 2;
        CHECK_REFUSED(isobit_rips(rips, &barcode));
        CHECK_REFUSED(isobit_graph_create(precision, &graph));
        CHECK_REFUSED(isobit_explain(ISOBIT_FORMULA_EXP, precision, (int64_t[]){1}, 1, 0, &offer));
        CHECK(!isobit_backend_serves(ISOBIT_BACKEND_REFERENCE, ISOBIT_FORMULA_GEMM, precision) ==
              !multiplies);
        if (isobit_type_of(precision)->accumulator == ISOBIT_F32) continue;
        CHECK_REFUSED(isobit_map(ISOBIT_FORMULA_EXP, precision, 0, NULL, NULL));
        CHECK_REFUSED(isobit_reduce(ISOBIT_FORMULA_SUM, precision, 0, 0, 0, NULL, NULL));
    }
}

TEST_MAIN(TEST(every_half_and_every_tie), TEST(each_has_a_row),
          TEST(a_type_without_kernels_is_refused))
