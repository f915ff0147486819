#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "cli/command.h"

static const command *const commands[] = {
    &info_command, &explain_command,  &verify_command,  &bench_command, &matmul_command,
    &gguf_command, &rips_command,     &cubical_command, &exec_command,  &audit_command,
    &gpr_command,  &generate_command, &serve_command};

static void print_help(FILE *file) {
    fputs("isobit: fast compute with the same bits on every machine\n\n", file);
    for (int i = 0; i < ISOBIT_COUNT(commands); i++)
        fprintf(file, "  isobit %s %s\n      %s\n", commands[i]->name, commands[i]->arguments,
                commands[i]->summary);
    fputs("  isobit --version\n\n"
          "Variables: ISOBIT_BACKEND, ISOBIT_ISA, ISOBIT_THREADS, ISOBIT_FIDELITY, ISOBIT_TRACE,\n"
          "           ISOBIT_CUDA, ISOBIT_METAL, ISOBIT_NAX\n"
          "Exit status: 0 done, 1 failed, 2 bad usage\n",
          file);
}

/* getopt returns an option's letter, or FIRST_CODE plus its index if it has none. */
enum { FIRST_CODE = 256 };

static int run_command(const command *it, int count, char **words) {
    struct option options[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_OPTIONS + 4] = "";
    isobit_append(letters, sizeof letters, "%s:h", it->ends_options_at_operand ? "+" : "");
    for (int i = 0; i < MAX_OPTIONS && it->options[i].name; i++) {
        option_spec spec = it->options[i];
        options[i + 1] = (struct option){spec.name, spec.has_value, NULL,
                                         spec.letter ? spec.letter : FIRST_CODE + i};
        if (spec.letter)
            isobit_append(letters, sizeof letters, "%c%s", spec.letter, spec.has_value ? ":" : "");
    }
    invocation call = {.command = it, .arguments = words + 1};
    for (int code; (code = getopt_long(count, words, letters, options, NULL)) != -1;) {
        if (code == 'h') {
            printf("usage: isobit %s %s\n%s\n", it->name, it->arguments, it->summary);
            return EXIT_DONE;
        }
        if (code == ':') return usage_error(it, "%s needs a value", words[optind - 1]);
        if (it->ends_options_at_operand && optarg == words[optind - 1] && strcmp(optarg, "--") == 0)
            return usage_error(it, "%s needs a value", words[optind - 2]);
        if (code == '?' && optopt > 0 && optopt < FIRST_CODE)
            return usage_error(it, "unknown option -%c", optopt);
        if (code == '?') return usage_error(it, "unknown option %s", words[optind - 1]);
        for (int i = 0; i < MAX_OPTIONS; i++)
            if (options[i + 1].val == code) call.options[i] = optarg ? optarg : "";
    }
    call.operands = words + optind;
    call.operand_count = count - optind;
    if (call.operand_count < it->min_operands) return usage_error(it, "an argument is missing");
    if (call.operand_count > it->max_operands)
        return usage_error(it, "unexpected argument '%s'", call.operands[it->max_operands]);
    return it->run(&call);
}

static int run(int count, char **words) {
    const char *name = count > 1 ? words[1] : NULL;
    if (name && strcmp(name, "--version") == 0) {
        printf("isobit %s\n", isobit_version());
        return EXIT_DONE;
    }
    if (name && (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help"))) {
        print_help(stdout);
        return EXIT_DONE;
    }
    for (int i = 0; name && i < ISOBIT_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return run_command(commands[i], count - 1, words + 1);
    if (name) usage_error(NULL, "unknown command '%s'\n", name);
    print_help(stderr);
    return EXIT_USAGE;
}

int main(int count, char **words) {
    int status = run(count, words);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fprintf(stderr, "isobit: cannot write the output: %s\n", strerror(errno));
    return EXIT_FAILED;
}
