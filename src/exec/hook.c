/* libisobit_hook gets python/scripts/hook into each Python that starts, and says so if a module ran
 * without its hook. */
#include <isobit/core.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "exec/layers.h"
#include "exec/tally.h"
#include "runtime/system.h"

/* The hooks call these through ctypes. The first counts calls of `name` that a layer served, or
 * that escaped it. It gives false if there is no report, and then need not be called again. */
ISOBIT_API bool isobit_hook_count(const char *layer, const char *name, bool served, int64_t calls);
ISOBIT_API void isobit_hook_installed(const char *layer);

/* Python has had this since 3.8. */
extern int Py_BytesMain(int, char **) __attribute__((weak, visibility("default")));

static char hook_folder[PATH_MAX + sizeof ISOBIT_SCRIPTS "//hook"];
static bool is_awaited[EXEC_LAYER_COUNT];
static tally *counts;

/* Doing this in each process, and not once in the command, reaches a child that was given a
 * PYTHONPATH of its own. The hook takes the entry out again. */
__attribute__((constructor)) static void offer_hook(void) {
    char folder[PATH_MAX], *value = NULL;
    choose_layers(getenv(LAYERS_VARIABLE), is_awaited);
    counts = tally_open();
    if (!isobit_own_folder(folder, sizeof folder)) return;
    snprintf(hook_folder, sizeof hook_folder, "%s/" ISOBIT_SCRIPTS "/hook", folder);
    const char *old = getenv("PYTHONPATH");
    if (!old) old = "";
    if (!Py_BytesMain || strncmp(old, hook_folder, strlen(hook_folder)) == 0) return;
    if (asprintf(&value, "%s%s%s", hook_folder, *old ? ":" : "", old) < 0) return;
    setenv("PYTHONPATH", value, 1);
    free(value);
}

bool isobit_hook_count(const char *layer, const char *name, bool served, int64_t calls) {
    if (counts) tally_add(counts, (tally_group){served, layer}, name, calls);
    return counts != NULL;
}

void isobit_hook_installed(const char *layer) {
    for (int i = 0; i < EXEC_LAYER_COUNT; i++)
        if (strcmp(layer, exec_layers[i].name) == 0) is_awaited[i] = false;
    if (counts) tally_add(counts, TALLY_ESCAPED_HOOKS, layer, -1);
}

static int warn_if_unhooked(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int i = 0; i < EXEC_LAYER_COUNT; i++) {
        const exec_layer *layer = &exec_layers[i];
        if (!is_awaited[i] || !layer->extension || !strstr(library->dlpi_name, layer->extension))
            continue;
        is_awaited[i] = false;
        fprintf(stderr, "isobit: %s ran without its hook, so its own loops depend on this CPU. ",
                layer->name);
        if (Py_BytesMain)
            fputs("Python's -E, -I and -S keep the hook out.\n", stderr);
        else
            fprintf(stderr, "Put %s first in PYTHONPATH.\n", hook_folder);
    }
    return 0;
}

__attribute__((destructor)) static void warn_of_escapes(void) {
    dl_iterate_phdr(warn_if_unhooked, NULL);
}
