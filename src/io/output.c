#include "io/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/error.h"

/* Signals that would end the process wait until the temporary file is gone. This and the next
 * return 0 or an errno value. */
static int replace_undisturbed(const char *target, mode_t mode, isobit_writer_fn writer,
                               const void *content) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    sigset_t held, saved;
    sigemptyset(&held);
    for (int i = 0; i < ISOBIT_COUNT(endings); i++) sigaddset(&held, endings[i]);
    pthread_sigmask(SIG_BLOCK, &held, &saved);
    int error = isobit_replace_file(target, mode, writer, content);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error;
}

static int write_file(const char *path, isobit_writer_fn writer, const void *content) {
    struct stat old;
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_undisturbed(path, 0666 & ~mask, writer, content);
    }
    if (!S_ISREG(old.st_mode)) {
        FILE *file = fopen(path, "wb");
        return file ? isobit_write_and_close(file, false, writer, content) : errno;
    }
    char target[PATH_MAX];
    if (access(path, W_OK) != 0 || !realpath(path, target)) return errno;
    return replace_undisturbed(target, old.st_mode & 0777, writer, content);
}

isobit_status isobit_write_file(const char *path, isobit_writer_fn writer, const void *content) {
    int error = write_file(path, writer, content);
    if (!error) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}
