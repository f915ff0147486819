#include "cli/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/system.h"

/* The build tree and the wheel keep them in ../lib; a system install may have another folder. */
isobit_status find_library_folder(const char *file, char folder[PATH_MAX]) {
    static const char *const places[] = {"../lib", ISOBIT_BIN_TO_LIB};
    char own[PATH_MAX], path[2 * PATH_MAX];
    if (strcmp(ISOBIT_SYSTEM, "Linux") != 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_BACKEND,
                           "this command works on Linux only: here a preloaded library does not "
                           "replace a program's BLAS");
    if (!isobit_own_folder(own, sizeof own))
        return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot find this command's file");
    for (int i = 0; i < ISOBIT_COUNT(places); i++) {
        snprintf(path, sizeof path, "%s/%s/%s", own, places[i], file);
        if (access(path, R_OK) != 0) continue;
        snprintf(path, sizeof path, "%s/%s", own, places[i]);
        if (realpath(path, folder)) return ISOBIT_OK;
    }
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot find %s", path);
}

isobit_status set_variable(const char *name, const char *value) {
    if (value && setenv(name, value, 1) == 0) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %s", name);
}

isobit_status add_to_list(const char *variable, const char *entry, bool behind) {
    const char *old = getenv(variable);
    if (!old || !*old) return set_variable(variable, entry);
    char *value = NULL;
    if (asprintf(&value, "%s:%s", behind ? old : entry, behind ? entry : old) < 0) value = NULL;
    isobit_status status = set_variable(variable, value);
    free(value);
    return status;
}

int become(char **words) {
    execvp(words[0], words);
    const int error = errno;
    const bool is_off_path = error == ENOENT && access(words[0], F_OK) == 0 && !strchr(*words, '/');
    isobit_set_error("cannot run %s: %s", words[0],
                     is_off_path ? "it is here, but not on PATH: name its interpreter, or add ./"
                                 : strerror(error));
    return library_failure();
}

int become_python(const invocation *call, char *const *words, size_t count) {
    size_t arguments = call->operands + call->operand_count - call->arguments;
    char **all = calloc(1 + count + arguments + 1, sizeof *all);
    if (!all) return EXIT_FAILED;
    const char *python = isobit_variable("ISOBIT_PYTHON");
    all[0] = python ? (char *)python : "python3";
    memcpy(all + 1, words, count * sizeof *all);
    memcpy(all + 1 + count, call->arguments, arguments * sizeof *all);
    int status = become(all);
    free(all);
    return status;
}

/* The current folder is taken off the path, so that no file of the user's stands in for a module.
 */
int become_python_module(const invocation *call, const char *module, const char *extra) {
    char advice[160], program[512];
    snprintf(advice, sizeof advice, "isobit: %s needs the Python package: pip install 'isobit[%s]'",
             call->command->name, extra);
    snprintf(program, sizeof program,
             "import sys\n"
             "sys.path[:] = filter(None, sys.path)\n"
             "try: from %s.__main__ import main\n"
             "except ImportError as error: sys.exit(f\"%s ({error})\")\n"
             "sys.exit(main(sys.argv[1:]))",
             module, advice);
    int status = become_python(call, (char *[]){"-c", program}, 2);
    fprintf(stderr, "%s, or name its Python in ISOBIT_PYTHON\n", advice);
    return status;
}
