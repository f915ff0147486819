// The stand-in Objective-C runtime, as the stand-in frameworks use it.
#ifndef ISOBIT_TESTS_APPLE_RUNTIME_HPP
#define ISOBIT_TESTS_APPLE_RUNTIME_HPP

#include <cstdarg>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "stand_ins.h"

// Apple's names and widths, on x86-64.
using id = struct objc_object *;
using SEL = const struct objc_selector *;
using BOOL = signed char;
using NSInteger = long;
using NSUInteger = unsigned long;
struct MTLSize {
    NSUInteger width, height, depth;
};

// One layout serves every class. A dead object stays, so that a message to it is caught.
struct objc_object {
    std::string kind, text;
    int owners = 1;
    std::map<std::string, NSUInteger> numbers;
    std::map<std::string, id> held; // released with it
    std::vector<char> bytes;
};

id create(const std::string &kind, const std::string &text = "");
id autorelease(id object);
id retain(id object);
id expect(id object, const std::string &kind); // alive, and of this class
inline id string_of(const std::string &text) { return autorelease(create("NSString", text)); }

// A type as the calling convention sees it.
template <class T> std::string encode() {
    if constexpr (std::is_void_v<T>)
        return "void";
    else if constexpr (std::is_same_v<T, id>)
        return "id";
    else if constexpr (std::is_same_v<T, SEL>)
        return "SEL";
    else if constexpr (std::is_pointer_v<T>)
        return encode<std::remove_cv_t<std::remove_pointer_t<T>>>() + "*";
    else
        return (std::is_class_v<T>    ? "struct"
                : std::is_signed_v<T> ? "int"
                                      : "uint") +
               std::to_string(sizeof(T));
}

template <class Result, class... Arguments> std::string signature(Result (*)(Arguments...)) {
    return (encode<Result>() + ... + (" " + encode<Arguments>()));
}

struct method {
    std::string kind, selector; // a class's own methods have "+" before its name
    int since;                  // the first macOS that has it
    std::string types;
    bool returns_struct;
    void (*function)();
    MTLSize (*call)(void (*function)(), id self, va_list arguments);

    // `body` takes the receiver and the arguments.
    template <class Body>
    method(const char *its_kind, const char *its_selector, Body body, int first_os = 0)
        : kind(its_kind), selector(its_selector), since(first_os) {
        bind(+body);
    }

  private:
    template <class T> static T next(va_list arguments) {
        if constexpr (std::is_same_v<T, BOOL>)
            return static_cast<T>(va_arg(arguments, int));
        else
            return va_arg(arguments, T);
    }

    template <class Result, class... Arguments> void bind(Result (*body)(id, Arguments...)) {
        types = signature(static_cast<Result (*)(id, SEL, Arguments...)>(nullptr));
        returns_struct = std::is_class_v<Result>;
        function = reinterpret_cast<void (*)()>(body);
        call = [](void (*erased)(), id self, [[maybe_unused]] va_list list) -> MTLSize {
            auto *typed = reinterpret_cast<Result (*)(id, Arguments...)>(erased);
            std::tuple<id, Arguments...> all{self, next<Arguments>(list)...};
            if constexpr (std::is_void_v<Result>)
                return std::apply(typed, all), MTLSize{};
            else if constexpr (std::is_class_v<Result>) {
                auto [first, second, third] = std::apply(typed, all);
                return {NSUInteger(first), NSUInteger(second), NSUInteger(third)};
            } else
                return {NSUInteger(std::apply(typed, all)), 0, 0};
        };
    }
};

std::vector<method> metal_methods();
void check_metal_dealloc(id object);

#endif
