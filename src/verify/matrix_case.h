/* Seeded operands for the cases of linear algebra, whose calls work in place. */
#ifndef ISOBIT_VERIFY_MATRIX_CASE_H
#define ISOBIT_VERIFY_MATRIX_CASE_H

#include "linalg/call.h"
#include "verify/cases.h"

/* Digests depend on these, so add members and never change one. */
typedef enum matrix_filling {
    ZEROS,
    UNIFORM,   /* parts in [-1, 1) */
    DOMINANT,  /* with a large real diagonal, so either triangle is positive definite */
    GRADED,    /* rows and columns shrink by powers of two, to the square root of the epsilon */
    REPEATING, /* small integers that repeat every seven rows and columns: ties, and a low rank */
    HUGE_PARTS,
    TINY_PARTS, /* near the smallest normal number */
    SPECIAL     /* with NaNs, infinities and zeros of both signs */
} matrix_filling;

typedef struct operand_plan {
    int64_t rows, columns;
    matrix_filling filling;
    operand_content content;
} operand_plan;

enum { MOST_CASE_OPERANDS = 8 };

typedef struct matrix_case {
    isobit_precision precision;
    const void *parameters;
    int64_t count, *info;
    isobit_matrix operands[MOST_CASE_OPERANDS]; /* zeroed for a plan of 0 x 0 */
    int64_t bytes;
    char storage[]; /* `info` and the operands, and then a copy of them */
} matrix_case;

/* For a suite's `create`: stacks of `count` members. */
matrix_case *make_matrix_case(isobit_precision precision, const void *parameters, int64_t count,
                              const operand_plan *plans, int plan_count);

/* For a suite's `run`: restores every operand, and makes them all the output. */
void restore_matrix_case(matrix_case *operands, case_output *output);

#endif
