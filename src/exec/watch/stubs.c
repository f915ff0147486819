/* The stubs are assembled ahead, so that no memory has to be made executable. Stub i reads route i.
 */
#include <stddef.h>

#include "exec/watch/watch.h"

#define STUB_COUNT 16384
#define TEXT(number) SPELLED(number)
#define SPELLED(number) #number

enum { STUB_BYTES = 16 };

typedef struct route {
    address_range ignored;
    union {
        tally_counter *calls;
        uintptr_t resolver;
    };
    uintptr_t target;
} route;

_Static_assert(sizeof(route) == 32 && offsetof(route, target) == 24, "as the stubs read it");

__attribute__((used)) route watch_routes[STUB_COUNT];
__attribute__((visibility("hidden"))) extern const char watch_stubs[], watch_pass_route[];
uintptr_t watch_resolve(uintptr_t capabilities, uintptr_t more, route *own);

/* They use only registers that hold no argument, and that a callee may change. */
/* clang-format off */
#if defined(__x86_64__)
#define STUB  "endbr64\n"                                                                          \
              "movl $(.Lindex * 32), %r11d\n"                                                      \
              "jmp .Lcount\n"
#define COUNT "leaq watch_routes(%rip), %r10\n"                                                    \
              "addq %r10, %r11\n"                                                                  \
              "movq (%rsp), %r10\n"                                                                \
              "subq (%r11), %r10\n"                                                                \
              "cmpq 8(%r11), %r10\n"                                                               \
              "jb 1f\n"                                                                            \
              "movq 16(%r11), %r10\n"                                                              \
              "lock incq (%r10)\n"                                                                 \
              "1: jmp *24(%r11)\n"
#define RESOLVE "endbr64\n"                                                                        \
                "movq %r11, %rdx\n"                                                                \
                "jmp watch_resolve\n"
#else
#define STUB  "hint 34\n" /* bti c */                                                              \
              "mov x17, .Lindex\n"                                                                 \
              "b .Lcount\n"
#define COUNT "adrp x16, watch_routes\n"                                                           \
              "add x16, x16, :lo12:watch_routes\n"                                                 \
              "add x16, x16, x17, lsl 5\n"                                                         \
              "ldp x9, x10, [x16]\n"                                                               \
              "ldp x11, x17, [x16, 16]\n"                                                          \
              "sub x9, x30, x9\n"                                                                  \
              "cmp x9, x10\n"                                                                      \
              "b.lo 2f\n"                                                                          \
              "1: ldxr x9, [x11]\n"                                                                \
              "add x9, x9, 1\n"                                                                    \
              "stxr w10, x9, [x11]\n"                                                              \
              "cbnz w10, 1b\n"                                                                     \
              "2: br x17\n"
#define RESOLVE "hint 34\n"                                                                        \
                "mov x2, x16\n"                                                                    \
                "b watch_resolve\n"
#endif

__asm__(".pushsection .text\n"
        ".Lcount:\n" COUNT
        "watch_pass_route:\n" RESOLVE
        ".balign 16\n"
        "watch_stubs:\n"
        ".set .Lindex, 0\n"
        ".rept " TEXT(STUB_COUNT) "\n" STUB
        ".balign 16\n"
        ".set .Lindex, .Lindex + 1\n"
        ".endr\n"
        ".popsection\n");
/* clang-format on */

static uintptr_t stub_of(const route *it) {
    return (uintptr_t)(watch_stubs + STUB_BYTES * (it - watch_routes));
}

/* The loader's lock is held whenever an auditor runs. */
static uintptr_t add_route(route it) {
    static int used;
    if (used == STUB_COUNT) return 0;
    watch_routes[used] = it;
    return stub_of(&watch_routes[used++]);
}

uintptr_t counting_stub(uintptr_t target, tally_counter *calls, address_range ignored) {
    return add_route((route){.ignored = ignored, .calls = calls, .target = target});
}

/* A resolver has at most two arguments, and watch_pass_route adds a third. */
__attribute__((used)) uintptr_t watch_resolve(uintptr_t capabilities, uintptr_t more, route *own) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers */
    own[-1].target = ((uintptr_t(*)(uintptr_t, uintptr_t))own->resolver)(capabilities, more);
    return stub_of(own - 1);
}

uintptr_t counting_resolver(uintptr_t resolver, tally_counter *calls, address_range ignored) {
    if (!counting_stub(0, calls, ignored)) return 0;
    return add_route((route){
        .ignored = {0, UINTPTR_MAX}, .resolver = resolver, .target = (uintptr_t)watch_pass_route});
}
