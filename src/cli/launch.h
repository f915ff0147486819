/* What the commands that start other programs share. */
#ifndef ISOBIT_CLI_LAUNCH_H
#define ISOBIT_CLI_LAUNCH_H

#include <limits.h>

#include "cli/command.h"
#include "exec/layers.h"

/* The real path of the folder that holds `file`, one of those installed with isobit's libraries.
 * It fails on any system but Linux, which alone has them. */
isobit_status find_library_folder(const char *file, char folder[PATH_MAX]);

isobit_status set_variable(const char *name, const char *value);

/* Adds an entry to a variable that is a list with colons. */
isobit_status add_to_list(const char *variable, const char *entry, bool behind);

/* Replaces this process with a program, or prints why not and gives the exit status. */
int become(char **words);

/* The same for Python, the one in ISOBIT_PYTHON or else python3, with these words and then the
 * command's arguments. */
int become_python(const invocation *call, char *const *words, size_t count);

/* Runs `main(arguments)` of a module's __main__, or says which extra of the package to install. */
int become_python_module(const invocation *call, const char *module, const char *extra);

/* What `exec` was asked for. */
typedef struct exec_request {
    char **words;
    bool layers[EXEC_LAYER_COUNT], pinned;
} exec_request;

/* Runs the program as a child, with its calls counted, and then writes the report. Ends as the
 * program did. */
int run_and_report(const exec_request *request, const char *path);

#endif
