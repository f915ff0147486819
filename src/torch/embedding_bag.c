/* The step of an embedding bag that sums or averages. A bag's rows are added in order, from +0. */
#include <isobit/core.h>
#include <stdbool.h>

#include "numerics/elements.h"
#include "numerics/half.h"
#include "numerics/real.h"
#include "numerics/unroll.h"
#include "runtime/float_mode.h"
#include "runtime/sizes.h"
#include "torch/libtorch.h"

enum { TASK_TERMS = 1 << 15, ROWS_AHEAD = 8, FETCHED_BYTES = 512 };

/* Of int32 or int64. */
typedef struct integers {
    void *data;
    int64_t count, step, size;
} integers;

typedef struct bags {
    const char *table;
    int64_t type, rows, width, row_bytes, column_step;
    integers indices, offsets;
    const real *shares; /* for each index, or NULL */
    int64_t padding, averages, count;
    real *totals;           /* count x width */
    integers bag_of, sizes; /* each as far as it goes */
    integers peaks;         /* which only a maximum has, and so become 0 */
} bags;

INLINE int64_t get(integers from, int64_t i) {
    i *= from.step;
    return from.size == sizeof(int32_t) ? ((int32_t *)from.data)[i] : ((int64_t *)from.data)[i];
}

INLINE void set(integers to, int64_t i, int64_t value) {
    if (i >= to.count) return;
    if (to.size == sizeof(int32_t))
        ((int32_t *)to.data)[i * to.step] = (int32_t)value;
    else
        ((int64_t *)to.data)[i * to.step] = value;
}

INLINE int64_t start_of(const bags *it, int64_t bag) {
    return bag < it->offsets.count ? get(it->offsets, bag) : it->indices.count;
}

static bool is_valid(const bags *it) {
    for (int64_t bag = 0; bag < it->offsets.count; bag++)
        if (start_of(it, bag) > start_of(it, bag + 1)) return false;
    if (it->offsets.count && start_of(it, 0) != 0) return false;
    for (int64_t i = 0, end = it->count ? start_of(it, it->count) : 0; i < end; i++)
        if ((uint64_t)get(it->indices, i) >= (uint64_t)it->rows) return false;
    return true;
}

INLINE void add_row(isobit_precision type, const char *row, int64_t step, int64_t width, real share,
                    real *restrict total) {
    const isobit_loose_half *halves = (const isobit_loose_half *)row;
    for (int64_t j = 0; j < width; j++)
        total[j] += share * (type == ISOBIT_F16    ? f16_to_float(halves[j * step])
                             : type == ISOBIT_BF16 ? bf16_to_float(halves[j * step])
                                                   : ((const real *)row)[j * step]);
}

/* Gives the number of rows that were no padding. */
static int64_t add_bag(const bags *it, int64_t bag, real *total) {
    const int64_t last = start_of(it, it->count) - 1, width = it->width;
    int64_t size = 0;
    for (int64_t i = start_of(it, bag), end = start_of(it, bag + 1); i < end; i++) {
        const int64_t index = get(it->indices, i);
        const char *row = it->table + index * it->row_bytes,
                   *ahead = it->table +
                            get(it->indices, isobit_min(i + ROWS_AHEAD, last)) * it->row_bytes;
        for (int64_t j = 0; j < isobit_min(it->row_bytes, FETCHED_BYTES); j += ISOBIT_CACHE_LINE)
            __builtin_prefetch(ahead + j);
        if (index == it->padding) continue;
        const real share = it->shares ? it->shares[i] : 1;
        if (it->type == REAL_TYPE && it->column_step == 1)
            add_row(REAL_TYPE, row, 1, width, share, total);
        else
            add_row((isobit_precision)it->type, row, it->column_step, width, share, total);
        size++;
    }
    return size;
}

static void add_bags(int64_t begin, int64_t end, void *given) {
    const isobit_float_mode mode = isobit_enter_float_mode();
    const bags *it = given;
    for (int64_t bag = begin; bag < end; bag++) {
        real *total = it->totals + bag * it->width;
        for (int64_t j = 0; j < it->width; j++) total[j] = 0;
        const int64_t size = add_bag(it, bag, total);
        const real divisor = it->averages && size ? (real)size : 1;
        for (int64_t j = 0; j < it->width; j++) total[j] = real_canonical(total[j] / divisor);
        set(it->sizes, bag, size);
    }
    isobit_leave_float_mode(mode);
}

/* Fails, with nothing written, for offsets out of order or an index outside the table. */
ISOBIT_API isobit_status TYPED(isobit_torch_add_bags)(bags *it);
isobit_status TYPED(isobit_torch_add_bags)(bags *it) {
    if (!is_valid(it)) return ISOBIT_ERROR_ARGUMENT;
    for (int64_t i = 0, bag = -1; i < it->bag_of.count; i++) {
        while (bag + 1 < it->offsets.count && start_of(it, bag + 1) <= i) bag++;
        set(it->bag_of, i, bag);
    }
    for (int64_t i = it->count; i < it->sizes.count; i++) set(it->sizes, i, 0);
    for (int64_t i = 0; i < it->peaks.count; i++) set(it->peaks, i, 0);
    const int64_t bag_terms = (it->indices.count / isobit_max(it->count, 1) + 1) * (it->width + 1);
    torch.parallel_for(0, it->count, isobit_divide_up(TASK_TERMS, bag_terms), add_bags, it);
    return ISOBIT_OK;
}
