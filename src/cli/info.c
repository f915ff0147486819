/* isobit info: the profile, the settings and the backend table. */
#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "numerics/types.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"

enum { INFO_FORMAT_VERSION = 1, TEXT_BYTES = 256, LIST_BYTES = 1024, FIELD_WIDTH = 88 };

typedef struct backend_row {
    isobit_manifest manifest;
    isobit_readiness readiness;
    char status[TEXT_BYTES];
} backend_row;

static backend_row describe(isobit_backend backend) {
    backend_row row = {.manifest.struct_size = sizeof row.manifest,
                       .readiness.struct_size = sizeof row.readiness};
    isobit_backend_manifest(backend, &row.manifest);
    isobit_backend_status(backend, &row.readiness);
    if (!row.readiness.gates) isobit_append(row.status, sizeof row.status, "ready");
    isobit_append_names(row.status, sizeof row.status, ISOBIT_NAMES_GATE, row.readiness.gates);
    return row;
}

static void print_device(isobit_device device) {
    printf("gpu       %s %d: %s (%s), %" PRId64 " MiB, %" PRId64 " threads a group",
           NAME(BACKEND, device.backend), device.index, device.name, device.architecture,
           device.memory_bytes / ISOBIT_MIB, device.threads_per_group);
    if (device.generation) printf(", generation %d", device.generation);
    if (*device.class_letter) printf(", class %s", device.class_letter);
    if (device.working_set_bytes)
        printf(", working set %" PRId64 " MiB", device.working_set_bytes / ISOBIT_MIB);
    putchar('\n');
}

static void print_machine(void) {
    const isobit_hardware *profile = isobit_profile();
    isobit_settings settings = current_settings();
    char isas[TEXT_BYTES] = "";
    isobit_append_names(isas, sizeof isas, ISOBIT_NAMES_ISA, profile->isas);
    printf("isobit %s, numerics version %d\n\n", isobit_version(), isobit_numerics_version());
    printf("cpu       %s (%s)\n", *profile->cpu ? profile->cpu : "unnamed", profile->architecture);
    printf("isas      %s%s\n", isas, profile->byte_dot ? ", with 8-bit dot products" : "");
    printf("cores     %d usable of %" PRId64 "\n", profile->cores, profile->online_cores);
    if (profile->efficiency_cores)
        printf("          %" PRId64 " are efficiency cores\n", profile->efficiency_cores);
    if (profile->cpus_per_core)
        printf("sharing   %" PRId64 " to a core, %" PRId64 " to an L2, %" PRId64 " to an L3\n",
               profile->cpus_per_core, profile->cpus_per_l2, profile->cpus_per_l3);
    printf("caches    L1 %" PRId64 " KiB, L2 %" PRId64 " KiB, L3 %" PRId64 " KiB\n",
           profile->l1_bytes / ISOBIT_KIB, profile->l2_bytes / ISOBIT_KIB,
           profile->l3_bytes / ISOBIT_KIB);
    printf("memory    %" PRId64 " MiB\n", profile->memory_bytes / ISOBIT_MIB);
    for (int32_t i = 0; i < isobit_device_count(); i++) print_device(device_at(i));
    printf("settings  backend=%s isa=%s threads=%" PRId64 " fidelity=%s\n",
           NAME(BACKEND, settings.backend), NAME(ISA, settings.isa), settings.threads,
           NAME(FIDELITY, settings.fidelity));
}

/* Starts a line with the label, and wraps the text beside it. */
static void print_field(const char *label, const char *text) {
    do {
        int length = (int)strlen(text);
        if (length > FIELD_WIDTH) {
            length = FIELD_WIDTH;
            while (length && text[length] != ' ') length--;
            if (!length) length = (int)strcspn(text, " ");
        }
        printf("  %-9s %.*s\n", label, length, text);
        text += length + (text[length] == ' ');
        label = "";
    } while (*text);
}

static bool same_group(const isobit_path *a, const isobit_path *b) {
    return a->backend == b->backend && a->isa == b->isa && a->fidelity == b->fidelity &&
           a->evidence == b->evidence;
}

/* Appends the formulas of the group that path `first` starts, or nothing if it starts none. A
 * formula that lacks a precision is followed by the one that it has. */
static void append_formulas(char *text, size_t capacity, int32_t first) {
    isobit_path group = path_at(first);
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        if (!same_group(&path, &group)) continue;
        if (i < first) return;
        isobit_append(text, capacity, "%s%s", i > first ? ", " : "", NAME(FORMULA, path.formula));
        if (path.precisions == ISOBIT_TYPE_SET(ISOBIT_REAL_TYPES)) continue;
        isobit_append(text, capacity, " (");
        isobit_append_names(text, capacity, ISOBIT_NAMES_PRECISION, path.precisions);
        isobit_append(text, capacity, ")");
    }
}

/* One entry for each instruction set, fidelity and evidence. */
static void print_paths(isobit_backend backend) {
    char previous[LIST_BYTES] = "";
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        char formulas[LIST_BYTES] = "", entry[LIST_BYTES];
        if (path.backend == backend) append_formulas(formulas, sizeof formulas, i);
        if (!*formulas) continue;
        bool repeated = strchr(formulas, ',') && strcmp(formulas, previous) == 0;
        snprintf(entry, sizeof entry, "%s, evidence %s: ", NAME(FIDELITY, path.fidelity),
                 NAME(EVIDENCE, path.evidence));
        isobit_append(entry, sizeof entry, "%s", repeated ? "the same formulas" : formulas);
        print_field(path.isa == ISOBIT_ISA_AUTO ? "paths" : NAME(ISA, path.isa), entry);
        memcpy(previous, formulas, sizeof previous);
    }
}

static void print_backend(isobit_backend backend) {
    backend_row row = describe(backend);
    printf("\n%s: %s\n", NAME(BACKEND, backend), row.manifest.summary);
    printf("  status    %s%s%s\n", row.status, *row.readiness.detail ? ": " : "",
           row.readiness.detail);
    printf("  dispatch  %s, with %s%s\n", NAME(DISPATCH, row.manifest.dispatch),
           row.manifest.fallback ? "fallback to " : "no fallback",
           row.manifest.fallback ? row.manifest.fallback : "");
    print_paths(backend);
    printf("  claim     %s\n", row.manifest.claim);
}

static void json_backend(json_writer *json, isobit_backend backend) {
    backend_row row = describe(backend);
    json_open(json, NAME(BACKEND, backend), '{');
    json_string(json, "summary", row.manifest.summary);
    json_string(json, "dispatch", NAME(DISPATCH, row.manifest.dispatch));
    json_bool(json, "compiled", row.manifest.compiled);
    json_string(json, "status", row.status);
    json_set(json, "gates", ISOBIT_NAMES_GATE, row.readiness.gates);
    json_string(json, "detail", row.readiness.detail);
    json_string(json, "fallback", row.manifest.fallback);
    json_string(json, "needs", row.manifest.needs);
    json_string(json, "verification", row.manifest.verification);
    json_string(json, "claim", row.manifest.claim);
    json_open(json, "paths", '[');
    for (int32_t i = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        if (path.backend != backend) continue;
        json_open(json, NULL, '{');
        json_path(json, &path);
        json_set(json, "precisions", ISOBIT_NAMES_PRECISION, path.precisions);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void print_json(void) {
    json_writer json = {.file = stdout};
    isobit_settings settings = current_settings();
    json_open(&json, NULL, '{');
    json_integer(&json, "format_version", INFO_FORMAT_VERSION);
    json_machine(&json);
    json_open(&json, "settings", '{');
    json_string(&json, "backend", NAME(BACKEND, settings.backend));
    json_string(&json, "isa", NAME(ISA, settings.isa));
    json_integer(&json, "threads", settings.threads);
    json_string(&json, "fidelity", NAME(FIDELITY, settings.fidelity));
    json_close(&json, '}');
    json_open(&json, "backends", '{');
    for (isobit_backend backend = ISOBIT_BACKEND_REFERENCE; NAME(BACKEND, backend); backend++)
        json_backend(&json, backend);
    json_close(&json, '}');
    json_open(&json, "chains", '{');
    for (isobit_formula formula = 1; NAME(FORMULA, formula); formula++) {
        json_open(&json, NAME(FORMULA, formula), '[');
        for (int32_t position = 0; isobit_chain(formula, position); position++)
            json_string(&json, NULL, NAME(BACKEND, isobit_chain(formula, position)));
        json_close(&json, ']');
    }
    json_close(&json, '}');
    json_close(&json, '}');
}

static int run(const invocation *call) {
    if (call->options[0]) {
        print_json();
        return EXIT_DONE;
    }
    print_machine();
    for (isobit_backend backend = ISOBIT_BACKEND_REFERENCE; NAME(BACKEND, backend); backend++)
        print_backend(backend);
    return EXIT_DONE;
}

const command info_command = {
    .name = "info",
    .arguments = "[--json]",
    .summary = "Shows this machine's profile, and each backend's status and evidence.",
    .run = run,
    .options = {{"json", 0, false}},
};
