/* compile_module MODULE ARCHITECTURE: compiles a file of kernels with the real NVRTC, just as the
 * library would, and prints the assembler's report, a form feed and the PTX. Exits with 3 if there
 * is no NVRTC. */
#include <stdio.h>
#include <stdlib.h>

#include "backends/cuda/compiler.h"
#include "backends/cuda/libraries.h"
#include "runtime/system.h"

static void print_text(void *program, int (*get_size)(void *, size_t *),
                       int (*get)(void *, char *)) {
    size_t bytes = 0;
    char *text = get_size(program, &bytes) ? NULL : calloc(bytes + 1, 1);
    if (text && get(program, text) == 0) fputs(text, stdout);
    free(text);
}

int main(int argc, char **argv) {
    int module = argc == 3 ? isobit_find_module(argv[1]) : -1;
    if (module < 0) return 2;
    isobit_compiler it;
    if (isobit_open_compiler(ISOBIT_NEWEST_TOOLKIT, (int)strtol(argv[2], NULL, 10), &it)) {
        fprintf(stderr, "%s\n", isobit_last_error());
        return 3;
    }
    void *program = NULL;
    isobit_status status = isobit_compile_module(&it, module, "--ptxas-options=-v", &program);
    print_text(program, it.api.nvrtcGetProgramLogSize, it.api.nvrtcGetProgramLog);
    putchar('\f');
    print_text(program,
               (int (*)(void *, size_t *))isobit_find_symbol(it.library, "nvrtcGetPTXSize"),
               (int (*)(void *, char *))isobit_find_symbol(it.library, "nvrtcGetPTX"));
    return status != ISOBIT_OK;
}
