#include "cli/bars.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "numerics/elements.h"

bool means(const char *word, const char *name) {
    return word && *word && strncasecmp(name, word, strlen(word)) == 0;
}

bool parse_integer(const char *word, int64_t low, int64_t high, int64_t *value) {
    if (!word) return true;
    char *end = NULL;
    *value = strtoll(word, &end, 10);
    return end > word && !*end && *value >= low && *value <= high;
}

static int show_progress(double fraction, void *shown) {
    *(bool *)shown = true;
    fprintf(stderr, "\r%3d%%", (int)(100 * fraction));
    return 0;
}

void begin_progress(bool *shown) {
    if (isatty(STDERR_FILENO)) isobit_set_progress(show_progress, shown);
}

void end_progress(bool shown) {
    isobit_set_progress(NULL, NULL);
    if (shown) fputs("\r    \r", stderr);
}

void print_bar(FILE *file, int32_t dim, isobit_precision precision, const void *intervals,
               int64_t bar) {
    int digits = isobit_type_of(precision)->decimal_digits;
    fprintf(file, "%d,%.*g,%.*g", dim, digits, load_real(precision, intervals, 2 * bar), digits,
            load_real(precision, intervals, 2 * bar + 1));
}
