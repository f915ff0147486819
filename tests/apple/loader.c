/* The linker routes the library's probe, and its opening of libraries, through here. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/error.h"
#include "runtime/system.h"
#include "stand_ins.h"

typedef struct library {
    const char *name, *path;
    void *(*find)(const char *symbol);
    atomic_int opener; /* the process */
} library;

static library libraries[] = {
    {"Accelerate", "/System/Library/Frameworks/Accelerate.framework/Accelerate",
     stand_in_accelerate, 0},
    {"libobjc", "/usr/lib/libobjc.A.dylib", stand_in_objc, 0},
    {"Foundation", "/System/Library/Frameworks/Foundation.framework/Foundation", NULL, 0},
    {"CoreGraphics", "/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics", NULL, 0},
    {"Metal", "/System/Library/Frameworks/Metal.framework/Metal", stand_in_metal, 0},
};

void stand_in_require(bool condition, const char *rule, const char *subject) {
    if (condition) return;
    fprintf(stderr, "stand-in: broken rule: %s (%s)\n", rule, subject);
    _exit(70);
}

bool stand_in_fails(const char *kind, const char *name) {
    static atomic_int passed_over;
    const char *faults = getenv("STAND_IN_FAIL"), *after = getenv("STAND_IN_AFTER");
    if (!faults) return false;
    char list[256], wanted[128];
    snprintf(list, sizeof list, ",%s,", faults);
    snprintf(wanted, sizeof wanted, ",%s%s,", kind, name);
    return strstr(list, wanted) && (!after || passed_over++ >= strtol(after, NULL, 10));
}

int stand_in_os(void) {
    const char *version = getenv("STAND_IN_OS");
    char *rest = NULL;
    long major = strtol(version ? version : "26.2", &rest, 10);
    return (int)(100 * major + strtol(rest + 1, NULL, 10));
}

bool stand_in_is_open(const char *name) {
    for (int i = 0; i < ISOBIT_COUNT(libraries); i++) {
        if (strcmp(libraries[i].name, name) != 0 || !libraries[i].opener) continue;
        stand_in_require(libraries[i].opener == getpid(), "no use after a fork", name);
        return true;
    }
    return false;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(isobit_probe_machine) __real_isobit_probe_machine, __wrap_isobit_probe_machine;
__typeof__(isobit_open_library) __real_isobit_open_library, __wrap_isobit_open_library;
__typeof__(isobit_find_symbol) __real_isobit_find_symbol, __wrap_isobit_find_symbol;
__typeof__(uname) __wrap_uname;

/* macOS 15, 26 and 27 have Darwin 24, 25 and 27. */
int __wrap_uname(struct utsname *system) {
    int major = stand_in_os() / 100, darwin = major < 26 ? major + 9 : major == 26 ? 25 : major;
    snprintf(system->release, sizeof system->release, "%d.%d.0", darwin, stand_in_os() % 100);
    return 0;
}

void __wrap_isobit_probe_machine(isobit_machine_facts *facts) {
    __real_isobit_probe_machine(facts);
    facts->system = "macos";
}

void *__wrap_isobit_open_library(const char *name, bool self_first, const char **problem) {
    for (int i = 0; i < ISOBIT_COUNT(libraries); i++) {
        if (strcmp(libraries[i].path, name) != 0 || stand_in_fails("", libraries[i].name)) continue;
        libraries[i].opener = getpid();
        return &libraries[i];
    }
    return __real_isobit_open_library(name, self_first, problem);
}

void *__wrap_isobit_find_symbol(void *handle, const char *name) {
    for (int i = 0; i < ISOBIT_COUNT(libraries); i++)
        if (handle == &libraries[i])
            return libraries[i].find && !stand_in_fails("", name) ? libraries[i].find(name) : NULL;
    return __real_isobit_find_symbol(handle, name);
}
/* NOLINTEND(bugprone-reserved-identifier) */
