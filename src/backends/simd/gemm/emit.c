/* The steps that follow a real run: adding its sums, storing them, and mirroring a triangle. */
#include "backends/simd/gemm/routes.h"
#include "numerics/vector/transpose.h"

INLINE void emit_vector(const destination *to, const real *sums, const real *earlier, real *out,
                        int64_t count) {
    vec v = vload(sums);
    if (earlier) v = (count == LANES ? vload(earlier) : vload_part(earlier, count)) + v;
    if (to->finish && to->beta == 0) {
        v = vcanonical(vsplat(to->alpha) * v);
    } else if (to->finish) {
        vec c = count == LANES ? vload(out) : vload_part(out, count);
        v = vcanonical(vfma(vsplat(to->alpha), v, vsplat(to->beta) * c));
    }
    if (count == LANES)
        vstore(out, v);
    else
        vstore_part(out, v, count);
}

INLINE void emit_scalar(const destination *to, real sum, const real *earlier, real *out) {
    if (earlier) sum = *earlier + sum;
    if (to->finish)
        sum = real_canonical(to->beta == 0 ? to->alpha * sum
                                           : scalar_fma(to->alpha, sum, to->beta * *out));
    *out = sum;
}

void emit_sums(const destination *to, int64_t first, const real *sums, int64_t sums_row,
               int64_t rows, int64_t columns) {
    const destination d = *to; /* a copy cannot alias the stores */
    for (int64_t i = 0; i < rows; i++, sums += sums_row) {
        int64_t j = isobit_max(0, i + d.low - first);
        int64_t end = isobit_min(columns, i + d.high + 1 - first);
        const real *earlier = d.earlier ? d.earlier + i * d.earlier_row + first : NULL;
        real *out = d.out + i * d.out_row + first * d.out_column;
        if (d.out_column != 1) {
            for (; j < end; j++)
                emit_scalar(&d, sums[j], earlier ? earlier + j : NULL, out + j * d.out_column);
            continue;
        }
        for (; j + LANES <= end; j += LANES)
            emit_vector(&d, sums + j, earlier ? earlier + j : NULL, out + j, LANES);
        if (j < end) emit_vector(&d, sums + j, earlier ? earlier + j : NULL, out + j, end - j);
    }
}

void mirror_rows(const isobit_product *p, int64_t first, int64_t end) {
    real *c = (real *)p->c;
    const int64_t row = p->c_strides.row;
    transpose_matrix(c + first * row, row, end - first, first, c + first, row);
    for (int64_t top = first; top < end; top += LANES) {
        int64_t bottom = isobit_min(top + LANES, end);
        transpose_matrix(c + top * row + first, row, bottom - top, top - first,
                         c + first * row + top, row);
        for (int64_t i = top; i < bottom; i++)
            for (int64_t j = top; j < i; j++) c[j * row + i] = c[i * row + j];
    }
}
