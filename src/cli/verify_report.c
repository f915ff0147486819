/* isobit verify --report */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/verify.h"
#include "io/output.h"
#include "verify/cases.h"

enum { REPORT_FORMAT_VERSION = 1 };

static void json_digest(json_writer *json, const char *key, uint64_t digest) {
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, digest);
    json_string(json, key, text);
}

static void json_result(json_writer *json, const path_result *checked) {
    const case_suite *suite = find_cases(checked->path.formula);
    json_open(json, NULL, '{');
    json_path(json, &checked->path);
    json_string(json, "precision", NAME(PRECISION, checked->precision));
    json_string(json, "result", outcome_names[checked->result]);
    json_string(json, "detail", checked->detail);
    json_open(json, "cases", '[');
    for (int i = 0; checked->result != SKIPPED && i < suite->case_count; i++) {
        json_open(json, NULL, '{');
        json_string(json, "name", suite->cases[i].name);
        json_string(json, "result", outcome_names[checked->cases[i].result]);
        if (checked->cases[i].result != SKIPPED)
            json_digest(json, "digest", checked->cases[i].digest);
        case_instance instance = {checked->path.formula, checked->precision,
                                  .of = &suite->cases[i]};
        uint64_t pinned = 0;
        if (find_pinned_digest(&instance, &pinned)) json_digest(json, "pinned", pinned);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_report(FILE *file, const void *content) {
    const report *all = content;
    json_writer json = {.file = file};
    json_open(&json, NULL, '{');
    json_string(&json, "format", "isobit-verify");
    json_integer(&json, "format_version", REPORT_FORMAT_VERSION);
    json_string(&json, "result", outcome_names[has_passed(all) ? PASSED : FAILED]);
    json_machine(&json);
    json_open(&json, "paths", '[');
    for (int i = 0; i < all->count; i++) json_result(&json, &all->results[i]);
    json_close(&json, ']');
    json_close(&json, '}');
}

isobit_status write_verify_report(const char *path, const report *all) {
    return isobit_write_file(path, write_report, all);
}
