/* Takes a call's elements through a backend's kernels: in pieces for threads, and those in blocks.
 */
#include "numerics/elements.h"
#include "rounded/call.h"

enum { PIECE = 4096, ELEMENT_WORK = 64 };

typedef struct job {
    const isobit_rounded_kernels *kernels;
    const isobit_rounded_call *call;
    int64_t piece;
} job;

static char *element_at(const isobit_strided *operand, int64_t index) {
    return operand->data + isobit_offset_of(&operand->layout, index);
}

static void one_by_one(const job *it, int64_t begin, int64_t end, uint32_t *exceptions) {
    const isobit_scalars *scalars = it->kernels->scalars;
    const isobit_strided *operands = it->call->operands;
    isobit_rounded_function function = it->call->function;
    isobit_precision type = operands[MAP_Y].type;
    for (int64_t i = begin; i < end; i++) {
        const void *a = element_at(&operands[MAP_X], i);
        const void *b = element_at(&operands[it->call->operand_count - 1], i);
        void *y = element_at(&operands[MAP_Y], i);
        if (isobit_type_of(type)->is_complex) {
            isobit_complex_function(scalars, function, type, a, b, y, exceptions);
            continue;
        }
        double first = load_real(type, a, 0), second = load_real(type, b, 0);
        store_real(type, y, 0,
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

static isobit_elements elements_of(const isobit_strided *operand, int64_t first, int64_t count) {
    return (isobit_elements){operand->type, operand->data, &operand->layout, first, count};
}

static void settle_doubts(const isobit_rounded_call *call, const isobit_doubt *doubts,
                          int64_t count, void *y, uint32_t *exceptions) {
    isobit_precision type = call->operands[MAP_Y].type;
    for (const isobit_doubt *it = doubts; it < doubts + count; it++)
        store_real(type, y, it->index,
                   type == ISOBIT_F64
                       ? isobit_settle_f64(it->x, it->y, exceptions, call->function)
                       : isobit_settle_f32((float)it->x, (float)it->y, exceptions, call->function));
}

/* Gives where it stopped, which is less than a grain from the end. */
static int64_t by_blocks(isobit_block_fn *kernel, const isobit_rounded_call *call, int64_t begin,
                         int64_t end, uint32_t *exceptions) {
    _Alignas(ISOBIT_CACHE_LINE) double copies[MAP_ARRAYS][ROUNDED_BLOCK];
    isobit_doubt doubts[ROUNDED_BLOCK];
    const isobit_strided *operands = call->operands;
    isobit_precision type = operands[MAP_Y].type;
    isobit_transfer_fn *load = ISOBIT_SCALAR_VARIANT(isobit_load_elements, type);
    isobit_transfer_fn *store = ISOBIT_SCALAR_VARIANT(isobit_store_elements, type);
    for (int64_t first = begin, count = 0; end - begin >= ROUNDED_GRAIN; begin += count) {
        count = isobit_min(ROUNDED_BLOCK, (end - begin) / ROUNDED_GRAIN * ROUNDED_GRAIN);
        void *at[MAP_ARRAYS] = {NULL};
        for (int i = 0; i < call->operand_count; i++) {
            if ((at[i] = contiguous(&operands[i], begin, count))) continue;
            at[i] = copies[i];
            bool is_copied = begin > first && isobit_layout_has_step(&operands[i].layout, 0);
            if (i != MAP_Y && !is_copied)
                load(elements_of(&operands[i], begin, count), at[i], 1);
        }
        int64_t left = kernel(at[MAP_X], at[MAP_SECOND], at[MAP_Y], count, doubts);
        settle_doubts(call, doubts, left, at[MAP_Y], exceptions);
        if (at[MAP_Y] == copies[MAP_Y])
            store(elements_of(&operands[MAP_Y], begin, count), at[MAP_Y], 1);
    }
    return begin;
}

static void run_piece(const void *given, int64_t task, isobit_worker *worker) {
    const job *it = given;
    const isobit_rounded_call *call = it->call;
    isobit_precision type = call->operands[MAP_Y].type;
    isobit_block_fn *kernel = type == ISOBIT_F64   ? it->kernels->f64[call->function]
                              : type == ISOBIT_F32 ? it->kernels->f32[call->function]
                                                   : NULL;
    uint32_t exceptions = 0;
    int64_t last = isobit_min((task + 1) * it->piece, call->count);
    for (int64_t begin = task * it->piece; begin < last; begin += PIECE) {
        int64_t end = isobit_min(begin + PIECE, last), done = begin;
        if (kernel && !call->in_order) done = by_blocks(kernel, call, begin, end, &exceptions);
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
