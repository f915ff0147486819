/* Questions about backends. Every backend answers on every platform, compiled in or not. */
#ifndef ISOBIT_BACKENDS_H
#define ISOBIT_BACKENDS_H

#include <isobit/core.h>

typedef enum isobit_dispatch {
    ISOBIT_DISPATCH_OFFERED = 1,   /* per call */
    ISOBIT_DISPATCH_ELECTED = 2,   /* when a plan is compiled */
    ISOBIT_DISPATCH_TRANSLATED = 3 /* emitted for another runtime */
} isobit_dispatch;

typedef enum isobit_evidence {
    ISOBIT_EVIDENCE_COMPILED = 1,
    ISOBIT_EVIDENCE_EMULATED = 2,
    ISOBIT_EVIDENCE_HARDWARE = 3, /* verified and timed on the real thing */
    ISOBIT_EVIDENCE_UNTIMED = 4   /* verified on the real thing, but not timed */
} isobit_evidence;

typedef enum isobit_gate {
    ISOBIT_GATE_NOT_COMPILED = 1,
    ISOBIT_GATE_PLATFORM = 2,
    ISOBIT_GATE_OVERRIDE = 3,
    ISOBIT_GATE_LIBRARY = 4,
    ISOBIT_GATE_DEVICE = 5,
    ISOBIT_GATE_UNMEASURED = 6,
    ISOBIT_GATE_SELF_CHECK = 7,
    ISOBIT_GATE_POISONED = 8,
    ISOBIT_GATE_FORKED = 9
} isobit_gate;

/* What the source and the build say. Reading it probes nothing and sets nothing up. */
typedef struct isobit_manifest {
    size_t struct_size;
    const char *summary;
    const char *claim; /* what the evidence shows, and where it ends */
    isobit_dispatch dispatch;
    int32_t compiled;
    const char *needs;        /* what its gates ask of a machine */
    const char *verification; /* the command that verifies it there */
    const char *fallback;     /* the backend that comes next when it declines, or NULL */
} isobit_manifest;

ISOBIT_API isobit_status isobit_backend_manifest(isobit_backend backend, isobit_manifest *manifest);

/* The best fidelity at which a backend implements a formula. Both are zero where it is absent. */
typedef struct isobit_coverage {
    size_t struct_size;
    isobit_fidelity fidelity;
    uint32_t precisions; /* bit i: isobit_precision i */
} isobit_coverage;

ISOBIT_API isobit_status isobit_backend_coverage(isobit_backend backend, isobit_formula formula,
                                                 isobit_coverage *coverage);

/* 1 if the backend's source implements the formula in this precision, else 0. */
ISOBIT_API int32_t isobit_backend_serves(isobit_backend backend, isobit_formula formula,
                                         isobit_precision precision);

typedef struct isobit_readiness {
    size_t struct_size;
    uint64_t gates;   /* bit i: isobit_gate i failed. Zero means ready. */
    char detail[512]; /* why, or what was found */
} isobit_readiness;

/* The backend's status on this machine, under this thread's settings. Runs its set-up once. */
ISOBIT_API isobit_status isobit_backend_status(isobit_backend backend, isobit_readiness *readiness);

/* One kernel: a formula on one backend and instruction set. */
typedef struct isobit_path {
    size_t struct_size;
    isobit_backend backend;
    isobit_formula formula;
    isobit_isa isa;
    isobit_fidelity fidelity;
    isobit_evidence evidence;
    uint32_t precisions; /* bit i: isobit_precision i */
} isobit_path;

ISOBIT_API int32_t isobit_path_count(void);
ISOBIT_API isobit_status isobit_get_path(int32_t index, isobit_path *path);

/* The backend at `position` (from 0) in a formula's offer chain, or 0 past its end. */
ISOBIT_API isobit_backend isobit_chain(isobit_formula formula, int32_t position);

typedef enum isobit_verdict {
    ISOBIT_VERDICT_TAKES = 1,
    ISOBIT_VERDICT_DECLINES = 2,
    ISOBIT_VERDICT_NOT_REACHED = 3 /* could take the call, but an earlier backend does */
} isobit_verdict;

typedef struct isobit_offer {
    size_t struct_size;
    isobit_backend backend;
    isobit_verdict verdict;
    isobit_isa isa; /* with `fidelity`, the kernel that would run; zero if it declines */
    isobit_fidelity fidelity;
    char reason[640];
} isobit_offer;

/* How the backend at `position` in the chain would answer a call from this thread. Nothing is
 * computed. `shape` holds the formula's sizes, such as m, n and k for GEMM. The error for a
 * wrong `shape_count` names them. */
ISOBIT_API isobit_status isobit_explain(isobit_formula formula, isobit_precision precision,
                                        const int64_t *shape, int32_t shape_count, int32_t position,
                                        isobit_offer *offer);

#endif
