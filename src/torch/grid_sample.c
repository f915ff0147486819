/* The steps of `grid_sample`, on contiguous arrays. Each operator rounds once. */
#include <isobit/core.h>
#include <stdbool.h>

#include "numerics/vector/scalar.h"
#include "runtime/float_mode.h"
#include "runtime/sizes.h"
#include "torch/libtorch.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
enum { MOST_TAPS = 4, BLOCK_TERMS = 1024, TASK_TERMS = 1 << 15, OUTSIDE = -1 };

#define SHARPNESS ((real)-0.75)
#define MATH(name) BY_PRECISION(name##f, name)

typedef struct sampling {
    int64_t mode, padding, aligns_corners;
    int64_t samples, points, axes;
    const int64_t *sizes; /* x first */
    const real *grid;     /* samples x points x axes */
} sampling;

/* One of the pixels that a point takes along one axis. */
typedef struct tap {
    int64_t index;
    real weight, slope; /* of the weight, by the point's coordinate */
} tap;

static int64_t tap_count(const sampling *it) {
    return it->mode == NEAREST ? 1 : it->mode == LINEAR ? 2 : MOST_TAPS;
}

/* Where padding takes a place. Its derivative goes into `slope`. */
INLINE real bounded(const sampling *it, int64_t size, real place, real *slope) {
    if (it->padding == REFLECTION) {
        const int64_t span = size - it->aligns_corners;
        const real low = it->aligns_corners ? 0 : (real)-0.5, period = (real)isobit_max(span, 1);
        const real distance = vabs(place - low), rest = MATH(fmod)(distance, period);
        const bool is_back = MATH(fmod)(MATH(floor)(distance / period), 2) == 1;
        if (is_back != (place < low)) *slope = -1;
        place = (is_back ? (real)span - rest : rest) + low;
    }
    if (it->padding == ZEROS) return place;
    const real last = (real)(size - 1);
    *slope *= (real)(place > 0 && place < last);
    return place < 0 ? 0 : place > last ? last : place;
}

/* Keys's kernel within its support, and its derivative. */
INLINE real cubic(real offset, real *slope) {
    const real a = SHARPNESS, d = vabs(offset), sign = (real)((offset > 0) - (offset < 0));
    *slope = (d < 1 ? (3 * (a + 2) * d - 2 * (a + 3)) * d : ((3 * d - 10) * d + 8) * a) * sign;
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * a;
}

INLINE tap tap_at(real index, int64_t size, real weight, real slope) {
    return index >= 0 && index < (real)size ? (tap){(int64_t)index, weight, slope}
                                            : (tap){OUTSIDE, 0, 0};
}

INLINE void find_taps(const sampling *it, int64_t point, int64_t axis, tap taps[MOST_TAPS]) {
    const int64_t size = it->sizes[axis];
    const real reach = (real)((double)(size - it->aligns_corners) / 2);
    real place = (it->grid[point * it->axes + axis] + 1) * reach, slope = 1;
    if (!it->aligns_corners) place -= (real)0.5;
    if (it->mode != CUBIC) place = bounded(it, size, place, &slope);
    slope *= reach;
    if (it->mode == NEAREST) {
        taps[0] = tap_at(MATH(rint)(place), size, 1, slope * 0);
        return;
    }
    const real first = MATH(floor)(place), share = place - first;
    if (it->mode == LINEAR) {
        taps[0] = tap_at(first, size, 1 - share, -slope);
        taps[1] = tap_at(first + 1, size, share, slope);
        return;
    }
    for (int i = 0; i < MOST_TAPS; i++) {
        real change = 0, unused = 0;
        const real step = (real)(i - 1), weight = cubic(share - step, &change);
        taps[i] = tap_at(bounded(it, size, first + step, &unused), size, weight, slope * change);
    }
}

/* For the gradients. Each result is axes x taps x samples x points. */
ISOBIT_API isobit_status TYPED(isobit_torch_grid_taps)(const sampling *it, int64_t *indices,
                                                       real *weights, real *slopes);
isobit_status TYPED(isobit_torch_grid_taps)(const sampling *it, int64_t *indices, real *weights,
                                            real *slopes) {
    const isobit_float_mode mode = isobit_enter_float_mode();
    const int64_t points = it->samples * it->points, count = tap_count(it);
    for (int64_t axis = 0; axis < it->axes; axis++)
        for (int64_t point = 0; point < points; point++) {
            tap taps[MOST_TAPS];
            find_taps(it, point, axis, taps);
            for (int64_t i = 0, at = axis * count * points + point; i < count; i++, at += points)
                indices[at] = taps[i].index, weights[at] = taps[i].weight,
                slopes[at] = taps[i].slope;
        }
    isobit_leave_float_mode(mode);
    return ISOBIT_OK;
}

/* A pixel outside is masked to 0, since a weight of 0 would still pass a NaN. */
typedef struct corner {
    int64_t pixel;
    real_bits mask;
    real weight;
} corner;

/* Each tap of an axis with each of the next: x changes slowest. */
static void find_corners(const sampling *it, int64_t point, corner *corners) {
    const int64_t count = tap_count(it);
    corners[0] = (corner){0, ~(real_bits)0, 1};
    for (int64_t axis = 0, found = 1, step = 1; axis < it->axes;
         step *= it->sizes[axis++], found *= count) {
        tap taps[MOST_TAPS];
        find_taps(it, point, axis, taps);
        for (int64_t c = found - 1; c >= 0; c--) {
            const corner from = corners[c];
            for (int64_t i = 0; i < count; i++)
                corners[c * count + i] = (corner){from.pixel + isobit_max(taps[i].index, 0) * step,
                                                  taps[i].index == OUTSIDE ? 0 : from.mask,
                                                  from.weight * taps[i].weight};
        }
    }
}

typedef struct job {
    const sampling *sampling;
    const real *x; /* samples x channels x pixels */
    real *y;       /* samples x channels x points */
    int64_t channels, pixels, corners;
} job;

/* For a few channels, which share the reading of the corners. */
INLINE void blend(int channels, const job *own, const corner *next, int64_t count, const real *x,
                  real *y) {
    for (int64_t point = 0; point < count; point++) {
        real sums[4] = {0};
        for (const corner *end = next + own->corners; next < end; next++)
            UNROLL(c, channels) {
                const real pixel = x[c * own->pixels + next->pixel];
                sums[c] += real_of(raw_of(pixel) & next->mask) * next->weight;
            }
        UNROLL(c, channels) y[c * own->sampling->points + point] = real_canonical(sums[c]);
    }
}

static void sample_points(int64_t begin, int64_t end, void *given) {
    const isobit_float_mode mode = isobit_enter_float_mode();
    const job *own = given;
    const int64_t points = own->sampling->points;
    for (int64_t count = 0; begin < end; begin += count) {
        const int64_t sample = begin / points, first = begin % points;
        count = isobit_min(BLOCK_TERMS / own->corners, isobit_min(end - begin, points - first));
        corner corners[BLOCK_TERMS];
        for (int64_t i = 0; i < count; i++)
            find_corners(own->sampling, begin + i, corners + i * own->corners);
        for (int64_t c = 0; c < own->channels;) {
            const real *x = own->x + (sample * own->channels + c) * own->pixels;
            real *y = own->y + (sample * own->channels + c) * points + first;
            if (c + 4 <= own->channels)
                blend(4, own, corners, count, x, y), c += 4;
            else
                blend(1, own, corners, count, x, y), c++;
        }
    }
    isobit_leave_float_mode(mode);
}

ISOBIT_API isobit_status TYPED(isobit_torch_grid_sample)(const sampling *it, int64_t channels,
                                                         const real *x, real *y);
isobit_status TYPED(isobit_torch_grid_sample)(const sampling *it, int64_t channels, const real *x,
                                              real *y) {
    job own = {it, x, y, channels, 1, 1};
    for (int64_t axis = 0; axis < it->axes; axis++)
        own.pixels *= it->sizes[axis], own.corners *= tap_count(it);
    const int64_t grain = isobit_divide_up(TASK_TERMS, own.corners * (channels + 8));
    torch.parallel_for(0, it->samples * it->points, grain, sample_points, &own);
    return ISOBIT_OK;
}
