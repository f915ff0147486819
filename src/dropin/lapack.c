#include "dropin/lapack.h"

#include <stdlib.h>

void lapack_store_length(isobit_precision type, void *work, int64_t length) {
    isobit_precision part = isobit_part_type(type);
    double value = (double)isobit_max(1, length);
    store_real(part, work, 0, round_real(part, value) < value ? value * (1 + FLT_EPSILON) : value);
    if (part != type) store_real(part, work, 1, 0);
}

void lapack_open_indices(const blas_caller *caller, const void *given, int64_t count, bool read,
                         lapack_indices *indices) {
    int64_t *wide = caller->integer_bytes == sizeof *wide ? (int64_t *)given
                    : count <= (int64_t)(sizeof indices->few / sizeof *wide)
                        ? indices->few
                        : malloc(count * sizeof *wide);
    indices->given = (void *)given;
    indices->vector = blas_matrix(wide, count, 1, count);
    if (read && wide && wide != given)
        for (int64_t i = 0; i < count; i++) wide[i] = load_integer(caller, given, i);
}

void lapack_close_indices(const blas_caller *caller, lapack_indices *indices, bool written) {
    int64_t *wide = indices->vector.data;
    if (!wide || wide == indices->given) return;
    for (int64_t i = 0; written && i < indices->vector.rows; i++)
        store_integer(caller, indices->given, i, wide[i]);
    if (wide != indices->few) free(wide);
}
