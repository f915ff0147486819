/* The layers of `isobit exec`. */
#ifndef ISOBIT_EXEC_LAYERS_H
#define ISOBIT_EXEC_LAYERS_H

#include <stdbool.h>
#include <string.h>

#define LAYERS_VARIABLE "ISOBIT_LAYERS" /* what --only was given; unset for all */

/* Without an `extension`, layer NAME is the preloaded library libisobit_NAME. With one it is a
 * hook: python/scripts/hook/isobit_NAME_hook.py, which runs once Python has imported NAME. */
typedef struct exec_layer {
    const char *name;
    const char *extension; /* part of the path of a library that the module always loads */
} exec_layer;

static const exec_layer exec_layers[] = {
    {"blas", NULL},
    {"libm", NULL},
    {"numpy", "/_multiarray_umath."},
    {"torch", "/libtorch_python."},
};

enum { EXEC_LAYER_COUNT = sizeof exec_layers / sizeof *exec_layers };

/* Marks the layers in a list with commas, or all for NULL. False if it holds anything else. */
static inline bool choose_layers(const char *list, bool chosen[EXEC_LAYER_COUNT]) {
    for (int i = 0; i < EXEC_LAYER_COUNT; i++) chosen[i] = !list;
    for (const char *name = list; name; name = *name ? name + 1 : NULL) {
        size_t length = strcspn(name, ",");
        int i = 0;
        while (i < EXEC_LAYER_COUNT &&
               (strncmp(name, exec_layers[i].name, length) != 0 || exec_layers[i].name[length]))
            i++;
        if (i == EXEC_LAYER_COUNT) return false;
        chosen[i] = true;
        name += length;
    }
    return true;
}

#endif
