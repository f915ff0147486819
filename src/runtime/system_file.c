/* Files mapped into memory. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/error.h"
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
