#include "fiber.h"

#include <stdint.h>
#include <sys/mman.h>

#include "block.h"

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 4096, SAVED_REGISTERS = 6 };

/* Saves the registers that a callee keeps, and continues where `to` was saved. */
void twin_switch(void **from, void *to);
__asm__(".text\n.globl twin_switch\n.hidden twin_switch\ntwin_switch:\n"
        "push %rbp\npush %rbx\npush %r12\npush %r13\npush %r14\npush %r15\n"
        "mov %rsp, (%rdi)\nmov %rsi, %rsp\n"
        "pop %r15\npop %r14\npop %r13\npop %r12\npop %rbx\npop %rbp\n"
        "pop %rax\njmp *%rax\n");

/* AddressSanitizer's, if it is there: it has to know which stack is in use. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake, const void *bottom,
                                                          size_t size);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake, const void **bottom,
                                                           size_t *size);
/* NOLINTEND(bugprone-reserved-identifier) */

static void *scheduler;
static const void *scheduler_stack;
static size_t scheduler_bytes;
static void (*starting)(void);

static void arrive_in_fiber(void *fake) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake, &scheduler_stack, &scheduler_bytes);
}

static void start(void) {
    arrive_in_fiber(NULL);
    starting();
}

static void prepare(twin_fiber *fiber) {
    static size_t count;
    fiber->stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fiber->stack == MAP_FAILED) twin_fault("no memory"); /* NOLINT(performance-no-int-to-ptr) */
    mprotect(fiber->stack, GUARD_BYTES, PROT_NONE);
    size_t stagger = count++ % 64 * 64; /* so that the stacks do not share cache sets */
    uintptr_t *top = (uintptr_t *)(fiber->stack + STACK_BYTES - stagger);
    top[-2] = (uintptr_t)start; /* entered as if called, 8 bytes off a multiple of 16 */
    fiber->saved = top - 2 - SAVED_REGISTERS;
}

void twin_resume(twin_fiber *fiber, void (*entry)(void)) {
    if (!fiber->stack) prepare(fiber);
    starting = entry;
    void *fake = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake, fiber->stack, STACK_BYTES);
    twin_switch(&scheduler, fiber->saved);
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(fake, NULL, NULL);
}

void twin_yield(twin_fiber *fiber) {
    void *fake = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake, scheduler_stack, scheduler_bytes);
    twin_switch(&fiber->saved, scheduler);
    arrive_in_fiber(fake);
}
