/* An output file that appears whole or not at all. */
#ifndef ISOBIT_IO_OUTPUT_H
#define ISOBIT_IO_OUTPUT_H

#include "runtime/system.h"

/* Writes to a temporary file beside `path`, then renames it into place, keeping an existing file's
 * permissions and any symbolic link to it. A pipe or device is written directly. On failure the
 * old file stays. No temporary file is left, even by Ctrl-C. */
isobit_status isobit_write_file(const char *path, isobit_writer_fn writer, const void *content);

#endif
