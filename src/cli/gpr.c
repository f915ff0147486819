/* isobit gpr is the Python package's isobit.gpr. This checks the arguments and starts it. */
#include "cli/launch.h"

static int run(const invocation *call) { return become_python_module(call, "isobit.gpr", "gpr"); }

const command gpr_command = {
    .name = "gpr",
    .arguments = "FILE.in [-n N] [--plot] [--gain POWER] [--geometry-only] [--dask ADDRESS] "
                 "[--double] [--order 2|4|6|8] [--quiet]",
    .summary = "Runs a gprMax input file, or a B-scan of N traces. It needs isobit[gpr], from pip.",
    .run = run,
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"traces", 'n', true},
                {.name = "plot"},
                {"gain", 0, true},
                {.name = "geometry-only"},
                {"dask", 0, true},
                {.name = "double"},
                {"order", 0, true},
                {.name = "quiet"}},
};
