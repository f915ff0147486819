/* Steps of a plan that go around a factorization, and compute nothing. Arrays are contiguous. */
#include <isobit/core.h>
#include <string.h>

typedef enum kind { ZERO, INT32, INT64, FLOAT, DOUBLE } kind;

/* Copies small integers, such as pivots, to another type. From ZERO it reads nothing. */
ISOBIT_API isobit_status isobit_torch_convert(void *to, int64_t to_kind, const void *from,
                                              int64_t from_kind, int64_t count);
isobit_status isobit_torch_convert(void *to, int64_t to_kind, const void *from, int64_t from_kind,
                                   int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t value = 0;
        if (from_kind == INT32) value = ((const int32_t *)from)[i];
        if (from_kind == INT64) value = ((const int64_t *)from)[i];
        if (to_kind == INT32) ((int32_t *)to)[i] = (int32_t)value;
        if (to_kind == INT64) ((int64_t *)to)[i] = value;
        if (to_kind == FLOAT) ((float *)to)[i] = (float)value;
        if (to_kind == DOUBLE) ((double *)to)[i] = (double)value;
    }
    return ISOBIT_OK;
}

/* Gives the call back to its override, which words the error, unless each `info` is 0. */
ISOBIT_API isobit_status isobit_torch_require_zeros(const int64_t *info, int64_t count);
isobit_status isobit_torch_require_zeros(const int64_t *info, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (info[i]) return ISOBIT_ERROR_ARGUMENT;
    return ISOBIT_OK;
}

/* Zeroes the other triangle of matrices that are stored by columns. `shape` has their count, rows
 * and columns. */
ISOBIT_API isobit_status isobit_torch_keep_triangle(char *a, int64_t element_size,
                                                    const int64_t *shape, int64_t upper);
isobit_status isobit_torch_keep_triangle(char *a, int64_t element_size, const int64_t *shape,
                                         int64_t upper) {
    const int64_t rows = shape[1], columns = shape[2];
    for (int64_t j = 0; j < shape[0] * columns; j++, a += rows * element_size) {
        const int64_t diagonal = j % columns, first = upper ? diagonal + 1 : 0,
                      end = upper || diagonal > rows ? rows : diagonal;
        if (first < end)
            memset(a + first * element_size, 0, (size_t)((end - first) * element_size));
    }
    return ISOBIT_OK;
}
