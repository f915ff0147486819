#include "io/input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/sizes.h"

static isobit_status system_failure(void) {
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
}

static isobit_status truncated(const char *part) {
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "the file is truncated: it ends within the %s", part);
}

isobit_status isobit_read_file(const char *path, isobit_reader_fn reader, void *content) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    isobit_status status = file ? reader(file, content) : system_failure();
    if (file && file != stdin) fclose(file);
    return status ? ISOBIT_FAIL(status, "cannot read %s: %s", path, isobit_last_error()) : status;
}

isobit_status isobit_read_exactly(FILE *file, void *to, size_t bytes, const char *part) {
    if (fread(to, 1, bytes, file) == bytes) return ISOBIT_OK;
    return ferror(file) ? system_failure() : truncated(part);
}

isobit_status isobit_read_up_to(FILE *file, int64_t most, void **data, int64_t *bytes) {
    *bytes = 0;
    do {
        int64_t want = isobit_min(most, isobit_max(2 * *bytes, ISOBIT_MIB));
        char *grown = realloc(*data, (size_t)isobit_max(want, 1));
        if (!grown)
            return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %" PRId64 " bytes", want);
        *data = grown;
        *bytes += (int64_t)fread(grown + *bytes, 1, (size_t)(want - *bytes), file);
        if (ferror(file)) return system_failure();
    } while (*bytes < most && !feof(file));
    return ISOBIT_OK;
}

isobit_status isobit_read_data(FILE *file, int64_t bytes, void **data) {
    int64_t read = 0;
    isobit_status status = isobit_read_up_to(file, bytes, data, &read);
    return status || read == bytes ? status : truncated("data");
}
