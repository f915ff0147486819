/* Forcing calls down one path. */
#ifndef ISOBIT_VERIFY_PATHS_H
#define ISOBIT_VERIFY_PATHS_H

#include <isobit/backends.h>
#include <stdbool.h>

/* Sets this thread's overrides so that calls take this very path. If they cannot, it returns false
 * and appends why. With `unmeasured`, a GPU is admitted unless it is switched off. */
bool select_path(const isobit_path *path, int64_t threads, bool unmeasured, char *reason,
                 size_t capacity);

#endif
