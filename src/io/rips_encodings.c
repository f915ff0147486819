/* Reads the values of a Rips input: text, .npy, and Ripser's two binary formats. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/input.h"
#include "io/npy.h"
#include "io/rips_file.h"
#include "io/signature.h"
#include "runtime/check.h"
#include "topology/calls.h"

#define DIPHA_MAGIC INT64_C(8067171840)
enum { DIPHA_DISTANCE_MATRIX = 7, NPY_FIRST_BYTE = 0x93 /* which starts no UTF-8 */ };

/* `start` was read up to and with a NUL. */
static isobit_status refuse_binary(FILE *file, const char *start, size_t size) {
    char signature[ISOBIT_SIGNATURE_BYTES];
    if (size > sizeof signature) size = sizeof signature;
    memcpy(signature, start, size);
    size += fread(signature + size, 1, sizeof signature - size, file);
    isobit_status status = isobit_refuse_signature(signature, size);
    if (status) return status;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                       "it has a NUL byte, so it is UTF-16 or binary: save it as UTF-8 text, or "
                       "for Ripser's f32 triangle say --format binary");
}

/* Reading stops at a NUL, which no text has. */
static isobit_status read_text(FILE *file, const isobit_rips_file *rips, isobit_table *table) {
    isobit_rips_input input = rips->args.input;
    isobit_table_options options = {rips->hints, ISOBIT_TABLE_RECTANGLE, rips->args.precision, 0};
    if (input == ISOBIT_RIPS_INPUT_MATRIX) options.layout = ISOBIT_TABLE_RAGGED;
    if (isobit_is_triangle(input)) options.layout = ISOBIT_TABLE_STREAM;
    if (input == ISOBIT_RIPS_INPUT_SPARSE) options.integer_columns = 2;
    char *text = NULL, nothing[] = "";
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, '\0', file);
    isobit_status status = ISOBIT_OK;
    if (ferror(file) || (size < 0 && !feof(file)))
        status = ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
    else if (size <= 0)
        status = isobit_parse_table(nothing, 0, options, table);
    else if (!text[size - 1])
        status = refuse_binary(file, text, (size_t)size);
    else if (!(status = isobit_refuse_signature(text, (size_t)size)))
        status = isobit_parse_table(text, size, options, table);
    free(text);
    return status;
}

/* As f32, such bytes would pass for small distances. */
static bool is_numeric_text(const char *bytes, int64_t size) {
    for (int64_t i = 0; i < size; i++)
        if (!bytes[i] || !strchr("0123456789.,;eE+- \t\r\n", bytes[i])) return false;
    return true;
}

static isobit_status read_binary(FILE *file, isobit_npy_array *array) {
    int64_t bytes = 0;
    isobit_status status = isobit_read_up_to(file, INT64_MAX, &array->data, &bytes);
    if (!status) status = isobit_refuse_signature(array->data, (size_t)bytes);
    if (status) return status;
    if (!bytes) return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file is empty");
    if (is_numeric_text(array->data, bytes))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is text: say --format lower-distance");
    if (bytes % (int64_t)sizeof(float))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "its %" PRId64 " bytes are no whole number of f32 values", bytes);
    array->precision = ISOBIT_F32;
    array->rank = 1;
    array->count = array->shape[0] = bytes / (int64_t)sizeof(float);
    return ISOBIT_OK;
}

static isobit_status read_dipha(FILE *file, isobit_npy_array *array) {
    struct {
        int64_t magic, type, points;
    } header = {0};
    isobit_status status = isobit_read_exactly(file, &header, sizeof header, "header");
    if (status != ISOBIT_ERROR_IO && header.magic != DIPHA_MAGIC) {
        status = isobit_refuse_signature(&header, sizeof header);
        return status ? status : ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is not a DIPHA file");
    }
    if (status) return status;
    if (header.type != DIPHA_DISTANCE_MATRIX)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "its DIPHA type is %" PRId64 ", but a distance matrix has the type 7",
                           header.type);
    *array = (isobit_npy_array){ISOBIT_F64, 2, {header.points, header.points}, .data = NULL};
    status = isobit_count_elements("the matrix", array->shape, 2, &array->count);
    if (!status)
        status = isobit_read_data(file, array->count * (int64_t)sizeof(double), &array->data);
    if (!status && getc(file) != EOF)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "bytes follow its matrix of %" PRId64 " points",
                           header.points);
    return status;
}

static isobit_status tabulate(const isobit_npy_array *array, isobit_rips_input input,
                              isobit_table *table) {
    bool flat = array->rank == 1, is_triangle = isobit_is_triangle(input);
    bool is_cloud = !input || input == ISOBIT_RIPS_INPUT_POINTS;
    if (array->rank != (is_triangle ? 1 : 2) && !(flat && is_cloud)) {
        char shape[256] = "";
        isobit_describe_shape(array, shape, sizeof shape);
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the array has the shape %s, but needs %s", shape,
                           is_triangle ? "one axis" : "two axes");
    }
    *table = (isobit_table){.values = calloc((size_t)array->count + 1, sizeof(double)),
                            .count = array->count,
                            .rows = array->shape[0],
                            .columns = flat ? 1 : array->shape[1]};
    if (!table->values) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the table");
    int64_t row = isobit_npy_stride(array, 0), column = flat ? 0 : isobit_npy_stride(array, 1);
    for (int64_t k = 0; k < array->count; k++)
        table->values[k] = load_real(array->precision, array->data,
                                     k / table->columns * row + k % table->columns * column);
    return ISOBIT_OK;
}

isobit_status isobit_read_rips_table(FILE *file, isobit_rips_file *rips, isobit_table *table) {
    static isobit_status (*const readers[])(FILE *, isobit_npy_array *) = {
        [ISOBIT_RIPS_TEXT_OR_NPY] = isobit_read_npy_stream,
        [ISOBIT_RIPS_BINARY] = read_binary,
        [ISOBIT_RIPS_DIPHA] = read_dipha};
    bool is_npy = !rips->encoding && ungetc(getc(file), file) == NPY_FIRST_BYTE;
    if (!rips->args.precision && !is_npy) rips->args.precision = ISOBIT_F32; /* as in Ripser */
    if (!rips->encoding && !is_npy) return read_text(file, rips, table);
    if (rips->hints.header_rows > 0 || rips->hints.index_columns > 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "--header-rows and --index-columns are for text, and this is binary");
    isobit_npy_array array = {0};
    isobit_status status = readers[rips->encoding](file, &array);
    if (!status) status = tabulate(&array, rips->args.input, table);
    if (!rips->args.precision) rips->args.precision = array.precision;
    free(array.data);
    return status;
}
