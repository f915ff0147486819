#include "cli/command.h"

#include <stdarg.h>
#include <strings.h>

#include "runtime/profile.h"
#include "runtime/text.h"

enum { LINE_BYTES = 1024 };

int usage_error(const command *it, const char *format, ...) {
    char text[LINE_BYTES], shown[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    isobit_copy_printable(shown, sizeof shown, text);
    fprintf(stderr, "isobit: %s\n", shown);
    if (it) fprintf(stderr, "usage: isobit %s %s\n", it->name, it->arguments);
    return EXIT_USAGE;
}

int library_failure(void) {
    fprintf(stderr, "isobit: %s\n", isobit_last_error());
    return EXIT_FAILED;
}

void say_what_ran(const char *path, const char *what) {
    isobit_run ran = {.struct_size = sizeof ran};
    isobit_last_run(&ran);
    char shown[LINE_BYTES];
    isobit_copy_printable(shown, sizeof shown, path);
    fprintf(stderr, "%s: %s %s, by backend=%s isa=%s threads=%d fidelity=%s\n", shown, what,
            NAME(PRECISION, ran.precision), NAME(BACKEND, ran.backend), NAME(ISA, ran.isa),
            ran.threads, NAME(FIDELITY, ran.fidelity));
}

void json_set(json_writer *json, const char *key, isobit_vocabulary vocabulary, uint64_t set) {
    json_open(json, key, '[');
    for (int32_t member = 1; isobit_name(vocabulary, member); member++)
        if (set >> member & 1) json_string(json, NULL, isobit_name(vocabulary, member));
    json_close(json, ']');
}

static void json_device(json_writer *json, isobit_device device) {
    json_open(json, NULL, '{');
    json_string(json, "backend", NAME(BACKEND, device.backend));
    json_integer(json, "index", device.index);
    json_string(json, "name", device.name);
    json_string(json, "architecture", device.architecture);
    json_integer(json, "memory_bytes", device.memory_bytes);
    json_integer(json, "working_set_bytes", device.working_set_bytes);
    json_integer(json, "threads_per_group", device.threads_per_group);
    json_integer(json, "generation", device.generation);
    json_string(json, "class_letter", device.class_letter);
    json_close(json, '}');
}

void json_machine(json_writer *json) {
    json_open(json, "build", '{');
    json_string(json, "version", isobit_version());
    json_integer(json, "numerics_version", isobit_numerics_version());
    json_string(json, "compiler", ISOBIT_COMPILER);
    json_string(json, "type", ISOBIT_BUILD_TYPE);
    json_string(json, "system", ISOBIT_SYSTEM);
    json_close(json, '}');

    const isobit_hardware *profile = isobit_profile();
    json_open(json, "profile", '{');
    json_string(json, "architecture", profile->architecture);
    json_string(json, "cpu", profile->cpu);
    json_set(json, "isas", ISOBIT_NAMES_ISA, profile->isas);
    json_integer(json, "cores", profile->cores);
    json_integer(json, "online_cores", profile->online_cores);
    json_integer(json, "l1_bytes", profile->l1_bytes);
    json_integer(json, "l2_bytes", profile->l2_bytes);
    json_integer(json, "l3_bytes", profile->l3_bytes);
    json_integer(json, "memory_bytes", profile->memory_bytes);
    json_bool(json, "byte_dot", profile->byte_dot);
    json_string(json, "system", profile->system);
    json_integer(json, "cpus_per_core", profile->cpus_per_core);
    json_integer(json, "cpus_per_l2", profile->cpus_per_l2);
    json_integer(json, "cpus_per_l3", profile->cpus_per_l3);
    json_integer(json, "efficiency_cores", profile->efficiency_cores);
    json_open(json, "devices", '[');
    for (int32_t i = 0; i < isobit_device_count(); i++) json_device(json, device_at(i));
    json_close(json, ']');
    json_close(json, '}');
}

void json_path(json_writer *json, const isobit_path *path) {
    json_string(json, "formula", NAME(FORMULA, path->formula));
    json_string(json, "backend", NAME(BACKEND, path->backend));
    json_string(json, "isa", NAME(ISA, path->isa));
    json_string(json, "fidelity", NAME(FIDELITY, path->fidelity));
    json_string(json, "evidence", NAME(EVIDENCE, path->evidence));
}

isobit_path path_at(int32_t index) {
    isobit_path path = {.struct_size = sizeof path};
    isobit_get_path(index, &path);
    return path;
}

isobit_device device_at(int32_t position) {
    isobit_device device = {.struct_size = sizeof device};
    isobit_get_device(position, &device);
    return device;
}

isobit_settings current_settings(void) {
    isobit_settings settings = {.struct_size = sizeof settings};
    isobit_get_settings(&settings);
    return settings;
}

int check_formula_operands(const invocation *call) {
    for (int i = 0; i < call->operand_count; i++) {
        int32_t formula = 0;
        if (isobit_parse_name(ISOBIT_NAMES_FORMULA, call->operands[i], &formula))
            return usage_error(call->command, "%s", isobit_last_error());
    }
    return EXIT_DONE;
}

bool is_formula_chosen(const invocation *call, isobit_formula formula) {
    for (int i = 0; i < call->operand_count; i++)
        if (strcasecmp(call->operands[i], NAME(FORMULA, formula)) == 0) return true;
    return call->operand_count == 0;
}
