/* The GPU's architecture string, and the NAX decision for every Mac. */
#include <stdio.h>

#include "backends/metal/nax.h"
#include "check.h"

static bool parses_as(const char *architecture, int32_t generation, const char *class_letter) {
    isobit_device device = {.generation = 99, .class_letter = "z"};
    snprintf(device.architecture, sizeof device.architecture, "%s", architecture);
    isobit_parse_gpu_architecture(&device);
    return device.generation == generation && strcmp(device.class_letter, class_letter) == 0;
}

static void architectures_give_a_generation_and_a_class(void) {
    CHECK(parses_as("applegpu_g16s", 16, "s"));
    CHECK(parses_as("applegpu_g13", 13, ""));
    CHECK(parses_as("applegpu_g9p", 9, "p"));
    CHECK(parses_as("applegpu_g17g_b0", 17, "g"));
    CHECK(parses_as("applegpu_g17xyz", 17, ""));
    static const char *const others[] = {
        "Paravirtual", "air64_v27",   "amdgpu_gfx1030", "",
        "applegpu_g",  "applegpu_gs", "applegpu_g-17s", "applegpu_g99999999999999999999s"};
    for (int i = 0; i < ISOBIT_COUNT(others); i++) CHECK(parses_as(others[i], 0, ""));
    for (int generation = 1; generation < 120; generation++) {
        for (char letter[2] = "a"; *letter <= 'z'; ++*letter) {
            char name[32];
            snprintf(name, sizeof name, "applegpu_g%d%s", generation, letter);
            CHECK(parses_as(name, generation, letter));
        }
    }
}

static const struct {
    isobit_version_pair darwin;
    bool new_enough;
} systems[] = {
    {{0, 0}, false},  {{24, 6}, false},                  /* macOS 15.6 and later */
    {{25, 0}, false}, {{25, 1}, false}, {{25, 2}, true}, /* macOS 26.2 */
    {{25, 10}, true}, {{27, 0}, true},                   /* macOS 27 */
};

/* Each state has its own whole condition, so the order is checked too. */
static nax_state check_decision(const nax_facts *it, bool new_enough) {
    bool eligible = it->generation > 17 || (it->generation == 17 && it->class_letter != 'p');
    bool off = it->setting == ISOBIT_SWITCH_OFF, on = it->setting == ISOBIT_SWITCH_ON;
    bool compiled = !off && new_enough && it->has_library;
    bool works = compiled && !it->pipeline_failed && !it->self_check_failed;
    nax_state state = isobit_decide_nax(it);
    CHECK((state == NAX_OFF_OVERRIDE) == off);
    CHECK((state == NAX_OFF_OS) == (!off && !new_enough));
    CHECK((state == NAX_OFF_NO_LIBRARY) == (!off && new_enough && !it->has_library));
    CHECK((state == NAX_OFF_PIPELINE_ERROR) == (compiled && it->pipeline_failed));
    CHECK((state == NAX_FORCED) == (works && on && !eligible));
    CHECK((state == NAX_ACTIVE) == (works && eligible && (on || it->has_record)));
    CHECK((state == NAX_OFF_UNMEASURED) == (works && !on && eligible && !it->has_record));
    CHECK((state == NAX_OFF_GENERATION) == (works && !on && !eligible));
    return state;
}

static void the_decision_holds_for_every_combination(void) {
    static const char classes[] = {0, 'p', 'g', 's', 'c', 'd'};
    uint32_t seen = 0;
    for (int32_t generation = 0; generation <= 20; generation++)
        for (int c = 0; c < ISOBIT_COUNT(classes); c++)
            for (int os = 0; os < ISOBIT_COUNT(systems); os++)
                for (unsigned bits = 0; bits < 64; bits++) {
                    nax_facts it = {(isobit_switch)(bits >> 4),
                                    systems[os].darwin,
                                    generation,
                                    classes[c],
                                    bits & 1,
                                    bits & 2,
                                    bits & 4,
                                    bits & 8};
                    note("generation %d, class %d, system %d, bits %u", generation, c, os, bits);
                    seen |= ISOBIT_BIT(check_decision(&it, systems[os].new_enough));
                }
    CHECK(seen == ISOBIT_BIT(NAX_OFF_GENERATION + 1) - 1);
}

TEST_MAIN(TEST(architectures_give_a_generation_and_a_class),
          TEST(the_decision_holds_for_every_combination))
