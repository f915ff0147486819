/* Tables of numbers in text, as people and spreadsheets save them. docs/topology.md has the rules.
 */
#ifndef ISOBIT_IO_TABLE_H
#define ISOBIT_IO_TABLE_H

#include <isobit/core.h>
#include <stdbool.h>

typedef struct isobit_table_options {
    isobit_precision precision; /* each cell is rounded once, from its digits */
    int64_t index_columns; /* the first columns, which are read as f64 whatever the precision */
    bool is_stream;        /* rows and empty cells carry no meaning */
    char decimal_mark;     /* '.' or ',', or 0 to tell from the text */
} isobit_table_options;

/* No value is NaN. The caller frees `values` and `lines`, also after a failure. */
typedef struct isobit_table {
    double *values;
    int64_t count, rows, columns; /* a stream has rows of one value */
    int64_t *lines;               /* of each row, counted from 1 */
    bool could_be_one_column;     /* with decimal commas, though it was read as pairs of integers */
} isobit_table;

/* The text has a NUL after its `size` bytes, and is changed. */
isobit_status isobit_parse_table(char *text, int64_t size, isobit_table_options options,
                                 isobit_table *table);

#endif
