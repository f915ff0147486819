/* Whole files: mapped into memory, or replaced at once. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/system.h"
#include "runtime/system_temporary.h"

static isobit_status map_open_file(int descriptor, const uint8_t **bytes, int64_t *size) {
    struct stat file;
    if (fstat(descriptor, &file) != 0) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
    if (!S_ISREG(file.st_mode)) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "it is not a regular file");
    void *mapped = file.st_size
                       ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                       : NULL;
    if (mapped == MAP_FAILED) /* NOLINT(performance-no-int-to-ptr) */
        return ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
    *bytes = mapped;
    *size = file.st_size;
    return ISOBIT_OK;
}

/* Without O_NONBLOCK, opening a pipe would wait for a writer. */
isobit_status isobit_map_file(const char *path, const uint8_t **bytes, int64_t *size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return ISOBIT_FAIL(ISOBIT_ERROR_IO, "%s", strerror(errno));
    isobit_status status = map_open_file(descriptor, bytes, size);
    close(descriptor);
    return status;
}

void isobit_unmap_file(const uint8_t *bytes, int64_t size) {
    if (bytes) munmap((void *)bytes, (size_t)size);
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700); /* a failure shows when the file is made */
        *slash = '/';
    }
}

/* Returns 0 or an errno value. */
static int fill_and_close(int descriptor, const void *bytes, int64_t size) {
    int error = isobit_move_temporary(descriptor, 0, (void *)bytes, size, true);
    return close(descriptor) != 0 && !error ? errno : error;
}

isobit_status isobit_publish_file(const char *path, const void *bytes, int64_t size) {
    char temporary[PATH_MAX];
    int error = ENAMETOOLONG;
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) < (int)sizeof temporary) {
        make_folders(temporary);
        int descriptor = mkostemp(temporary, O_CLOEXEC);
        error = descriptor < 0 ? errno : fill_and_close(descriptor, bytes, size);
        if (!error && rename(temporary, path) != 0) error = errno;
        if (error && descriptor >= 0) unlink(temporary);
    }
    if (!error) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}

bool isobit_user_path(const char *base, const char *usual, const char *name, char *path,
                      size_t capacity) {
    const char *chosen = isobit_variable(base), *home = isobit_variable("HOME");
    int length = chosen ? snprintf(path, capacity, "%s/isobit/%s", chosen, name)
                 : home ? snprintf(path, capacity, "%s/%s/isobit/%s", home, usual, name)
                        : -1;
    return length >= 0 && (size_t)length < capacity;
}
