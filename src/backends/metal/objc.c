#include "backends/metal/objc.h"

#include <string.h>

#include "runtime/error.h"
#include "runtime/system.h"

#define FRAMEWORK(name) "/System/Library/Frameworks/" name ".framework/" name

#ifdef __x86_64__
#define SEND_FOR_STRUCT_NAME "objc_msgSend_stret"
#else
#define SEND_FOR_STRUCT_NAME "objc_msgSend"
#endif

objc_runtime isobit_objc;

/* Each step does nothing once one has failed. */
typedef struct loader {
    char *problem;
    size_t capacity;
    bool failed;
    objc_id (*find_class)(const char *name);
} loader;

static void *require(loader *it, void *found, const char *what, const char *name) {
    if (!found) isobit_append(it->problem, it->capacity, "%s%s", what, name);
    it->failed = !found;
    return found;
}

static void *library(loader *it, const char *path) {
    if (it->failed) return NULL;
    const char *problem = "";
    void *handle = isobit_open_library(path, false, &problem);
    return require(it, handle, "", problem);
}

static void *symbol(loader *it, void *handle, const char *name) {
    if (it->failed) return NULL;
    return require(it, isobit_find_symbol(handle, name), "the system has no function ", name);
}

static objc_id class_named(loader *it, const char *name) {
    return it->failed ? NULL : require(it, it->find_class(name), "the system has no class ", name);
}

bool isobit_open_objc(char *problem, size_t capacity) {
    loader it = {problem, capacity, false, NULL};
    objc_runtime *objc = &isobit_objc;
    void *runtime = library(&it, "/usr/lib/libobjc.A.dylib");
    library(&it, FRAMEWORK("Foundation"));
    library(&it, FRAMEWORK("CoreGraphics")); /* without it there is no default device */
    void *metal = library(&it, FRAMEWORK("Metal"));

    objc_sel (*find_selector)(const char *) = symbol(&it, runtime, "sel_registerName");
    it.find_class = symbol(&it, runtime, "objc_getClass");
    objc->send = symbol(&it, runtime, "objc_msgSend");
    objc->send_for_struct = symbol(&it, runtime, SEND_FOR_STRUCT_NAME);
    objc->copy_all_devices = symbol(&it, metal, "MTLCopyAllDevices");
    objc->create_default_device = symbol(&it, metal, "MTLCreateSystemDefaultDevice");
    objc->pool_class = class_named(&it, "NSAutoreleasePool");
    objc->string_class = class_named(&it, "NSString");
    objc->options_class = class_named(&it, "MTLCompileOptions");
    if (it.failed) return false;
#define REGISTER(message, selector, ...) objc->selectors.message = find_selector(selector);
    OBJC_MESSAGES(REGISTER)
    return true;
}

void isobit_release_objc(objc_id object) {
    objc_id pool = open_pool();
    SEND(object, release);
    SEND(pool, drain);
}

void isobit_append_objc_string(char *text, size_t capacity, objc_id string) {
    const char *bytes = SEND(string, utf8);
    if (!bytes) return;
    const char *fault = strstr(bytes, "error: "); /* a compiler's log may start with warnings */
    if (fault) bytes = fault;
    isobit_append(text, capacity, "%.*s", (int)strcspn(bytes, "\n"), bytes);
}
