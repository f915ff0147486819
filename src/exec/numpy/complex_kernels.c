/* This is compiled without GCC's vectorizer, which fuses the steps of a complex product whatever
 * -ffp-contract says. */
#include "exec/numpy/kernels.h"
#include "numerics/element.h"
#include "numerics/vector/vector.h"

#define SIZE ((int64_t)sizeof(real))
#define AT(pointer, index, step) ((real *)((pointer) + (index) * (step)))

/* Whether an input's elements of `size` bytes may be read a vector ahead of an adjacent output's.
 */
static bool can_read_ahead(strided_call call, const char *x, int64_t step, int64_t size) {
    if (call.y_step != size || (step != size && step != 0)) return false;
    uintptr_t start = (uintptr_t)x, end = start + (call.count - 1) * step + size;
    uintptr_t y = (uintptr_t)call.y;
    return (start == y && step) || end <= y || y + call.count * size <= start;
}

typedef struct parts {
    vec re, im;
} parts;

INLINE parts load_parts(const real *from, bool is_scalar) {
    if (is_scalar) return (parts){vsplat(from[0]), vsplat(from[1])};
    vec low = vload(from), high = vload(from + LANES);
    return (parts){veven(low, high), vodd(low, high)};
}

/* Gives how many it took. */
INLINE int64_t multiply_vectors(strided_call call, bool squares) {
    int64_t i = 0;
    for (; i + LANES <= call.count; i += LANES) {
        parts a = load_parts(AT(call.a, i, call.a_step), !call.a_step);
        parts b = squares ? a : load_parts(AT(call.b, i, call.b_step), !call.b_step);
        vec re = vcanonical(a.re * b.re - a.im * b.im), im = vcanonical(a.re * b.im + a.im * b.re);
        vstore(AT(call.y, i, 2 * SIZE), vzip_low(re, im));
        vstore(AT(call.y, i, 2 * SIZE) + LANES, vzip_high(re, im));
    }
    return i;
}

void VARIANT(numpy_multiply_complex)(strided_call call) {
    int64_t i = 0;
    if (call.count >= LANES && can_read_ahead(call, call.a, call.a_step, 2 * SIZE) &&
        can_read_ahead(call, call.b, call.b_step, 2 * SIZE))
        i = call.a == call.b && call.a_step == call.b_step ? multiply_vectors(call, true)
                                                           : multiply_vectors(call, false);
    for (; i < call.count; i++) {
        const real *a = AT(call.a, i, call.a_step), *b = AT(call.b, i, call.b_step);
        real re = a[0] * b[0] - a[1] * b[1], im = a[0] * b[1] + a[1] * b[0];
        AT(call.y, i, call.y_step)[0] = real_canonical(re);
        AT(call.y, i, call.y_step)[1] = real_canonical(im);
    }
}

/* Smith's method: the divisor's larger part scales the other. */
void VARIANT(numpy_divide_complex)(strided_call call) {
    for (int64_t i = 0; i < call.count; i++) {
        const real *a = AT(call.a, i, call.a_step), *b = AT(call.b, i, call.b_step);
        real re = 0, im = 0;
        if (b[0] == 0 && b[1] == 0) {
            re = a[0] / real_abs(b[0]), im = a[1] / real_abs(b[0]);
        } else if (real_abs(b[0]) >= real_abs(b[1])) {
            real ratio = b[1] / b[0], scale = 1 / (b[0] + b[1] * ratio);
            re = (a[0] + a[1] * ratio) * scale, im = (a[1] - a[0] * ratio) * scale;
        } else {
            real ratio = b[0] / b[1], scale = 1 / (b[1] + b[0] * ratio);
            re = (a[0] * ratio + a[1]) * scale, im = (a[1] * ratio - a[0]) * scale;
        }
        AT(call.y, i, call.y_step)[0] = real_canonical(re);
        AT(call.y, i, call.y_step)[1] = real_canonical(im);
    }
}
