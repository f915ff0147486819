/* What the files of the stand-in driver share. All of it runs under one lock. */
#ifndef ISOBIT_TESTS_STAND_IN_CUDA_PARTS_H
#define ISOBIT_TESTS_STAND_IN_CUDA_PARTS_H

#include <stdbool.h>

#include "stand_in/cuda.h"

enum { INVALID_VALUE = 1, INVALID_IMAGE = 200, INVALID_HANDLE = 400, NOT_FOUND = 500 };

#define REQUIRE(condition) ((condition) ? (void)0 : misuse(__func__, #condition))
_Noreturn void misuse(const char *function, const char *condition);

/* A call's first line. It takes the lock until the call returns, and returns a planted error. */
#define ENTER()                                                                                    \
    __attribute__((cleanup(leave))) int entered = enter();                                         \
    if (entered) return entered
int enter(void);
void leave(const int *entered);

int current_device(void);
int architecture_of(int device);

/* The device of the allocation that holds the range, or -1. */
int device_of_address(const void *first, size_t bytes);
void open_memory(bool open);

int enqueue(void *stream, void (*work)(const void *data), const void *data, size_t bytes);
void drain_all(void);

#endif
