#include "runtime/system_temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/sizes.h"

#define MAX_TRANSFER (1024 * ISOBIT_MIB) /* macOS refuses more than 2 GiB */

/* Writing past the process's limit on a file's size would raise a signal. */
static double room_for(int file) {
    double room = (double)INT64_MAX;
    struct statvfs disk;
    struct rlimit limit;
    if (fstatvfs(file, &disk) == 0 && disk.f_blocks > 0)
        room = (double)disk.f_bavail * (double)disk.f_frsize;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (double)limit.rlim_cur < room)
        room = (double)limit.rlim_cur;
    return room;
}

isobit_status isobit_open_temporary(const char *folder, int64_t bytes, int *file) {
    if (!folder) folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    int opened = snprintf(path, sizeof path, "%s/isobit-XXXXXX", folder) < (int)sizeof path
                     ? mkostemp(path, O_CLOEXEC)
                     : -1;
    if (opened < 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot make a temporary file (%s) in %s",
                           strerror(errno), folder);
    unlink(path);
    double room = room_for(opened);
    if ((double)bytes > room) {
        close(opened);
        return ISOBIT_FAIL(ISOBIT_ERROR_IO,
                           "no space for a temporary file of %" PRId64
                           " bytes: %.0f are left in %s",
                           bytes, room, folder);
    }
    *file = opened;
    return ISOBIT_OK;
}

int isobit_move_temporary(int file, int64_t offset, void *data, int64_t bytes, bool writing) {
    for (int64_t done = 0; done < bytes;) {
        char *part = (char *)data + done;
        size_t count = (size_t)isobit_min(bytes - done, MAX_TRANSFER);
        ssize_t moved = writing ? pwrite(file, part, count, offset + done)
                                : pread(file, part, count, offset + done);
        if (moved == 0) return EIO;
        if (moved < 0 && errno != EINTR) return errno;
        if (moved > 0) done += moved;
    }
    return 0;
}

void isobit_close_temporary(int file) { close(file); }
