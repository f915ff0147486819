/* The input of a Rips call, from Ripser's formats or from .npy. */
#ifndef ISOBIT_IO_RIPS_FILE_H
#define ISOBIT_IO_RIPS_FILE_H

#include <isobit/topology.h>
#include <stdio.h>

#include "io/table.h"

typedef enum isobit_rips_encoding {
    ISOBIT_RIPS_TEXT_OR_NPY,
    ISOBIT_RIPS_BINARY, /* f32 values and nothing else */
    ISOBIT_RIPS_DIPHA
} isobit_rips_encoding;

/* What the user has said of the diagonal among a file's distances. */
typedef enum isobit_diagonal {
    ISOBIT_DIAGONAL_UNSAID,
    ISOBIT_DIAGONAL_IGNORED, /* it is there, and may hold anything */
    ISOBIT_DIAGONAL_ABSENT
} isobit_diagonal;

/* On entry, `args` has the input and the precision, or zero for either to take the default: points,
 * and f32 or a .npy file's own. On return it also has the data, and the caller frees x.data and
 * ends, also after a failure. */
typedef struct isobit_rips_file {
    isobit_rips_encoding encoding;
    isobit_table_hints hints;
    isobit_diagonal diagonal;
    isobit_rips_args args;
    isobit_doubts doubts;
} isobit_rips_file;

/* An isobit_reader_fn, whose content is an isobit_rips_file. */
isobit_status isobit_read_rips_file(FILE *file, void *content);

/* Its parts: rips_encodings.c reads the file's values, and sets the precision. */
isobit_status isobit_read_rips_table(FILE *file, isobit_rips_file *rips, isobit_table *table);

/* rips_matrix.c finds the points that a square or a triangle is of, and sets the input and x.count.
 * Where the table has a diagonal, it zeroes that. A triangle's must then be dropped. */
isobit_status isobit_shape_distances(isobit_table *table, isobit_rips_file *rips);
void isobit_drop_diagonal(isobit_table *table, const isobit_rips_args *args);

/* Refuses, or doubts, a table that was not said to be points and looks like distances. */
isobit_status isobit_check_not_distances(isobit_table *table);

static inline bool isobit_is_triangle(isobit_rips_input input) {
    return input == ISOBIT_RIPS_INPUT_LOWER || input == ISOBIT_RIPS_INPUT_UPPER;
}

#endif
