/* What the subcommands that write bars share. */
#ifndef ISOBIT_CLI_BARS_H
#define ISOBIT_CLI_BARS_H

#include <stdio.h>

#include "cli/command.h"

/* Whether a word is the start of a name, in any letter case. */
bool means(const char *word, const char *name);

/* Leaves `value` alone if there is no word. */
bool parse_integer(const char *word, int64_t low, int64_t high, int64_t *value);

/* Between these, a terminal is shown the progress of this thread's calls. */
void begin_progress(bool *shown);
void end_progress(bool shown);

/* The cells dim,birth,death of a row, with the digits that give the bits back. */
void print_bar(FILE *file, int32_t dim, isobit_precision precision, const void *intervals,
               int64_t bar);

#endif
