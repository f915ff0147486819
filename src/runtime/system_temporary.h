/* Temporary files. They have no name, so they cannot outlive the process. */
#ifndef ISOBIT_RUNTIME_SYSTEM_TEMPORARY_H
#define ISOBIT_RUNTIME_SYSTEM_TEMPORARY_H

#include <isobit/core.h>
#include <stdbool.h>

/* Opens one in `folder` (for NULL: TMPDIR, or else /tmp), if that has room for `bytes`. */
isobit_status isobit_open_temporary(const char *folder, int64_t bytes, int *file);

/* Reads or writes all of `bytes`, from any thread. Returns 0 or an errno. */
int isobit_move_temporary(int file, int64_t offset, void *data, int64_t bytes, bool writing);

void isobit_close_temporary(int file);

#endif
