#include "exec/numpy/kernels.h"

#include <string.h>

#include "numerics/vector/vector.h"

#define SIZE ((int64_t)sizeof(real))
#define SIGN ((real_bits)1 << (ISOBIT_REAL_BITS - 1))

INLINE real_bits load_bits(const void *from) {
    real_bits bits = 0;
    memcpy(&bits, from, sizeof bits);
    return bits;
}

typedef enum operation { FMAX, FMIN, SQUARE, RECIPROCAL, ROOT } operation;

INLINE bool is_nan(real_bits bits) { return (bits & ~SIGN) > load_bits(&(real){INFINITY}); }

/* Rises with the number. Comparing integers raises no flag. */
INLINE real_bits rank(real_bits bits) { return bits & SIGN ? ~bits : bits | SIGN; }

INLINE void apply(operation what, const char *a, const char *b, char *y) {
    if (what == FMAX || what == FMIN) {
        real_bits p = load_bits(a), q = load_bits(b);
        bool p_wins = (rank(p) > rank(q)) == (what == FMAX), p_counts = !is_nan(p);
        bool takes_p = is_nan(q) | (p_counts & p_wins);
        memcpy(y, &(real_bits){takes_p ? p : q}, SIZE);
        return;
    }
    real x = *(const real *)a;
    *(real *)y = what == SQUARE ? x * x : what == RECIPROCAL ? 1 / x : real_sqrt(x);
}

INLINE void apply_at_steps(operation what, strided_call call, int64_t a, int64_t b, int64_t y) {
    for (int64_t i = 0; i < call.count; i++)
        apply(what, call.a + i * a, call.b + i * b, call.y + i * y);
}

/* The compiler makes vector loops of those with known steps. */
INLINE void apply_to_all(operation what, strided_call call) {
    bool adjacent = call.a_step == SIZE && call.y_step == SIZE;
    if (adjacent && call.b_step == 0)
        apply_at_steps(what, call, SIZE, 0, SIZE);
    else if (adjacent && call.b_step == SIZE)
        apply_at_steps(what, call, SIZE, SIZE, SIZE);
    else
        apply_at_steps(what, call, call.a_step, call.b_step, call.y_step);
}

static void larger(strided_call call) { apply_to_all(FMAX, call); }
static void lesser(strided_call call) { apply_to_all(FMIN, call); }
static void square(strided_call call) { apply_to_all(SQUARE, call); }
static void reciprocal(strided_call call) { apply_to_all(RECIPROCAL, call); }
static void root(strided_call call) { apply_to_all(ROOT, call); }

INLINE unsigned find_at_step(const char *x, int64_t count, int64_t step) {
    real_bits found = 0;
    for (int64_t i = 0; i < count; i++) {
        real_bits bits = load_bits(x + i * step);
        found |= (bits == 0 ? FOUND_POSITIVE_ZERO : 0) | (bits == SIGN ? FOUND_NEGATIVE_ZERO : 0) |
                 (is_nan(bits) ? FOUND_NAN : 0);
    }
    return (unsigned)found;
}

static unsigned find_special(const char *x, int64_t count, int64_t step) {
    return step == SIZE ? find_at_step(x, count, SIZE) : find_at_step(x, count, step);
}

static void settle_extreme(char *result, const char *first, strided_call call, bool largest) {
    real_bits bits = load_bits(result), winner = largest ? 0 : SIGN;
    if (is_nan(bits)) *(real *)result = REAL_NAN;
    if (bits != (winner ^ SIGN)) return;
    unsigned found = find_special(first, 1, 0) | find_special(call.b, call.count, call.b_step);
    if (found & (largest ? FOUND_POSITIVE_ZERO : FOUND_NEGATIVE_ZERO))
        memcpy(result, &winner, SIZE);
}

const numpy_kernels VARIANT(numpy_kernels) = {VARIANT(numpy_multiply_complex),
                                              VARIANT(numpy_divide_complex),
                                              larger,
                                              lesser,
                                              square,
                                              reciprocal,
                                              root,
                                              find_special,
                                              settle_extreme};
