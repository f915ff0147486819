/* The quantized product's entry points. */
#include "quant/linear.h"

#include <string.h>

#include "runtime/check.h"
#include "runtime/dispatch.h"
#include "runtime/float_rows.h"

static isobit_status check_activation_shape(int64_t m, int64_t k) {
    int64_t row_bytes = 0;
    return isobit_measure_rows(ISOBIT_KIND_F32, m, k, &row_bytes);
}

static isobit_status check_size_query(int64_t m, int64_t k, const int64_t *bytes) {
    isobit_status status = check_activation_shape(m, k);
    if (status) return status;
    if (!bytes) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "bytes is a null pointer");
    return isobit_require_host("bytes", bytes);
}

static isobit_status check_room(const char *name, int64_t bytes, int64_t needed) {
    if (bytes >= needed) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "%s has %" PRId64 " bytes, but the call needs %" PRId64, name, bytes,
                       needed);
}

static isobit_status dispatch(const isobit_linear_call *call, isobit_place place) {
    int64_t shape[] = {call->m, call->end - call->begin, call->k};
    return isobit_dispatch_checked(ISOBIT_FORMULA_LINEAR, ISOBIT_F32, shape, place, call);
}

static isobit_status check_gpu_alignment(const char *name, const void *quantized) {
    if ((uintptr_t)quantized % 16 == 0) return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s is on a GPU, and not aligned to 16 bytes", name);
}

isobit_status isobit_quantized_activations_bytes(int64_t m, int64_t k, int64_t *bytes) {
    isobit_status status = check_size_query(m, k, bytes);
    if (status) return status;
    if (k % SEGMENT)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "k is %" PRId64 ", not a multiple of 32", k);
    *bytes = (int64_t)sizeof(isobit_quantized_header) + isobit_activation_bytes(m, k);
    return ISOBIT_OK;
}

isobit_status isobit_quantize_activations(int64_t m, int64_t k, const float *x, int64_t x_row,
                                          void *buffer, int64_t bytes) {
    isobit_extent extents[] = {{"the buffer", buffer, 0}, {"x", x, 0}};
    isobit_place place = ISOBIT_ON_HOST;
    isobit_status status = isobit_quantized_activations_bytes(m, k, &extents[0].bytes);
    if (!status) status = check_room("the buffer", bytes, extents[0].bytes);
    if (!status) status = isobit_measure_float_rows(&extents[1], m, k, &x_row);
    if (!status) status = isobit_check_extents(extents, ISOBIT_COUNT(extents), 1, &place);
    bool resident = isobit_is_resident(buffer);
    if (!status && resident) status = check_gpu_alignment("the buffer", buffer);
    if (status) return status;
    if ((uintptr_t)buffer % _Alignof(isobit_quantized_header))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the buffer is not aligned to 8 bytes");

    isobit_quantized_header *header = buffer;
    status = dispatch(&(isobit_linear_call){.m = m,
                                            .k = k,
                                            .x = (const char *)x,
                                            .x_row = x_row,
                                            .quantize_to = (isobit_activation *)(header + 1)},
                      place);
    if (!resident && status == ISOBIT_OK) *header = isobit_header_of(m, k);
    if (!resident && status == ISOBIT_CANCELLED) header->mark = 0;
    return status;
}

isobit_status isobit_linear_workspace_bytes(int64_t m, int64_t k, int64_t *bytes) {
    isobit_status status = check_size_query(m, k, bytes);
    if (status) return status;
    *bytes = isobit_linear_bytes(m, k) + ISOBIT_CACHE_LINE;
    return ISOBIT_OK;
}

static isobit_status check_packed(const isobit_linear_args *args, int64_t experts) {
    const isobit_packed_weights *packed = args->packed;
    if (packed->kind == args->kind && packed->experts == experts && packed->n == args->n &&
        packed->k == args->k)
        return ISOBIT_OK;
    return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                       "the packed weights are %s, %" PRId64 " x %" PRId64 " x %" PRId64
                       ", but the call needs %s, %" PRId64 " x %" PRId64 " x %" PRId64,
                       isobit_find_kind(packed->kind)->name, packed->experts, packed->n, packed->k,
                       isobit_find_kind(args->kind)->name, experts, args->n, args->k);
}

static isobit_status take_weights(const isobit_linear_args *args, isobit_linear_call *call,
                                  isobit_extent *weights) {
    int64_t experts = args->experts ? args->experts : 1;
    isobit_status status =
        isobit_measure_matrices(args->kind, experts, args->n, args->k, &call->row_bytes);
    if (!status) status = isobit_require_host("range", args->range);
    if (!status) status = isobit_require_host("packed", args->packed);
    if (!status && args->packed) status = check_packed(args, experts);
    if (status) return status;
    if (args->expert < 0 || args->expert >= experts)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "there is no expert %" PRId64 " among %" PRId64,
                           args->expert, experts);
    isobit_range range = args->range ? *args->range : (isobit_range){0, args->n};
    if (range.begin < 0 || range.begin > range.end || range.end > args->n)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "rows %" PRId64 " to %" PRId64 " are not a range among %" PRId64,
                           range.begin, range.end, args->n);

    call->kind = isobit_find_kind(args->kind);
    call->begin = range.begin, call->end = args->m ? range.end : range.begin;
    bool packed_on_gpu = args->packed && args->packed->resident;
    call->in_strips = packed_on_gpu && isobit_has_strips(call->kind);
    call->rows_in_panels =
        args->packed && !packed_on_gpu ? isobit_rows_in_panels(call->kind, args->n) : 0;
    call->weights = args->packed ? args->packed->bytes : args->blocks;
    weights->bytes = packed_on_gpu ? isobit_resident_bytes(call->kind, args->n, args->k)
                                   : args->n * call->row_bytes;
    if (call->weights) call->weights += args->expert * weights->bytes;
    weights->first = call->weights;
    return ISOBIT_OK;
}

static isobit_status check_header(const isobit_linear_args *args,
                                  const isobit_quantized_header *header) {
    if ((uintptr_t)header % _Alignof(isobit_quantized_header) || header->mark != QUANTIZED_MARK)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "quantized was not written by isobit_quantize_activations");
    if (header->m != args->m || header->k != args->k)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT,
                           "the quantized activations are %" PRId64 " x %" PRId64
                           ", but the call needs %" PRId64 " x %" PRId64,
                           header->m, header->k, args->m, args->k);
    return ISOBIT_OK;
}

static isobit_status take_activations(const isobit_linear_args *args, isobit_linear_call *call,
                                      isobit_extent *x) {
    if (args->activations != ISOBIT_ACTIVATIONS_INT8 && args->activations != ISOBIT_ACTIVATIONS_F32)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "activations is %d, neither int8 nor f32",
                           (int)args->activations);
    call->int8 = args->activations == ISOBIT_ACTIVATIONS_INT8 && call->kind->split;
    if (!call->int8 || !args->quantized)
        return isobit_measure_float_rows(x, args->m, args->k, &call->x_row);

    const isobit_quantized_header *header = args->quantized;
    call->quantized = (const isobit_activation *)(header + 1);
    *x = (isobit_extent){"quantized", header,
                         (int64_t)sizeof *header + isobit_activation_bytes(args->m, args->k)};
    /* To read a header on a GPU, the call would have to wait for the stream. */
    return isobit_is_resident(header) ? check_gpu_alignment(x->name, header)
                                      : check_header(args, header);
}

static isobit_status take_workspace(const isobit_linear_args *args, isobit_linear_call *call,
                                    isobit_extent *workspace) {
    if (!args->workspace) return ISOBIT_OK;
    workspace->bytes = isobit_linear_bytes(args->m, args->k) + ISOBIT_CACHE_LINE;
    call->workspace = (char *)args->workspace + -(uintptr_t)args->workspace % ISOBIT_CACHE_LINE;
    isobit_status status = check_room(workspace->name, args->workspace_bytes, workspace->bytes);
    return status ? status : isobit_locate(workspace, 1, NULL);
}

isobit_status isobit_linear(const isobit_linear_args *args) {
    isobit_linear_args own;
    isobit_status status = isobit_import_struct(&own, sizeof own, args);
    if (status) return status;
    isobit_linear_call call = {.m = own.m,
                               .k = own.k,
                               .x = (const char *)own.x,
                               .y = (char *)own.y,
                               .x_row = own.x_row,
                               .y_row = own.y_row};
    isobit_extent extents[] = {
        {"y", own.y, 0}, {"the workspace", own.workspace, 0}, {"x", own.x, 0}, {"blocks", NULL, 0}};
    isobit_place place = ISOBIT_ON_HOST;
    status = check_activation_shape(own.m, own.k);
    if (!status) status = take_weights(&own, &call, &extents[3]);
    if (!status) status = take_activations(&own, &call, &extents[2]);
    if (!status) status = take_workspace(&own, &call, &extents[1]);
    if (!status) status = isobit_measure_float_rows(&extents[0], own.m, own.n, &call.y_row);
    if (!status) status = isobit_check_extents(extents, ISOBIT_COUNT(extents), 2, &place);
    return status ? status : dispatch(&call, place);
}
