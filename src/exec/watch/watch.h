/* libisobit_watch counts the calls that arrive in a library. It is one of the loader's auditors
 * (rtld-audit(7)), so it sees each library before anything binds to it, and points the routines in
 * its symbol table at stubs that count. No list of routines is needed, and no way to one is missed:
 * a call, an address that was taken, and dlsym all go by that table. */
#ifndef ISOBIT_EXEC_WATCH_H
#define ISOBIT_EXEC_WATCH_H

#include <stdbool.h>

#include "exec/tally.h"

typedef struct address_range {
    uintptr_t start, length;
} address_range;

/* The address of a function that counts a call, unless it comes from the code in `ignored`, and
 * then jumps to `target` with the arguments untouched. 0 when there are no more. */
uintptr_t counting_stub(uintptr_t target, tally_counter *calls, address_range ignored);

/* The same for an indirect function: a resolver that gives a stub for what the real one chooses. */
uintptr_t counting_resolver(uintptr_t resolver, tally_counter *calls, address_range ignored);

/* For a symbol of BLAS or LAPACK in any of the drop-in's naming schemes, gives the routine's plain
 * name: "dgemm" for scipy_cblas_dgemm64_. Routines that round nothing are left out. */
bool name_blas_routine(const char *symbol, char name[TALLY_NAME_BYTES]);

/* Whether the symbol is one of libm's functions whose rounding C leaves open. */
bool is_inexact_function(const char *symbol);

#endif
