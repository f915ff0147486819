#include "io/table.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/error.h"

#define GAPS " \t,;\""
#define DIGITS "0123456789"
#define REFUSE(line, format, ...)                                                                  \
    ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "line %" PRId64 ": " format, line, __VA_ARGS__)

/* Walks the lines that have a cell, once each has been made a string. */
typedef struct cursor {
    char *line, *next, *end;
    int64_t number;
} cursor;

/* What parts the cells: ';', '\t', ' ' (any blanks) or ','. */
typedef struct dialect {
    char separator;
    bool decimal_comma, could_be_one_column;
} dialect;

/* Such as #N/A or #DIV/0!, which is no comment. */
static bool is_spreadsheet_error(const char *word) {
    if (*word != '#') return false;
    size_t length = strspn(word + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return length > 2 && (word[length + 1] == '!' || word[length + 1] == '?' || word[2] == '/');
}

/* The CR of a CRLF becomes a blank, and a comment becomes blanks. */
static void split_lines(char *text, int64_t size) {
    bool in_comment = false;
    for (int64_t i = 0; i < size; i++) {
        if (text[i] == '\r' && text[i + 1] == '\n') text[i] = ' ';
        if (text[i] == '\r' || text[i] == '\n') text[i] = '\0';
        in_comment = text[i] && (in_comment || (text[i] == '#' && (!i || !text[i - 1]) &&
                                                !is_spreadsheet_error(text + i)));
        if (in_comment) text[i] = ' ';
    }
}

static bool next_line(cursor *at) {
    while (at->next < at->end) {
        at->line = at->next;
        at->next += strlen(at->next) + 1;
        at->number++;
        if (at->line[strspn(at->line, GAPS)]) return true;
    }
    return false;
}

/* A mark for a missing value stands where a number would. */
static bool is_value(const char *word, size_t length) {
    static const char *const missing[] = {"na", "n/a", "null", "none", "-", "?"};
    for (int i = 0; i < ISOBIT_COUNT(missing); i++)
        if (strlen(missing[i]) == length && !strncasecmp(word, missing[i], length)) return true;
    char *end = NULL;
    (void)strtod(word, &end);
    return end == word + length || is_spreadsheet_error(word);
}

typedef struct census {
    int64_t values, words;
} census;

static census count_cells(const char *line) {
    census it = {0, 0};
    for (size_t length; (length = strcspn(line += strspn(line, GAPS), GAPS)); line += length)
        ++*(is_value(line, length) ? &it.values : &it.words);
    return it;
}

/* Whether each cell starts as a number does, as in "1.5mm,2mm". */
static bool has_only_numerals(const char *line) {
    for (; *(line += strspn(line, GAPS)); line += strcspn(line, GAPS))
        if (!isdigit((unsigned char)line[strspn(line, "+-.")])) return false;
    return true;
}

/* Lines with words, above the first of numbers alone, are a title or a header. But one that looks
 * like the data with a fault in it must not be dropped. */
static isobit_status skip_heading(cursor *at, bool is_stream, census *header, bool *found) {
    cursor start = *at, last = {0};
    while ((*found = next_line(at)) && count_cells(at->line).words) last = *at;
    int64_t width = *found ? count_cells(at->line).values : 0;
    while (next_line(&start) && start.number <= last.number) {
        *header = count_cells(start.line);
        bool opens_with_number = strchr(DIGITS "-+.", start.line[strspn(start.line, GAPS)]);
        if (!*found || header->values > header->words || has_only_numerals(start.line) ||
            (header->values &&
             (is_stream ? opens_with_number : header->values + header->words == width))) {
            if (!*found && !header->values && start.number < last.number) continue;
            if (!*found && !header->values)
                return REFUSE(start.number, "no row of numbers follows '%.60s'", start.line);
            return REFUSE(start.number,
                          "'%.60s' is not a row of numbers (if it is a title, start it with #)",
                          start.line);
        }
    }
    if (!is_stream && last.line && header->words == width - 1 && strchr(",;\t", *last.line))
        return REFUSE(last.number, "%s",
                      "the first column has no name, so it looks like row numbers: remove it");
    return ISOBIT_OK;
}

/* The signs in the data of how its cells are parted. */
typedef struct evidence {
    bool semicolon, tab, blank, quoted_comma, point, spaced_comma, certain_decimal;
    int64_t comma_line, padded_line; /* the first with a comma between digits; with a 0 after it */
    const char *comma_text, *padded_text;
} evidence;

/* Whether a comma after `before` digits could part thousands, as in 12,345. */
static bool could_group(const char *comma, size_t before) {
    return before <= 3 && comma[-(ptrdiff_t)before] != '0' && strspn(comma + 1, DIGITS) == 3 &&
           tolower((unsigned char)comma[4]) != 'e';
}

static void weigh_line(const cursor *at, evidence *it) {
    bool quoted = false;
    size_t digits = 0;
    if (at->line[strspn(at->line, GAPS DIGITS "+-.eEinfatyINFATY")]) return; /* a faulty line */
    it->point |= strchr(at->line, '.') != NULL;
    it->semicolon |= strchr(at->line, ';') != NULL;
    for (const char *c = at->line; *c;) {
        size_t gap = strspn(c, GAPS), commas = 0, tabs = 0;
        if (!gap) {
            digits = isdigit((unsigned char)*c++) ? digits + 1 : 0;
            continue;
        }
        for (size_t k = 0; k < gap; k++) {
            commas += c[k] == ',';
            tabs += c[k] == '\t';
            quoted ^= c[k] == '"';
        }
        if (gap == 1 && commas && digits && isdigit((unsigned char)c[1])) {
            it->quoted_comma |= quoted;
            it->certain_decimal |= !could_group(c, digits);
            if (!it->comma_line) it->comma_line = at->number, it->comma_text = at->line;
            if (!it->padded_line && c[1] == '0' && isdigit((unsigned char)c[2]))
                it->padded_line = at->number, it->padded_text = at->line;
        } else if (c > at->line && c[gap]) {
            it->spaced_comma |= commas && gap > commas && !memchr(c, '"', gap);
            it->tab |= !commas && tabs;
            it->blank |= !commas && !tabs;
        }
        c += gap;
        digits = 0;
    }
}

static isobit_status choose_dialect(cursor at, census header, char mark, dialect *chosen) {
    evidence it = {0};
    int64_t width = count_cells(at.line).values;
    do weigh_line(&at, &it);
    while (next_line(&at));
    char separator = (char)(it.semicolon ? ';' : it.blank ? ' ' : it.tab ? '\t' : ',');
    bool in_cells = it.comma_line && (separator != ',' || it.quoted_comma);
    if (mark == ',' && separator == ',' && !it.quoted_comma) separator = ';';
    *chosen = (dialect){separator, mark ? mark == ',' : in_cells && !it.point, false};
    if (mark || it.point || !it.comma_line) return ISOBIT_OK;
    chosen->could_be_one_column = !in_cells && width == 2 && header.words != 2;
    /* Integers between commas, unless they are padded, spaced in pairs, or twice the header's. */
    bool suspect = it.padded_line || it.spaced_comma ||
                   (header.words > 1 && !header.values && width == 2 * header.words);
    if (in_cells ? it.certain_decimal : !suspect) return ISOBIT_OK;
    bool padded = !in_cells && it.padded_line;
    return REFUSE(padded ? it.padded_line : it.comma_line,
                  "the commas in '%.60s' may be decimal commas: say --decimal comma or --decimal "
                  "point",
                  padded ? it.padded_text : it.comma_text);
}

/* Cuts the next cell out of a line, without its quotes and blanks. NULL after the last. */
static char *next_cell(char **rest, char separator) {
    char *cell = *rest;
    if (!cell[strspn(cell, GAPS)]) return NULL;
    const char *blanks = separator == '\t' ? " " : " \t";
    char stops[] = {separator, separator == ' ' ? '\t' : '\0', '\0'};
    cell += strspn(cell, blanks);
    char *closing = *cell == '"' ? strchr(cell + 1, '"') : NULL;
    char *end = closing ? closing : cell;
    end += strcspn(end, stops);
    *rest = *end ? end + 1 : end;
    while (end > cell && strchr(blanks, end[-1])) end--;
    bool quoted = closing && end == closing + 1;
    end[-quoted] = '\0';
    return cell + quoted;
}

static isobit_status parse_cell(char *cell, dialect form, bool wide, int64_t line, double *value) {
    char *comma = form.decimal_comma && !strchr(cell, '.') ? strchr(cell, ',') : NULL, *end = NULL;
    bool mixed = form.decimal_comma && strchr(cell, '.');
    if (comma) *comma = '.';
    errno = 0;
    *value = wide ? strtod(cell, &end) : strtof(cell, &end);
    if (comma) *comma = ',';
    if (end == cell || *end || isnan(*value) || mixed)
        return REFUSE(line, "'%.60s' is not a number%s", cell,
                      mixed || strchr(cell, ',')
                          ? ": use one separator, one decimal mark, and no mark for thousands"
                          : "");
    if (errno == ERANGE && isinf(*value))
        return REFUSE(line, "%.60s is too large for %s", cell, wide ? "f64" : "f32");
    return ISOBIT_OK;
}

/* Grows an array of 8-byte items that holds `count`, whenever that is a power of two. */
static isobit_status make_room(void *array, int64_t count) {
    if (count & (count - 1)) return ISOBIT_OK;
    void *items = NULL;
    memcpy(&items, array, sizeof items);
    items = realloc(items, (size_t)(count ? 2 * count : 1) * 8);
    if (!items) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the table");
    memcpy(array, &items, sizeof items);
    return ISOBIT_OK;
}

static isobit_status end_row(isobit_table *table, int64_t cells, int64_t line) {
    if (table->rows && cells != table->columns)
        return REFUSE(line, "this row has %" PRId64 " values, but line %" PRId64 " has %" PRId64,
                      cells, table->lines[0], table->columns);
    isobit_status status = make_room((void *)&table->lines, table->rows);
    if (!status) table->lines[table->rows++] = line;
    table->columns = cells;
    return status;
}

static isobit_status parse_line(const cursor *at, dialect form, isobit_table_options options,
                                isobit_table *table) {
    int64_t cells = 0;
    isobit_status status = ISOBIT_OK;
    for (char *rest = at->line, *cell; !status && (cell = next_cell(&rest, form.separator));) {
        if (!*cell && options.is_stream) continue;
        if (!*cell) return REFUSE(at->number, "cell %" PRId64 " is empty", cells + 1);
        bool wide = options.precision == ISOBIT_F64 || cells < options.index_columns;
        cells++;
        status = make_room((void *)&table->values, table->count);
        if (!status)
            status = parse_cell(cell, form, wide, at->number, &table->values[table->count++]);
        if (!status && options.is_stream) status = end_row(table, 1, at->number);
    }
    return status || options.is_stream ? status : end_row(table, cells, at->number);
}

isobit_status isobit_parse_table(char *text, int64_t size, isobit_table_options options,
                                 isobit_table *table) {
    *table = (isobit_table){0};
    if ((int64_t)strlen(text) < size)
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT,
                           "it has a NUL byte, so it is binary or UTF-16: save it as UTF-8 text");
    int64_t mark = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    split_lines(text + mark, size - mark);
    cursor at = {NULL, text + mark, text + size, 0};
    census header = {0, 0};
    dialect form = {0};
    bool more = false;
    isobit_status status = skip_heading(&at, options.is_stream, &header, &more);
    if (!status && more) status = choose_dialect(at, header, options.decimal_mark, &form);
    table->could_be_one_column = form.could_be_one_column;
    for (; !status && more; more = next_line(&at)) status = parse_line(&at, form, options, table);
    return status;
}
