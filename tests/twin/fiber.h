/* Fibers for x86-64. swapcontext makes a system call, which would take most of a kernel's time. */
#ifndef ISOBIT_TESTS_TWIN_FIBER_H
#define ISOBIT_TESTS_TWIN_FIBER_H

/* Zeroed at first. It lives as long as the process. */
typedef struct twin_fiber {
    char *stack;
    void *saved;
} twin_fiber;

/* Runs a fiber until it yields. The first time, it starts in `entry`, which never returns. */
void twin_resume(twin_fiber *fiber, void (*entry)(void));
void twin_yield(twin_fiber *fiber);

#endif
