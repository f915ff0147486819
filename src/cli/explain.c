/* isobit explain: a call's way down its offer chain. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/command.h"
#include "runtime/registry.h"

static int run(const invocation *call) {
    int32_t formula = 0, precision = 0, count = call->operand_count - 2;
    if (isobit_parse_name(ISOBIT_NAMES_FORMULA, call->operands[0], &formula) ||
        isobit_parse_name(ISOBIT_NAMES_PRECISION, call->operands[1], &precision))
        return usage_error(call->command, "%s", isobit_last_error());
    int64_t shape[ISOBIT_MAX_SHAPE];
    char sizes[256] = "";
    for (int32_t i = 0; i < count; i++) {
        char *word = call->operands[2 + i], *end = NULL;
        shape[i] = strtoll(word, &end, 10);
        if (end == word || *end) return usage_error(call->command, "'%s' is not a size", word);
        isobit_append(sizes, sizeof sizes, "%s%" PRId64, i ? "x" : "", shape[i]);
    }

    bool taken = false;
    for (int32_t position = 0; isobit_chain((isobit_formula)formula, position); position++) {
        isobit_offer offer = {.struct_size = sizeof offer};
        if (isobit_explain((isobit_formula)formula, (isobit_precision)precision, shape, count,
                           position, &offer))
            return usage_error(call->command, "%s", isobit_last_error());
        if (position == 0)
            printf("%s %s %s\n", NAME(FORMULA, formula), NAME(PRECISION, precision), sizes);
        printf("  %-10s %-12s %s", NAME(BACKEND, offer.backend), NAME(VERDICT, offer.verdict),
               offer.reason);
        if (offer.isa) printf(" (%s, %s)", NAME(ISA, offer.isa), NAME(FIDELITY, offer.fidelity));
        putchar('\n');
        taken |= offer.verdict == ISOBIT_VERDICT_TAKES;
    }
    if (!taken) puts("The call would fail: a named backend never falls back.");
    return EXIT_DONE;
}

const command explain_command = {
    .name = "explain",
    .arguments = "FORMULA PRECISION SIZE...",
    .summary =
        "Shows who would take a call, such as `gemm f32 M N K`, and why the others would not.",
    .run = run,
    .min_operands = 2,
    .max_operands = 2 + ISOBIT_MAX_SHAPE,
};
