/* The names of enum members, for variables, the command and Python alike. */
#include <strings.h>

#include "runtime/error.h"
#include "runtime/registry.h"

typedef struct word_list {
    const char *subject;
    const char *names[10]; /* of members 1, 2, ... */
} word_list;

static const word_list vocabularies[] = {
    [ISOBIT_NAMES_PRECISION] = {"precision", {0}},
    [ISOBIT_NAMES_FORMULA] = {"formula", {0}},
    [ISOBIT_NAMES_BACKEND] = {"backend", {"auto"}},
    [ISOBIT_NAMES_ISA] = {"instruction set",
                          {"auto", "scalar", "avx", "avx2", "avx512", "neon", "nax"}},
    [ISOBIT_NAMES_FIDELITY] = {"fidelity", {"identical", "envelope"}},
    [ISOBIT_NAMES_DISPATCH] = {"dispatch", {"offered", "elected", "translated"}},
    [ISOBIT_NAMES_EVIDENCE] = {"evidence", {"compiled", "emulated", "hardware", "untimed"}},
    [ISOBIT_NAMES_GATE] = {"gate",
                           {"not compiled", "platform", "override", "library", "device",
                            "unmeasured", "self-check", "poisoned", "forked"}},
    [ISOBIT_NAMES_VERDICT] = {"verdict", {"takes", "declines", "not reached"}},
};

const char *isobit_version(void) { return ISOBIT_VERSION; }

int32_t isobit_numerics_version(void) { return 1; }

static const word_list *find_vocabulary(isobit_vocabulary vocabulary) {
    int index = (int)vocabulary;
    return index >= 1 && index < ISOBIT_COUNT(vocabularies) ? &vocabularies[index] : NULL;
}

const char *isobit_name(isobit_vocabulary vocabulary, int32_t value) {
    if (vocabulary == ISOBIT_NAMES_PRECISION) return isobit_type_of((isobit_precision)value)->name;
    if (vocabulary == ISOBIT_NAMES_FORMULA) {
        const isobit_formula_entry *formula = isobit_find_formula((isobit_formula)value);
        if (formula) return formula->name;
    }
    if (vocabulary == ISOBIT_NAMES_BACKEND) {
        const isobit_backend_entry *backend = isobit_find_backend((isobit_backend)value);
        if (backend) return backend->name;
    }
    const word_list *list = find_vocabulary(vocabulary);
    return list && value >= 1 && value <= ISOBIT_COUNT(list->names) ? list->names[value - 1] : NULL;
}

isobit_status isobit_parse_name(isobit_vocabulary vocabulary, const char *name, int32_t *value) {
    const word_list *list = find_vocabulary(vocabulary);
    if (!list || !name || !value)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "unknown vocabulary, or a null pointer");
    for (int32_t member = 1; isobit_name(vocabulary, member); member++) {
        if (strcasecmp(name, isobit_name(vocabulary, member)) != 0) continue;
        *value = member;
        return ISOBIT_OK;
    }
    char choices[896] = "";
    for (int32_t member = 1; isobit_name(vocabulary, member); member++)
        isobit_append(choices, sizeof choices, "%s%s", member > 1 ? ", " : "",
                      isobit_name(vocabulary, member));
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "unknown %s '%.64s' (choose from %s)", list->subject,
                       name, choices);
}

void isobit_append_names(char *text, size_t capacity, isobit_vocabulary vocabulary, uint64_t set) {
    const char *separator = "";
    for (int32_t member = 1; (set >>= 1) && isobit_name(vocabulary, member); member++) {
        if (!(set & 1)) continue;
        isobit_append(text, capacity, "%s%s", separator, isobit_name(vocabulary, member));
        separator = ", ";
    }
}
