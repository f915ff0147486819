#include "verify/matrix_case.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "verify/seeded.h"

typedef struct seeded_matrix {
    const operand_plan *plan;
    const isobit_type *type;
    uint64_t seed;
} seeded_matrix;

/* The real (0) or imaginary (1) part of an element. Each step is exact, or rounds once. */
static double seeded_part(const seeded_matrix *a, int64_t i, int64_t j, int64_t part) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};
    int64_t rows = a->plan->rows, columns = a->plan->columns;
    uint64_t bits = seeded_bits(a->seed, 2 * (j * rows + i) + part);
    double uniform = (double)(bits >> 11) * 0x1p-52 - 1;
    int64_t steps = a->type->significand_bits / 2;
    switch (a->plan->filling) {
    case ZEROS: return 0;
    case UNIFORM: break;
    case DOMINANT: return i != j ? uniform : part ? 0 : uniform + 2 * (double)rows;
    case GRADED: return ldexp(uniform, -(int)(i * steps / rows + j * steps / columns));
    case REPEATING: return (double)(seeded_bits(a->seed, 2 * (j % 7 * 7 + i % 7) + part) % 5) - 2;
    case HUGE_PARTS: return uniform * (a->type->largest / 1024);
    case TINY_PARTS: return uniform * (a->type->smallest_normal * 16);
    case SPECIAL: return bits % 128 < 5 ? specials[bits % 128] : uniform;
    }
    return uniform;
}

static void fill(isobit_precision precision, const operand_plan *plan, int64_t count, uint64_t seed,
                 void *data) {
    isobit_precision part_type = isobit_part_type(precision);
    int64_t parts = content_bytes(precision, plan->content) / isobit_element_size(part_type),
            at = 0;
    for (int64_t member = 0; member < count; member++) {
        seeded_matrix a = {plan, isobit_type_of(precision), seeded_bits(seed, member)};
        for (int64_t j = 0; j < plan->columns; j++)
            for (int64_t i = 0; i < plan->rows * parts; i++)
                store_real(part_type, data, at++, seeded_part(&a, i / parts, j, i % parts));
    }
}

static int64_t stack_bytes(isobit_precision precision, const operand_plan *plan, int64_t count) {
    int64_t bytes = count * plan->rows * plan->columns * content_bytes(precision, plan->content);
    return isobit_round_up(bytes, sizeof(int64_t));
}

matrix_case *make_matrix_case(isobit_precision precision, const void *parameters, int64_t count,
                              const operand_plan *plans, int plan_count) {
    int64_t bytes = count * (int64_t)sizeof(int64_t), at = bytes;
    for (int i = 0; i < plan_count; i++) bytes += stack_bytes(precision, &plans[i], count);
    matrix_case *made = calloc(1, sizeof *made + 2 * (size_t)bytes);
    if (!made) return NULL;
    *made = (matrix_case){precision, parameters, count, (int64_t *)made->storage, .bytes = bytes};
    for (int i = 0; i < plan_count; i++) {
        const operand_plan *plan = &plans[i];
        if (!plan->rows && !plan->columns) continue;
        made->operands[i] = (isobit_matrix){made->storage + at, plan->rows, plan->columns,
                                            plan->rows, plan->rows * plan->columns};
        if (plan->filling != ZEROS) fill(precision, plan, count, i + 1, made->storage + bytes + at);
        at += stack_bytes(precision, plan, count);
    }
    return made;
}

void restore_matrix_case(matrix_case *operands, case_output *output) {
    memcpy(operands->storage, operands->storage + operands->bytes, (size_t)operands->bytes);
    *output = (case_output){operands->storage, operands->bytes};
}
