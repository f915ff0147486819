#include "io/npy.h"

#include <stdlib.h>
#include <string.h>

#include "io/input.h"
#include "io/output.h"
#include "io/signature.h"
#include "runtime/check.h"
#include "runtime/sizes.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 20, HEADER_ALIGNMENT = 64 };

int64_t isobit_npy_stride(const isobit_npy_array *array, int axis) {
    int64_t stride = 1;
    for (int other = 0; other < array->rank; other++)
        if (array->fortran_order ? other < axis : other > axis) stride *= array->shape[other];
    return stride;
}

void isobit_describe_shape(const isobit_npy_array *array, char *text, size_t capacity) {
    isobit_append(text, capacity, "(");
    for (int axis = 0; axis < array->rank; axis++)
        isobit_append(text, capacity, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    isobit_append(text, capacity, "%s)", array->rank == 1 ? "," : "");
}

static isobit_status read_header(FILE *file, isobit_npy_array *array, bool *big_endian) {
    unsigned char start[MAGIC_BYTES + 2] = {0};
    isobit_status status = isobit_read_exactly(file, start, sizeof start, "header");
    if (status == ISOBIT_ERROR_IO) return status;
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0) {
        status = isobit_refuse_signature(start, sizeof start);
        if (status) return status;
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is not a .npy file (numpy.save writes one)");
    }
    if (status) return status;
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, ".npy version %d.%d is unknown", major, minor);

    uint32_t length = 0;
    status = isobit_read_exactly(file, &length, major == 1 ? 2 : 4, "header");
    if (status) return status;
    if (length > MAX_HEADER_BYTES)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the header is past the limit of 1 MiB");
    char *text = calloc(length + 1, 1);
    if (!text) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the header");
    status = isobit_read_exactly(file, text, length, "header");
    if (!status) status = isobit_parse_npy_header(text, array, big_endian);
    free(text);
    return status;
}

static void swap_bytes(const isobit_npy_array *array, int64_t size) {
    char *element = array->data;
    for (int64_t i = 0; i < array->count; i++, element += size) {
        for (char *low = element, *high = element + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static isobit_status widen_integers(isobit_npy_array *array) {
    double *values = calloc((size_t)array->count + 1, sizeof *values);
    if (!values) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for its content");
    int bytes = array->integer_bytes, unused = 64 - 8 * bytes;
    for (int64_t i = 0; i < array->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (char *)array->data + i * bytes, (size_t)bytes);
        values[i] = array->is_signed ? (double)((int64_t)(bits << unused) >> unused) : (double)bits;
    }
    free(array->data);
    array->data = values;
    return ISOBIT_OK;
}

static isobit_status read_stream(FILE *file, bool takes_integers, isobit_npy_array *array) {
    isobit_npy_array read = {.takes_integers = takes_integers};
    bool big_endian = false;
    isobit_status status = read_header(file, &read, &big_endian);
    if (status) return status;
    int64_t size = read.integer_bytes ? read.integer_bytes : isobit_element_size(read.precision);
    status = isobit_read_data(file, read.count * size, &read.data);
    if (!status && big_endian) swap_bytes(&read, size);
    if (!status && read.integer_bytes) status = widen_integers(&read);
    if (status)
        free(read.data);
    else
        *array = read;
    return status;
}

isobit_status isobit_read_npy_stream(FILE *file, isobit_npy_array *array) {
    return read_stream(file, false, array);
}

isobit_status isobit_read_npy_numbers(FILE *file, isobit_npy_array *array) {
    return read_stream(file, true, array);
}

static isobit_status read_array(FILE *file, void *array) {
    return isobit_read_npy_stream(file, array);
}

isobit_status isobit_read_npy(const char *path, isobit_npy_array *array) {
    return isobit_read_file(path, read_array, array);
}

static void write_array(FILE *file, const void *content) {
    const isobit_npy_array *array = content;
    int64_t size = isobit_element_size(array->precision);
    char text[2048] = "";
    isobit_append(text, sizeof text, "{'descr': '<%s', 'fortran_order': %s, 'shape': ",
                  isobit_npy_codes[array->precision], array->fortran_order ? "True" : "False");
    isobit_describe_shape(array, text, sizeof text);
    isobit_append(text, sizeof text, ", }");
    int prefix = MAGIC_BYTES + 4; /* with the version and the length */
    int length =
        (int)isobit_round_up(prefix + (int64_t)strlen(text) + 1, HEADER_ALIGNMENT) - prefix;
    fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xFF, length >> 8, length - 1, text);
    fwrite(array->data, (size_t)size, (size_t)array->count, file);
}

isobit_status isobit_write_npy(const char *path, const isobit_npy_array *array) {
    return isobit_write_file(path, write_array, array);
}
