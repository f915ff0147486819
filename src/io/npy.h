/* NumPy's .npy files, of f32 or f64. */
#ifndef ISOBIT_IO_NPY_H
#define ISOBIT_IO_NPY_H

#include <isobit/core.h>
#include <stdbool.h>
#include <stdio.h>

#include "numerics/types.h"

#define ISOBIT_NPY_MAX_RANK 64 /* NumPy's own limit */

/* NumPy's code for each type that is read and written, such as "f4"; NULL for the others. */
extern const char *const isobit_npy_codes[ISOBIT_TYPE_SLOTS];

typedef struct isobit_npy_array {
    isobit_precision precision;
    int rank;
    int64_t shape[ISOBIT_NPY_MAX_RANK];
    bool fortran_order;
    int64_t count;
    bool takes_integers, is_signed; /* set the first before parsing a header */
    int integer_bytes;              /* of the file's elements, if they are integers or booleans */
    void *data;                     /* in this machine's byte order; the caller frees it */
} isobit_npy_array;

/* Reads header versions 1 to 3, either order of axes and of bytes, from a file or a pipe. */
isobit_status isobit_read_npy(const char *path, isobit_npy_array *array);
isobit_status isobit_read_npy_stream(FILE *file, isobit_npy_array *array);

/* The same, but integers and booleans are read too, as f64. */
isobit_status isobit_read_npy_numbers(FILE *file, isobit_npy_array *array);

/* Replaces `path` atomically. */
isobit_status isobit_write_npy(const char *path, const isobit_npy_array *array);

/* The distance, in elements, between neighbours along an axis. */
int64_t isobit_npy_stride(const isobit_npy_array *array, int axis);

/* Appends the shape as Python prints it. */
void isobit_describe_shape(const isobit_npy_array *array, char *text, size_t capacity);

/* Parses the header's dictionary into the array's description. */
isobit_status isobit_parse_npy_header(const char *text, isobit_npy_array *array, bool *big_endian);

#endif
