/* Tables of numbers in text, as people and spreadsheets save them. docs/topology.md has the rules.
 */
#ifndef ISOBIT_IO_TABLE_H
#define ISOBIT_IO_TABLE_H

#include <isobit/core.h>
#include <stdbool.h>

typedef enum isobit_table_layout {
    ISOBIT_TABLE_RECTANGLE,
    ISOBIT_TABLE_RAGGED, /* rows may differ in length */
    ISOBIT_TABLE_STREAM  /* and empty cells are passed over */
} isobit_table_layout;

enum { ISOBIT_UNSAID = -1, ISOBIT_MAX_DOUBTS = 8 };

/* What the user has said of a file. */
typedef struct isobit_table_hints {
    char decimal_mark;                  /* '.' or ',', or 0 to tell from the text */
    int64_t header_rows, index_columns; /* to pass over, or ISOBIT_UNSAID */
} isobit_table_hints;

typedef struct isobit_table_options {
    isobit_table_hints hints;
    isobit_table_layout layout;
    isobit_precision precision; /* each cell is rounded once, from its digits */
    int64_t integer_columns;    /* the first columns, which are read whatever the precision holds */
} isobit_table_options;

/* Readings that may not be what the user meant. */
typedef struct isobit_doubts {
    int count;
    const char *remarks[ISOBIT_MAX_DOUBTS];
} isobit_doubts;

static inline void isobit_add_doubt(isobit_doubts *doubts, const char *remark) {
    if (doubts->count < ISOBIT_MAX_DOUBTS) doubts->remarks[doubts->count++] = remark;
}

typedef struct isobit_table_row {
    int64_t line;         /* counted from 1 */
    int64_t first, count; /* of its values */
} isobit_table_row;

/* The caller frees `values` and `text_rows`, also after a failure. */
typedef struct isobit_table {
    double *values;
    int64_t count, rows, columns; /* the columns are those of the first row */
    isobit_table_row *text_rows;  /* NULL if the file was not text */
    bool follows_blank_line;      /* all above the first row is one, or ends with a label alone */
    isobit_doubts doubts;
} isobit_table;

/* The text has no NUL but the one after its `size` bytes, and is changed. The table has at least
 * one value, and no NaN. */
isobit_status isobit_parse_table(char *text, int64_t size, isobit_table_options options,
                                 isobit_table *table);

/* Refuses the first row whose length is not that of the one above. */
isobit_status isobit_require_rectangle(const isobit_table *table);

/* Whether each row of a text is longer by `step` than the one above. */
bool isobit_rows_grow_by(const isobit_table *table, int64_t step);

/* Refuses value k, by its line or row, as not being what is wanted. */
isobit_status isobit_refuse_value(const isobit_table *table, int64_t k, const char *wanted);

#endif
