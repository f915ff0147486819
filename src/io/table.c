#include "io/table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/decimal.h"
#include "io/table_text.h"
#include "numerics/types.h"
#include "runtime/sizes.h"

static isobit_status parse_cell(const table_cell *cell, bool decimal_comma,
                                isobit_precision precision, int64_t line, double *value) {
    bool mixed = decimal_comma && memchr(cell->text, '.', cell->length);
    char *comma = memchr(cell->text, ',', cell->length), *end = NULL;
    bool swapped = comma && decimal_comma && !mixed;
    if (swapped) *comma = '.';
    errno = 0;
    *value = isobit_parse_decimal(precision, cell->text, &end);
    if (swapped) *comma = ',';
    int shown = (int)isobit_min((int64_t)cell->length, 60);
    if (end != cell->text + cell->length || isnan(*value) || mixed)
        return REFUSE_LINE(line, "'%.*s' is not a number%s", shown, cell->text,
                           mixed || comma
                               ? ": use one separator, one decimal mark, and no mark for thousands"
                               : "");
    if (errno == ERANGE && isinf(*value))
        return REFUSE_LINE(line, "%.*s is too large for %s", shown, cell->text,
                           isobit_type_of(precision)->name);
    return ISOBIT_OK;
}

/* Grows an array that holds `count` items, whenever that is a power of two. */
static isobit_status make_room(void *array, int64_t count, size_t item_size) {
    if (count & (count - 1)) return ISOBIT_OK;
    void *items = NULL;
    memcpy(&items, array, sizeof items);
    items = realloc(items, (size_t)(count ? 2 * count : 1) * item_size);
    if (!items) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the table");
    memcpy(array, &items, sizeof items);
    return ISOBIT_OK;
}

static isobit_status parse_line(const table_line *line, table_dialect dialect,
                                isobit_table_options options, isobit_table *table) {
    isobit_table_row row = {line->number, table->count, 0};
    table_cell cell = isobit_split_cells(line->cells, dialect.separator);
    while (isobit_next_cell(&cell)) {
        if (!cell.length && options.layout == ISOBIT_TABLE_STREAM) continue;
        if (!cell.length)
            return REFUSE_LINE(row.line, "cell %" PRId64 " is empty%s",
                               line->labels + row.count + 1,
                               table->count ? ""
                                            : ". If this is a header over labels, say "
                                              "--header-rows N and --index-columns N");
        isobit_precision precision =
            row.count++ < options.integer_columns ? ISOBIT_F64 : options.precision;
        isobit_status status = make_room((void *)&table->values, table->count, sizeof(double));
        if (!status)
            status = parse_cell(&cell, dialect.decimal_comma, precision, row.line,
                                &table->values[table->count++]);
        if (status) return status;
    }
    if (!row.count && options.layout != ISOBIT_TABLE_RECTANGLE) return ISOBIT_OK;
    isobit_status status = make_room((void *)&table->text_rows, table->rows, sizeof row);
    if (!table->rows) table->columns = row.count;
    if (!status) table->text_rows[table->rows++] = row;
    return status;
}

/* The first row that is not longer by `step` than the one above, or the count of rows. */
static int64_t find_odd_row(const isobit_table *table, int64_t step) {
    int64_t i = 0;
    while (i < table->rows && table->text_rows[i].count == table->columns + i * step) i++;
    return i;
}

bool isobit_rows_grow_by(const isobit_table *table, int64_t step) {
    return table->text_rows && find_odd_row(table, step) == table->rows;
}

isobit_status isobit_require_rectangle(const isobit_table *table) {
    int64_t i = table->text_rows ? find_odd_row(table, 0) : table->rows;
    if (i == table->rows) return ISOBIT_OK;
    const isobit_table_row *rows = table->text_rows;
    return REFUSE_LINE(rows[i].line,
                       "this row has %" PRId64 " values, but line %" PRId64 " has %" PRId64 "%s",
                       rows[i].count, rows->line, rows->count,
                       i == 1 ? ". If that one is a header, say --header-rows N" : "");
}

isobit_status isobit_refuse_value(const isobit_table *table, int64_t k, const char *wanted) {
    const isobit_table_row *row = table->text_rows;
    while (row && row->first + row->count <= k) row++;
    return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "%s %" PRId64 ": %.10g is not %s", row ? "line" : "row",
                       row ? row->line : k / table->columns, table->values[k], wanted);
}

static bool follows_blank_line(const table_outline *outline) {
    const char *above = outline->header.cells;
    if (!above) return outline->first.number == 2;
    return !above[strspn(above, TABLE_GAPS)];
}

isobit_status isobit_parse_table(char *text, int64_t size, isobit_table_options options,
                                 isobit_table *table) {
    *table = (isobit_table){0};
    table_outline outline;
    table_dialect dialect;
    isobit_status status =
        isobit_outline_table(isobit_split_lines(text, size, options.hints), options, &outline);
    if (!status)
        status =
            isobit_choose_dialect(&outline, options.hints.decimal_mark, &dialect, &table->doubts);
    if (!status) status = isobit_check_outline(&outline, dialect.separator, options);
    if (status) return status;
    table_line line = outline.first;
    table->follows_blank_line = follows_blank_line(&outline);
    do status = parse_line(&line, dialect, options, table);
    while (!status && isobit_next_line(&line));
    if (!status && !table->count)
        return REFUSE_LINE(outline.first.number, "%s", "no number follows the index columns");
    if (!status && options.layout == ISOBIT_TABLE_RECTANGLE)
        status = isobit_require_rectangle(table);
    return status ? status
                  : isobit_check_against_outline(&outline, dialect.separator, options, table);
}
