#include "io/rips_file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "io/npy.h"
#include "io/table.h"
#include "runtime/error.h"
#include "topology/calls.h"

#define NO_MEMORY() ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for its content")

static bool is_triangle(isobit_rips_input input) {
    return input == ISOBIT_RIPS_INPUT_LOWER || input == ISOBIT_RIPS_INPUT_UPPER;
}

/* Reading stops at a NUL, which no text has. */
static isobit_status read_text(FILE *file, char decimal_mark, isobit_rips_args *args,
                               isobit_table *table) {
    if (!args->precision) args->precision = ISOBIT_F32;
    isobit_table_options options = {args->precision,
                                    args->input == ISOBIT_RIPS_INPUT_SPARSE ? 2 : 0,
                                    is_triangle(args->input), decimal_mark};
    char *text = NULL;
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, '\0', file);
    isobit_status status = ISOBIT_OK;
    if (ferror(file) || (size < 0 && !feof(file)))
        status = ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
    else if (size > 0)
        status = isobit_parse_table(text, size, options, table);
    free(text);
    return status;
}

static isobit_status tabulate(const isobit_array *array, isobit_rips_input input,
                              isobit_table *table) {
    if (array->rank != (is_triangle(input) ? 1 : 2) &&
        (array->rank != 1 || input > ISOBIT_RIPS_INPUT_POINTS)) {
        char shape[256] = "";
        isobit_describe_shape(array, shape, sizeof shape);
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the array has the shape %s, but needs %s", shape,
                           is_triangle(input) ? "one axis" : "two axes");
    }
    bool flat = array->rank == 1;
    *table = (isobit_table){calloc((size_t)array->count + 1, sizeof(double)),
                            array->count,
                            array->shape[0],
                            flat ? 1 : array->shape[1],
                            NULL,
                            false};
    if (!table->values) return NO_MEMORY();
    int64_t row = isobit_array_stride(array, 0), column = flat ? 0 : isobit_array_stride(array, 1);
    for (int64_t k = 0; k < array->count; k++)
        table->values[k] = load_real(array->precision, array->data,
                                     k / table->columns * row + k % table->columns * column);
    return ISOBIT_OK;
}

static isobit_status read_array(FILE *file, isobit_rips_args *args, isobit_table *table) {
    isobit_array array = {0};
    isobit_status status = isobit_read_npy_stream(file, &array);
    if (!status) status = tabulate(&array, args->input, table);
    if (!args->precision) args->precision = array.precision;
    free(array.data);
    return status;
}

static isobit_status refuse_value(const isobit_table *table, int64_t k, const char *wanted) {
    int64_t row = k / table->columns;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "%s %" PRId64 ": %.10g is not %s",
                       table->lines ? "line" : "row", table->lines ? table->lines[row] : row,
                       table->values[k], wanted);
}

static isobit_status check_values(const isobit_table *table, isobit_rips_input input) {
    for (int64_t k = 0; k < table->count; k++) {
        double value = table->values[k];
        if (input == ISOBIT_RIPS_INPUT_POINTS) {
            if (!isfinite(value)) return refuse_value(table, k, "a finite coordinate");
        } else if (input == ISOBIT_RIPS_INPUT_SPARSE && k % 3 < 2) {
            if (!(value >= 0 && value < (double)ISOBIT_MAX_POINTS) || value != floor(value))
                return refuse_value(table, k, "the number of a point, from 0 to 2^31 - 2");
        } else if (!(value >= 0)) {
            return refuse_value(table, k, "a distance");
        }
    }
    return ISOBIT_OK;
}

static bool could_be_distances(const isobit_table *table) {
    for (int64_t i = 0; table->rows == table->columns && i < table->rows; i++)
        if (table->values[i * table->columns + i] != 0) return false;
    return table->rows == table->columns && table->rows > 1;
}

static const char *find_doubt(const isobit_table *table, isobit_rips_input input) {
    int64_t n = table->columns, counted = 0;
    const double *values = table->values;
    for (int64_t i = 0; input == ISOBIT_RIPS_INPUT_MATRIX && i < n; i++)
        for (int64_t j = 0; j < i; j++)
            if (fabs(values[i * n + j] - values[j * n + i]) > 0x1p-10 * values[i * n + j])
                return "the matrix is not symmetric: only the part below its diagonal was used";
    if (table->could_be_one_column)
        return "rows like '1,5' were taken as two integers. If those are decimal commas, say "
               "--decimal comma; --decimal point silences this";
    if (input != ISOBIT_RIPS_INPUT_POINTS || !table->lines) return NULL;
    while (counted < n && values[counted] == (double)counted) counted++;
    return counted == n && n > 1 ? "the first row is 0, 1, ...: it was taken as a point. If it is "
                                   "a header, start it with #"
                                 : NULL;
}

static isobit_status describe(const isobit_table *table, isobit_rips_args *args) {
    int64_t n = table->rows;
    if (!args->input && could_be_distances(table))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "a square table with a zero diagonal could be points or distances: say "
                           "--format point-cloud or --format distance");
    if (!args->input) args->input = ISOBIT_RIPS_INPUT_POINTS;
    if (args->input == ISOBIT_RIPS_INPUT_MATRIX && n != table->columns)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "a distance matrix is square, but this is %" PRId64 " x %" PRId64, n,
                           table->columns);
    if (args->input == ISOBIT_RIPS_INPUT_SPARSE && n && table->columns != 3)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "a sparse row is 'i j distance', but these have %" PRId64 " values",
                           table->columns);
    if (is_triangle(args->input)) {
        for (n = 1; n * (n - 1) / 2 < table->count;) n++;
        if (n * (n - 1) / 2 != table->count)
            return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                               "its %" PRId64 " distances make no triangle: %" PRId64
                               " points have %" PRId64,
                               table->count, n, n * (n - 1) / 2);
    }
    args->x = (isobit_points){NULL, n, table->columns, 1};
    args->coordinates = table->columns;
    return check_values(table, args->input);
}

static isobit_status take_values(const isobit_table *table, isobit_rips_args *args) {
    bool sparse = args->input == ISOBIT_RIPS_INPUT_SPARSE;
    int64_t count = sparse ? table->rows : table->count;
    void *data = calloc((size_t)count + 1, (size_t)isobit_element_size(args->precision));
    int64_t *ends = sparse ? calloc(2 * (size_t)count + 1, sizeof *ends) : NULL;
    args->x.data = data;
    args->ends = ends;
    if (!data || (sparse && !ends)) return NO_MEMORY();
    for (int64_t k = 0; k < count; k++)
        store_real(args->precision, data, k, table->values[sparse ? 3 * k + 2 : k]);
    if (!sparse) return ISOBIT_OK;
    args->entries = count;
    args->x.count = 0;
    for (int64_t k = 0; k < 2 * count; k++) {
        ends[k] = (int64_t)table->values[k / 2 * 3 + k % 2];
        args->x.count = isobit_max(args->x.count, ends[k] + 1);
    }
    return ISOBIT_OK;
}

isobit_status isobit_read_rips_file(FILE *file, char decimal_mark, isobit_rips_args *args,
                                    const char **doubt) {
    isobit_table table = {0};
    int first = ungetc(getc(file), file);
    isobit_status status = first == 0x93 /* which starts .npy, and no UTF-8 */
                               ? read_array(file, args, &table)
                               : read_text(file, decimal_mark, args, &table);
    if (!status) status = describe(&table, args);
    if (!status) status = take_values(&table, args);
    *doubt = status || !table.count ? NULL : find_doubt(&table, args->input);
    free(table.values);
    free(table.lines);
    return status;
}
