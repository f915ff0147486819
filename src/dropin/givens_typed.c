/* After Lawson, Hanson, Kincaid and Krogh (1979), with the scaling of Anderson (2017). */
#include "dense/element_result.h"
#include "dropin/givens.h"

#if ISOBIT_IS_COMPLEX

/* x = phase * size * scale, where the size is near 1. For an x that is not zero. */
typedef struct polar {
    element phase;
    real size, scale;
} polar;

static polar polar_form(element x) {
    real scale = real_greater(real_abs(real_part(x)), real_abs(imaginary_part(x)));
    x = over_real(x, scale);
    real size = real_sqrt(squared_modulus(x));
    return (polar){over_real(x, size), size, scale};
}

void VARIANT(isobit_make_givens)(void *a, void *b, void *c, void *s) {
    const element f = *(element *)a, g = *(element *)b;
    element sine = 0, r = f;
    real cosine = 1;
    if (g != 0) {
        const polar from_g = polar_form(g), from_f = f == 0 ? (polar){1, 0, 0} : polar_form(f);
        const real scale = real_greater(from_f.scale, from_g.scale);
        const real x = from_f.size * (from_f.scale / scale),
                   y = from_g.size * (from_g.scale / scale);
        const real length = real_sqrt(x * x + y * y);
        cosine = x / length;
        sine = times_real(times(from_f.phase, conjugate(from_g.phase)), y / length);
        r = times_real(times_real(from_f.phase, length), scale);
    }
    *(element *)a = canonical_element(r);
    *(real *)c = real_canonical(cosine);
    *(element *)s = canonical_element(sine);
}

#else

/* r has the sign of the larger of a and b. */
void VARIANT(isobit_make_givens)(void *a, void *b, void *c, void *s) {
    const real f = *(real *)a, g = *(real *)b;
    real cosine = 1, sine = 0, r = f, code = 0;
    if (f == 0 && g != 0) {
        cosine = 0, sine = code = 1, r = g;
    } else if (g != 0) {
        const bool f_leads = real_abs(f) > real_abs(g);
        const real larger = f_leads ? f : g, x = f / larger, y = g / larger;
        const real length = real_sqrt(x * x + y * y);
        cosine = x / length, sine = y / length, r = larger * length;
        code = f_leads ? sine : cosine != 0 ? 1 / cosine : 1;
    }
    *(real *)a = real_canonical(r), *(real *)b = real_canonical(code);
    *(real *)c = real_canonical(cosine), *(real *)s = real_canonical(sine);
}

/* A row of the transform, with the weight of the element that it gives. */
typedef struct weighted_row {
    real weight, first, second, value;
} weighted_row;

/* Keeps the weight within 2^24 of 1. True if that changed the row. */
static bool rescale(weighted_row *row) {
    const real step = 4096, limit = step * step;
    bool changed = false;
    for (; row->weight != 0 && isfinite(row->weight); changed = true) {
        const real size = real_abs(row->weight);
        if (size > 1 / limit && size < limit) break;
        const real by = size < 1 ? 1 / step : step;
        row->weight /= by * by;
        row->first *= by, row->second *= by, row->value *= by;
    }
    return changed;
}

void VARIANT(isobit_make_modified_givens)(void *d1, void *d2, void *x, const void *y, void *h) {
    const real w1 = *(real *)d1, w2 = *(real *)d2, x1 = *(real *)x, x2 = *(const real *)y;
    const real p1 = w1 * x1, p2 = w2 * x2;
    real *out = h;
    if (!(w1 < 0) && p2 == 0) {
        out[0] = GIVENS_IDENTITY;
        return;
    }
    weighted_row top = {0}, bottom = {0}; /* as they stay, if no transform exists */
    int form = GIVENS_FULL;
    if (!(w1 < 0) && real_abs(p1 * x1) > real_abs(p2 * x2)) {
        const real h12 = p2 / p1, h21 = -x2 / x1, growth = 1 - h12 * h21;
        if (growth > 0) {
            top = (weighted_row){w1 / growth, 1, h12, x1 * growth};
            bottom = (weighted_row){w2 / growth, h21, 1, 0};
            form = GIVENS_UNIT_DIAGONAL;
        }
    } else if (!(w1 < 0 || p2 * x2 < 0)) {
        const real h11 = p1 / p2, h22 = x1 / x2, growth = 1 + h11 * h22;
        top = (weighted_row){w2 / growth, h11, 1, x2 * growth};
        bottom = (weighted_row){w1 / growth, -1, h22, 0};
        form = GIVENS_UNIT_CROSS;
    }
    if (rescale(&top)) form = GIVENS_FULL;
    if (rescale(&bottom)) form = GIVENS_FULL;
    *(real *)d1 = real_canonical(top.weight), *(real *)d2 = real_canonical(bottom.weight);
    *(real *)x = real_canonical(top.value);
    out[0] = (real)form;
    if (form != GIVENS_UNIT_DIAGONAL)
        out[1] = real_canonical(top.first), out[4] = real_canonical(bottom.second);
    if (form != GIVENS_UNIT_CROSS)
        out[2] = real_canonical(bottom.first), out[3] = real_canonical(top.second);
}

#endif
