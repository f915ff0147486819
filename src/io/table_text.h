/* The parts of the table reader: table_text.c cuts lines and cells, table_dialect.c finds the
 * separator and the decimal mark, table_heading.c tells headers and labels from the data, and
 * table.c reads the numbers. */
#ifndef ISOBIT_IO_TABLE_TEXT_H
#define ISOBIT_IO_TABLE_TEXT_H

#include <inttypes.h>

#include "io/table.h"
#include "runtime/error.h"

#define TABLE_GAPS " \t,;\""
#define TABLE_DIGITS "0123456789"
#define REFUSE_LINE(line, format, ...)                                                             \
    ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "line %" PRId64 ": " format, line, __VA_ARGS__)

/* Walks the lines that have a cell. */
typedef struct table_line {
    char *text, *cells; /* the whole line, and what follows its labels; NULL before the first */
    int64_t number;
    char *next, *end;
    int64_t labels;
    char separator; /* as the labels show it; 0 without them */
} table_line;

/* Makes each line a string, and blanks the comments. */
table_line isobit_split_lines(char *text, int64_t size, isobit_table_hints hints);
bool isobit_next_line(table_line *line);

/* Walks the cells of a line, up to the last that is not empty. The separator is ';', '\t', ',' or
 * ' ' for any blanks. */
typedef struct table_cell {
    char *text; /* without its quotes and blanks, and with no terminator */
    size_t length;
    bool is_quoted;
    char *next, *end;
    char separator;
} table_cell;

table_cell isobit_split_cells(char *text, char separator);
bool isobit_next_cell(table_cell *cell);

/* Whether a word is a number, or a mark for a missing one. */
bool isobit_is_value(const char *word, size_t length);

/* The pieces of a line between any gaps, whatever the dialect. */
typedef struct table_census {
    int64_t values, words;
} table_census;

table_census isobit_take_census(const char *text);

/* Where the data lies. */
typedef struct table_outline {
    table_line start;       /* before the first line */
    table_line header;      /* the last line above the data; its text is NULL if there is none */
    table_line first, last; /* of the data */
} table_outline;

typedef struct table_dialect {
    char separator;
    bool decimal_comma;
} table_dialect;

/* Fails if there is no data. */
isobit_status isobit_outline_table(table_line start, isobit_table_options options,
                                   table_outline *outline);

isobit_status isobit_choose_dialect(const table_outline *outline, char decimal_mark,
                                    table_dialect *dialect, isobit_doubts *doubts);

/* Refuses a heading that could be data, and data that could be a header or labels: first by the
 * text, then by the values. */
isobit_status isobit_check_outline(const table_outline *outline, char separator,
                                   isobit_table_options options);
isobit_status isobit_check_against_outline(const table_outline *outline, char separator,
                                           isobit_table_options options, isobit_table *table);

#endif
