#include "io/rips_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "topology/calls.h"

static isobit_status check_values(const isobit_table *table, const isobit_rips_args *args) {
    for (int64_t k = 0; k < table->count; k++) {
        double value = table->values[k];
        if (args->input == ISOBIT_RIPS_INPUT_POINTS) {
            if (!isfinite(value)) return isobit_refuse_value(table, k, "a finite coordinate");
        } else if (args->input == ISOBIT_RIPS_INPUT_SPARSE && k % 3 < 2) {
            if (!(value >= 0 && value < (double)ISOBIT_MAX_POINTS) || value != floor(value))
                return isobit_refuse_value(table, k, "the number of a point, from 0 to 2^31 - 2");
        } else if (!(value >= 0)) {
            return isobit_refuse_value(table, k, "a distance");
        }
        if (isfinite(value) && isinf(round_real(args->precision, value)))
            return isobit_refuse_value(table, k, "within the precision: say --precision f64");
    }
    return ISOBIT_OK;
}

static isobit_status find_shape(isobit_table *table, isobit_rips_file *rips) {
    isobit_rips_args *args = &rips->args;
    args->x = (isobit_points){NULL, table->rows, table->columns, 1};
    args->coordinates = table->columns;
    if (!args->input) {
        args->input = ISOBIT_RIPS_INPUT_POINTS;
        return isobit_check_not_distances(table);
    }
    if (args->input == ISOBIT_RIPS_INPUT_POINTS) return ISOBIT_OK;
    if (args->input != ISOBIT_RIPS_INPUT_SPARSE) return isobit_shape_distances(table, rips);
    if (!table->rows || table->columns == 3) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "a sparse row is 'i j distance', but these have %" PRId64 " values",
                       table->columns);
}

static isobit_status take_values(isobit_table *table, isobit_rips_args *args) {
    bool sparse = args->input == ISOBIT_RIPS_INPUT_SPARSE;
    isobit_drop_diagonal(table, args);
    int64_t count = sparse ? table->rows : table->count;
    void *data = malloc((size_t)(count * isobit_element_size(args->precision)) + 1);
    int64_t *ends = sparse ? calloc(2 * (size_t)count + 1, sizeof *ends) : NULL;
    args->x.data = data;
    args->ends = ends;
    if (!data || (sparse && !ends))
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for its content");
    for (int64_t k = 0; k < count; k++)
        store_real(args->precision, data, k, table->values[sparse ? 3 * k + 2 : k]);
    if (!sparse) return ISOBIT_OK;
    args->entries = count;
    args->x.count = 0;
    bool has_point_0 = !count;
    for (int64_t k = 0; k < 2 * count; k++) {
        ends[k] = (int64_t)table->values[k / 2 * 3 + k % 2];
        args->x.count = isobit_max(args->x.count, ends[k] + 1);
        has_point_0 |= !ends[k];
    }
    if (!has_point_0)
        isobit_add_doubt(&table->doubts, "point 0 is in no pair, and so a component of its own. If "
                                         "the file counts from 1, that is one bar too many");
    return ISOBIT_OK;
}

isobit_status isobit_read_rips_file(FILE *file, void *content) {
    isobit_rips_file *rips = content;
    isobit_table table = {0};
    isobit_status status = isobit_read_rips_table(file, rips, &table);
    if (!status) status = find_shape(&table, rips);
    if (!status) status = check_values(&table, &rips->args);
    if (!status) status = take_values(&table, &rips->args);
    if (!status) rips->doubts = table.doubts;
    free(table.values);
    free(table.text_rows);
    return status;
}
