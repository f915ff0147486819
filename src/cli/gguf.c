/* isobit gguf: lists a file's metadata and tensors. */
#include "io/gguf.h"

#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "quant/kinds.h"
#include "runtime/text.h"

enum { SHOWN_BYTES = 100, SHOWN_ELEMENTS = 6 };

/* Controls and invalid bytes are escaped, so that a file cannot drive the terminal. */
static void print_text(const char *text, int64_t count, int64_t most) {
    int64_t i = 0;
    while (i < count && i < most) {
        isobit_character character = isobit_read_character(text + i, (size_t)(count - i));
        char escape[8];
        if (text[i] == '\n')
            fputs("\\n", stdout);
        else if (isobit_escape_character(character, escape))
            fputs(escape, stdout);
        else
            printf("%s%.*s", strchr("\"\\", text[i]) ? "\\" : "", character.bytes, text + i);
        i += character.bytes;
    }
    if (i < count) fputs("...", stdout);
}

static void print_name(const char *name) {
    int64_t length = (int64_t)strlen(name);
    fputs("  ", stdout);
    print_text(name, length, length);
    printf("%*s", length < 40 ? (int)(41 - length) : 1, "");
}

/* NOLINTNEXTLINE(misc-no-recursion): the reader limits the depth */
static void print_value(isobit_gguf_value value) {
    switch (value.type) {
    case ISOBIT_GGUF_BOOL: fputs(value.integer ? "true" : "false", stdout); break;
    case ISOBIT_GGUF_U64: printf("%" PRIu64, (uint64_t)value.integer); break;
    case ISOBIT_GGUF_F32: printf("%.7g", value.real); break;
    case ISOBIT_GGUF_F64: printf("%.16g", value.real); break;
    case ISOBIT_GGUF_STRING:
        putchar('"');
        print_text(value.data, value.count, SHOWN_BYTES);
        putchar('"');
        break;
    case ISOBIT_GGUF_ARRAY:
        putchar('[');
        for (int shown = 0; shown < SHOWN_ELEMENTS; shown++) {
            isobit_gguf_value element = {.struct_size = sizeof element};
            if (isobit_gguf_next_element(&value, &element)) break;
            fputs(shown ? ", " : "", stdout);
            print_value(element);
        }
        fputs(value.count ? ", ...]" : "]", stdout);
        break;
    default: printf("%" PRId64, value.integer);
    }
}

static void print_metadata(const isobit_gguf_value *value) {
    bool is_array = value->type == ISOBIT_GGUF_ARRAY;
    char type[64] = "";
    isobit_append(type, sizeof type, "%s",
                  isobit_gguf_type_name(is_array ? value->element_type : value->type));
    if (is_array) isobit_append(type, sizeof type, "[%" PRId64 "]", value->count);
    print_name(value->key);
    printf("%-15s ", type);
    print_value(*value);
    putchar('\n');
}

/* Who would multiply by this kind, under the current settings. */
static const char *server(const isobit_kind_entry *kind, char *text, size_t capacity) {
    const int64_t shape[] = {1, 1, kind->block_values};
    isobit_offer offer = {.struct_size = sizeof offer};
    for (int32_t position = 0; offer.verdict != ISOBIT_VERDICT_TAKES; position++)
        if (isobit_explain(ISOBIT_FORMULA_LINEAR, ISOBIT_F32, shape, ISOBIT_COUNT(shape), position,
                           &offer))
            return "no backend";
    if (offer.backend != ISOBIT_BACKEND_SIMD) return NAME(BACKEND, offer.backend);
    isobit_append(text, capacity, "%s %s, %s", NAME(BACKEND, offer.backend), NAME(ISA, offer.isa),
                  kind->words_end ? "tuned" : "generic");
    return text;
}

static void print_tensor(const isobit_gguf_tensor *tensor) {
    const isobit_kind_entry *kind = isobit_find_kind(tensor->kind);
    char shape[256] = "";
    for (int32_t axis = 0; axis < tensor->rank; axis++)
        isobit_append(shape, sizeof shape, "%s%" PRId64, axis ? " x " : "", tensor->shape[axis]);
    print_name(tensor->name);
    printf("%-8s %-24s ", kind ? kind->name : "unknown", *shape ? shape : "scalar");
    if (kind)
        printf("%12" PRId64 " bytes  %s\n", tensor->bytes, server(kind, (char[64]){0}, 64));
    else
        printf("type id %u\n", (unsigned)tensor->kind);
}

static int run(const invocation *call) {
    isobit_gguf *file = NULL;
    if (isobit_gguf_open(call->operands[0], &file)) return library_failure();
    isobit_gguf_info info = {.struct_size = sizeof info};
    isobit_gguf_get_info(file, &info);
    printf("GGUF version %" PRId64 ", alignment %" PRId64, info.version, info.alignment);
    if (info.part_count > 1) printf(", in %" PRId64 " parts", info.part_count);

    printf("\n\nmetadata (%" PRId64 ")\n", info.metadata_count);
    isobit_gguf_value value = {.struct_size = sizeof value};
    for (int64_t i = 0; isobit_gguf_get_metadata(file, i, &value) == ISOBIT_OK; i++)
        print_metadata(&value);

    printf("\ntensors (%" PRId64 ")\n", info.tensor_count);
    isobit_gguf_tensor tensor = {.struct_size = sizeof tensor};
    for (int64_t i = 0; isobit_gguf_get_tensor(file, i, &tensor) == ISOBIT_OK; i++)
        print_tensor(&tensor);
    isobit_gguf_close(file);
    return EXIT_DONE;
}

const command gguf_command = {
    .name = "gguf",
    .arguments = "FILE",
    .summary = "Lists the metadata and the tensors of a GGUF file, or of all parts of a split one.",
    .run = run,
    .min_operands = 1,
    .max_operands = 1,
};
