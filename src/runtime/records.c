#include "runtime/records.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/system.h"

#define HEADING "isobit-records 1\n"
enum { FILE_BYTES = 1 << 16, LINE_BYTES = 512 };

static char records[FILE_BYTES];

static bool find_file(char path[PATH_MAX]) {
    return isobit_user_path("XDG_STATE_HOME", ".local/state", "records", path, PATH_MAX);
}

static bool has_heading(const char *text) { return strncmp(text, HEADING, strlen(HEADING)) == 0; }

static void load(void) {
    char path[PATH_MAX];
    if (!find_file(path) || !isobit_read_text(path, records, sizeof records) ||
        !has_heading(records))
        records[0] = '\0';
}

/* It starts with the end of the line before, so that it matches only whole lines. */
static void write_line(char line[LINE_BYTES], const char *name, const char *identity) {
    snprintf(line, LINE_BYTES, "\n%s\t%s\t%.400s%s", name, ISOBIT_VERSION, identity ? identity : "",
             identity ? "\n" : "");
}

bool isobit_has_record(const char *name, const char *identity) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!*records) return false;
    char line[LINE_BYTES];
    write_line(line, name, identity);
    return strstr(records, line) != NULL;
}

static isobit_status edit(const char *path, char text[FILE_BYTES], const char *line, bool passed) {
    if (!isobit_read_text(path, text, FILE_BYTES) || !*text) strcpy(text, HEADING); /* NOLINT */
    if (!has_heading(text))
        return ISOBIT_FAIL(ISOBIT_ERROR_FORMAT, "%s is damaged or from a later isobit", path);
    size_t length = strlen(line);
    if (strlen(text) + length + 1 >= FILE_BYTES)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT, "%s is past 64 KiB: remove its old lines", path);
    if (text[strlen(text) - 1] != '\n') isobit_append(text, FILE_BYTES, "\n");
    for (char *old; (old = strstr(text, line));)
        memmove(old + 1, old + length, strlen(old + length) + 1);
    if (passed) isobit_append(text, FILE_BYTES, "%s", line + 1);
    return isobit_publish_file(path, text, (int64_t)strlen(text));
}

isobit_status isobit_store_record(const char *name, const char *identity, bool passed) {
    char path[PATH_MAX], line[LINE_BYTES];
    if (!find_file(path))
        return ISOBIT_FAIL(ISOBIT_ERROR_IO, "no place for the record: set HOME or XDG_STATE_HOME");
    char *text = malloc(FILE_BYTES);
    if (!text) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for the records");
    write_line(line, name, identity);
    isobit_status status = edit(path, text, line, passed);
    free(text);
    return status;
}
