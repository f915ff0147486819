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
#include "runtime/resident.h"
#include "runtime/system.h"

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

/* A failure shows when the file is made. */
static void make_folders(const char *path) {
    char folder[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        if (snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path) < (int)sizeof folder)
            mkdir(folder, 0700);
}

int isobit_write_and_close(FILE *file, bool sync, isobit_writer_fn writer, const void *content) {
    writer(file, content);
    bool failed = fflush(file) != 0 || ferror(file) || (sync && fsync(fileno(file)) != 0);
    int error = failed ? errno : 0;
    return fclose(file) != 0 && !error ? errno : error;
}

int isobit_replace_file(const char *path, unsigned mode, isobit_writer_fn writer,
                        const void *content) {
    char temporary[PATH_MAX];
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path) + 1 : 0;
    if (snprintf(temporary, sizeof temporary, "%.*s.isobit-XXXXXX", folder_length, path) >=
        (int)sizeof temporary)
        return ENAMETOOLONG;
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0) return errno;
    fchmod(descriptor, (mode_t)mode); /* some file systems have no modes */
    FILE *file = fdopen(descriptor, "wb");
    int error = file ? isobit_write_and_close(file, true, writer, content) : errno;
    if (!file) close(descriptor);
    if (!error && rename(temporary, path) != 0) error = errno;
    if (error) unlink(temporary);
    return error;
}

static void write_extent(FILE *file, const void *content) {
    const isobit_extent *it = content;
    fwrite(it->first, 1, (size_t)it->bytes, file);
}

isobit_status isobit_publish_file(const char *path, const void *bytes, int64_t size) {
    make_folders(path);
    int error = isobit_replace_file(path, 0600, write_extent, &(isobit_extent){path, bytes, size});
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
