/* Tells a table's title, header and row labels from its data. Only lines of words are passed over
 * unasked. Anything else that could be either is refused, with the option that settles it. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/table_text.h"
#include "runtime/sizes.h"

#define SAY_INDEX "say --index-columns 1 to leave it out, or --index-columns 0 if it is data"

/* Whether a word starts as a number does, after any sign, bracket or symbol: 1.5mm, ($2), -3. The
 * lead bytes C2 and E2 hold Unicode's blanks, dashes and currencies. */
static bool is_numeral(const char *word) {
    for (;;) {
        word += strspn(word, "+-.([{<>~$'");
        size_t bytes = *word == '\xC2' ? 2 : *word == '\xE2' ? 3 : 0;
        if (!bytes || strnlen(word, bytes) < bytes) return isdigit((unsigned char)*word);
        word += bytes;
    }
}

/* Counts a line's numerals and other words, up to any #. */
static table_census count_numerals(const char *text) {
    table_census census = {0, 0};
    for (; *(text += strspn(text, TABLE_GAPS)) && *text != '#'; text += strcspn(text, TABLE_GAPS))
        ++*(is_numeral(text) ? &census.values : &census.words);
    return census;
}

typedef struct cell_summary {
    int64_t count, quoted, values;
    int64_t leading_numerals; /* the cells before the first that is no numeral */
    bool first_is_empty, first_is_quoted, last_is_quoted;
} cell_summary;

/* Quotes that a decimal comma needs do not count. */
static cell_summary summarize(char *text, char separator) {
    cell_summary summary = {0};
    if (!text) return summary;
    for (table_cell cell = isobit_split_cells(text, separator); isobit_next_cell(&cell);) {
        summary.last_is_quoted = cell.is_quoted && !memchr(cell.text, ',', cell.length);
        if (!summary.count)
            summary.first_is_empty = !cell.length, summary.first_is_quoted = summary.last_is_quoted;
        summary.quoted += summary.last_is_quoted;
        summary.values += isobit_is_value(cell.text, cell.length);
        summary.leading_numerals +=
            summary.leading_numerals == summary.count && is_numeral(cell.text);
        summary.count++;
    }
    return summary;
}

/* R and pandas leave the cell above the labels empty. */
static bool has_empty_corner(const table_line *line, const table_line *last, char separator) {
    return summarize(line->text, separator).first_is_empty &&
           !summarize(last->text, separator).first_is_empty;
}

/* The header that they write for columns without names: an empty corner, then 0, 1, ... or 1, 2,
 * ... */
static bool is_numbered_header(const table_line *line, const table_line *last, char separator) {
    if (!has_empty_corner(line, last, separator)) return false;
    table_cell cell = isobit_split_cells(line->text, separator);
    isobit_next_cell(&cell);
    for (long expected = -1; isobit_next_cell(&cell); expected++) {
        char *end = NULL;
        long number = strtol(cell.text, &end, 10);
        if (expected < 0) expected = number == 1;
        if (!cell.length || end != cell.text + cell.length || number != expected) return false;
    }
    return true;
}

static isobit_status refuse_heading(const table_line *line) {
    return REFUSE_LINE(line->number,
                       "'%.60s' is not a row of numbers. To pass over a title or header, say "
                       "--header-rows N; over labels that start each row, --index-columns N",
                       line->text);
}

static bool is_above_data(const table_outline *outline, const table_line *line) {
    table_census census = isobit_take_census(line->cells);
    return census.words || !census.values ||
           (line->labels && is_numbered_header(line, &outline->last, line->separator));
}

isobit_status isobit_outline_table(table_line start, isobit_table_options options,
                                   table_outline *outline) {
    *outline = (table_outline){.start = start};
    table_line line = start;
    while (isobit_next_line(&line)) outline->last = line;
    int64_t header_rows = options.hints.header_rows;
    line = start;
    for (int64_t row = 0; isobit_next_line(&line); row++) {
        outline->first = line;
        if (header_rows == ISOBIT_UNSAID ? !is_above_data(outline, &line) : row == header_rows)
            return ISOBIT_OK;
        outline->header = line;
    }
    if (!outline->last.text) return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "line 1: the file is empty");
    for (line = start; header_rows == ISOBIT_UNSAID && isobit_next_line(&line);)
        if (isobit_take_census(line.cells).values || !count_numerals(line.cells).words)
            return refuse_heading(&line);
    return REFUSE_LINE(outline->last.number, "no row of numbers follows '%.60s'",
                       outline->last.text);
}

/* Whether a line above the data is mostly numbers, or a row of them with one word in it. */
static bool is_mostly_data(const table_line *line, int64_t width, bool is_stream) {
    table_census census = isobit_take_census(line->cells), numerals = count_numerals(line->cells);
    if (census.values > census.words || (numerals.values && !numerals.words)) return true;
    if (!census.values) return false;
    if (is_stream) return is_numeral(line->cells + strspn(line->cells, TABLE_GAPS));
    return census.values + census.words == width;
}

/* Whether the line just above the data has its cells, with units, a remark or a gap among them. */
static bool is_faulty_row(const table_outline *outline, char separator, bool is_rectangle) {
    const table_line *line = &outline->header;
    cell_summary cells = summarize(line->cells, separator);
    int64_t columns = summarize(outline->first.cells, separator).count;
    if (!cells.count) /* a label alone, which is the first row of a triangle */
        return is_rectangle && separator != ' ' && strchr(line->text, separator);
    if (cells.leading_numerals >= columns) return true;
    if (separator != ' ') return cells.count == columns && cells.values;
    table_census numerals = count_numerals(line->cells);
    return cells.leading_numerals && numerals.values >= columns &&
           numerals.values >= numerals.words;
}

static isobit_status check_heading(const table_outline *outline, char separator,
                                   isobit_table_layout layout) {
    int64_t width = isobit_take_census(outline->first.cells).values;
    for (table_line line = outline->start;
         isobit_next_line(&line) && line.number < outline->first.number;) {
        if (line.labels && has_empty_corner(&line, &outline->last, separator)) continue;
        if (is_mostly_data(&line, width, layout == ISOBIT_TABLE_STREAM) ||
            (line.number == outline->header.number &&
             is_faulty_row(outline, separator, layout == ISOBIT_TABLE_RECTANGLE)))
            return refuse_heading(&line);
    }
    cell_summary first = summarize(outline->first.cells, separator);
    bool is_quoted =
        first.quoted == first.count && !summarize(outline->last.cells, separator).quoted;
    bool lacks_label =
        outline->first.labels && has_empty_corner(&outline->first, &outline->last, separator);
    if (!is_quoted && !lacks_label) return ISOBIT_OK;
    return REFUSE_LINE(outline->first.number,
                       "this row %s, unlike the last, so it looks like a header: say with "
                       "--header-rows N how many rows lie above the data",
                       is_quoted ? "is quoted" : "has no label");
}

static isobit_status check_first_column(const table_outline *outline, char separator) {
    cell_summary first = summarize(outline->first.text, separator);
    cell_summary last = summarize(outline->last.text, separator);
    const table_line *header = is_numbered_header(&outline->first, &outline->last, separator)
                                   ? &outline->first
                                   : &outline->header;
    if (has_empty_corner(header, &outline->last, separator) &&
        summarize(header->text, separator).count >= isobit_max(first.count, last.count))
        return REFUSE_LINE(header->number, "%s",
                           "the first column has no name, so it looks like an index: " SAY_INDEX);
    table_cell last_cell = isobit_split_cells(outline->last.text, separator);
    while (isobit_next_cell(&last_cell)) continue;
    if (first.first_is_quoted && last.first_is_quoted && !last_cell.is_quoted)
        return REFUSE_LINE(outline->last.number, "%s",
                           "the first column is quoted and the last is not, so it looks like an "
                           "index: " SAY_INDEX);
    return ISOBIT_OK;
}

isobit_status isobit_check_outline(const table_outline *outline, char separator,
                                   isobit_table_options options) {
    isobit_status status = ISOBIT_OK;
    if (options.hints.index_columns == ISOBIT_UNSAID)
        status = check_first_column(outline, separator);
    if (!status && options.hints.header_rows == ISOBIT_UNSAID)
        status = check_heading(outline, separator, options.layout);
    return status;
}

static isobit_status check_row_numbers(const table_outline *outline, char separator,
                                       isobit_table *table) {
    double origin = table->values[0];
    bool counts = table->rows > 1 && (origin == 0 || origin == 1), is_whole = true;
    for (int64_t i = 0; i < table->rows; i++) {
        double value = table->values[table->text_rows[i].first];
        counts &= value == origin + (double)i;
        is_whole &= value == floor(value);
    }
    /* As R's write.table has it: no cell at all above the labels. */
    bool lacks_name = outline->header.text &&
                      summarize(outline->header.text, separator).count == table->columns - 1;
    if (lacks_name && counts)
        return REFUSE_LINE(outline->header.number, "%s",
                           "the first column has no name and counts the rows: " SAY_INDEX);
    if ((lacks_name && is_whole) || (counts && table->rows > 2))
        isobit_add_doubt(&table->doubts,
                         "the first column looks like an index, but was taken as data: " SAY_INDEX);
    return ISOBIT_OK;
}

isobit_status isobit_check_against_outline(const table_outline *outline, char separator,
                                           isobit_table_options options, isobit_table *table) {
    /* A matrix with a row or a column too many is refused for its shape. */
    if (options.layout == ISOBIT_TABLE_RAGGED && isobit_rows_grow_by(table, 0)) return ISOBIT_OK;
    const char *row_end = isobit_split_cells(outline->first.cells, separator).end;
    if (options.layout == ISOBIT_TABLE_RECTANGLE && separator != ' ' &&
        strchr(row_end, separator) &&
        summarize(outline->header.cells, separator).count > table->columns)
        isobit_add_doubt(&table->doubts,
                         "the header's last column has no values, and was left out");
    int64_t counted = 0;
    while (counted < table->columns && table->values[counted] == (double)counted) counted++;
    if (options.hints.header_rows == ISOBIT_UNSAID && counted == table->columns && counted > 1)
        isobit_add_doubt(&table->doubts,
                         "the first row is 0, 1, ...: it was taken as data. If it is a header, say "
                         "--header-rows 1; --header-rows 0 silences this");
    if (options.hints.index_columns != ISOBIT_UNSAID || options.integer_columns ||
        table->count == table->rows)
        return ISOBIT_OK;
    return check_row_numbers(outline, separator, table);
}
