/* How an entry point of linear algebra describes its call. The runner checks the operands, shares
 * the stack among threads, and makes the NaNs of the outputs canonical. */
#ifndef ISOBIT_LINALG_CALL_H
#define ISOBIT_LINALG_CALL_H

#include <isobit/matrix.h>

#include "linalg/formulas.h"
#include "linalg/run.h"

typedef enum operand_content {
    ELEMENTS,
    REALS,     /* of the type's parts */
    COMPLEXES, /* pairs of those, in a real type too */
    INDICES    /* int64_t */
} operand_content;

static inline int64_t content_bytes(isobit_precision precision, operand_content content) {
    int64_t part = isobit_element_size(isobit_part_type(precision));
    return content == ELEMENTS  ? isobit_element_size(precision)
           : content == REALS   ? part
           : content == INDICES ? (int64_t)sizeof(int64_t)
                                : 2 * part;
}

enum { READ = 0, WRITTEN = 1, OPTIONAL = 2, MAY_REPLACE_FIRST = 4 };

typedef struct linalg_operand {
    const char *name;
    const isobit_matrix *matrix;
    int64_t rows, columns; /* that it must have */
    unsigned use;          /* READ or WRITTEN, and any of the other two */
    operand_content content;
    isobit_part part; /* that is written, and so scanned for NaNs */
    bool unit;        /* the diagonal of that triangle is left alone */
} linalg_operand;

typedef struct linalg_call {
    isobit_formula formula;
    isobit_precision precision;
    int64_t count;
    int64_t shape[2]; /* the formula's sizes */
    double work;      /* about one member's multiply-adds, for progress and the choice of threads */
    /* By type, from MEMBER_FUNCTIONS. It is given `args` and the number of a member. */
    linalg_task_fn *const *solve_member;
    const void *args;
    const linalg_operand *operands;
    int operand_count;
    bool has_info;
    int64_t *info; /* if it has: required, and zeroed before a member runs */
} linalg_call;

#define DECLARE_MEMBER_FUNCTIONS(stem)                                                             \
    ISOBIT_DECLARE_VARIANTS(linalg_task_fn, stem, scalar, ISOBIT_ALL_TYPES)
#define MEMBER_FUNCTIONS(stem)                                                                     \
    (linalg_task_fn *const[ISOBIT_TYPE_SLOTS]) ISOBIT_VARIANTS(stem, scalar, ISOBIT_ALL_TYPES)
#define OPERANDS(array) .operands = (array), .operand_count = ISOBIT_COUNT(array)

isobit_status isobit_call_linalg(const linalg_call *call);

/* Refusals for an entry point's options. A triangle is LOWER or UPPER. */
isobit_status isobit_check_triangle(isobit_part triangle);
isobit_status isobit_check_reading(isobit_reading reading);
isobit_status isobit_check_side(isobit_side side);

/* Whether an optional operand is there. */
static inline bool is_given(const isobit_matrix *operand) {
    return operand->data || operand->rows || operand->columns;
}

#endif
