#include "io/npy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/output.h"
#include "runtime/check.h"
#include "runtime/sizes.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 20, HEADER_ALIGNMENT = 64 };

int64_t isobit_array_stride(const isobit_array *array, int axis) {
    int64_t stride = 1;
    for (int other = 0; other < array->rank; other++)
        if (array->fortran_order ? other < axis : other > axis) stride *= array->shape[other];
    return stride;
}

void isobit_describe_shape(const isobit_array *array, char *text, size_t capacity) {
    isobit_append(text, capacity, "(");
    for (int axis = 0; axis < array->rank; axis++)
        isobit_append(text, capacity, "%s%" PRId64, axis ? ", " : "", array->shape[axis]);
    isobit_append(text, capacity, "%s)", array->rank == 1 ? "," : "");
}

static isobit_status read_exactly(FILE *file, void *to, size_t bytes, const char *part) {
    if (fread(to, 1, bytes, file) == bytes) return ISOBIT_OK;
    if (ferror(file)) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file is truncated: it ends within the %s", part);
}

static isobit_status read_header(FILE *file, isobit_array *array, bool *big_endian) {
    unsigned char start[MAGIC_BYTES + 2] = {0};
    isobit_status status = read_exactly(file, start, sizeof start, "header");
    if (status == ISOBIT_ERROR_IO) return status;
    if (memcmp(start, "PK", 2) == 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is a zip archive (.npz): unzip it first");
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "this is not a .npy file (numpy.save writes one)");
    if (status) return status;
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, ".npy version %d.%d is unknown", major, minor);

    uint32_t length = 0;
    status = read_exactly(file, &length, major == 1 ? 2 : 4, "header");
    if (status) return status;
    if (length > MAX_HEADER_BYTES)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "the header is past the limit of 1 MiB");
    char *text = calloc(length + 1, 1);
    if (!text) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the header");
    status = read_exactly(file, text, length, "header");
    if (!status) status = isobit_parse_npy_header(text, array, big_endian);
    free(text);
    return status;
}

/* The buffer grows with what arrives, so a header cannot claim memory that the data does not back.
 */
static isobit_status read_data(FILE *file, int64_t bytes, void **data) {
    for (int64_t have = 0; !*data || have < bytes;) {
        int64_t want = isobit_min(bytes, isobit_max(2 * have, ISOBIT_MIB));
        char *grown = realloc(*data, (size_t)isobit_max(want, 1));
        if (!grown)
            return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %" PRId64 " bytes", bytes);
        *data = grown;
        isobit_status status = read_exactly(file, grown + have, (size_t)(want - have), "data");
        if (status) return status;
        have = want;
    }
    return ISOBIT_OK;
}

static void swap_bytes(const isobit_array *array) {
    uint32_t *words = array->data;
    uint64_t *longs = array->data;
    for (int64_t i = 0; i < array->count; i++) {
        if (array->precision == ISOBIT_F32)
            words[i] = __builtin_bswap32(words[i]);
        else
            longs[i] = __builtin_bswap64(longs[i]);
    }
}

isobit_status isobit_read_npy_stream(FILE *file, isobit_array *array) {
    isobit_array read = {0};
    bool big_endian = false;
    isobit_status status = read_header(file, &read, &big_endian);
    if (!status)
        status = read_data(file, read.count * isobit_element_size(read.precision), &read.data);
    if (status) {
        free(read.data);
        return status;
    }
    if (big_endian) swap_bytes(&read);
    *array = read;
    return ISOBIT_OK;
}

isobit_status isobit_read_npy(const char *path, isobit_array *array) {
    FILE *file = fopen(path, "rb");
    if (!file) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    isobit_status status = isobit_read_npy_stream(file, array);
    fclose(file);
    return status ? ISOBIT_FAIL(status, "cannot read %s: %s", path, isobit_last_error()) : status;
}

static void write_array(FILE *file, const void *content) {
    const isobit_array *array = content;
    int64_t size = isobit_element_size(array->precision);
    char text[2048] = "";
    isobit_append(text, sizeof text, "{'descr': '<f%d', 'fortran_order': %s, 'shape': ", (int)size,
                  array->fortran_order ? "True" : "False");
    isobit_describe_shape(array, text, sizeof text);
    isobit_append(text, sizeof text, ", }");
    int prefix = MAGIC_BYTES + 4; /* with the version and the length */
    int length =
        (int)isobit_round_up(prefix + (int64_t)strlen(text) + 1, HEADER_ALIGNMENT) - prefix;
    fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xFF, length >> 8, length - 1, text);
    fwrite(array->data, (size_t)size, (size_t)array->count, file);
}

isobit_status isobit_write_npy(const char *path, const isobit_array *array) {
    return isobit_write_file(path, write_array, array);
}
