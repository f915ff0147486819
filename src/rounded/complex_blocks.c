/* The complex exp, log, sqrt and pow with vectors for their real functions. These take the steps of
 * complex.c that ordinary numbers take. Any other number becomes NaN here, and is sent there. */
#include "rounded/call.h"
#include "rounded/complex.h"

typedef double column[ROUNDED_COMPLEX_BLOCK];

typedef struct block {
    _Alignas(ISOBIT_CACHE_LINE) column re, im;
    const isobit_rounded_kernels *kernels;
    int64_t count; /* in whole grains */
} block;

/* What it raises is ignored: a result that is due any exception is computed anew. */
static void apply(const block *it, isobit_rounded_function function, const column a, const column b,
                  column y) {
    uint32_t ignored = 0;
    it->kernels->f64[function](a, b, y, it->count, &ignored);
}

static number number_at(const block *it, int64_t i) { return (number){it->re[i], it->im[i]}; }
static void put(block *it, int64_t i, number z) { it->re[i] = z.re, it->im[i] = z.im; }
static bool needs_no_scaling(number z) { return within(larger_part(z), 0x1p-900, 0x1p1000); }

static void block_exp(block *it) {
    column size, sine;
    apply(it, ISOBIT_ROUNDED_EXP, it->re, NULL, size);
    apply(it, ISOBIT_ROUNDED_SIN, it->im, NULL, sine);
    apply(it, ISOBIT_ROUNDED_COS, it->im, NULL, it->im);
    for (int64_t i = 0; i < it->count; i++)
        put(it, i, times_real((number){it->im[i], sine[i]}, it->re[i] > 709 ? NAN : size[i]));
}

static void block_log(block *it) {
    column size, excess = {0};
    int64_t places[ROUNDED_COMPLEX_BLOCK] = {0}, near_count = 0;
    apply(it, ISOBIT_ROUNDED_HYPOT, it->re, it->im, size);
    for (int64_t i = 0; i < it->count; i++) {
        if (!needs_no_scaling(number_at(it, i))) size[i] = NAN;
        places[near_count] = i, near_count += is_near_unit_circle(number_at(it, i));
    }
    for (int64_t k = 0; k < near_count; k++) excess[k] = norm_less_one(number_at(it, places[k]));
    apply(it, ISOBIT_ROUNDED_ATAN2, it->im, it->re, it->im);
    apply(it, ISOBIT_ROUNDED_LOG, size, NULL, it->re);
    if (near_count) apply(it, ISOBIT_ROUNDED_LOG1P, excess, NULL, excess);
    for (int64_t k = 0; k < near_count; k++) it->re[places[k]] = excess[k] / 2;
}

static void block_sqrt(block *it) {
    column larger;
    apply(it, ISOBIT_ROUNDED_HYPOT, it->re, it->im, larger);
    for (int64_t i = 0; i < it->count; i++)
        larger[i] = needs_no_scaling(number_at(it, i)) ? (fabs(it->re[i]) + larger[i]) / 2 : NAN;
    apply(it, ISOBIT_ROUNDED_SQRT, larger, NULL, larger);
    for (int64_t i = 0; i < it->count; i++)
        put(it, i, root_with_larger_part(number_at(it, i), larger[i]));
}

static void block_pow(block *it, isobit_precision part, const isobit_addresses *at, int64_t count) {
    block_log(it);
    for (int64_t i = 0; i < count; i++) {
        number z = load_number(part, at[i].a), w = load_number(part, at[i].b);
        bool is_special = is_origin(w) || is_real_power(z, w);
        put(it, i, is_special ? (number){NAN, 0} : times_exponent(number_at(it, i), w));
    }
    block_exp(it);
}

bool isobit_has_complex_block(isobit_rounded_function function) {
    return function == ISOBIT_ROUNDED_EXP || function == ISOBIT_ROUNDED_LOG ||
           function == ISOBIT_ROUNDED_SQRT || function == ISOBIT_ROUNDED_POW;
}

void isobit_complex_block(const isobit_rounded_kernels *kernels, isobit_rounded_function function,
                          isobit_precision precision, const isobit_addresses *at, int64_t count,
                          uint32_t *exceptions) {
    isobit_precision part = isobit_part_type(precision);
    block it = {.kernels = kernels, .count = isobit_round_up(count, kernels->grain)};
    for (int64_t i = 0; i < it.count; i++)
        put(&it, i, i < count ? load_number(part, at[i].a) : (number){2, 2});
    if (function == ISOBIT_ROUNDED_EXP) block_exp(&it);
    if (function == ISOBIT_ROUNDED_LOG) block_log(&it);
    if (function == ISOBIT_ROUNDED_SQRT) block_sqrt(&it);
    if (function == ISOBIT_ROUNDED_POW) block_pow(&it, part, at, count);
    double least = 2 * isobit_type_of(part)->smallest_normal, most = isobit_type_of(part)->largest;
    for (int64_t i = 0; i < count; i++) {
        if (within(fabs(it.re[i]) + fabs(it.im[i]), least, most))
            store_real(part, at[i].y, 0, it.re[i]), store_real(part, at[i].y, 1, it.im[i]);
        else
            isobit_complex_function(kernels->scalars, function, precision, at[i].a, at[i].b,
                                    at[i].y, exceptions);
    }
}
