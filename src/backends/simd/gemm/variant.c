/* One variant's kernel and table. */
#include "backends/simd/gemm/routes.h"
#include "backends/simd/kernels.h"

static void finish(const isobit_product *p, const void *sums) {
    destination to = final_destination(p);
    emit_sums(&to, 0, sums, PARTS * p->n, p->m, p->n);
}

static void add(void *total, const void *terms, int64_t length) {
    real *sum = total;
    const real *term = terms;
    int64_t i = 0;
    length *= PARTS;
    for (; i + LANES <= length; i += LANES) vstore(sum + i, vload(sum + i) + vload(term + i));
    for (; i < length; i++) sum[i] += term[i];
}

const gemm_variant VARIANT(isobit_gemm_variant) = {
    .lanes = PER_VECTOR,
    .tile_columns = TILE_COLUMNS,
#if ISOBIT_IS_COMPLEX
    .routes = {route_tiled, route_stream, route_across, route_dot, route_dots, NULL, route_tall},
#else
    .routes = {route_tiled, route_stream, route_across, route_dot, route_dots, route_runs,
               route_tall},
    .mirror = mirror_rows,
#endif
    .small = multiply_small,
    .add = add,
    .finish = finish,
};

isobit_status VARIANT(isobit_simd_gemm)(const void *call, isobit_context *context) {
    const isobit_product *p = call;
    if (p->batch == 0 || p->k == 0) /* no sums */
        return VARIANT_FOR(isobit_reference_gemm, scalar)(p, context);
    return isobit_run_gemm(p, &VARIANT(isobit_gemm_variant), context);
}
