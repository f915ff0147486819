/* Takes a call's elements through a backend's kernels: in pieces for threads, and those in blocks.
 */
#include "numerics/elements.h"
#include "rounded/call.h"

enum { PIECE = 4096, ELEMENT_WORK = 64 };
enum { FEWEST_FOR_VECTORS = 10 }; /* elements that pay for the copies which fill a grain */

typedef struct job {
    const isobit_rounded_kernels *kernels;
    const isobit_rounded_call *call;
    int64_t piece;
} job;

static char *element_at(const isobit_strided *operand, int64_t index) {
    return operand->data + isobit_offset_of(&operand->layout, index);
}

static isobit_addresses addresses_at(const isobit_rounded_call *call, int64_t index) {
    return (isobit_addresses){element_at(&call->operands[MAP_X], index),
                              element_at(&call->operands[call->operand_count - 1], index),
                              element_at(&call->operands[MAP_Y], index)};
}

static void one_by_one(const job *it, int64_t begin, int64_t end, uint32_t *exceptions) {
    const isobit_scalars *scalars = it->kernels->scalars;
    isobit_rounded_function function = it->call->function;
    isobit_precision type = it->call->operands[MAP_Y].type;
    for (int64_t i = begin; i < end; i++) {
        isobit_addresses at = addresses_at(it->call, i);
        if (isobit_type_of(type)->is_complex) {
            isobit_complex_function(scalars, function, type, at.a, at.b, at.y, exceptions);
            continue;
        }
        double first = load_real(type, at.a, 0), second = load_real(type, at.b, 0);
        store_real(type, at.y, 0,
                   type == ISOBIT_F64
                       ? scalars->f64[function](first, second, exceptions)
                       : scalars->f32[function]((float)first, (float)second, exceptions));
    }
}

/* Where these elements lie, if that is side by side; or NULL. */
static char *contiguous(const isobit_strided *operand, int64_t first, int64_t count) {
    isobit_axis row = operand->layout.axes[operand->layout.rank - 1];
    if (row.step != isobit_element_size(operand->type)) return NULL;
    bool fits = operand->layout.rank == 1 || first % row.length + count <= row.length;
    return fits ? element_at(operand, first) : NULL;
}

/* Fills a grain with the last element, which so raises nothing new. */
static void pad(isobit_precision type, void *elements, int64_t count, int64_t padded) {
    double last = load_real(type, elements, count - 1);
    for (int64_t i = count; i < padded; i++) store_real(type, elements, i, last);
}

/* The next two give where they stopped, which is a few elements from the end. */
static int64_t by_real_blocks(const job *it, int64_t begin, int64_t end, uint32_t *exceptions) {
    _Alignas(ISOBIT_CACHE_LINE) double copies[MAP_ARRAYS][ROUNDED_BLOCK];
    const isobit_strided *operands = it->call->operands;
    isobit_precision type = operands[MAP_Y].type;
    isobit_block_fn *kernel =
        (type == ISOBIT_F64 ? it->kernels->f64 : it->kernels->f32)[it->call->function];
    isobit_transfer_fn *load = ISOBIT_SCALAR_VARIANT(isobit_load_elements, type);
    isobit_transfer_fn *store = ISOBIT_SCALAR_VARIANT(isobit_store_elements, type);
    int64_t grain = it->kernels->grain;
    for (int64_t first = begin, count = 0; end - begin >= FEWEST_FOR_VECTORS; begin += count) {
        int64_t padded = isobit_clamp((end - begin) & -grain, grain, ROUNDED_BLOCK);
        count = isobit_min(padded, end - begin);
        void *at[MAP_ARRAYS] = {NULL};
        for (int i = 0; i < it->call->operand_count; i++) {
            if (count == padded && (at[i] = contiguous(&operands[i], begin, count))) continue;
            at[i] = copies[i];
            bool is_copied = begin > first && isobit_layout_has_step(&operands[i].layout, 0);
            if (i == MAP_Y || is_copied) continue;
            load(elements_of(&operands[i], begin, count), at[i], 1);
            pad(type, at[i], count, padded);
        }
        kernel(at[MAP_X], at[MAP_SECOND], at[MAP_Y], padded, exceptions);
        if (at[MAP_Y] == copies[MAP_Y])
            store(elements_of(&operands[MAP_Y], begin, count), at[MAP_Y], 1);
    }
    return begin;
}

static int64_t by_complex_blocks(const job *it, int64_t begin, int64_t end, uint32_t *exceptions) {
    const isobit_rounded_call *call = it->call;
    if (!isobit_has_complex_block(call->function)) return begin;
    for (int64_t count = 0; end - begin >= FEWEST_FOR_VECTORS; begin += count) {
        isobit_addresses at[ROUNDED_COMPLEX_BLOCK];
        count = isobit_min(ROUNDED_COMPLEX_BLOCK, end - begin);
        for (int64_t i = 0; i < count; i++) at[i] = addresses_at(call, begin + i);
        isobit_complex_block(it->kernels, call->function, call->operands[MAP_Y].type, at, count,
                             exceptions);
    }
    return begin;
}

static void run_piece(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_rounded_call *call = it->call;
    bool is_complex = isobit_type_of(call->operands[MAP_Y].type)->is_complex;
    uint32_t exceptions = 0;
    int64_t last = isobit_min((task + 1) * it->piece, call->count);
    for (int64_t begin = task * it->piece; begin < last; begin += PIECE) {
        int64_t end = isobit_min(begin + PIECE, last), done = begin;
        if (it->kernels->grain && !call->in_order)
            done = (is_complex ? by_complex_blocks : by_real_blocks)(it, begin, end, &exceptions);
        one_by_one(it, done, end, &exceptions);
        if (!isobit_advance(worker, (end - begin) * ELEMENT_WORK)) break;
    }
    if (exceptions) *call->exceptions |= exceptions;
}

isobit_status isobit_run_rounded(const isobit_rounded_kernels *kernels, int64_t threads,
                                 const isobit_rounded_call *call, isobit_context *context) {
    context->total_work = (double)call->count * ELEMENT_WORK;
    if (call->in_order || threads == 1 || call->count < 4 * PIECE) {
        run_piece(&(job){kernels, call, call->count}, 0, &(isobit_worker){.context = context});
        return isobit_stopped(context);
    }
    /* Long pieces keep threads out of each other's pages. */
    job it = {kernels, call, PIECE * isobit_clamp(call->count / (8 * threads * PIECE), 1, 128)};
    return isobit_run_tasks(context, run_piece, &it, isobit_divide_up(call->count, it.piece),
                            isobit_min(threads, call->count / (2 * PIECE)), 0);
}

static const isobit_rounded_kernels reference = {.scalars = &isobit_scalars_scalar_f64};
ISOBIT_ALL_TYPES(DEFINE_ROUNDED_KERNEL, scalar, reference, 1)
