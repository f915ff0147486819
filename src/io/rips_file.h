/* The input of a Rips call, from Ripser's text formats or from .npy. */
#ifndef ISOBIT_IO_RIPS_FILE_H
#define ISOBIT_IO_RIPS_FILE_H

#include <isobit/topology.h>
#include <stdio.h>

/* On entry, `args` has the format and the precision, or zero for either to take the default:
 * points, and f32 for text or the array's own. On return it also has the data, and the caller frees
 * x.data and ends, also after a failure. `doubt` is set to a remark on how the file was taken, or
 * NULL. */
isobit_status isobit_read_rips_file(FILE *file, char decimal_mark, isobit_rips_args *args,
                                    const char **doubt);

#endif
