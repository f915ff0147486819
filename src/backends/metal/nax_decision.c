#include <stdlib.h>
#include <string.h>

#include "backends/metal/nax.h"

#define PREFIX "applegpu_g"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

void isobit_parse_gpu_architecture(isobit_device *device) {
    device->generation = 0;
    memset(device->class_letter, 0, sizeof device->class_letter);
    if (strncmp(device->architecture, PREFIX, strlen(PREFIX)) != 0) return;
    const char *number = device->architecture + strlen(PREFIX);
    size_t digits = strspn(number, "0123456789");
    if (digits < 1 || digits > 3) return;
    device->generation = (int32_t)strtol(number, NULL, 10);
    if (strspn(number + digits, LETTERS) == 1) device->class_letter[0] = number[digits];
}

nax_state isobit_decide_nax(const nax_facts *facts) {
    bool eligible = facts->generation >= (facts->class_letter == 'p' ? 18 : 17);
    if (facts->setting == ISOBIT_SWITCH_OFF) return NAX_OFF_OVERRIDE;
    if (facts->darwin.major < 25 || (facts->darwin.major == 25 && facts->darwin.minor < 2))
        return NAX_OFF_OS;
    if (!facts->has_library) return NAX_OFF_NO_LIBRARY;
    if (facts->pipeline_failed) return NAX_OFF_PIPELINE_ERROR;
    if (facts->self_check_failed) return NAX_OFF_SELF_CHECK;
    if (facts->setting == ISOBIT_SWITCH_ON) return eligible ? NAX_ACTIVE : NAX_FORCED;
    if (!eligible) return NAX_OFF_GENERATION;
    return facts->has_record ? NAX_ACTIVE : NAX_OFF_UNMEASURED;
}
