/* The entry point of masked attention, forward and backward. */
#include "tensor/masked_attention.h"

#include <string.h>

#include "runtime/array.h"
#include "runtime/dispatch.h"

static isobit_status check_each(const isobit_masked_attention_args *args,
                                isobit_checked_array *arrays) {
    static const char *const names[AT_COUNT] = {"q",         "k",    "v",    "mask", "y",
                                                "logsumexp", "by_y", "by_q", "by_k", "by_v"};
    const isobit_array *given[AT_COUNT] = {args->q,    args->k,         args->v,    args->mask,
                                           args->y,    args->logsumexp, args->by_y, args->by_q,
                                           args->by_k, args->by_v};
    isobit_extent extents[AT_COUNT];
    int count = 0, first_output = args->by_y ? AT_BY_Q : AT_Y;
    for (int i = 0; i < AT_COUNT; i++) {
        arrays[i].rank = -1;
        if (i == AT_MASK ? !args->mask : i >= AT_BY_Y && !args->by_y) continue;
        isobit_status status = isobit_check_array_of(ISOBIT_TYPE_SET(ISOBIT_REAL_TYPES), names[i],
                                                     given[i], &arrays[i]);
        if (!status) status = isobit_check_accumulators(&arrays[i], &arrays[AT_Q]);
        if (!status && i >= first_output) status = isobit_check_output(&arrays[i]);
        if (!status && i != AT_MASK && arrays[i].rank != 4)
            status = ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "%s must have four axes", names[i]);
        if (status) return status;
        extents[AT_COUNT - ++count] = arrays[i].extent;
    }
    return isobit_check_extents(extents + AT_COUNT - count, count, args->by_y ? 3 : 2, NULL);
}

static isobit_status check_shapes(const isobit_masked_attention_call *it,
                                  isobit_checked_array *arrays, const int64_t *scores) {
    if (it->heads && (!it->key_heads || it->heads % it->key_heads))
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the heads of k do not divide those of q");
    const int64_t q[] = {it->samples, it->heads, it->queries, it->width};
    const int64_t k[] = {it->samples, it->key_heads, it->keys, it->width};
    const int64_t v[] = {it->samples, it->key_heads, it->keys, it->value_width};
    const int64_t y[] = {it->samples, it->heads, it->queries, it->value_width};
    const int64_t logsumexp[] = {it->samples, it->heads, it->queries, 1};
    const int64_t *shapes[AT_COUNT] = {q, k, v, NULL, y, logsumexp, y, q, k, v};
    for (int i = 0; i < AT_COUNT; i++)
        if (shapes[i] && arrays[i].rank == 4 && memcmp(arrays[i].shape, shapes[i], sizeof q) != 0)
            return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the shape of %s does not fit the others",
                               arrays[i].extent.name);
    isobit_checked_array all = {.extent.name = "the scores", .rank = 4, .shape = scores};
    return arrays[AT_MASK].rank < 0 ? ISOBIT_OK : isobit_broadcast(&arrays[AT_MASK], &all);
}

isobit_status isobit_masked_attention(const isobit_masked_attention_args *given) {
    isobit_masked_attention_args args;
    isobit_checked_array arrays[AT_COUNT];
    isobit_status status = isobit_import_struct(&args, sizeof args, given);
    if (!status) status = check_each(&args, arrays);
    if (status) return status;

    const int64_t *q = arrays[AT_Q].shape, *v = arrays[AT_V].shape;
    const int64_t scores[] = {q[0], q[1], q[2], v[2]};
    isobit_masked_attention_call call = {.samples = q[0],
                                         .heads = q[1],
                                         .queries = q[2],
                                         .width = q[3],
                                         .key_heads = v[1],
                                         .keys = v[2],
                                         .value_width = v[3],
                                         .causal = args.causal,
                                         .backward = args.by_y,
                                         .scale = args.scale};
    if ((status = check_shapes(&call, arrays, scores))) return status;
    int64_t size = isobit_element_size(arrays[AT_Q].type);
    for (int i = 0; i < AT_COUNT; i++) {
        const int64_t *steps = arrays[i].steps;
        if (arrays[i].rank < 0 || !arrays[i].extent.bytes) continue;
        call.arrays[i] = (isobit_heads){arrays[i].data, steps[0] / size, steps[1] / size,
                                        steps[2] / size, steps[3] / size};
    }
    const int64_t sizes[] = {call.samples * call.heads, call.queries, call.keys, call.width};
    return isobit_dispatch_checked(ISOBIT_FORMULA_MASKED_ATTENTION, arrays[AT_Q].type, sizes,
                                   ISOBIT_ON_HOST, &call);
}
