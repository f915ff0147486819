#include "backends/cuda/libraries.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "runtime/system.h"

static void *open_in_wheels(const char *folder, const char *packages, const char *file) {
    char pattern[128]; /* nvidia/cu13/lib from CUDA 13 on, and nvidia/COMPONENT/lib before */
    snprintf(pattern, sizeof pattern, "%s/nvidia/*/lib/%s", packages, file);
    return isobit_open_library_under(folder, pattern);
}

void *isobit_open_toolkit_library(const char *name, int major) {
    char file[32], own[PATH_MAX];
    snprintf(file, sizeof file, "lib%s.so.%d", name, major);
    const char *chosen = isobit_variable("ISOBIT_CUDA_PATH"), *problem = NULL;
    if (chosen) return isobit_open_library_under(chosen, file);

    /* The wheels come first since PyTorch's are among them: it would be handed whichever copy was
     * loaded earlier, and may need its own version. */
    void *library = isobit_own_folder(own, sizeof own) ? open_in_wheels(own, "../..", file) : NULL;
    if (!library) library = isobit_open_library(file, false, &problem);
    const char *environment = isobit_variable("VIRTUAL_ENV");
    if (!library && environment)
        library = open_in_wheels(environment, "lib/python3*/site-packages", file);
    return library;
}

const char *isobit_bind_symbols(void *library, const char *const *names, void *functions) {
    for (char *field = functions; *names; names++, field += sizeof(void *)) {
        void *symbol = isobit_find_symbol(library, *names);
        if (!symbol) return *names;
        memcpy(field, &symbol, sizeof symbol);
    }
    return NULL;
}
