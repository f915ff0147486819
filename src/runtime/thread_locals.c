#include "runtime/thread_locals.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static pthread_key_t key;
static atomic_bool has_key;

static void release(void *given) {
    isobit_thread_locals *locals = given;
    for (int i = 0; i < ISOBIT_SCRATCH_DEPTH; i++) free(locals->scratch.blocks[i]);
    free(locals);
}

static void create_key(void) { atomic_store(&has_key, pthread_key_create(&key, release) == 0); }

__attribute__((noinline)) static isobit_thread_locals *create_locals(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    isobit_thread_locals *locals = atomic_load(&has_key) ? calloc(1, sizeof *locals) : NULL;
    if (!locals || pthread_setspecific(key, locals) == 0) return locals;
    free(locals);
    return NULL;
}

isobit_thread_locals *isobit_locals(void) {
    isobit_thread_locals *locals =
        atomic_load_explicit(&has_key, memory_order_acquire) ? pthread_getspecific(key) : NULL;
    return locals ? locals : create_locals();
}
