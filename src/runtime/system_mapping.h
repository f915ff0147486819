/* The resident pages of a file that isobit_map_file mapped. */
#ifndef ISOBIT_RUNTIME_SYSTEM_MAPPING_H
#define ISOBIT_RUNTIME_SYSTEM_MAPPING_H

#include <stdint.h>

/* Takes the pages that hold these bytes out of the process's memory. They can be read again. */
void isobit_release_mapped(const void *first, int64_t bytes);

#endif
