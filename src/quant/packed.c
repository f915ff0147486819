#include "quant/packed.h"

#include <stdlib.h>
#include <string.h>

#include "quant/cut.h"
#include "quant/linear.h"
#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/system.h"

static inline int unit_bytes(const isobit_kind_entry *kind, int64_t offset) {
    if (offset >= kind->words_begin && offset < kind->words_end) return 4;
    return offset + 1 == kind->words_begin ? 1 : 2;
}

void isobit_unpack_row(const isobit_kind_entry *kind, const uint8_t *panel, int64_t row,
                       int64_t blocks, uint8_t *stored) {
    for (; blocks > 0; blocks--) {
        for (int64_t offset = 0, size = 0; offset < kind->block_bytes; offset += size) {
            size = unit_bytes(kind, offset);
            memcpy(stored, panel + row * size, (size_t)size);
            stored += size, panel += PANEL_ROWS * size;
        }
    }
}

static inline void deal_unit(uint8_t *panel, const uint8_t *stored, int64_t row_bytes,
                             size_t size) {
    for (int64_t row = 0; row < PANEL_ROWS; row++)
        memcpy(panel + row * size, stored + row * row_bytes, size);
}

void isobit_pack_panel(const isobit_kind_entry *kind, const uint8_t *stored, int64_t row_bytes,
                       uint8_t *panel) {
    for (int64_t block = 0; block < row_bytes; block += kind->block_bytes) {
        for (int64_t offset = 0, size = 0; offset < kind->block_bytes; offset += size) {
            size = unit_bytes(kind, offset);
            if (size == 4) /* each copy has a constant size */
                deal_unit(panel, stored, row_bytes, 4);
            else if (size == 2)
                deal_unit(panel, stored, row_bytes, 2);
            else
                deal_unit(panel, stored, row_bytes, 1);
            stored += size, panel += PANEL_ROWS * size;
        }
    }
}

/* A matrix, of which each task packs `task_rows`: a number of whole panels. */
typedef struct packing {
    const isobit_packed_weights *all;
    const uint8_t *stored;
    uint8_t *packed;
    int64_t row_bytes, task_rows;
} packing;

static void pack_rows(const void *job, int64_t task, isobit_worker *worker) {
    (void)worker;
    const packing *it = job;
    const isobit_kind_entry *kind = isobit_find_kind(it->all->kind);
    int64_t at = task * it->task_rows * it->row_bytes;
    int64_t end = isobit_min((task + 1) * it->task_rows, it->all->n) * it->row_bytes;
    int64_t in_panels = isobit_min(end, isobit_rows_in_panels(kind, it->all->n) * it->row_bytes);
    for (; at < in_panels; at += PANEL_ROWS * it->row_bytes)
        isobit_pack_panel(kind, it->stored + at, it->row_bytes, it->packed + at);
    memcpy(it->packed + at, it->stored + at, (size_t)(end - at));
}

/* It takes no scratch and cannot be cancelled, so it cannot fail. */
static isobit_status pack_matrices(const void *first, isobit_context *context) {
    packing it = *(const packing *)first;
    const isobit_packed_weights *all = it.all;
    bool int8 = isobit_find_kind(all->kind)->split;
    isobit_linear_cut cut = isobit_cut_linear(context, int8, 1, all->n, all->k, 0);
    it.task_rows = cut.task_columns;
    context->progress = NULL, context->scratch = all->bytes;
    for (int64_t expert = 0; expert < all->experts; expert++) {
        isobit_run_tasks(context, pack_rows, &it, cut.column_tasks, cut.threads, 0);
        it.stored += all->n * it.row_bytes, it.packed += all->n * it.row_bytes;
    }
    return ISOBIT_OK;
}

static isobit_status pack_on_host(isobit_packed_weights *it, const uint8_t *blocks,
                                  int64_t row_bytes) {
    int64_t bytes = it->experts * it->n * row_bytes;
    it->bytes = isobit_allocate(bytes);
    if (!it->bytes)
        return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for %" PRId64 " bytes of packed weights",
                           bytes);
    if (bytes == 0) return ISOBIT_OK;
    return isobit_run_under(&isobit_this_thread()->conditions, pack_matrices,
                            &(packing){it, blocks, it->bytes, row_bytes, 0});
}

/* It waits, so that any stream may use the result. */
static isobit_status pack_on_gpu(isobit_packed_weights *it, const uint8_t *blocks,
                                 int64_t row_bytes, isobit_place place) {
    isobit_linear_call call = {
        .kind = isobit_find_kind(it->kind), .k = it->k, .end = it->n, .row_bytes = row_bytes};
    int64_t bytes = isobit_resident_bytes(call.kind, it->n, it->k), shape[] = {0, it->n, it->k};
    isobit_status status = isobit_buffer_create(place.device, it->experts * bytes, &it->resident);
    it->bytes = isobit_buffer_address(it->resident);
    for (int64_t expert = 0; !status && expert < it->experts; expert++) {
        call.weights = blocks + expert * it->n * row_bytes;
        call.pack_to = it->bytes + expert * bytes;
        status = isobit_dispatch_checked(ISOBIT_FORMULA_LINEAR, ISOBIT_F32, shape, place, &call);
    }
    return status ? status : isobit_cuda_wait(place.device);
}

isobit_status isobit_pack_weights(isobit_kind kind, const void *blocks, int64_t experts, int64_t n,
                                  int64_t k, isobit_packed_weights **packed) {
    int64_t row_bytes = 0;
    isobit_status status = isobit_measure_matrices(kind, experts, n, k, &row_bytes);
    if (status) return status;
    isobit_extent stored = {"blocks", blocks, experts * n * row_bytes};
    if (!packed || (stored.bytes && !blocks))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "blocks or packed is a null pointer");
    isobit_place place = ISOBIT_ON_HOST;
    status = isobit_require_host("packed", packed);
    if (!status) status = isobit_locate(&stored, 1, &place);
    if (status) return status;

    isobit_packed_weights *it = malloc(sizeof *it);
    if (!it) return ISOBIT_FAIL(ISOBIT_ERROR_MEMORY, "no memory for packed weights");
    *it = (isobit_packed_weights){kind, experts, n, k, NULL, NULL};
    status = place.resident ? pack_on_gpu(it, blocks, row_bytes, place)
                            : pack_on_host(it, blocks, row_bytes);
    if (status)
        isobit_packed_weights_free(it);
    else
        *packed = it;
    return status;
}

void isobit_packed_weights_free(isobit_packed_weights *packed) {
    if (!packed) return;
    if (packed->resident)
        isobit_buffer_free(packed->resident);
    else
        free(packed->bytes);
    free(packed);
}
