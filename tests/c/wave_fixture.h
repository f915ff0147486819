/* Random Maxwell problems. */
#ifndef ISOBIT_TESTS_WAVE_FIXTURE_H
#define ISOBIT_TESTS_WAVE_FIXTURE_H

#include "check.h"
#include "wave/grid.h"

enum { MAX_POINTS = 64 };

typedef struct sample {
    isobit_wave_problem problem;
    int64_t points[MAX_POINTS * 3], cells;
    isobit_wave_field fields[MAX_POINTS];
    const void *weights;
    int32_t bf16;
} sample;

bool one_in(int64_t count);

/* A problem that any backend takes, of at most `room` cells, with its arrays in the arena. */
void choose_sample(sample *it, wave_arena *arena, int64_t room);

/* The same, with some of the features that only the CPU has. `cells` then counts three components.
 */
void choose_rich_sample(sample *it, wave_arena *arena, int64_t room);

#endif
