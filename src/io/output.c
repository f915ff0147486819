#include "io/output.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/error.h"

enum { MAX_LINKS = 40 };

static int standard_output = STDOUT_FILENO;

void isobit_reserve_output(const char *path) {
    if (!path || strcmp(path, "-") != 0) return;
    standard_output = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* Signals that would end the process wait until the temporary file is gone. This, follow_links and
 * the writers return 0 or an errno value. */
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

/* The descriptor that a path stands for, or -1. */
static int named_descriptor(const char *path) {
    static const char *const streams[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (int i = 0; i < ISOBIT_COUNT(streams); i++)
        if (strcmp(path, streams[i]) == 0) return i;
    for (int i = 0; i < ISOBIT_COUNT(folders); i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) != 0) continue;
        char *end = NULL;
        long number = strtol(path + length, &end, 10);
        if (end > path + length && !*end && number >= 0 && number <= INT_MAX) return (int)number;
    }
    return -1;
}

/* Stops at a descriptor's name, or at what is no link, which need not exist. */
static int follow_links(const char *path, char target[PATH_MAX]) {
    if (snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX) return ENAMETOOLONG;
    for (int depth = 0; depth < MAX_LINKS; depth++) {
        char link[PATH_MAX];
        ssize_t length = named_descriptor(target) < 0 ? readlink(target, link, sizeof link) : 0;
        if (length <= 0) return 0;
        char *slash = strrchr(target, '/'), *name = *link == '/' || !slash ? target : slash + 1;
        if (name - target + length >= PATH_MAX) return ENAMETOOLONG;
        memcpy(name, link, (size_t)length);
        name[length] = '\0';
    }
    return ELOOP;
}

static bool is_open_as(const struct stat *file, int descriptor) {
    struct stat open;
    return fstat(descriptor, &open) == 0 && open.st_dev == file->st_dev &&
           open.st_ino == file->st_ino;
}

/* Opening its name again would lose the shell's position in the file, and its order to append. */
static int write_descriptor(int descriptor, isobit_writer_fn writer, const void *content) {
    fflush(stdout);
    int copy = dup(descriptor);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "wb");
    if (file) return isobit_write_and_close(file, false, writer, content);
    int error = errno;
    if (copy >= 0) close(copy);
    return error;
}

static int write_file(const char *path, isobit_writer_fn writer, const void *content) {
    if (strcmp(path, "-") == 0) return write_descriptor(standard_output, writer, content);
    char target[PATH_MAX];
    int error = follow_links(path, target);
    if (error) return error;
    int descriptor = named_descriptor(target);
    if (descriptor >= 0) return write_descriptor(descriptor, writer, content);
    struct stat old;
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_undisturbed(target, 0666 & ~mask, writer, content);
    }
    if (!S_ISREG(old.st_mode)) {
        FILE *file = fopen(path, "wb");
        return file ? isobit_write_and_close(file, false, writer, content) : errno;
    }
    if (is_open_as(&old, STDOUT_FILENO)) return write_descriptor(STDOUT_FILENO, writer, content);
    if (access(path, W_OK) != 0) return errno;
    return replace_undisturbed(target, old.st_mode & 0777, writer, content);
}

isobit_status isobit_write_file(const char *path, isobit_writer_fn writer, const void *content) {
    int error = write_file(path, writer, content);
    if (!error) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot write %s: %s", path, strerror(error));
}
