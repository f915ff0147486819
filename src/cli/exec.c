/* isobit exec: becomes a program, with its layers preloaded. Since it replaces this
 * process, arguments, signals and the exit status need no passing on. */
#include <stdlib.h>
#include <string.h>

#include "cli/launch.h"
#include "runtime/profile.h"
#include "runtime/sizes.h"
#include "runtime/system.h"
#include "runtime/text.h"
#include "runtime/variables.h"

enum { ONLY, PIN, REPORT };

/* One thread, and the code that every CPU of the architecture can run. */
static const char *const pins[][2] = {
    {"OMP_NUM_THREADS", "1"},         {"OPENBLAS_NUM_THREADS", "1"},
    {"MKL_NUM_THREADS", "1"},         {"BLIS_NUM_THREADS", "1"},
    {"NUMBA_NUM_THREADS", "1"},       {"ATEN_CPU_CAPABILITY", "default"},
#if defined(__x86_64__)
    {"OPENBLAS_CORETYPE", "Nehalem"}, {"MKL_CBWR", "COMPATIBLE"},
    {"ONEDNN_MAX_CPU_ISA", "SSE41"},
#elif defined(__aarch64__)
    {"OPENBLAS_CORETYPE", "ARMV8"}, {"ONEDNN_MAX_CPU_ISA", "ADVANCED_SIMD"},
#endif
};

/* In front, but for ASan, which refuses to run unless it is the first library. */
static isobit_status add_preloads(const char *entries) {
    const char *old = getenv("LD_PRELOAD");
    bool behind = old && (strstr(old, "libasan") || strstr(old, "libclang_rt.asan"));
    return add_to_list("LD_PRELOAD", entries, behind);
}

/* The loader has no quoting. It splits LD_PRELOAD at spaces and colons, splits LD_LIBRARY_PATH at
 * colons and semicolons, expands $ in both, and only warns about a preload that it cannot find. */
static isobit_status preload(const exec_request *request) {
    char file[32], folder[PATH_MAX], entries[EXEC_LAYER_COUNT * (PATH_MAX + sizeof file)] = "";
    bool by_path = true;
    for (int i = 0; i < EXEC_LAYER_COUNT; i++) {
        const exec_layer *layer = &exec_layers[i];
        snprintf(file, sizeof file, "libisobit_%s.so.0", layer->extension ? "hook" : layer->name);
        if (!request->layers[i] || strstr(entries, file)) continue;
        isobit_status status = find_library_folder(file, folder);
        if (status) return status;
        by_path = !strpbrk(folder, " :$");
        isobit_append(entries, sizeof entries, "%s%s%s%s", *entries ? ":" : "",
                      by_path ? folder : "", by_path ? "/" : "", file);
    }
    if (by_path) return add_preloads(entries);
    if (strpbrk(folder, ":;$"))
        return ISOBIT_FAIL(ISOBIT_ERROR_IO,
                           "cannot preload from %s: install isobit where the path has no : ; or $",
                           folder);
    isobit_status status = add_to_list("LD_LIBRARY_PATH", folder, false);
    return status ? status : add_preloads(entries);
}

/* isobit reads two of those variables too, so the count that it would have had gets its own. */
static isobit_status pin(void) {
    int64_t threads = current_settings().threads;
    int64_t openblas = isobit_parse_threads(isobit_variable("OPENBLAS_NUM_THREADS"));
    if (openblas && !isobit_parse_threads(isobit_variable("ISOBIT_THREADS")))
        threads = isobit_min(openblas, isobit_profile()->cores);
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)threads);
    isobit_status status = set_variable("ISOBIT_THREADS", text);
    for (int i = 0; i < ISOBIT_COUNT(pins) && !status; i++)
        status = set_variable(pins[i][0], pins[i][1]);
#ifdef __x86_64__ /* glibc's fused functions need AVX2 too. Its fma() does not, and so stays fast. \
                   */
    if (!status) status = add_to_list("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2,-FMA4", true);
#endif
    return status;
}

static void warn_without_fma(void) {
#ifdef __x86_64__
    if (!(isobit_profile()->isas >> ISOBIT_ISA_AVX2 & 1))
        fputs("isobit: this CPU has no FMA (with AVX2). The results are the same, but products are "
              "hundreds of times slower.\n",
              stderr);
#endif
}

static int refuse_layers(const invocation *call) {
    char names[80] = "";
    for (int i = 0; i < EXEC_LAYER_COUNT; i++)
        isobit_append(names, sizeof names, "%s%s", i ? "," : "", exec_layers[i].name);
    return usage_error(call->command, "--only takes some of %s, and not '%s'", names,
                       call->options[ONLY]);
}

static int run(const invocation *call) {
    const char *only = call->options[ONLY];
    exec_request request = {.words = call->operands, .pinned = call->options[PIN] != NULL};
    if (!choose_layers(only, request.layers)) return refuse_layers(call);
    unsetenv(LAYERS_VARIABLE);
    if (preload(&request) || (only && set_variable(LAYERS_VARIABLE, only)) ||
        (request.pinned && pin()))
        return library_failure();
    warn_without_fma();
#ifdef __linux__
    if (call->options[REPORT]) return run_and_report(&request, call->options[REPORT]);
#endif
    return become(request.words);
}

const command exec_command = {
    .name = "exec",
    .arguments = "[--only LAYER,...] [--pin] [--report FILE] -- PROGRAM [ARGUMENT...]",
    .summary = "Runs a program with isobit serving its BLAS, LAPACK, libm and NumPy's loops.",
    .run = run,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options =
        {[ONLY] = {"only", 0, true}, [PIN] = {"pin", 0, false}, [REPORT] = {"report", 0, true}},
    .ends_options_at_operand = true,
};
