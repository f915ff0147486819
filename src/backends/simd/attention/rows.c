/* The norms, rotary embedding and gated linear units, a vector at a time. */
#define ANY_FMA_FORM

#include "attention/rows.h"

#include "backends/simd/attention/vectors.h"
#include "backends/simd/kernels.h"
#include "runtime/sizes.h"

enum { SIDE_BY_SIDE = 4 }; /* vectors, to hide the latency of a polynomial */

/* The sum of x, or of the squares of x less `mean`. */
INLINE real sum_row(const real *x, int64_t count, bool squares, real mean) {
    vec sums[CHAIN_VECTORS] = {0};
    int64_t i = 0;
    for (; i + CHAINS <= count; i += CHAINS) {
        UNROLL(v, CHAIN_VECTORS) {
            vec term = vload(x + i + v * LANES), centred = term - vsplat(mean);
            if (squares)
                sums[v] = vfma(centred, centred, sums[v]);
            else
                sums[v] += term;
        }
    }
    real chains[CHAINS];
    store_chains(chains, sums);
    for (real *chain = chains; i < count; i++, chain++)
        *chain = squares ? real_fma(x[i] - mean, x[i] - mean, *chain) : *chain + x[i];
    return join_chains(chains);
}

static void normalize_row(const void *call, int64_t row) {
    const isobit_normalize_args it = *(const isobit_normalize_args *)call;
    const real *x = it.x + row * it.x_row;
    real *y = it.y + row * it.y_row, mean = 0;
    if (it.norm == ISOBIT_ROW_NORM_LAYER)
        mean = sum_row(x, it.columns, false, 0) / (real)it.columns;
    real factor = inverse_deviation(sum_row(x, it.columns, true, mean), it.columns, it.epsilon);
    for (int64_t i = 0, left = it.columns; left > 0; i += LANES, left -= LANES) {
        vec value = (load_some(x + i, left) - vsplat(mean)) * vsplat(factor);
        if (it.weight) value *= load_some(it.weight + i, left);
        if (it.bias) value += load_some(it.bias + i, left);
        store_some(y + i, value, left);
    }
}

/* Up to LANES pairs, whose first elements start at `y`. */
INLINE void rotate_halves(real *y, int64_t pairs, int64_t count, vec cosine, vec sine) {
    vec a = load_some(y, count), b = load_some(y + pairs, count);
    store_some(y, vfma(a, cosine, -(b * sine)), count);
    store_some(y + pairs, vfma(b, cosine, a * sine), count);
}

INLINE void rotate_adjacent(real *y, int64_t count, vec cosine, vec sine) {
    const vec cosines[] = {vzip_low(cosine, cosine), vzip_high(cosine, cosine)};
    const vec sines[] = {vzip_low(-sine, sine), vzip_high(-sine, sine)};
    for (int64_t v = 0, left = 2 * count; v < 2 && left > 0; v++, left -= LANES, y += LANES) {
        vec both = load_some(y, left);
        store_some(y, vfma(both, cosines[v], vswap_pairs(both) * sines[v]), left);
    }
}

static void rotate_row(const void *call, int64_t row) {
    const isobit_rotary_args it = *(const isobit_rotary_args *)call;
    const real *x = it.x + row * it.x_row;
    real *y = it.y + row * it.y_row, *end = y + it.heads * it.head_size;
    if (y != x) memcpy(y, x, (size_t)(end - y) * sizeof(real));
    for (int64_t i = 0, left = it.pairs; left > 0; i += LANES, left -= LANES) {
        vec angle = vsplat((real)it.positions[row]) * load_some(it.frequencies + i, left);
        vec cosine = map_cos(angle), sine = map_sin(angle);
        for (real *head = y; head < end; head += it.head_size) {
            if (it.pairing == ISOBIT_ROTARY_PAIRING_ADJACENT)
                rotate_adjacent(head + 2 * i, left, cosine, sine);
            else
                rotate_halves(head + i, it.pairs, left, cosine, sine);
        }
    }
}

INLINE void gate(isobit_nonlinearity which, const isobit_glu_args *it, int64_t row) {
    const real *x = it->x + row * it->x_row, *up = it->up ? it->up + row * it->up_row : NULL;
    real *y = it->y + row * it->y_row;
    int64_t i = 0, left = it->columns;
    for (; left >= SIDE_BY_SIDE * LANES; i += SIDE_BY_SIDE * LANES, left -= SIDE_BY_SIDE * LANES) {
        vec values[SIDE_BY_SIDE];
        UNROLL(v, SIDE_BY_SIDE) {
            values[v] = apply_nonlinearity(which, vload(x + i + v * LANES));
        }
        UNROLL(v, SIDE_BY_SIDE) {
            if (up) values[v] *= vload(up + i + v * LANES);
            vstore(y + i + v * LANES, vcanonical(values[v]));
        }
    }
    for (; left > 0; i += LANES, left -= LANES) {
        vec value = apply_nonlinearity(which, load_some(x + i, left));
        if (up) value *= load_some(up + i, left);
        store_some(y + i, value, left);
    }
}

static void gate_row(const void *call, int64_t row) {
    const isobit_glu_args *it = call;
    if (it->nonlinearity == ISOBIT_NONLINEARITY_SILU)
        gate(ISOBIT_NONLINEARITY_SILU, it, row);
    else if (it->nonlinearity == ISOBIT_NONLINEARITY_GELU)
        gate(ISOBIT_NONLINEARITY_GELU, it, row);
    else
        gate(ISOBIT_NONLINEARITY_GELU_TANH, it, row);
}

isobit_status VARIANT(isobit_simd_normalize)(const void *call, isobit_context *context) {
    const isobit_normalize_args *it = call;
    return isobit_run_rows(context, isobit_max_threads(context), normalize_row, it, it->rows,
                           it->columns);
}

isobit_status VARIANT(isobit_simd_rotary)(const void *call, isobit_context *context) {
    const isobit_rotary_args *it = call;
    return isobit_run_rows(context, isobit_max_threads(context), rotate_row, it, it->rows,
                           it->heads * it->head_size);
}

isobit_status VARIANT(isobit_simd_glu)(const void *call, isobit_context *context) {
    const isobit_glu_args *it = call;
    return isobit_run_rows(context, isobit_max_threads(context), gate_row, it, it->rows,
                           it->columns);
}
