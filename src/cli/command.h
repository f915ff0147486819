/* What the subcommands share. */
#ifndef ISOBIT_CLI_COMMAND_H
#define ISOBIT_CLI_COMMAND_H

#include <isobit/isobit.h>

#include "io/json.h"
#include "runtime/error.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };
enum { MAX_OPTIONS = 12 };

typedef struct option_spec {
    const char *name;
    char letter; /* 0 for none */
    bool has_value;
} option_spec;

typedef struct invocation {
    const struct command *command;
    char **arguments; /* all after the command's name */
    char **operands;  /* ends with NULL */
    int operand_count;
    const char *options[MAX_OPTIONS]; /* as in the command's list: the value, "" or NULL */
} invocation;

typedef struct command {
    const char *name, *arguments, *summary;
    int (*run)(const invocation *call);
    int min_operands, max_operands;
    option_spec options[MAX_OPTIONS];
    bool ends_options_at_operand;
} command;

extern const command info_command, explain_command, verify_command, bench_command, matmul_command,
    gguf_command, rips_command, cubical_command, exec_command, audit_command, gpr_command,
    generate_command, serve_command;

/* Print a message, with controls escaped, and return the exit status. `it` may be NULL. */
__attribute__((format(printf, 2, 3))) int usage_error(const command *it, const char *format, ...);
int library_failure(void);

/* For a command whose operands name formulas, or with none stand for all. The first prints a usage
 * error and returns its status, if one is unknown. */
int check_formula_operands(const invocation *call);
bool is_formula_chosen(const invocation *call, isobit_formula formula);

/* On stderr, since the output may be on stdout. */
void say_what_ran(const char *path, const char *what);

#define NAME(vocabulary, value) isobit_name(ISOBIT_NAMES_##vocabulary, (int32_t)(value))

void json_set(json_writer *json, const char *key, isobit_vocabulary vocabulary, uint64_t set);

/* The "build" and "profile" members of a JSON record. */
void json_machine(json_writer *json);

/* The members that identify a path in a JSON record. */
void json_path(json_writer *json, const isobit_path *path);

isobit_path path_at(int32_t index);
isobit_device device_at(int32_t position);
isobit_settings current_settings(void);

#endif
