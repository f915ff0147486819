/* The counts behind `isobit exec --report`, in memory that all of a program's processes share. */
#ifndef ISOBIT_EXEC_TALLY_H
#define ISOBIT_EXEC_TALLY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define TALLY_VARIABLE "ISOBIT_TALLY" /* the path of that memory */

/* An object of the report, such as served.blas. */
typedef struct tally_group {
    bool served;
    const char *layer;
} tally_group;

/* Loading a hook's module counts one against it, which the hook takes back once it is in place. So
 * a hook that never ran is counted too. */
#define TALLY_ESCAPED_HOOKS ((tally_group){false, "hooks"})
#define TALLY_PROGRAMS ((tally_group){true, "programs"}) /* that were started, and watched */

enum { TALLY_ENTRIES = 16384, TALLY_NAME_BYTES = 96 };

typedef _Atomic int64_t tally_counter;

typedef struct tally_entry {
    _Atomic uint64_t key;
    tally_counter count;
    bool served;
    char layer[15], name[TALLY_NAME_BYTES];
} tally_entry;

typedef struct tally {
    tally_entry entries[TALLY_ENTRIES];
    uint64_t signature;
} tally;

/* Makes one that lasts as long as this process, and names it in the variable. NULL sets errno. */
tally *tally_create(void);

/* The one that the variable names, or NULL. */
tally *tally_open(void);

/* The same counter for the same group and name in every process; NULL if there is no room. */
tally_counter *tally_find(tally *counts, tally_group group, const char *name);

void tally_add(tally *counts, tally_group group, const char *name, int64_t amount);

#endif
