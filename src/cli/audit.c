/* isobit audit is a Python program, python/scripts/isobit_audit, which needs only Python's own
 * library. This checks the arguments and starts it. */
#include <stdlib.h>

#include "cli/launch.h"
#include "runtime/system.h"

static int run(const invocation *call) {
    char folder[PATH_MAX], script[PATH_MAX + sizeof ISOBIT_SCRIPTS + 1], own[PATH_MAX];
    if (find_library_folder(ISOBIT_SCRIPTS "/__main__.py", folder)) return library_failure();
    snprintf(script, sizeof script, "%s/" ISOBIT_SCRIPTS, folder);
    if (!realpath("/proc/self/exe", own)) snprintf(own, sizeof own, "isobit");
    int status = become_python(call, (char *[]){"-I", script, own}, 3);
    fputs("isobit: audit needs Python 3.9 or later: install it, or name it in ISOBIT_PYTHON\n",
          stderr);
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
