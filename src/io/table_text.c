#include "io/table_text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/sizes.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Such as #N/A or #DIV/0!, which is no comment. */
static bool is_spreadsheet_error(const char *word) {
    if (*word != '#') return false;
    size_t length = strspn(word + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return length > 2 && (word[length + 1] == '!' || word[length + 1] == '?' || word[2] == '/');
}

bool isobit_is_value(const char *word, size_t length) {
    static const char *const missing[] = {"na", "n/a", "null", "none", "-", "?"};
    for (int i = 0; i < ISOBIT_COUNT(missing); i++)
        if (strlen(missing[i]) == length && !strncasecmp(word, missing[i], length)) return true;
    char *end = NULL;
    (void)strtod(word, &end);
    return length && (end == word + length || is_spreadsheet_error(word));
}

table_census isobit_take_census(const char *text) {
    table_census census = {0, 0};
    for (size_t length; (length = strcspn(text += strspn(text, TABLE_GAPS), TABLE_GAPS));
         text += length)
        ++*(isobit_is_value(text, length) ? &census.values : &census.words);
    return census;
}

table_cell isobit_split_cells(char *text, char separator) {
    char *end = text + strlen(text);
    while (end > text && strchr(TABLE_GAPS, end[-1])) end--;
    return (table_cell){.next = text, .end = end, .separator = separator};
}

/* A doubled quote closes nothing. */
static char *find_closing_quote(char *opening) {
    char *quote = strchr(opening + 1, '"');
    while (quote && quote[1] == '"') quote = strchr(quote + 2, '"');
    return quote;
}

bool isobit_next_cell(table_cell *cell) {
    if (cell->next >= cell->end) return false;
    const char *blanks = cell->separator == '\t' ? " " : " \t";
    char stops[] = {cell->separator, cell->separator == ' ' ? '\t' : '\0', '\0'};
    char *start = cell->next + strspn(cell->next, blanks);
    char *closing = *start == '"' ? find_closing_quote(start) : NULL;
    char *end = closing ? closing : start;
    end += strcspn(end, stops);
    cell->next = *end ? end + 1 : end;
    while (end > start && strchr(blanks, end[-1])) end--;
    cell->is_quoted = closing && end == closing + 1;
    cell->text = start + cell->is_quoted;
    cell->length = (size_t)(end - cell->is_quoted - cell->text);
    return true;
}

bool isobit_next_line(table_line *line) {
    while (line->next < line->end) {
        char *text = line->next;
        line->next += strlen(text) + 1;
        line->number++;
        if (!text[strspn(text, TABLE_GAPS)]) continue;
        table_cell label = isobit_split_cells(text, line->separator);
        for (int64_t i = 0; i < line->labels && isobit_next_cell(&label);) i++;
        line->text = text;
        line->cells = label.next;
        return true;
    }
    return false;
}

static bool follows_first_cell(char *text, char separator) {
    table_cell cell = isobit_split_cells(text, separator);
    return isobit_next_cell(&cell) && cell.next[-1] == separator &&
           (cell.is_quoted || *cell.text != '"') && (separator != ' ' || cell.next < cell.end);
}

/* A label may hold anything, so the separator must be known before the numbers can be found. It is
 * the likeliest one on the last line that has any. */
static char find_label_separator(table_line line, char decimal_mark) {
    const char *candidates = decimal_mark == ',' ? ";\t ," : ";\t, ";
    char separator = ',';
    while (isobit_next_line(&line)) {
        const char *candidate = candidates;
        while (*candidate && !follows_first_cell(line.text, *candidate)) candidate++;
        if (*candidate) separator = *candidate;
    }
    return separator;
}

table_line isobit_split_lines(char *text, int64_t size, isobit_table_hints hints) {
    table_line start = {.next = text, .end = text + size};
    if (strncmp(text, BYTE_ORDER_MARK, 3) == 0) start.next += 3;
    bool in_comment = false;
    for (char *c = start.next; c < start.end; c++) {
        if (*c == '\r' && c[1] == '\n') *c = ' ';
        if (*c == '\r' || *c == '\n') *c = '\0';
        bool opens_comment = *c == '#' && (c == start.next || !c[-1]) && !is_spreadsheet_error(c);
        in_comment = *c && (in_comment || opens_comment);
        if (in_comment) *c = ' ';
    }
    if (hints.index_columns > 0) start.separator = find_label_separator(start, hints.decimal_mark);
    start.labels = isobit_max(hints.index_columns, 0);
    return start;
}
