/* The C tests' checks. A failed one prints its place and ends the program. */
#ifndef ISOBIT_TESTS_CHECK_H
#define ISOBIT_TESTS_CHECK_H

#include <isobit/isobit.h>
#include <stdbool.h>
#include <string.h>

#include "runtime/error.h"

_Noreturn void check_failed(const char *file, int line, const char *text);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == ISOBIT_OK)
#define CHECK_FAILS(call, status, words)                                                           \
    CHECK((call) == (status) && strstr(isobit_last_error(), words))

typedef struct test_case {
    const char *name;
    void (*run)(void);
} test_case;

#define TEST(function)                                                                             \
    { #function, function }

/* `PROGRAM [PERCENT]` scales the random cases: emulators take fewer, and make test-long more. */
int run_tests(const test_case *tests, int count, int argc, char **argv);
int scaled(int count);
bool is_reduced_run(void);

#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        static const test_case tests[] = {__VA_ARGS__};                                            \
        return run_tests(tests, ISOBIT_COUNT(tests), argc, argv);                                  \
    }

/* Printed if this thread's next check fails. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

/* Seeded, with one sequence per thread, restarted for each test. */
uint64_t random_bits(void);
int64_t random_between(int64_t low, int64_t high);

void use(isobit_backend backend, isobit_isa isa, int64_t threads);
isobit_run last_run(void);

/* The next formula of either form, round and round. */
isobit_formula next_formula(isobit_formula after, isobit_form form, isobit_form other);

/* Runs `body` in a forked child, and checks that it returns within a minute. */
void check_in_child(void (*body)(void));

#endif
