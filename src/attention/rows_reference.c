/* The definitions of the norms, rotary embedding and gated linear units, bit for bit. */
#include "attention/formulas.h"
#include "attention/functions.h"
#include "attention/rows.h"

static void normalize_row(const void *call, int64_t row) {
    const isobit_normalize_args *it = call;
    const real *x = it->x + row * it->x_row, *weight = it->weight, *bias = it->bias;
    real *y = it->y + row * it->y_row, mean = 0, sums[CHAINS] = {0}, squares[CHAINS] = {0};
    if (it->norm == ISOBIT_ROW_NORM_LAYER) {
        for (int64_t i = 0; i < it->columns; i++) sums[i % CHAINS] += x[i];
        mean = join_chains(sums) / (real)it->columns;
    }
    for (int64_t i = 0; i < it->columns; i++)
        squares[i % CHAINS] = real_fma(x[i] - mean, x[i] - mean, squares[i % CHAINS]);
    real factor = inverse_deviation(join_chains(squares), it->columns, it->epsilon);
    for (int64_t i = 0; i < it->columns; i++) {
        real value = (x[i] - mean) * factor;
        if (weight) value *= weight[i];
        if (bias) value += bias[i];
        y[i] = real_canonical(value);
    }
}

static void rotate_row(const void *call, int64_t row) {
    const isobit_rotary_args *it = call;
    const real *x = it->x + row * it->x_row, *frequencies = it->frequencies;
    real *y = it->y + row * it->y_row;
    bool adjacent = it->pairing == ISOBIT_ROTARY_PAIRING_ADJACENT;
    if (y != x) memcpy(y, x, (size_t)(it->heads * it->head_size) * sizeof(real));
    for (int64_t i = 0; i < it->pairs; i++) {
        real angle = (real)it->positions[row] * frequencies[i];
        real cosine = map_cos(angle), sine = map_sin(angle);
        for (int64_t head = 0; head < it->heads; head++) {
            real *first = y + head * it->head_size + (adjacent ? 2 * i : i);
            real *second = first + (adjacent ? 1 : it->pairs), a = *first, b = *second;
            *first = real_canonical(real_fma(a, cosine, -(b * sine)));
            *second = real_canonical(real_fma(b, cosine, a * sine));
        }
    }
}

static void gate_row(const void *call, int64_t row) {
    const isobit_glu_args *it = call;
    const real *x = it->x + row * it->x_row, *up = it->up ? it->up + row * it->up_row : NULL;
    real *y = it->y + row * it->y_row;
    for (int64_t i = 0; i < it->columns; i++) {
        real value = apply_nonlinearity(it->nonlinearity, x[i]);
        y[i] = real_canonical(up ? value * up[i] : value);
    }
}

isobit_status VARIANT(isobit_reference_normalize)(const void *call, isobit_context *context) {
    const isobit_normalize_args *it = call;
    return isobit_run_rows(context, 1, normalize_row, it, it->rows, it->columns);
}

isobit_status VARIANT(isobit_reference_rotary)(const void *call, isobit_context *context) {
    const isobit_rotary_args *it = call;
    return isobit_run_rows(context, 1, rotate_row, it, it->rows, it->heads * it->head_size);
}

isobit_status VARIANT(isobit_reference_glu)(const void *call, isobit_context *context) {
    const isobit_glu_args *it = call;
    return isobit_run_rows(context, 1, gate_row, it, it->rows, it->columns);
}
