/* Prepares points for the tiles: scales them to unit length, and transposes them into panels. */
#include "backends/simd/topology/points.h"

#include "maps/range.h"
#include "numerics/vector/transpose.h"

/* A NaN may be passed over: it makes the norm NaN, and so every coordinate. */
INLINE vec largest_of(const real *x, int64_t count) {
    vec peaks[2] = {vzero(), vzero()};
    int64_t c = 0;
    for (; c + 2 * LANES <= count; c += 2 * LANES)
        UNROLL(v, 2) peaks[v] = vgreater(vabs(vload(x + c + v * LANES)), peaks[v]);
    vec peak = vgreater(peaks[0], peaks[1]);
    for (; c < count; c += LANES) peak = vgreater(vabs(load_some(x + c, count - c)), peak);
    UNROLL(half, __builtin_ctz(LANES)) peak = vgreater(veven(peak, peak), vodd(peak, peak));
    return peak;
}

/* Fetches as much from `ahead` on, if that is set. */
INLINE void divide(const real *x, int64_t count, vec divisor, const real *ahead, real *to) {
    for (int64_t c = 0; c < count; c += LANES) {
        if (ahead) __builtin_prefetch(ahead + c, 0, 2);
        store_some(to + c, load_some(x + c, count - c) / divisor, count - c);
    }
}

/* A lane holds each point's sum, in the definition's order. */
static vec sum_squares(const real *const points[LANES], int64_t coordinates) {
    vec total = vzero(), group = vzero();
    for (int64_t c = 0; c < coordinates;) {
        const int64_t end = isobit_min(c + ISOBIT_RUN, coordinates);
        vec run = vzero(), columns[CHUNK];
        for (; c + CHUNK <= end; c += CHUNK) {
            vload_columns(points, c, columns);
            UNROLL(i, CHUNK) run = vfma(columns[i], columns[i], run);
        }
        for (; c < end; c++) run = vfma(vload_column(points, c), vload_column(points, c), run);
        group += run;
        if (c % ISOBIT_GROUP == 0 || c == coordinates) total += group, group = vzero();
    }
    return total;
}

void scale_points(const isobit_cloud *cloud, int64_t coordinates, int64_t first, int64_t count,
                  void *rows) {
    for (int64_t done = 0; done < count; done += LANES) {
        const int64_t lanes = isobit_min(LANES, count - done);
        real *to = (real *)rows + done * coordinates, norms[LANES];
        const real *points[LANES];
        for (int64_t i = 0; i < LANES; i++) points[i] = to + isobit_min(i, lanes - 1) * coordinates;
        for (int64_t i = 0; i < lanes; i++) {
            const char *x = point_at(cloud, first + done + i);
            divide((const real *)x, coordinates, largest_of((const real *)x, coordinates),
                   (const real *)(x + 4 * cloud->step), to + i * coordinates);
        }
        vstore(norms, vsqrt(sum_squares(points, coordinates)));
        for (int64_t i = 0; i < lanes; i++)
            divide(points[i], coordinates, vsplat(norms[i]), NULL, to + i * coordinates);
    }
}

void transpose_points(const void *rows, int64_t step, int64_t count, int64_t coordinates,
                      void *panel) {
    real *to = panel;
    transpose_matrix(rows, step / (int64_t)sizeof(real), count, coordinates, to, PANEL_POINTS);
    for (int64_t c = 0; count < PANEL_POINTS && c < coordinates; c++, to += PANEL_POINTS)
        for (int64_t i = count; i < PANEL_POINTS; i++) to[i] = to[count - 1];
}
