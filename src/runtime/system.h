/* Everything that the library asks of the operating system, but for pthreads and affinity.h. */
#ifndef ISOBIT_RUNTIME_SYSTEM_H
#define ISOBIT_RUNTIME_SYSTEM_H

#include <stdbool.h>
#include <stdio.h>

#include "runtime/profile.h"

/* Seconds on a monotonic clock. */
double isobit_now(void);

/* Memory aligned to a cache line, in huge pages if it is large; NULL on failure. Release it with
 * free. */
void *isobit_allocate(int64_t bytes);

/* The value of an environment variable whose name is in any letter case; NULL if unset or empty. */
const char *isobit_variable(const char *name);

/* Reads the start of a small file as a string. */
bool isobit_read_text(const char *path, char *text, size_t capacity);

/* Maps a regular file for reading. An empty one gives NULL and 0. The message omits the path. */
isobit_status isobit_map_file(const char *path, const uint8_t **bytes, int64_t *size);
void isobit_unmap_file(const uint8_t *bytes, int64_t size);

typedef void (*isobit_writer_fn)(FILE *file, const void *content);

/* These two return 0 or an errno value. The second writes a file under another name and then
 * renames it, so that other processes see all of it or none. */
int isobit_write_and_close(FILE *file, bool sync, isobit_writer_fn writer, const void *content);
int isobit_replace_file(const char *path, unsigned mode, isobit_writer_fn writer,
                        const void *content);

/* Replaces a file of isobit's own, and makes its folders, for this user alone. */
isobit_status isobit_publish_file(const char *path, const void *bytes, int64_t size);

/* The path of `name` in isobit's part of a base directory: the one in the variable `base`, or else
 * `usual` under HOME. False if neither is set, or the path does not fit. */
bool isobit_user_path(const char *base, const char *usual, const char *name, char *path,
                      size_t capacity);

/* Opens a shared library for good, or gives NULL and a `problem` that lasts until the next call.
 * With `self_first`, its own symbols come before the program's, where the system can do that. */
void *isobit_open_library(const char *name, bool self_first, const char **problem);

/* Opens the first library that matches a glob pattern under a folder, and loads; or gives NULL. */
void *isobit_open_library_under(const char *folder, const char *pattern);

/* The folder of the library or program that holds a function. */
bool isobit_folder_of(void *function, char *folder, size_t capacity);

/* The folder of the file that holds this code: the shared library, or else the program. */
bool isobit_own_folder(char *folder, size_t capacity);

/* Looks in a library and its dependencies; for NULL, in the program's global symbols. */
void *isobit_find_symbol(void *library, const char *name);

/* Whether this process is a forked child that has not called exec. Only macOS can tell of a fork
 * that came before the first call. */
bool isobit_is_forked(void);

typedef struct isobit_version_pair {
    int major, minor;
} isobit_version_pair;

/* The kernel's version, or zeros. macOS may tell a program from an older SDK that it is 16.0, not
 * 26, but it never disguises this. */
isobit_version_pair isobit_kernel_release(void);

#ifdef __APPLE__
isobit_sysctl_fn isobit_sysctl;
#endif

/* Fills in what the CPU and system calls say, leaving the rest of `facts` as it is. */
void isobit_probe_machine(isobit_machine_facts *facts);

#endif
