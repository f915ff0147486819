/* Stand-ins for Apple's libraries. A program that links them takes this machine for a Mac. They end
 * it at any use that the real ones forbid, and read these variables each time:
 *
 *   STAND_IN_OS     macOS's version; 26.2 if unset
 *   STAND_IN_GPU    the architecture; applegpu_g17s if unset
 *   STAND_IN_BYTES  the largest buffer, and half the working set; 1 GiB if unset
 *   STAND_IN_FAIL   faults, with commas between: a library, function, class or selector that is
 *                   missing or gives nil, or the argument of a call to stand_in_fails
 *   STAND_IN_AFTER  how many times a fault is passed over first */
#ifndef ISOBIT_TESTS_STAND_INS_H
#define ISOBIT_TESTS_STAND_INS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether "`kind``name`" is among the faults. */
bool stand_in_fails(const char *kind, const char *name);
int stand_in_os(void); /* 100 major + minor */
void stand_in_require(bool condition, const char *rule, const char *subject);

/* Whether the library whose path ends with this name is open. */
bool stand_in_is_open(const char *library);

/* Each library's functions, or NULL. */
void *stand_in_accelerate(const char *symbol);
void *stand_in_objc(const char *symbol);
void *stand_in_metal(const char *symbol);

/* Requires that no pool is open, and that only what the backend keeps for good is alive. */
void stand_in_check_balance(void);

/* How often a kernel was launched, or a library that has it was compiled. */
int stand_in_launches(const char *kernel);
int stand_in_compilations(const char *kernel);

#ifdef __cplusplus
}
#endif

#endif
