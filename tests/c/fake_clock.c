/* Replaces the clock by one that makes every progress report due. */
#include <stdatomic.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
double __wrap_isobit_now(void);
double __wrap_isobit_now(void) {
    static atomic_int seconds;
    return ++seconds;
}
/* NOLINTEND(bugprone-reserved-identifier) */
