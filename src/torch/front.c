/* The kernel that stands in front of each override in PyTorch's dispatcher.
 *
 * An override is written in Python. As it serves a call it may offer a plan: the tensors that it
 * made and the steps that it ran. A later call with the same signature, which is all of its
 * arguments but their data, is then served from the plan, without Python. */
#include <stdbool.h>
#include <string.h>

#include "torch/libtorch.h"
#include "torch/plan_cache.h"
#include "torch/steps.h"

enum { MOST_ARGUMENTS = 24, MOST_TENSORS = 32, MOST_RESULTS = 8, CPU = 0 };

typedef struct front {
    /* PyTorch takes it for the kernel's functor, and never holds the last of it. */
    torch_object base;
    const torch_kernel *stock, *override;
    int64_t argument_count;
    /* A bit for each argument that is a number which a plan takes as it comes, if not 0 or 1. */
    int64_t variables;
    /* A bit for each type in which stock is exact, if the variables are 1. */
    int64_t exact_types;
    int64_t alone;         /* if set, stock is exact only on one thread */
    int64_t exact_without; /* a bit for each optional argument without which stock is exact */
    /* If set, it runs above autograd, on tensors of any kind, and has no plans. */
    int64_t is_composite;
    const char *name;
    bool (*count)(const char *layer, const char *name, bool served, int64_t calls); /* or NULL */
} front;

/* Its sources are the steps' own, then the arguments, and then the tensors. */
typedef struct plan {
    int64_t is_stock, tensor_count, result_count, step_count;
    /* Each result's source, or 0 for an undefined tensor. Then each tensor's type, rank, sizes and
     * strides. Then the steps. */
    int64_t words[];
} plan;

typedef struct call {
    torch_value *arguments;
    int64_t sources[1 + MOST_ARGUMENTS + MOST_TENSORS];
    int64_t storages[MOST_ARGUMENTS]; /* each tensor's address, less its offset; or 0 */
    signature key;
} call;

/* The signature of the call that this thread's override is serving, if it can have a plan. */
static _Thread_local const signature *unplanned;

ISOBIT_API void isobit_torch_offer(const front *to, const int64_t *words, int64_t count);
void isobit_torch_offer(const front *to, const int64_t *words, int64_t count) {
    if (unplanned && unplanned->words[0] == (int64_t)(intptr_t)to)
        keep_plan(unplanned, words, count);
}

static bool is_defined(const torch_value *value) {
    bool defined = false;
    return value->tag == TAG_TENSOR && !torch.is_defined(value, &defined) && defined;
}

static bool is_one(const torch_value *value) {
    return value->tag == TAG_INT ? value->as.integer == 1
                                 : value->tag == TAG_DOUBLE && value->as.number == 1;
}

static bool stock_is_exact(const front *it, const torch_value *arguments) {
    for (int64_t i = 0; it->exact_without >> i; i++)
        if (it->exact_without >> i & 1 && arguments[i].tag == TAG_NONE) return true;
    for (int64_t i = 0; i < it->argument_count; i++) {
        int32_t type = 0;
        if (it->variables >> i & 1 && !is_one(&arguments[i])) return false;
        if (arguments[i].tag == TAG_TENSOR &&
            (torch.get_dtype(&arguments[i], &type) || type > 62 || !(it->exact_types >> type & 1)))
            return false;
    }
    return true;
}

/* Where a tensor shares the storage of an earlier one, their distance is part of the signature. */
static bool sign_tensor(call *it, int64_t index) {
    const torch_value *tensor = &it->arguments[index];
    int32_t type = 0;
    int64_t rank = 0, offset = 0;
    const int64_t *sizes = NULL, *strides = NULL;
    char *data = NULL;
    if (torch.get_dtype(tensor, &type) || torch.get_dim(tensor, &rank) ||
        torch.get_sizes(tensor, &sizes) || torch.get_strides(tensor, &strides) ||
        torch.get_storage_offset(tensor, &offset) || torch.get_data_ptr(tensor, &data) ||
        torch.is_negated(tensor))
        return false;
    append(&it->key, (rank + 1) << 16 | type << 8 | TAG_TENSOR);
    for (int64_t i = 0; i < rank; i++) append(&it->key, sizes[i]), append(&it->key, strides[i]);
    int64_t address = it->sources[1 + index] = (int64_t)(intptr_t)data, other = 0;
    if (!data) return true;
    it->storages[index] = address - (offset ? offset * (int64_t)torch.dtype_element_size(type) : 0);
    while (it->storages[other] != it->storages[index]) other++;
    append(&it->key, other);
    if (other < index) append(&it->key, address - it->sources[1 + other]);
    return true;
}

static bool sign_number(signature *key, const torch_value *value) {
    append(key, value->tag);
    if (value->tag == TAG_BOOL) append(key, value->as.truth);
    if (value->tag == TAG_INT || value->tag == TAG_DOUBLE) append(key, value->as.integer);
    return value->tag == TAG_NONE || value->tag == TAG_BOOL || value->tag == TAG_INT ||
           value->tag == TAG_DOUBLE;
}

static bool sign_argument(call *it, int64_t index, bool is_variable) {
    const torch_value *value = &it->arguments[index];
    it->sources[1 + index] = it->storages[index] = 0;
    if (is_defined(value)) return sign_tensor(it, index);
    if (value->tag == TAG_TENSOR) return append(&it->key, TAG_NONE), true;
    if (value->tag == TAG_DOUBLE && is_variable && value->as.number != 0 && !is_one(value)) {
        it->sources[1 + index] = value->as.integer;
        return append(&it->key, -TAG_DOUBLE), true;
    }
    if (value->tag == TAG_STRING) {
        const torch_string *string = value->as.object;
        append(&it->key, (int64_t)string->length << 8 | TAG_STRING);
        for (size_t i = 0; i < string->length; i++) append(&it->key, string->text[i]);
        return true;
    }
    if (value->tag != TAG_LIST) return sign_number(&it->key, value);
    torch_values items = ((const torch_list *)value->as.object)->items;
    append(&it->key, (items.end - items.begin) << 8 | TAG_LIST);
    for (; items.begin < items.end; items.begin++)
        if (!sign_number(&it->key, items.begin)) return false;
    return true;
}

static bool sign(const front *it, call *own) {
    own->key.length = 0, own->key.hash = 0;
    append(&own->key, (int64_t)(intptr_t)it);
    if (it->argument_count > MOST_ARGUMENTS) return false;
    for (int64_t i = 0; i < it->argument_count; i++)
        if (!sign_argument(own, i, it->variables >> i & 1)) return false;
    return own->key.length <= MOST_SIGNATURE_WORDS;
}

static void release(const torch_value *value) {
    if (value->tag != TAG_TENSOR && value->tag != TAG_LIST && value->tag != TAG_STRING) return;
    torch_value *moved = torch.operator_new(sizeof *moved);
    *moved = *value;
    torch.delete_c10_value_object(moved);
}

/* Moves a source's tensor into a result. */
static torch_value take(int64_t source, torch_value *arguments, int64_t argument_count,
                        void **tensors[]) {
    torch_value result = {.tag = TAG_TENSOR};
    if (source && source <= argument_count) {
        arguments[source - 1].tag = TAG_NONE;
        result.as = arguments[source - 1].as;
        return result;
    }
    void **undefined = NULL,
         ***tensor = source ? &tensors[source - 1 - argument_count] : &undefined;
    if (!source) torch.new_uninitialized_tensor(tensor);
    result.as.object = **tensor;
    torch.operator_delete(*tensor);
    *tensor = NULL;
    return result;
}

/* As std::vector's reserve. */
static void grow(torch_values *stack, int64_t more) {
    const int64_t count = stack->end - stack->begin;
    torch_value *moved = torch.operator_new((size_t)(count + more) * sizeof *moved);
    if (count) memcpy(moved, stack->begin, (size_t)count * sizeof *moved);
    torch.operator_delete(stack->begin);
    *stack = (torch_values){moved, moved + count, moved + count + more};
}

/* False if memory ran out or a step was refused, which the override then reports. */
static bool replay(const plan *it, call *own, torch_values *stack) {
    const int64_t argument_count = stack->end - own->arguments,
                  *next = it->words + it->result_count;
    if (it->tensor_count > MOST_TENSORS || it->result_count > MOST_RESULTS) return false;
    if (it->result_count > stack->limit - own->arguments) {
        grow(stack, it->result_count);
        own->arguments = stack->end - argument_count;
    }
    void **tensors[MOST_TENSORS];
    int64_t made = 0;
    for (; made < it->tensor_count; next += 2 + 2 * next[1], made++) {
        char *data = NULL;
        if (torch.empty_strided(next[1], next + 2, next + 2 + next[1], (int32_t)next[0], CPU, -1,
                                &tensors[made]))
            break;
        torch.get_data_ptr(tensors[made], &data);
        own->sources[1 + argument_count + made] = (int64_t)(intptr_t)data;
    }
    bool done = made == it->tensor_count &&
                !isobit_torch_run((const step *)next, it->step_count, own->sources);
    if (done) {
        torch_value results[MOST_RESULTS];
        for (int64_t i = 0; i < it->result_count; i++)
            results[i] = take(it->words[i], own->arguments, argument_count, tensors);
        for (int64_t i = 0; i < argument_count; i++) release(&own->arguments[i]);
        memcpy(own->arguments, results, it->result_count * sizeof *results);
        stack->end = own->arguments + it->result_count;
    }
    while (made--)
        if (tensors[made]) torch.delete_tensor_object(tensors[made]);
    return done;
}

static void restore_threads(const uint32_t *threads) { torch.omp_set_num_threads((int)*threads); }

static void call_stock(const front *it, const void *handle, uint64_t keys, torch_values *stack) {
    uint32_t count = 1;
    if (it->alone) torch.get_num_threads(&count);
    if (count == 1) {
        it->stock->call(it->stock->functor, handle, keys, stack);
        return;
    }
    __attribute__((cleanup(restore_threads), unused)) const uint32_t threads = count;
    torch.omp_set_num_threads(1);
    it->stock->call(it->stock->functor, handle, keys, stack);
}

static void restore(const signature **outer) { unplanned = *outer; }

static void serve(void *functor, const void *handle, uint64_t keys, torch_values *stack) {
    const front *it = functor;
    call own;
    own.arguments = stack->end - it->argument_count;
    bool is_stock = it->exact_types && stock_is_exact(it, own.arguments);
    bool is_signed = !is_stock && !it->is_composite && sign(it, &own);
    const plan *found = is_signed ? (const plan *)find_plan(&own.key) : NULL;
    if (is_stock || (found && found->is_stock)) {
        call_stock(it, handle, keys, stack);
    } else if (found && replay(found, &own, stack)) {
        if (it->count) it->count("torch", it->name, true, 1);
    } else {
        __attribute__((cleanup(restore), unused)) const signature *outer = unplanned;
        unplanned = is_signed && !found ? &own.key : NULL;
        it->override->call(it->override->functor, handle, keys, stack);
    }
}

/* `library` is a torch::Library of the operator's namespace and dispatch key. */
ISOBIT_API void isobit_torch_register(void *library, front *it);
void isobit_torch_register(void *library, front *it) {
    struct {
        torch_kernel start;
        void *rest[14];
    } kernel = {{it, serve}, {NULL}};
    void *function[64], *schema = NULL;
    __atomic_fetch_add(&it->base.references, 2, __ATOMIC_RELAXED);
    it->base.weak_references = 1;
    torch.make_function(function, &kernel, NULL, 0, &schema);
    torch.library_impl(library, it->name, function, 0);
    torch.destroy_function(function);
}
