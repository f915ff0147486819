#include "runtime/scratch.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "runtime/sizes.h"
#include "runtime/system.h"

typedef struct scratch_stack {
    void *memory[ISOBIT_SCRATCH_DEPTH];
    int64_t bytes[ISOBIT_SCRATCH_DEPTH];
    int depth;
} scratch_stack;

static _Thread_local scratch_stack own_stack;
static pthread_key_t exit_key;
static bool have_exit_key;

static void release(void *value) {
    scratch_stack *stack = value;
    for (int i = 0; i < ISOBIT_SCRATCH_DEPTH; i++) free(stack->memory[i]);
    *stack = (scratch_stack){0};
}

static void create_exit_key(void) { have_exit_key = pthread_key_create(&exit_key, release) == 0; }

static bool grow(scratch_stack *stack, int64_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    if (have_exit_key) pthread_setspecific(exit_key, stack);
    /* A huge page is physically contiguous, so a packed block in one spreads evenly over L2. */
    if (bytes >= 128 * ISOBIT_KIB) bytes = isobit_round_up(bytes, ISOBIT_HUGE_PAGE);
    void *memory = isobit_allocate(bytes);
    if (!memory) return false;
    free(stack->memory[stack->depth]);
    stack->memory[stack->depth] = memory;
    stack->bytes[stack->depth] = bytes;
    return true;
}

void *isobit_scratch_take(int64_t bytes) {
    scratch_stack *stack = &own_stack;
    int depth = stack->depth;
    void *memory = NULL;
    if (depth >= ISOBIT_SCRATCH_DEPTH)
        memory = isobit_allocate(bytes);
    else if ((stack->memory[depth] && stack->bytes[depth] >= bytes) || grow(stack, bytes))
        memory = stack->memory[depth];
    if (memory) stack->depth++;
    return memory;
}

void isobit_scratch_give(void *memory) {
    if (--own_stack.depth >= ISOBIT_SCRATCH_DEPTH) free(memory);
}
