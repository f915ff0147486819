/* An output file that appears whole or not at all. */
#ifndef ISOBIT_IO_OUTPUT_H
#define ISOBIT_IO_OUTPUT_H

#include "runtime/system.h"

/* Writes to a temporary file beside `path`, then renames it into place, keeping an existing file's
 * permissions and any symbolic link to it. On failure the old file stays. No temporary file is
 * left, even by Ctrl-C. A pipe, a device or an open descriptor ("-" for the standard output,
 * /dev/stdout, /dev/fd/3) is written directly. */
isobit_status isobit_write_file(const char *path, isobit_writer_fn writer, const void *content);

/* If `path` is "-", keeps the standard output for that file: what is printed goes to stderr. */
void isobit_reserve_output(const char *path);

#endif
