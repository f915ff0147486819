/* A product on the GPU. The host copies A and B into padded panels, whatever their layout, and
 * applies alpha and beta as it copies the tiles back. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backends/metal/device.h"
#include "backends/metal/kernels.h"
#include "numerics/elements.h"
#include "runtime/float_mode.h"

enum { TILE = GPU_TILE, A = 0, B = 1, C = 2 };

#define MAX_TERMS (INT64_C(1) << 24) /* past it the envelope says nothing */
#define COPIES_A_THREAD 131072.0
#define FREE_PADDING 1048576.0 /* elements */

/* The GPU flushes subnormals, and so loses up to 2^-126 a step. Against products of at least this
 * size that is a quarter of a rounding, for which the envelope has room. */
#define LEAST_PRODUCT 0x1p-100

typedef struct layout {
    int64_t panels[2];  /* of A and of B, in one member */
    int64_t members[2]; /* one, if the batch shares the operand */
    int64_t terms;
} layout;

static layout lay_out(const isobit_product *p) {
    return (layout){{isobit_divide_up(p->m, TILE), isobit_divide_up(p->n, TILE)},
                    {p->a_strides.batch ? p->batch : 1, p->b_strides.batch ? p->batch : 1},
                    isobit_round_up(p->k, GPU_TERM_STEP)};
}

static const char *size_refusal(const isobit_product *p) {
    if (p->k > MAX_TERMS) return "more than 2^24 terms";
    layout it = lay_out(p);
    double panel = (double)it.terms * TILE, batch = (double)p->batch;
    double counts[] = {(double)it.members[A] * (double)it.panels[A] * panel,
                       (double)it.members[B] * (double)it.panels[B] * panel,
                       batch * (double)it.panels[A] * (double)it.panels[B] * TILE * TILE};
    double own = (double)p->k *
                     ((double)it.members[A] * (double)p->m + (double)it.members[B] * (double)p->n) +
                 batch * (double)p->m * (double)p->n;
    if (counts[A] + counts[B] + counts[C] > 4 * own + FREE_PADDING)
        return "too thin for tiles of 64 x 64";
    return isobit_metal_has_room(counts) ? NULL : "past the GPU's working set or largest buffer";
}

const char *isobit_metal_refuses_gemm(const isobit_request *request) {
    const int64_t *shape = request->shape;
    return size_refusal(&(isobit_product){.m = shape[0], .n = shape[1], .k = shape[2], .batch = 1});
}

/* A guess, since nothing has been timed: the copies and a launch are then a small share. */
bool isobit_metal_gemm_pays(const isobit_request *request, const isobit_conditions *conditions) {
    (void)conditions;
    const int64_t *shape = request->shape;
    return isobit_min(isobit_min(shape[0], shape[1]), shape[2]) >= 256 &&
           (double)shape[0] * (double)shape[1] * (double)shape[2] >= 0x1p30;
}

typedef struct copy_job {
    const isobit_product *p;
    layout layout;
    float *const *data;
    int operand;
    _Atomic uint32_t *least; /* the bits of the smallest magnitude but zero, less one */
} copy_job;

/* A row of A or a column of B, from term `start` of a run of `length`. */
static const isobit_loose_f32 *line_of(const isobit_product *p, int operand, int64_t line,
                                       int64_t start, int64_t length, int64_t *step) {
    const isobit_loose_f32 *a = (const void *)p->a, *b = (const void *)p->b;
    if (operand == B && p->packed_columns) {
        *step = ISOBIT_PANEL_BYTES / (int64_t)sizeof(float);
        return b + isobit_packed_offset(start, length, p->packed_first + line, p->packed_columns,
                                        *step);
    }
    *step = operand == A ? p->a_strides.column : p->b_strides.row;
    return (operand == A ? a + line * p->a_strides.row : b + line * p->b_strides.column) +
           start * *step;
}

static uint32_t least_magnitude(const float *values, int64_t count, uint32_t least) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, values + i, sizeof bits);
        bits = (bits & 0x7FFFFFFFU) - 1;
        least = bits < least ? bits : least;
    }
    return least;
}

/* A task is one run of terms in one panel. It writes in the order of the panel. */
static void copy_in(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const copy_job *it = job;
    int operand = it->operand;
    int64_t terms = it->layout.terms, runs = isobit_divide_up(terms, ISOBIT_RUN);
    int64_t panel = task / runs, start = task % runs * ISOBIT_RUN, step = 0;
    int64_t first = panel % it->layout.panels[operand] * TILE;
    isobit_product p = *it->p;
    isobit_select_member(&p, panel / it->layout.panels[operand]);
    int64_t lines = isobit_min(TILE, (operand == A ? p.m : p.n) - first);
    int64_t length = isobit_min(ISOBIT_RUN, p.k - start);
    int64_t padded = isobit_min(ISOBIT_RUN, terms - start);
    const isobit_loose_f32 *from[TILE];
    for (int64_t i = 0; i < lines; i++)
        from[i] = line_of(&p, operand, first + i, start, length, &step);

    float *to = it->data[operand] + panel * TILE * terms + start * (operand == A ? 1 : TILE);
    uint32_t least = UINT32_MAX;
    for (int64_t i = 0; operand == A && i < TILE; i++, to += terms) {
        int64_t given = i < lines ? length : 0;
        for (int64_t l = 0; l < given; l++) to[l] = from[i][l * step];
        memset(to + given, 0, (size_t)(padded - given) * sizeof *to);
        least = least_magnitude(to, given, least);
    }
    for (int64_t l = 0; operand == B && l < padded; l++, to += TILE) {
        int64_t given = l < length ? lines : 0;
        for (int64_t j = 0; j < given; j++) to[j] = from[j][l * step];
        memset(to + given, 0, (size_t)(TILE - given) * sizeof *to);
        least = least_magnitude(to, given, least);
    }
    for (uint32_t seen = atomic_load(it->least); least < seen;)
        if (atomic_compare_exchange_weak(it->least, &seen, least)) break;
}

static void copy_out(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const copy_job *it = job;
    int64_t rows = it->layout.panels[A], columns = it->layout.panels[B];
    isobit_product p = *it->p;
    isobit_select_member(&p, task / columns / rows);
    isobit_select_block(&p, task / columns % rows * TILE, TILE, task % columns * TILE, TILE);
    float alpha = (float)p.alpha, beta = (float)p.beta;
    for (int64_t i = 0; i < p.m; i++) {
        const float *totals = it->data[C] + (task * TILE + i) * TILE;
        isobit_loose_f32 *row = (isobit_loose_f32 *)p.c + i * p.c_strides.row;
        int64_t end = isobit_min(p.n, i + p.high + 1);
        for (int64_t j = isobit_max(0, i + p.low); j < end; j++) {
            isobit_loose_f32 *c = row + j * p.c_strides.column;
            float value = beta == 0 ? alpha * totals[j] : fmaf(alpha, totals[j], beta * *c);
            *c = isnan(value) ? ISOBIT_NAN_F32 : value;
        }
    }
}

/* Gives each operand's smallest magnitude but zero, or infinity. */
static isobit_status copy_operands(copy_job copy, const metal_job *job, isobit_context *context,
                                   double least[2]) {
    isobit_status status = ISOBIT_OK;
    for (int operand = A; operand <= B && !status; operand++) {
        _Atomic uint32_t found = 0x7F800000U - 1;
        copy.operand = operand, copy.least = &found;
        int64_t tasks = copy.layout.members[operand] * copy.layout.panels[operand] *
                        isobit_divide_up(copy.layout.terms, ISOBIT_RUN);
        status = isobit_run_tasks(
            context, copy_in, &copy, tasks,
            isobit_useful_threads(context, (double)job->counts[operand], COPIES_A_THREAD), 0);
        uint32_t bits = found + 1;
        least[operand] = load_real(ISOBIT_F32, memcpy(&(float){0}, &bits, sizeof bits), 0);
    }
    return status;
}

static isobit_status run(metal_job *job, const copy_job *copy, isobit_context *context) {
    const layout *it = &copy->layout;
    int64_t tiles = job->counts[C] / (TILE * TILE), tile_work = it->terms * TILE * TILE;
    context->total_work = (double)tiles * (double)tile_work;
    double least[2] = {0, 0};
    isobit_status status = copy_operands(*copy, job, context, least);
    if (status) return status;
    if (fmin(least[A], least[B]) < FLT_MIN || least[A] * least[B] < LEAST_PRODUCT) {
        context->refusal = "its values are so small that the GPU would flush some to zero";
        return ISOBIT_ERROR_BACKEND;
    }
    metal_gemm_arguments arguments = {.rows = (unsigned)it->panels[A],
                                      .columns = (unsigned)it->panels[B],
                                      .terms = (unsigned)it->terms,
                                      .a_step = it->members[A] > 1 ? (unsigned)it->panels[A] : 0,
                                      .b_step = it->members[B] > 1 ? (unsigned)it->panels[B] : 0};
    status = isobit_metal_run_job(job, &arguments, sizeof arguments, tiles, tile_work, context);
    if (status) return status;
    return isobit_run_tasks(context, copy_out, copy, tiles,
                            isobit_useful_threads(context, (double)job->counts[C], COPIES_A_THREAD),
                            0);
}

isobit_status isobit_metal_multiply(metal_job *job, const isobit_product *p,
                                    isobit_context *context) {
    if (p->batch == 0 || p->k == 0)
        return ISOBIT_SCALAR_VARIANT(isobit_reference_gemm, p->precision)(p, context);
    const char *refusal = size_refusal(p);
    if (refusal) {
        context->refusal = refusal;
        return ISOBIT_ERROR_BACKEND;
    }
    layout it = lay_out(p);
    for (int operand = A; operand <= B; operand++)
        job->counts[operand] = it.members[operand] * it.panels[operand] * TILE * it.terms;
    job->counts[C] = p->batch * it.panels[A] * it.panels[B] * TILE * TILE;
    isobit_status status = isobit_metal_start_job(job);
    if (!status) status = run(job, &(copy_job){p, it, job->data, A, NULL}, context);
    isobit_metal_end_job(job);
    return status;
}

enum { CHECK_SIDE = TILE + 3, CHECK_TERMS = 30 };

/* Whole numbers, whose sums are exact in any order. Each product has one factor of 19 bits, so a
 * unit that drops bits of either operand fails. */
static int32_t sample(int operand, int line, int term) {
    int32_t mixed = (line * 7919 + term * 104729 + operand * 31) % 524287;
    return term % 2 == operand ? mixed - 200000 : mixed % 3 - 1;
}

bool isobit_metal_check_product(objc_id pipeline, char *problem, size_t capacity) {
    float inputs[2][CHECK_SIDE][CHECK_TERMS], c[CHECK_SIDE][CHECK_SIDE] = {{0}};
    for (int operand = A; operand <= B; operand++)
        for (int line = 0; line < CHECK_SIDE; line++)
            for (int term = 0; term < CHECK_TERMS; term++)
                inputs[operand][line][term] = (float)sample(operand, line, term);
    isobit_product p = {.m = CHECK_SIDE,
                        .n = CHECK_SIDE,
                        .k = CHECK_TERMS,
                        .batch = 1,
                        .precision = ISOBIT_F32,
                        .alpha = 1,
                        .a = (const char *)inputs[A],
                        .b = (const char *)inputs[B],
                        .c = (char *)c,
                        .a_strides = {CHECK_TERMS, 1, 0},
                        .b_strides = {1, CHECK_TERMS, 0},
                        .c_strides = {CHECK_SIDE, 1, 0},
                        .low = -ISOBIT_UNBOUNDED,
                        .high = ISOBIT_UNBOUNDED};
    metal_job job = {.pipeline = pipeline};
    isobit_context context = {.conditions = &isobit_this_thread()->conditions};
    isobit_float_mode mode = isobit_enter_float_mode();
    isobit_status status = isobit_metal_multiply(&job, &p, &context);
    isobit_leave_float_mode(mode);
    bool right = status == ISOBIT_OK;
    for (int i = 0; i < CHECK_SIDE * CHECK_SIDE && right; i++) {
        int32_t expected = 0;
        for (int term = 0; term < CHECK_TERMS; term++)
            expected += sample(A, i / CHECK_SIDE, term) * sample(B, i % CHECK_SIDE, term);
        right = c[i / CHECK_SIDE][i % CHECK_SIDE] == (float)expected;
    }
    if (!right)
        isobit_append(problem, capacity, "%s",
                      *job.failure ? job.failure
                      : status     ? "no memory for a known product"
                                   : "a wrong answer to a known product");
    return right;
}
