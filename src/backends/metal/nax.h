/* Whether products go to the Neural Accelerators: a pure function, so that tests can replay any
 * Mac. */
#ifndef ISOBIT_METAL_NAX_H
#define ISOBIT_METAL_NAX_H

#include <isobit/hardware.h>
#include <isobit/settings.h>
#include <stdbool.h>

#include "runtime/system.h"

/* Sets the generation and the class letter from the architecture, as in "applegpu_g16s". */
void isobit_parse_gpu_architecture(isobit_device *device);

typedef struct nax_facts {
    isobit_switch setting;
    isobit_version_pair darwin; /* macOS 26.2 has 25.2 */
    int32_t generation;
    char class_letter;
    bool has_library, has_record;
    bool pipeline_failed, self_check_failed;
} nax_facts;

typedef enum nax_state {
    NAX_ACTIVE,
    NAX_FORCED, /* active, on a GPU that is not eligible */
    NAX_OFF_OVERRIDE,
    NAX_OFF_OS,
    NAX_OFF_NO_LIBRARY,
    NAX_OFF_PIPELINE_ERROR,
    NAX_OFF_SELF_CHECK,
    NAX_OFF_UNMEASURED,
    NAX_OFF_GENERATION
} nax_state;

nax_state isobit_decide_nax(const nax_facts *facts);

static inline bool nax_is_active(nax_state state) {
    return state == NAX_ACTIVE || state == NAX_FORCED;
}

#endif
