/* isobit audit is a Python program, python/scripts/isobit_audit, which needs only Python's own
 * library. This checks the arguments and starts it. */
#include <stdlib.h>
#include <string.h>

#include "cli/launch.h"
#include "runtime/system.h"

static int run(const invocation *call) {
    char folder[PATH_MAX], script[PATH_MAX + sizeof ISOBIT_SCRIPTS + 1], own[PATH_MAX];
    if (find_library_folder(ISOBIT_SCRIPTS "/__main__.py", folder)) return library_failure();
    snprintf(script, sizeof script, "%s/" ISOBIT_SCRIPTS, folder);
    if (!realpath("/proc/self/exe", own)) snprintf(own, sizeof own, "isobit");
    const char *python = isobit_variable("ISOBIT_PYTHON");
    char *start[] = {python ? (char *)python : "python3", "-I", script, own};
    size_t count = call->operands + call->operand_count - call->arguments;
    char **words = calloc(ISOBIT_COUNT(start) + count + 1, sizeof *words);
    if (!words) return EXIT_FAILED;
    memcpy(words, start, sizeof start);
    memcpy(words + ISOBIT_COUNT(start), call->arguments, count * sizeof *words);
    int status = become(words);
    fputs("isobit: audit needs Python 3.9 or later: install it, or name it in ISOBIT_PYTHON\n",
          stderr);
    free(words);
    return status;
}

const command audit_command = {
    .name = "audit",
    .arguments = "[--plain | --pin] [--output PATH]... -- PROGRAM [ARGUMENT...]",
    .summary = "Runs a program many times, to see if other machines would give the same result.",
    .run = run,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options = {{"plain", 0, false}, {"pin", 0, false}, {"output", 0, true}},
    .ends_options_at_operand = true,
};
