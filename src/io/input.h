/* An input file, which may be a pipe. */
#ifndef ISOBIT_IO_INPUT_H
#define ISOBIT_IO_INPUT_H

#include <isobit/core.h>
#include <stdio.h>

typedef isobit_status (*isobit_reader_fn)(FILE *file, void *content);

/* Runs a reader on `path`, where "-" is the standard input, and adds the path to its message. */
isobit_status isobit_read_file(const char *path, isobit_reader_fn reader, void *content);

/* `part` says where a truncated file ends: "header". */
isobit_status isobit_read_exactly(FILE *file, void *to, size_t bytes, const char *part);

/* Reads until the file ends or `most` bytes have come. The buffer grows with what arrives, so a
 * header cannot claim memory that the data does not back. The caller frees `*data`, which starts
 * as NULL, also after a failure. */
isobit_status isobit_read_up_to(FILE *file, int64_t most, void **data, int64_t *bytes);

/* The same, for data of a known size. */
isobit_status isobit_read_data(FILE *file, int64_t bytes, void **data);

#endif
