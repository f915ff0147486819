/* Finds NVIDIA's libraries. */
#ifndef ISOBIT_BACKENDS_CUDA_LIBRARIES_H
#define ISOBIT_BACKENDS_CUDA_LIBRARIES_H

/* The major versions of the toolkit that are known to suit. A driver runs its own and older ones.
 */
enum { ISOBIT_OLDEST_TOOLKIT = 12, ISOBIT_NEWEST_TOOLKIT = 13 };

/* Opens libNAME.so.MAJOR, or gives NULL. If ISOBIT_CUDA_PATH is set, only that folder is tried.
 * Otherwise: NVIDIA's wheels beside the isobit package, the loader's own places, and the wheels of
 * the active virtual environment. */
void *isobit_open_toolkit_library(const char *name, int major);

/* Fills a struct of function pointers from `names`, which ends with NULL. Returns the first that
 * the library lacks, or NULL. */
const char *isobit_bind_symbols(void *library, const char *const *names, void *functions);

#endif
