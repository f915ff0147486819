#include "runtime/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/error.h"
#include "runtime/system.h"
#include "runtime/text.h"

static void warn(const char *name, const char *value, const char *problem) {
    char shown[65];
    isobit_copy_printable(shown, sizeof shown, value);
    fprintf(stderr, "isobit: ignoring %s=%s: %s\n", name, shown, problem);
}

int32_t isobit_name_variable(const char *name, isobit_vocabulary vocabulary) {
    const char *value = isobit_variable(name);
    int32_t member = 0;
    if (value && isobit_parse_name(vocabulary, value, &member))
        warn(name, value, isobit_last_error());
    return member;
}

isobit_switch isobit_switch_variable(const char *name) {
    static const char *const words[] = {"off", "on", "0", "1", "false", "true", "no", "yes"};
    const char *value = isobit_variable(name);
    if (!value || strcasecmp(value, "auto") == 0) return ISOBIT_SWITCH_DEFAULT;
    for (int i = 0; i < ISOBIT_COUNT(words); i++)
        if (strcasecmp(value, words[i]) == 0) return i % 2 ? ISOBIT_SWITCH_ON : ISOBIT_SWITCH_OFF;
    warn(name, value, "expected auto, on, off, 1 or 0");
    return ISOBIT_SWITCH_DEFAULT;
}

int64_t isobit_parse_threads(const char *value) {
    if (!value) return 0;
    char *end = NULL;
    int64_t count = strtoll(value, &end, 10);
    end += strspn(end, " ");
    return (!*end || *end == ',') && count >= 1 && count <= ISOBIT_MAX_THREADS ? count : 0;
}

int64_t isobit_threads_variable(const char *name) {
    const char *value = isobit_variable(name);
    int64_t count = isobit_parse_threads(value);
    if (value && !count && strcasecmp(value, "auto") != 0)
        warn(name, value, "expected a whole number from 1 to 1024");
    return count;
}
