#include "graph/weights.h"

#include <stdlib.h>

#include "dense/product.h"
#include "runtime/system.h"

/* One allocation, with a packed matrix for each group after it. */
struct packed_weights {
    packed_weights *next;
    const char *source;
    weight_matrices of;
    isobit_packed packed;
};

weight_matrices isobit_product_weights(const program *it, const node *own) {
    const node *b = it->nodes[own->operands[1]];
    if (b->shape.rank != 2 || !b->count) return (weight_matrices){0};
    bool turned = own->transposed[1];
    return (weight_matrices){own->operands[1], 1, b->shape.sizes[turned], b->shape.sizes[!turned],
                             turned};
}

static bool same_matrices(const weight_matrices *a, const weight_matrices *b) {
    return a->groups == b->groups && a->terms == b->terms && a->outputs == b->outputs &&
           a->by_outputs == b->by_outputs;
}

const isobit_packed *isobit_pack_once(packed_weights **list, isobit_precision precision,
                                      const weight_matrices *weights, const char *data) {
    for (const packed_weights *it = *list; it; it = it->next)
        if (it->source == data && same_matrices(&it->of, weights)) return &it->packed;
    const int64_t terms = weights->terms, outputs = weights->outputs;
    const int64_t size = isobit_element_size(precision);
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the graph's type was checked */
    const int64_t columns = isobit_round_up(outputs, ISOBIT_PANEL_BYTES / size);
    const int64_t head = isobit_round_up(sizeof(packed_weights), ISOBIT_CACHE_LINE),
                  each = terms * columns * size;
    packed_weights *it = isobit_allocate(head + weights->groups * each);
    if (!it) return NULL;
    *it =
        (packed_weights){*list,
                         data,
                         *weights,
                         {precision, ISOBIT_OPERAND_B, terms, outputs, columns, (char *)it + head}};
    const isobit_strides strides =
        weights->by_outputs ? (isobit_strides){1, terms, 0} : (isobit_strides){outputs, 1, 0};
    for (int64_t g = 0; g < weights->groups; g++) {
        isobit_view matrix = {
            data + g * terms * outputs * size, size, terms, outputs, 1, strides, 0, 0};
        isobit_fill_panels(&matrix, it->packed.data + g * each);
    }
    *list = it;
    return &it->packed;
}

void isobit_free_packs(packed_weights *list) {
    for (packed_weights *next = NULL; list; list = next) next = list->next, free(list);
}
