/* isobit generate and isobit serve are the Python package's. This checks their arguments. */
#include "cli/launch.h"

static int generate(const invocation *call) {
    return become_python_module(call, "isobit.llm", "llm");
}

static int serve(const invocation *call) {
    return become_python_module(call, "isobit.llm._server", "llm");
}

const command generate_command = {
    .name = "generate",
    .arguments = "MODEL [--prompt TEXT] [--system TEXT | --raw] [--max-tokens N] [--json]\n"
                 "        [--temperature T] [--top-k K] [--top-p P] [--min-p P] [--seed N]\n"
                 "        [--quantize Q8_0] [--cache-type f16|f32]",
    .summary = "Prints a language model's answer, or chats. It needs isobit[llm], from pip.",
    .run = generate,
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"prompt", 0, true},
                {"system", 0, true},
                {"raw", 0, false},
                {"max-tokens", 0, true},
                {"json", 0, false},
                {"temperature", 0, true},
                {"top-k", 0, true},
                {"top-p", 0, true},
                {"min-p", 0, true},
                {"seed", 0, true},
                {"quantize", 0, true},
                {"cache-type", 0, true}},
};

const command serve_command = {
    .name = "serve",
    .arguments =
        "MODEL [--host H] [--port P] [--api-key KEY] [--allow-host NAME]... [--name NAME]\n"
        "        [--max-queue N] [--max-body BYTES] [--quantize Q8_0] [--cache-type f16|f32]\n"
        "        [--cache-tokens N]",
    .summary = "Serves a language model with OpenAI's API. It needs isobit[llm], from pip.",
    .run = serve,
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"host", 0, true},
                {"port", 0, true},
                {"api-key", 0, true},
                {"allow-host", 0, true},
                {"name", 0, true},
                {"max-queue", 0, true},
                {"max-body", 0, true},
                {"quantize", 0, true},
                {"cache-type", 0, true},
                {"cache-tokens", 0, true}},
};
