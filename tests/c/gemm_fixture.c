#include "gemm_fixture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/command.h"
#include "numerics/elements.h"
#include "runtime/sizes.h"
#include "verify/paths.h"

static isobit_strides random_strides(int64_t rows, int64_t columns, storage_order order) {
    bool any = order == ANY_LAYOUT;
    bool by_rows = any ? random_bits() % 2 : order == ROWS;
    int64_t inner = any && random_bits() % 6 == 0 ? random_between(2, 3) : 1;
    int64_t outer = inner * isobit_max(by_rows ? columns : rows, 1);
    if (any && random_bits() % 3 == 0) outer += random_between(1, 9);
    if (any && random_bits() % 6 == 0 && (by_rows ? rows : columns) < 600)
        outer = isobit_round_up(outer, 512); /* shares cache sets */
    int64_t batch = outer * isobit_max(by_rows ? rows : columns, 1);
    if (any && random_bits() % 3 == 0) batch += random_between(1, 5);
    if (any && random_bits() % 8 == 0) inner = -inner;
    if (any && random_bits() % 8 == 0) outer = -outer;
    if (any && random_bits() % 8 == 0) batch = -batch;
    return by_rows ? (isobit_strides){outer, inner, batch} : (isobit_strides){inner, outer, batch};
}

/* QEMU 7.2 reads a whole vector for the memory operand of a scalar x86 FMA, so its runs set
 * TEST_GUARD_SLACK. */
static void map_between_guards(matrix *it) {
    size_t slack = getenv("TEST_GUARD_SLACK") ? 32 : 0;
    if (random_bits() % 8 == 0) slack += (size_t)random_between(1, 7); /* misaligns it */
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (it->bytes + slack + page - 1) / page * page;
    it->mapped_bytes = usable + 2 * page;
    it->mapping = mmap(NULL, it->mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(it->mapping != MAP_FAILED);
    CHECK(mprotect(it->mapping + page, usable, PROT_READ | PROT_WRITE) == 0);
    it->first = it->mapping + page + (random_bits() % 3 ? usable - slack - it->bytes : 0);
    memset(it->first, 0xFF, it->bytes);
}

matrix random_matrix(isobit_precision precision, int64_t rows, int64_t columns, int64_t batch,
                     storage_order order) {
    matrix it = {precision, rows, columns, batch, .strides = random_strides(rows, columns, order)};
    int64_t reaches[] = {isobit_max(rows - 1, 0) * it.strides.row,
                         isobit_max(columns - 1, 0) * it.strides.column,
                         isobit_max(batch - 1, 0) * it.strides.batch};
    int64_t below = 0, span = 1, size = isobit_element_size(precision);
    for (int i = 0; i < 3; i++) below -= isobit_min(reaches[i], 0), span += isobit_abs(reaches[i]);
    it.bytes = (size_t)(span * size);
    map_between_guards(&it);
    it.data = it.first + below * size;
    for (int part = 0; part <= isobit_type_of(precision)->is_complex; part++) {
        matrix parts = part_of(&it, part);
        for (int64_t member = 0; member < batch; member++)
            for (int64_t i = 0; i < rows; i++)
                for (int64_t j = 0; j < columns; j++)
                    set(&parts, member, i, j, (double)(int64_t)(random_bits() >> 11) * 0x1p-52 - 1);
    }
    return it;
}

matrix part_of(const matrix *it, int part) {
    matrix parts = *it;
    parts.precision = isobit_part_type(it->precision);
    if (parts.precision == it->precision) return parts;
    parts.data += part * isobit_element_size(parts.precision);
    parts.strides.row *= 2, parts.strides.column *= 2, parts.strides.batch *= 2;
    return parts;
}

void free_matrix(matrix *it) { munmap(it->mapping, it->mapped_bytes); }

static int64_t place(const matrix *it, int64_t member, int64_t i, int64_t j) {
    return member * it->strides.batch + i * it->strides.row + j * it->strides.column;
}

double get(const matrix *it, int64_t member, int64_t i, int64_t j) {
    int64_t at = place(it, member, i, j);
    return it->precision == ISOBIT_F32 ? ((isobit_loose_f32 *)it->data)[at]
                                       : ((isobit_loose_f64 *)it->data)[at];
}

void set(const matrix *it, int64_t member, int64_t i, int64_t j, double value) {
    if (it->precision == ISOBIT_F32)
        ((isobit_loose_f32 *)it->data)[place(it, member, i, j)] = (float)value;
    else
        ((isobit_loose_f64 *)it->data)[place(it, member, i, j)] = value;
}

void fill_matrix(const matrix *it, double value) {
    for (int64_t member = 0; member < it->batch; member++)
        for (int64_t i = 0; i < it->rows; i++)
            for (int64_t j = 0; j < it->columns; j++) set(it, member, i, j, value);
}

fixture random_product(isobit_precision precision, int64_t m, int64_t n, int64_t k, int64_t batch,
                       storage_order a_order, storage_order b_order, storage_order c_order) {
    fixture it = {.a = random_matrix(precision, m, k, batch, a_order)};
    it.b = random_matrix(precision, k, n, batch, b_order);
    it.c = random_matrix(precision, m, n, batch, c_order);
    it.args = (isobit_gemm_args){.struct_size = sizeof it.args,
                                 .precision = precision,
                                 .m = m,
                                 .n = n,
                                 .k = k,
                                 .batch = batch,
                                 .alpha = 1,
                                 .a = it.a.data,
                                 .a_strides = it.a.strides,
                                 .b = it.b.data,
                                 .b_strides = it.b.strides,
                                 .c = it.c.data,
                                 .c_strides = it.c.strides};
    it.before = malloc(it.c.bytes);
    it.expected = malloc(it.c.bytes);
    CHECK(it.before && it.expected);
    return it;
}

void free_fixture(fixture *it) {
    free_matrix(&it->a);
    free_matrix(&it->b);
    free_matrix(&it->c);
    free(it->before);
    free(it->expected);
}

void compute_expected(fixture *it) {
    memcpy(it->before, it->c.first, it->c.bytes);
    use(ISOBIT_BACKEND_REFERENCE, ISOBIT_ISA_AUTO, 1);
    CHECK_OK(isobit_gemm(&it->args));
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    memcpy(it->expected, it->c.first, it->c.bytes);
    memcpy(it->c.first, it->before, it->c.bytes);
}

void check_product(fixture *it) {
    const isobit_gemm_args *args = &it->args;
    isobit_settings settings = current_settings();
    char text[400] = "";
    const isobit_strides *all[] = {&args->a_strides, &args->b_strides, &args->c_strides};
    for (int i = 0; i < 3; i++)
        isobit_append(text, sizeof text, " %c(%" PRId64 ",%" PRId64 ",%" PRId64 ")", "ABC"[i],
                      all[i] -> row, all[i] -> column, all[i] -> batch);
    note("%s %s threads=%" PRId64 " %" PRId64 "x%" PRId64 "x%" PRId64 " batch=%" PRId64
         " part=%d packed=%d%s",
         NAME(ISA, settings.isa), NAME(PRECISION, args->precision), settings.threads, args->m,
         args->n, args->k, args->batch, (int)args->part, args->packed != NULL, text);
    CHECK_OK(isobit_gemm(args));
    CHECK(memcmp(it->c.first, it->expected, it->c.bytes) == 0);
    memcpy(it->c.first, it->before, it->c.bytes);
}

const isobit_isa *identical_isas(void) {
    static isobit_isa isas[8];
    for (int32_t i = 0, count = 0; i < isobit_path_count(); i++) {
        isobit_path path = path_at(i);
        char reason[64] = "";
        if (path.backend == ISOBIT_BACKEND_SIMD && path.formula == ISOBIT_FORMULA_GEMM &&
            path.fidelity == ISOBIT_FIDELITY_IDENTICAL &&
            select_path(&path, 1, false, reason, sizeof reason))
            isas[count++] = path.isa;
    }
    use(ISOBIT_BACKEND_AUTO, ISOBIT_ISA_AUTO, 1);
    return isas;
}

void check_paths(fixture *it, int64_t threads) {
    const isobit_isa *isas = identical_isas();
    if (!*isas) check_product(it); /* the reference, through the chain */
    for (; *isas; isas++) {
        use(ISOBIT_BACKEND_SIMD, *isas, threads);
        check_product(it);
        CHECK(last_run().isa == *isas);
    }
}
