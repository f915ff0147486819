#include "runtime/exceptions.h"

#include <isobit/layer.h>
#include <stdatomic.h>

#include "runtime/thread_locals.h"

/* Until there are any, asking for them needs no look at the thread's state. */
static atomic_bool any_withheld;

void isobit_withhold_exceptions(uint32_t exceptions) {
    isobit_thread_locals *own = exceptions ? isobit_locals() : NULL;
    if (!own) return;
    own->exceptions |= exceptions;
    if (!atomic_load(&any_withheld)) atomic_store(&any_withheld, true);
}

int32_t isobit_take_exceptions(void) {
    if (!atomic_load_explicit(&any_withheld, memory_order_relaxed)) return 0;
    isobit_thread_locals *own = isobit_locals();
    if (!own) return 0;
    uint32_t exceptions = own->exceptions;
    own->exceptions = 0;
    return (int32_t)exceptions;
}
