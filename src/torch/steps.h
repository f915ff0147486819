/* Calls of the library, written down as words by isobit/torch/_repeatable/native.py.
 *
 * A step's words are the function's five arguments, and then the structs and lists that they point
 * to. Each patch adds a source to a word. Source 0 is the address of the words themselves. */
#ifndef ISOBIT_TORCH_STEPS_H
#define ISOBIT_TORCH_STEPS_H

#include <isobit/core.h>

enum { MOST_STEP_WORDS = 4096 }; /* more than an expression can have within its limits */

typedef struct step {
    isobit_status (*function)(int64_t, int64_t, int64_t, int64_t, int64_t);
    int64_t word_count, patch_count;
    int64_t words[]; /* and then the patches, each as the index of a word and of a source */
} step;

/* Runs steps that follow each other in memory, on PyTorch's threads. */
ISOBIT_API isobit_status isobit_torch_run(const step *first, int64_t count, int64_t *sources);

#endif
