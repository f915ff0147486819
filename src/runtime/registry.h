/* The one list of formulas, backends and kernels. Coverage, chains, verify, bench and the docs'
 * table all derive from it. */
#ifndef ISOBIT_RUNTIME_REGISTRY_H
#define ISOBIT_RUNTIME_REGISTRY_H

#include <isobit/backends.h>

#include "numerics/types.h"
#include "runtime/context.h"
#include "runtime/error.h"

#define ISOBIT_MAX_SHAPE 8

typedef struct isobit_formula_entry {
    const char *name;
    const char *shape_names; /* for messages, such as "M N K" */
    int32_t shape_count;
    isobit_form form;
} isobit_formula_entry;

/* What the runtime knows of a call. */
typedef struct isobit_request {
    isobit_formula formula;
    isobit_precision precision;
    const int64_t *shape;
    isobit_place place;
} isobit_request;

/* `call` is the family's own checked description. The float mode is already set. A kernel may
 * still decline, with its outputs untouched: by ISOBIT_ERROR_MEMORY, or by ISOBIT_ERROR_BACKEND
 * and a reason in the context. Any other failure ends the call, and the family says why. */
typedef isobit_status isobit_kernel_fn(const void *call, isobit_context *context);

/* Gates that some of a backend's kernels have beyond the backend's. They take the place of the test
 * of the CPU, so such a kernel's `isa` only names its path, and its record. */
typedef struct isobit_kernel_gates {
    size_t setting; /* the offset in isobit_settings of the switch that `check` is given */
    /* Asked once the backend's set-up has passed. Returns the set of failed gates; `detail`, which
     * may be NULL, gets a lasting description. */
    uint32_t (*check)(isobit_switch setting, const char **detail);
} isobit_kernel_gates;

typedef struct isobit_kernel {
    isobit_formula formula;
    uint32_t precisions;
    isobit_isa isa;
    isobit_fidelity fidelity;
    isobit_evidence evidence;
    isobit_kernel_fn *const *run; /* by type; each is NULL where the build leaves it out */
    /* Optional, after set-up: why not this size; or "self-check: " and why not this kernel. */
    const char *(*refuses)(const isobit_request *it);
    /* Optional: whether host data is worth copying to the device. Not asked of a named backend. */
    bool (*pays)(const isobit_request *it, const isobit_conditions *conditions);
    const isobit_kernel_gates *gates; /* or NULL */
} isobit_kernel;

/* What a backend that runs on a GPU adds to its entry. */
typedef struct isobit_gpu_entry {
    const char *variable; /* of its switch */
    size_t setting;       /* the switch's offset in isobit_settings */
    bool reads_buffers;   /* whether it takes arrays in an isobit_buffer */
    /* One line that tells this device and this build of the kernels from any other, for a record.
     * Asked only of a backend whose set-up passed. */
    const char *(*identity)(void);
    /* Optional: fills in a zeroed device, or gives false past the last. It opens the driver. */
    bool (*describe)(int32_t index, isobit_device *device);
    /* If it reads buffers: an operation on the context's device, asked only of a backend that is
     * ready; and the freeing of a buffer that it allocated. */
    isobit_status (*operate)(isobit_buffer_operation operation, isobit_context *context);
    void (*release)(const isobit_buffer *buffer);
} isobit_gpu_entry;

typedef struct isobit_backend_entry {
    isobit_backend id;
    const char *name, *summary, *claim, *needs; /* as in isobit_manifest */
    const char *verification;                   /* NULL for `isobit verify` */
    isobit_dispatch dispatch;
    bool compiled;
    bool reads_strides; /* whether it takes a call whose place is `strided` */
    const char *system; /* the only one that it runs on, as the profile names it; or NULL */
    const isobit_gpu_entry *gpu; /* or NULL */
    /* What graph/backend.h asks of an elected or a translated backend. NULL if it is left out. */
    const struct isobit_elector *elector;
    const struct isobit_translator *translator;
    const isobit_kernel *kernels; /* for each formula, the preferred kernel first */
    int kernel_count;
    /* Optional, for gates beyond the build and the instruction set: runs the set-up once, and
     * returns the set of failed gates with a lasting description. */
    uint32_t (*set_up)(const char **detail);
} isobit_backend_entry;

/* backends/registry.c defines these three, which are all that the runtime knows of the layers
 * below it. Formulas are indexed by their members, from 1. */
extern const isobit_formula_entry isobit_formulas[];
extern const int32_t isobit_formula_count;
/* In the order in which they are offered a call; NULL ends the list. */
extern const isobit_backend_entry *const isobit_backends[];

/* For the layers below the runtime: an item of isobit_backends, or the NULL that ends it. */
const isobit_backend_entry *isobit_backend_at(int32_t position);

/* NULL for an unknown member. */
const isobit_backend_entry *isobit_find_backend(isobit_backend backend);
const isobit_formula_entry *isobit_find_formula(isobit_formula formula);

#endif
