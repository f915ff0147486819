/* Finds what parts a table's cells, and whether its commas are decimal. */
#include <ctype.h>
#include <stddef.h>
#include <string.h>

#include "io/table_text.h"

/* The signs in the data. */
typedef struct evidence {
    bool semicolon, tab, blank, quoted_comma, point, spaced_comma, certain_decimal;
    table_line comma, zero_padded; /* the first with a comma between digits; with a 0 after it */
    size_t field_width;            /* of the first cell, with its padding */
    bool unaligned;                /* some cell between commas has another width */
    bool unpaired;                 /* some line is not of the form 1,5, 2,5 */
} evidence;

/* Whether a comma after `before` digits could part thousands, as in 12,345. */
static bool could_group(const char *comma, size_t before) {
    return before <= 3 && comma[-(ptrdiff_t)before] != '0' &&
           strspn(comma + 1, TABLE_DIGITS) == 3 && tolower((unsigned char)comma[4]) != 'e';
}

static void weigh_fields(const char *text, evidence *signs) {
    int64_t fields = 0;
    for (; !signs->unaligned && text[strspn(text, " ,")]; fields++) {
        size_t padding = strspn(text, " "), width = padding + strcspn(text + padding, ", ");
        if (!signs->field_width) signs->field_width = width;
        signs->unaligned |= width != signs->field_width;
        signs->unpaired |= fields % 2 && padding;
        text += width + (text[width] == ',');
    }
    signs->unpaired |= fields % 2;
}

static void weigh_line(const table_line *line, evidence *signs) {
    const char *text = line->cells;
    bool quoted = false;
    size_t digits = 0;
    if (text[strspn(text, TABLE_GAPS TABLE_DIGITS "+-.eEinfatyINFATY")]) return; /* it is faulty */
    signs->point |= strchr(text, '.') != NULL;
    signs->semicolon |= strchr(text, ';') != NULL;
    weigh_fields(text, signs);
    for (const char *c = text; *c;) {
        size_t gap = strspn(c, TABLE_GAPS), commas = 0, tabs = 0;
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
            signs->quoted_comma |= quoted;
            signs->certain_decimal |= !could_group(c, digits);
            if (!signs->comma.text) signs->comma = *line;
            if (!signs->zero_padded.text && c[1] == '0' && isdigit((unsigned char)c[2]))
                signs->zero_padded = *line;
        } else if (c > text && c[gap]) {
            signs->spaced_comma |= commas && gap > commas && !memchr(c, '"', gap);
            signs->tab |= !commas && tabs;
            signs->blank |= !commas && !tabs;
        }
        c += gap;
        digits = 0;
    }
}

static isobit_status ask_for_mark(const table_line *line) {
    return REFUSE_LINE(line->number,
                       "the commas in '%.60s' may be decimal commas: say --decimal comma or "
                       "--decimal point",
                       line->text);
}

/* Digits between commas are integers, unless they start with 0, are spaced otherwise than to line
 * up, or are twice as many as the header's names. */
static isobit_status check_integers(const table_outline *outline, const evidence *signs,
                                    isobit_doubts *doubts) {
    table_census header = isobit_take_census(outline->header.text ? outline->header.cells : "");
    int64_t width = isobit_take_census(outline->first.cells).values;
    if (signs->zero_padded.text) return ask_for_mark(&signs->zero_padded);
    if ((signs->spaced_comma && (signs->unaligned || !signs->unpaired)) ||
        (header.words > 1 && !header.values && width == 2 * header.words))
        return ask_for_mark(&signs->comma);
    if (width == 2 && header.words != 2 && !outline->first.labels)
        isobit_add_doubt(doubts, "rows like '1,5' were taken as two integers. If those are decimal "
                                 "commas, say --decimal comma; --decimal point silences this");
    return ISOBIT_OK;
}

isobit_status isobit_choose_dialect(const table_outline *outline, char decimal_mark,
                                    table_dialect *dialect, isobit_doubts *doubts) {
    evidence signs = {0};
    table_line line = outline->first;
    do weigh_line(&line, &signs);
    while (isobit_next_line(&line));
    char separator = (char)(signs.semicolon ? ';' : signs.blank ? ' ' : signs.tab ? '\t' : ',');
    if (line.separator) separator = line.separator;
    bool in_cells = signs.comma.text && (separator != ',' || signs.quoted_comma);
    if (decimal_mark == ',' && separator == ',' && !signs.quoted_comma) separator = ';';
    *dialect =
        (table_dialect){separator, decimal_mark ? decimal_mark == ',' : in_cells && !signs.point};
    if (decimal_mark || signs.point || !signs.comma.text) return ISOBIT_OK;
    if (!in_cells) return check_integers(outline, &signs, doubts);
    return signs.certain_decimal ? ISOBIT_OK : ask_for_mark(&signs.comma);
}
