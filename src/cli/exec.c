/* isobit exec: becomes a program, with the BLAS drop-in preloaded. Since it replaces this process,
 * arguments, signals and the exit status need no passing on. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "runtime/system.h"

#define DROPIN "libisobit_blas.so.0"

#ifdef __linux__

/* The build tree and the wheel keep it in ../lib; a system install may have another folder. */
static isobit_status find_dropin_folder(char folder[PATH_MAX]) {
    static const char *const places[] = {"../lib", ISOBIT_BIN_TO_LIB};
    char own[PATH_MAX], path[2 * PATH_MAX];
    if (!isobit_own_folder(own, sizeof own))
        return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot find this command's file");
    for (int i = 0; i < ISOBIT_COUNT(places); i++) {
        snprintf(path, sizeof path, "%s/%s/" DROPIN, own, places[i]);
        if (access(path, R_OK) != 0) continue;
        *strrchr(path, '/') = '\0';
        if (realpath(path, folder)) return ISOBIT_OK;
    }
    return ISOBIT_FAIL(ISOBIT_ERROR_IO, "cannot find %s", path);
}

/* In front, but for ASan, which refuses to run unless it is the first library. */
static isobit_status add_to_list(const char *variable, const char *entry) {
    const char *old = getenv(variable);
    if (!old) old = "";
    bool behind = strstr(old, "libasan") || strstr(old, "libclang_rt.asan");
    char *value = NULL;
    if (asprintf(&value, "%s%s%s", behind ? old : entry, *old ? ":" : "", behind ? entry : old) < 0)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %s", variable);
    int failed = setenv(variable, value, 1);
    free(value);
    return failed ? ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %s", variable) : ISOBIT_OK;
}

/* The loader has no quoting. It splits LD_PRELOAD at spaces and colons, splits LD_LIBRARY_PATH at
 * colons and semicolons, expands $ in both, and only warns about a preload that it cannot find. */
static isobit_status preload_dropin(void) {
    char folder[PATH_MAX], path[PATH_MAX + sizeof DROPIN + 1];
    isobit_status status = find_dropin_folder(folder);
    if (status) return status;
    snprintf(path, sizeof path, "%s/" DROPIN, folder);
    if (!strpbrk(folder, " :$")) return add_to_list("LD_PRELOAD", path);
    if (strpbrk(folder, ":;$"))
        return ISOBIT_FAIL(ISOBIT_ERROR_IO,
                           "cannot preload from %s: install isobit where the path has no : ; or $",
                           folder);
    status = add_to_list("LD_LIBRARY_PATH", folder);
    return status ? status : add_to_list("LD_PRELOAD", DROPIN);
}

#else

static isobit_status preload_dropin(void) {
    return ISOBIT_FAIL(ISOBIT_ERROR_BACKEND,
                       "exec works on Linux only: here a preloaded library does not replace a "
                       "program's BLAS");
}

#endif

static int run(const invocation *call) {
    if (preload_dropin() == ISOBIT_OK) {
        execvp(call->operands[0], call->operands);
        isobit_set_error("cannot run %s: %s", call->operands[0], strerror(errno));
    }
    return library_failure();
}

const command exec_command = {
    .name = "exec",
    .arguments = "-- PROGRAM [ARGUMENT...]",
    .summary = "Runs a program with isobit serving its BLAS calls to gemm, gemv, dot and syrk.",
    .run = run,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .ends_options_at_operand = true,
};
