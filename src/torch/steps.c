#include "torch/steps.h"

#include <isobit/layer.h>
#include <isobit/settings.h>
#include <stdbool.h>
#include <string.h>

#include "torch/libtorch.h"

libtorch torch;

/* Those of the package's own library, which the steps call. Under another installation's `isobit
 * exec`, the loader would bind these names to that one's. */
typedef struct own_functions {
    isobit_status (*get_settings)(isobit_settings *settings);
    isobit_status (*get_overrides)(isobit_settings *overrides);
    isobit_status (*set_overrides)(const isobit_settings *overrides);
    isobit_status (*borrow_team)(isobit_team_fn team);
} own_functions;

static own_functions own;

ISOBIT_API void isobit_torch_bind(const libtorch *pytorchs, const own_functions *ours);
void isobit_torch_bind(const libtorch *pytorchs, const own_functions *ours) {
    torch = *pytorchs, own = *ours;
}

/* A step of a plan: `torch.randint(high, (count,))` from the default generator, as int64. */
ISOBIT_API isobit_status isobit_torch_draw(int64_t *numbers, int64_t count, int64_t high,
                                           int64_t type);
isobit_status isobit_torch_draw(int64_t *numbers, int64_t count, int64_t high, int64_t type) {
    void **tensor = NULL;
    char *data = NULL;
    if (torch.cpu_randint(high, &count, 1, &(int32_t){(int32_t)type}, NULL, NULL, 0, NULL, &tensor))
        return ISOBIT_ERROR_MEMORY;
    torch.get_data_ptr(tensor, &data);
    memcpy(numbers, data, (size_t)count * sizeof *numbers);
    torch.delete_tensor_object(tensor);
    return ISOBIT_OK;
}

typedef struct team_work {
    isobit_member_fn member;
    void *work;
} team_work;

static void run_members(int64_t begin, int64_t end, void *given) {
    const team_work *it = given;
    for (int64_t index = begin; index < end; index++) it->member(index, it->work);
}

static void pytorchs_team(int64_t count, isobit_member_fn member, void *work) {
    torch.parallel_for(0, count, 1, run_members, &(team_work){member, work});
}

static isobit_status run_steps(const step *it, int64_t count, int64_t *sources) {
    int64_t words[MOST_STEP_WORDS];
    sources[0] = (int64_t)(intptr_t)words;
    isobit_status status = ISOBIT_OK;
    for (; count > 0 && !status; count--) {
        memcpy(words, it->words, (size_t)it->word_count * sizeof *words);
        const int64_t *patch = it->words + it->word_count;
        for (int64_t i = 0; i < it->patch_count; i++, patch += 2)
            words[patch[0]] += sources[patch[1]];
        status = it->function(words[0], words[1], words[2], words[3], words[4]);
        it = (const step *)patch;
    }
    sources[0] = 0;
    return status;
}

isobit_status isobit_torch_run(const step *first, int64_t count, int64_t *sources) {
    uint32_t threads = 1;
    isobit_settings settings = {.struct_size = sizeof settings}, before = settings;
    torch.get_num_threads(&threads);
    own.get_settings(&settings);
    bool narrows = threads < settings.threads;
    if (narrows) {
        own.get_overrides(&before);
        settings = before, settings.threads = threads;
        own.set_overrides(&settings);
    }
    own.borrow_team(pytorchs_team);
    isobit_status status = run_steps(first, count, sources);
    own.borrow_team(NULL);
    if (narrows) own.set_overrides(&before);
    return status;
}
