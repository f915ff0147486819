/* The length and the phase of eigenvectors. The rule is that of fix_phase, which cannot take a
 * vector whose parts lie in two columns, and whose vectors cost a small matrix more than these
 * scalars. */
#include "linalg/eig/eigenvectors.h"
#include "numerics/unroll.h"

#define SUM_LENGTH 32 /* of a partial sum; it fixes the bits */

/* `im` is NULL in a real vector. */
typedef struct split_vector {
    real *re, *im;
    int64_t length;
} split_vector;

#define RE(x, i) (x).re[(i)*PARTS]
#define IM(x, i) (x).im[(i)*PARTS]

INLINE real square_at(split_vector x, int64_t i) {
    return x.im ? RE(x, i) * RE(x, i) + IM(x, i) * IM(x, i) : RE(x, i) * RE(x, i);
}

INLINE real squared_length(split_vector x) {
    real total = 0;
    for (int64_t start = 0; start < x.length; start += SUM_LENGTH) {
        real sum = 0;
        for (int64_t i = start; i < isobit_min(start + SUM_LENGTH, x.length); i++)
            sum += square_at(x, i);
        total += sum;
    }
    return total;
}

/* Returns where the first of the largest elements then is. */
INLINE int64_t scale_and_find_largest(split_vector x, real factor) {
    int64_t at = 0;
    real largest = 0;
    for (int64_t i = 0; i < x.length; i++) {
        RE(x, i) *= factor;
        if (x.im) IM(x, i) *= factor;
        const real square = square_at(x, i);
        at = square > largest ? i : at;
        largest = real_greater(square, largest);
    }
    return at;
}

/* Element `at` stays the largest, however the others round. */
INLINE void make_real_and_positive(split_vector x, int64_t at) {
    if (!x.im) {
        const real sign = (real)(2 * (RE(x, at) > 0) - 1);
        for (int64_t i = 0; i < x.length; i++) RE(x, i) = RE(x, i) * sign + 0;
        return;
    }
    const real size = real_sqrt(square_at(x, at)), c = RE(x, at) / size, s = IM(x, at) / size;
    real largest = 0;
    for (int64_t i = 0; i < x.length; i++) {
        const real re = RE(x, i), im = IM(x, i);
        RE(x, i) = c * re + s * im + 0, IM(x, i) = c * im - s * re + 0;
        largest = real_greater(square_at(x, i), largest);
    }
    RE(x, at) = real_sqrt(largest), IM(x, at) = 0;
}

INLINE void normalize(linalg_run *run, matrix columns, split_vector x) {
    real squares = squared_length(x);
    if (!(squares >= NEGLIGIBLE / REAL_EPSILON && squares <= REAL_LARGEST)) {
        scale_matrix(run, columns, ISOBIT_PART_ALL,
                     normalizing_scale(largest_part(run, columns, ISOBIT_PART_ALL)));
        squares = squared_length(x);
    }
    make_real_and_positive(x, scale_and_find_largest(x, 1 / real_sqrt(squares)));
}

/* From the last element on, since the complex ones cover the parts. */
static void unpack_vector(split_vector x) {
    for (int64_t i = x.length - 1; i >= 0; i--) {
        const real re = x.re[i], im = x.im ? x.im[i] : 0;
        x.re[2 * i] = re, x.re[2 * i + 1] = im;
        if (x.im) x.im[2 * i] = re, x.im[2 * i + 1] = -im;
    }
}

void normalize_eigenvectors(linalg_run *run, const eigenvalue *values, matrix vectors,
                            bool unpack) {
    const int64_t n = vectors.rows;
    for (int64_t j = 0, width = 1; j < n; j += width) {
        width = PARTS == 1 && values[j].im != 0 ? 2 : 1;
        const matrix columns = BLOCK(vectors, 0, j, n, width);
        split_vector x = {(real *)columns.data, NULL, n};
        if (PARTS == 1 && width == 1) {
            normalize(run, columns, x);
        } else {
            x.im = x.re + (PARTS == 1 ? vectors.leading : 1);
            normalize(run, columns, x);
        }
        if (unpack) unpack_vector(x);
    }
}
