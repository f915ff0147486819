/* Maxwell's equations on a Yee grid, in 2-D (TM: Ez, Hx, Hy; or TE: Ex, Ey, Hz) and 3-D, with
 * exact first and second derivatives.
 *
 * Units are SI. Arrays are in C order with no gaps, and hold the problem's precision unless their
 * type says otherwise. "Cells" stands for the model's shape. Outputs must not overlap inputs.
 * docs/wave-formula.md defines every result.
 *
 * Any array may be on a GPU (see cuda.h), but for the lists snapshot_samples, snapshot_fields and
 * field_snapshots, and the samples of isobit_wave_ricker. */
#ifndef ISOBIT_WAVE_H
#define ISOBIT_WAVE_H

#include <isobit/core.h>

/* As `substeps`: the fewest that are stable. */
#define ISOBIT_WAVE_FEWEST_SUBSTEPS (-1)

typedef enum isobit_wave_field {
    ISOBIT_WAVE_FIELD_EX = 1,
    ISOBIT_WAVE_FIELD_EY = 2,
    ISOBIT_WAVE_FIELD_EZ = 3,
    ISOBIT_WAVE_FIELD_HX = 4,
    ISOBIT_WAVE_FIELD_HY = 5,
    ISOBIT_WAVE_FIELD_HZ = 6
} isobit_wave_field;

/* The CPML on one side of the model, which ends in a conducting wall. With `kappa` zero, the
 * three coefficients are derived from the materials on that side. */
typedef struct isobit_wave_layer {
    int64_t width; /* in cells; 0 leaves the bare wall */
    double sigma;  /* S/m, at the wall */
    double kappa;  /* at the wall; at least 1 */
    double alpha;  /* S/m, next to the model */
} isobit_wave_layer;

typedef struct isobit_wave_problem {
    size_t struct_size;
    isobit_precision precision;
    int32_t axes;    /* 2 for maxwell_tm, 3 for maxwell_3d */
    int32_t order;   /* of the stencil: 2, 4, 6 or 8 */
    int32_t average; /* 3-D and TE: if set, an E component takes the mean of the nodes at its two
                        ends */
    int64_t shape[3];
    double spacing[3];
    double dt;                   /* between the samples of currents and traces */
    int64_t substeps;            /* steps to a sample; 0 means 1 */
    isobit_wave_layer layers[6]; /* low x, high x, low y, high y, low z, high z */

    const void *eps_r;          /* [cells]; with poles, the value at high frequencies */
    const void *sigma;          /* [cells], or NULL for 0 */
    const void *mu_r;           /* [cells], or NULL for 1 */
    const void *conductors;     /* [cells] of bytes, non-zero in a perfect conductor; or NULL */
    int64_t poles;              /* each adds strength / (1 + j w time) to eps_r */
    const double *pole_times;   /* [poles] */
    const void *pole_strengths; /* [poles][cells] */

    int64_t shots, sources, receivers, nt;
    const int64_t *source_points;             /* [shots][sources][axes] */
    const isobit_wave_field *source_fields;   /* [shots][sources]; NULL for Ez */
    const int64_t *receiver_points;           /* [shots][receivers][axes] */
    const isobit_wave_field *receiver_fields; /* [shots][receivers], likewise */
    const void *currents; /* [shots][sources][nt]: amperes, or volts on H or behind a resistance */

    int32_t te; /* 2-D: if set, the TE mode */
    /* If set, each array of the materials has a value for each component, in the order x, y, z:
     * its [cells] become [components][cells]. mu_r and sigma_m have H's, and the others E's. */
    int32_t per_component;
    /* If set, the layers take the model's outermost cells, and the walls stand at its first node
     * and one cell past its last. Their profile and the largest step are then gprMax's. */
    int64_t layers_inside;
    const void *sigma_m;              /* [cells] of magnetic loss in ohms a metre, or NULL for 0 */
    const double *source_resistances; /* [shots][sources] in ohms, with 0 for none; or NULL */
} isobit_wave_problem;

typedef struct isobit_wave_details {
    size_t struct_size;
    int64_t substeps;            /* copy these two into later problems to hold them fixed */
    isobit_wave_layer layers[6]; /* with their coefficients */
    double max_step;             /* the largest stable dt / substeps */
    double cells_per_wavelength; /* slowest material, currents' RMS frequency; may be infinite */
    double advised_cells;        /* below this many, the stencil's dispersion spoils the traces */
    int64_t state_bytes;
    /* The share of a wave at that frequency that comes back from the worst layer, counting only
     * layers that would absorb shorter waves much better. */
    double layer_echo;
    int64_t buried_source; /* the first in a conductor, as shot * sources + source; or -1 */
} isobit_wave_details;

/* Checks a problem as a run would, and says what the run would derive from it. */
ISOBIT_API isobit_status isobit_wave_describe(const isobit_wave_problem *problem,
                                              isobit_wave_details *details);

typedef struct isobit_wave_forward_args {
    size_t struct_size;
    void *traces;        /* [shots][receivers][stop - start] */
    int64_t start, stop; /* the samples to run; a `stop` of 0 means nt */

    int64_t snapshot_count, snapshot_field_count;
    const int64_t *snapshot_samples; /* increasing, from start to stop - 1 */
    const isobit_wave_field *snapshot_fields;
    void *snapshots; /* [shots][snapshot_count][snapshot_field_count][cells] */

    /* A state may be saved, and opens on any machine. These two may be the same memory: on the
     * host the call then takes room for a copy, so that a cancelled call leaves the state whole. */
    const void *initial_state; /* NULL starts from rest */
    void *final_state;         /* optional */
    int64_t state_bytes;       /* of each */

    /* If set, in place of `snapshots`: an array [shots][snapshot_count][cells] for each field. */
    void *const *field_snapshots;
} isobit_wave_forward_args;

ISOBIT_API isobit_status isobit_wave_forward(const isobit_wave_problem *problem,
                                             const isobit_wave_forward_args *args);

/* Where the backward pass finds the forward field. The gradient has the same bits with each. */
typedef enum isobit_wave_storage {
    ISOBIT_WAVE_STORAGE_AUTO = 1, /* the first of the next three that fits the budget */
    ISOBIT_WAVE_STORAGE_MEMORY = 2,
    ISOBIT_WAVE_STORAGE_CHECKPOINTS = 3,
    ISOBIT_WAVE_STORAGE_DISK = 4
} isobit_wave_storage;

/* With no budget, auto stays within half the machine's memory, and prefers checkpoints to more than
 * 256 MiB. */
typedef struct isobit_wave_keeping {
    size_t struct_size;
    isobit_wave_storage storage; /* 0 means auto */
    int32_t bf16;                /* if set, the kept field is rounded to bfloat16 */
    int64_t budget_bytes;        /* 0 for none */
    const char *folder;          /* for the disk; NULL means TMPDIR, or else /tmp */
    int64_t on_host; /* if set, a GPU keeps the field on the host even when it has room itself */
    int32_t by_mu_r; /* if set, H is kept too, and the backward pass can give that gradient */
    int32_t by_pole_strengths; /* likewise, but nothing more is kept */
} isobit_wave_keeping;

/* The memory that the library will allocate under the calling thread's settings. */
typedef struct isobit_wave_needs {
    size_t struct_size;
    isobit_wave_storage storage; /* what auto comes to */
    int32_t fits;                /* whether gradient_bytes is within the budget */
    int64_t forward_bytes, born_bytes;
    int64_t gradient_bytes; /* a linearization, and a backward pass on it */
    int64_t disk_bytes;
    int64_t gpu_bytes; /* that a linearization holds on a GPU; 0 in an estimate */
} isobit_wave_needs;

/* Reads no array, and of the pointers only asks which materials are set; so `substeps` must be a
 * count. `keeping` may be NULL, here and below. */
ISOBIT_API isobit_status isobit_wave_estimate(const isobit_wave_problem *problem,
                                              const isobit_wave_keeping *keeping,
                                              isobit_wave_needs *needs);

/* A forward run with what the backward pass needs of it. It refers to none of the problem's arrays
 * and is immutable, so threads may share it. Its file, if any, has no name, and goes with it.
 * If its field is on a GPU that a backward pass cannot use, that pass computes the field again. */
typedef struct isobit_wave_linearization isobit_wave_linearization;

/* Writes the traces of isobit_wave_forward, [shots][receivers][nt]. `used` is optional. */
ISOBIT_API isobit_status isobit_wave_linearize(const isobit_wave_problem *problem,
                                               const isobit_wave_keeping *keeping, void *traces,
                                               isobit_wave_needs *used,
                                               isobit_wave_linearization **linearization);
ISOBIT_API void isobit_wave_linearization_free(isobit_wave_linearization *linearization);

/* The gradients of sum(weights * traces), with the layers and the substeps held fixed. Each has the
 * shape of what it is named after, and may be NULL. */
ISOBIT_API isobit_status isobit_wave_backward(const isobit_wave_linearization *linearization,
                                              const void *weights, void *eps_r, void *sigma,
                                              void *currents);

/* The traces' derivative along a change of the three arrays, of which NULL means none. */
ISOBIT_API isobit_status isobit_wave_born(const isobit_wave_problem *problem, const void *eps_r,
                                          const void *sigma, const void *currents, void *traces);

/* Changes of a problem's arrays, or gradients by them. Each has the shape of what it is named
 * after, and may be NULL. */
typedef struct isobit_wave_parameters {
    size_t struct_size;
    void *eps_r, *sigma, *currents, *mu_r, *pole_strengths;
} isobit_wave_parameters;

/* isobit_wave_backward and isobit_wave_born, by all five arrays. */
ISOBIT_API isobit_status isobit_wave_vjp(const isobit_wave_linearization *linearization,
                                         const void *weights,
                                         const isobit_wave_parameters *gradients);
ISOBIT_API isobit_status isobit_wave_jvp(const isobit_wave_problem *problem,
                                         const isobit_wave_parameters *changes, void *traces);

/* The Hessian of sum(weights * traces), times the changes. With the residual as the weights, this
 * is what a least-squares misfit's Hessian has beyond Gauss-Newton's vjp(jvp(changes)). */
ISOBIT_API isobit_status isobit_wave_hvp(const isobit_wave_problem *problem, const void *weights,
                                         const isobit_wave_parameters *changes,
                                         const isobit_wave_parameters *products);

/* Sample n is (1 - 2a) exp(-a), with a = (pi frequency (n dt - delay))^2. A delay of
 * sqrt(2) / frequency starts it from rest. */
ISOBIT_API isobit_status isobit_wave_ricker(double frequency, double delay, double dt, int64_t nt,
                                            double *samples);

#endif
