// libobjc and Foundation. On x86-64 a variadic function receives integers, pointers and large
// structs as any other does, so objc_msgSend reads each argument by the method's own type.
#include "runtime.hpp"

#include <cstdlib>
#include <deque>
#include <mutex>
#include <set>

extern "C" {
#include "backends/metal/objc.h"
}

struct objc_selector {
    std::string name;
};

namespace {

std::recursive_mutex lock;
auto &objects = *new std::deque<objc_object>;
thread_local std::vector<std::vector<id>> pools;
thread_local std::vector<id> pool_objects;

const method *find_method(const std::string &kind, const std::string &selector);

// NOLINTNEXTLINE(misc-no-recursion)
void release(id object) {
    stand_in_require(object->owners > 0, "no release of a dead object", object->kind.c_str());
    if (--object->owners) return;
    check_metal_dealloc(object);
    for (auto &[role, part] : object->held) release(part);
    std::vector<char>().swap(object->bytes);
}

id open_new_pool(id) {
    pools.emplace_back();
    return pool_objects.emplace_back(create("NSAutoreleasePool"));
}

void drain(id pool) {
    stand_in_require(!pools.empty() && pool_objects.back() == pool, "pools nest on one thread", "");
    for (id object : pools.back()) release(object);
    pools.pop_back(), pool_objects.pop_back();
    release(pool);
}

std::vector<method> all_methods() {
    std::vector<method> all = metal_methods();
    all.insert(
        all.end(),
        {{"NSObject", "retain", [](id self) { return retain(self); }},
         {"NSObject", "release", [](id self) { release(self); }},
         {"NSObject", "respondsToSelector:",
          [](id self, SEL it) -> BOOL {
              return BOOL(find_method(self->kind, it->name) != nullptr);
          }},
         {"+NSAutoreleasePool", "new", open_new_pool},
         {"NSAutoreleasePool", "drain", drain},
         {"+NSString", "stringWithUTF8String:", [](id, const char *it) { return string_of(it); }},
         {"NSString", "stringByAppendingString:",
          [](id self, id it) { return string_of(self->text + expect(it, "NSString")->text); }},
         {"NSString", "UTF8String", [](id self) { return self->text.c_str(); }},
         {"NSError", "localizedDescription", [](id self) { return string_of(self->text); }},
         {"NSArray", "firstObject",
          [](id self) { return self->held.empty() ? nullptr : self->held.begin()->second; }}});
    return all;
}

const std::vector<method> &methods() {
    static const auto &all = *new std::vector<method>(all_methods());
    return all;
}

const method *find_method(const std::string &kind, const std::string &selector) {
    for (const method &it : methods())
        if (it.selector == selector && (it.kind == kind || it.kind == "NSObject"))
            return stand_in_os() >= it.since ? &it : nullptr;
    return nullptr;
}

MTLSize send(id self, SEL selector, bool for_struct, va_list arguments) {
    std::lock_guard guard(lock);
    const char *name = selector->name.c_str();
    stand_in_require(stand_in_is_open("libobjc"), "the runtime is open", name);
    stand_in_require(self || !for_struct, "no struct from nil", name);
    if (!self) return {};
    stand_in_require(self->owners > 0, "no message to a dead object", name);
    stand_in_require(!pools.empty() || self->kind == "+NSAutoreleasePool", "a pool is open", name);
    const method *it = find_method(self->kind, selector->name);
    stand_in_require(it, "the receiver knows the selector", name);
    stand_in_require(it->returns_struct == for_struct, "only structs come by _stret", name);
    return stand_in_fails("", name) ? MTLSize{} : it->call(it->function, self, arguments);
}

NSUInteger objc_msgSend(id self, SEL selector, ...) {
    va_list arguments;
    va_start(arguments, selector);
    NSUInteger result = send(self, selector, false, arguments).width;
    va_end(arguments);
    return result;
}

MTLSize objc_msgSend_stret(id self, SEL selector, ...) {
    va_list arguments;
    va_start(arguments, selector);
    MTLSize result = send(self, selector, true, arguments);
    va_end(arguments);
    return result;
}

id objc_getClass(const char *name) {
    std::lock_guard guard(lock);
    std::string kind = std::string("+") + name;
    bool loaded = stand_in_is_open(kind.rfind("+MTL", 0) == 0 ? "Metal" : "Foundation");
    for (const method &it : methods())
        if (it.kind == kind && loaded && !stand_in_fails("", name)) return create(kind);
    return nullptr;
}

// The types that the library calls a selector with must be those of every method of that name.
SEL sel_registerName(const char *name) {
#define DECLARED(message, selector, ...)                                                           \
    {selector, signature(static_cast<objc_##message##_fn *>(nullptr))},
    const std::map<std::string, std::string> declared = {OBJC_MESSAGES(DECLARED)};
    int matches = 0;
    for (const method &it : methods()) {
        if (it.selector != name) continue;
        stand_in_require(it.types == declared.at(name), it.types.c_str(), name);
        matches++;
    }
    stand_in_require(matches > 0, "some class has the selector", name);
    static auto &selectors = *new std::map<std::string, objc_selector>;
    return &(selectors[name] = {name});
}

} // namespace

id create(const std::string &kind, const std::string &text) {
    id object = &objects.emplace_back();
    object->kind = kind, object->text = text;
    return object;
}

id autorelease(id object) {
    stand_in_require(!pools.empty(), "a pool is open", object->kind.c_str());
    return pools.back().emplace_back(object);
}

id retain(id object) {
    object->owners++;
    return object;
}

id expect(id object, const std::string &kind) {
    stand_in_require(object && object->owners > 0 && object->kind == kind,
                     "an argument is a live object of its class", kind.c_str());
    return object;
}

void *stand_in_objc(const char *symbol) {
    static const int registered = std::atexit(stand_in_check_balance);
    stand_in_require(registered == 0, "the balance is checked at exit", "");
    const std::map<std::string, void *> exports = {
        {"objc_msgSend", reinterpret_cast<void *>(objc_msgSend)},
        {"objc_msgSend_stret", reinterpret_cast<void *>(objc_msgSend_stret)},
        {"objc_getClass", reinterpret_cast<void *>(objc_getClass)},
        {"sel_registerName", reinterpret_cast<void *>(sel_registerName)}};
    return exports.count(symbol) ? exports.at(symbol) : nullptr;
}

void stand_in_check_balance(void) {
    std::lock_guard guard(lock);
    std::set<std::string> seen;
    for (const objc_object &it : objects) {
        if (!it.owners || it.kind[0] == '+') continue;
        bool kept = it.kind == "MTLDevice" || it.kind == "MTLCommandQueue" ||
                    it.kind == "MTLComputePipelineState" ||
                    (it.kind == "MTLLibrary" && it.text.find("matmul2d") != std::string::npos);
        stand_in_require(kept && it.owners == 1 && seen.insert(it.kind + it.text).second,
                         "every object is released", it.kind.c_str());
    }
}
