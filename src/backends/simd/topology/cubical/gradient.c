/* The keys of a grid, and the stars and gradient of a vector of vertices at a time. */
#include "backends/simd/topology/cubical/grid.h"
#include "numerics/vector/bits.h"
#include "runtime/error.h"

enum { BLOCK = 256 };

typedef uint32_t narrow __attribute__((vector_size(LANES * sizeof(uint32_t))));

static void fill_keys(const grid *it, int32_t first_row, int32_t end_row) {
    const isobit_cubical_call *call = it->call;
    const int64_t margin = it->margin, height = call->shape[1], width = call->shape[2];
    const real sign = (real)call->sign;
    for (int64_t row = first_row; row < end_row; row++) {
        real *to = (real *)it->keys + row * it->row;
        int64_t y = row % (height + 2 * margin) - margin;
        int64_t z = it->plane ? row / (height + 2 * margin) - margin : 0;
        int64_t outside =
            isobit_max(isobit_max(-y, y + 1 - height), isobit_max(-z, z + 1 - call->shape[0]));
        real filler = outside == margin ? REAL_NAN : -(real)INFINITY;
        to[0] = to[it->row - 1] = REAL_NAN;
        if (outside > 0) {
            for (int64_t x = 1; x < it->row - 1; x++) to[x] = filler;
            continue;
        }
        const real *image = (const real *)image_at(call, it->image);
        int64_t first = (z * height + y) * width;
        if (!it->is_dual) {
            for (int64_t x = 0; x < width; x++) to[1 + x] = sign * image[first + x] + 0;
            continue;
        }
        const real *last = image + call->image_pixels - 1 - first;
        to[1] = to[it->row - 2] = filler;
        for (int64_t x = 0; x < width; x++) to[2 + x] = 0 - sign * last[-x];
    }
}

/* The bits of the cells that lie flat along the axis whose bits are `weight` apart. */
INLINE uint32_t flat_along(int rank, int weight) {
    uint32_t all = rank == 2 ? 0x1FF : 0x7FFFFFF;
    return all & (weight == 1 ? 0222222222 : weight == 3 ? 0070070070 : 0000777000);
}

INLINE int weight_of(int axis_from_last) {
    return axis_from_last == 2 ? 9 : 1 + 2 * axis_from_last;
}

INLINE void find_stars(const grid *it, int rank, int32_t first, int32_t count, uint32_t *stars) {
    const int middle = rank == 2 ? 4 : 13;
    for (int32_t done = 0; done < count; done += LANES) {
        const real *at = (const real *)it->keys + first + done;
        const vec own = vload(at);
        vraw lower = (vraw)(own <= vsplat((real)INFINITY)) & (1U << middle);
        UNROLL(bit, middle) {
            lower |= (vraw)(vload(at + it->steps[bit]) <= own) & (1U << bit);
            lower |= (vraw)(vload(at - it->steps[bit]) < own) & (1U << (2 * middle - bit));
        }
        narrow packed = __builtin_convertvector(lower, narrow);
        memcpy(stars + done, &packed, sizeof packed);
    }
    for (int32_t k = 0; k < count; k++) {
        UNROLL(axis, rank) {
            int weight = weight_of((int)axis);
            uint32_t flat = stars[k] & flat_along(rank, weight);
            stars[k] &= flat | flat << weight | flat >> weight;
        }
    }
}

/* Also links the vertex, whose step down is its first edge. */
INLINE uint32_t critical_in(const int32_t *steps, int rank, uint32_t star, int32_t position,
                            int32_t *link) {
    const int middle = rank == 2 ? 4 : 13;
    uint32_t left = star, may_rise = ~0U;
    int32_t parent = ~position;
    UNROLL(direction, 2 * rank) {
        const bool back = direction < rank;
        const int weight = weight_of((int)(back ? rank - 1 - direction : direction - rank));
        const uint32_t flat = flat_along(rank, weight);
        uint32_t rising = (back ? star << weight : star >> weight) & flat & may_rise;
        left &= ~(rising | (back ? rising >> weight : rising << weight));
        may_rise &= ~(rising | (back ? flat >> weight : flat << weight));
        int32_t step = steps[back ? middle - weight : middle + weight];
        parent ^= (parent ^ (position + step)) & -(int32_t)(rising >> middle & 1);
    }
    *link = parent;
    return left;
}

/* A top cell leaves through the facet that lacks its first direction. */
INLINE void link_tops(int32_t *restrict tops, const int32_t *strides, int rank, uint32_t star,
                      uint32_t critical, int32_t position, int32_t spare) {
    UNROLL(corner, 1 << rank) {
        int bit = 0;
        int32_t back = 0, exit = -1;
        UNROLL(axis, rank) {
            if (corner >> axis & 1)
                back += strides[axis], exit = strides[axis];
            else
                bit += 2 * weight_of((int)axis);
        }
        int32_t cell = position - back, link = cell + exit;
        if (!corner) link ^= (link ^ ~position) & -(int32_t)(critical >> bit & 1);
        tops[spare + ((cell - spare) & -(int32_t)(star >> bit & 1))] = link;
    }
}

INLINE int64_t list_cells(const real *keys, const uint32_t *critical, uint32_t wanted,
                          int32_t first, int32_t count, isobit_edge *found) {
    uint64_t pending[BLOCK];
    int64_t total = 0, waiting = 0;
    for (int32_t k = 0; k < count; k++) {
        pending[waiting] = (uint64_t)(first + k) << 32 | (critical[k] & wanted);
        waiting += (critical[k] & wanted) != 0;
    }
    while (waiting) { /* one cell of each vertex a pass, which needs no branch */
        int64_t left = 0;
        for (int64_t k = 0; k < waiting; k++) {
            uint64_t own = pending[k];
            found[total++] =
                make_critical(keys[own >> 32], (int32_t)(own >> 32), __builtin_ctzll(own));
            pending[left] = own &= own - 1;
            left += (uint32_t)own != 0;
        }
        waiting = left;
    }
    return total;
}

INLINE void follow_in(const grid *it, int rank, int32_t first, int32_t end, int32_t spare,
                      isobit_edge *const found[2], int64_t counts[2]) {
    const uint32_t x = flat_along(rank, 1), y = flat_along(rank, 3);
    const uint32_t z = rank == 2 ? ~0U : flat_along(rank, 9), odd = x ^ y ^ z;
    const uint32_t edges = (x | y | z) & ~odd, squares = odd & ~(x & y & z);
    const int32_t strides[] = {1, it->row, it->plane};
    int32_t steps[ISOBIT_COUNT(it->steps)], *restrict vertices = it->vertices, *tops = it->tops;
    uint32_t stars[BLOCK], critical[BLOCK];
    memcpy(steps, it->steps, sizeof steps);
    for (counts[0] = counts[1] = 0; first < end; first += BLOCK) {
        const int32_t count = (int32_t)isobit_min(BLOCK, end - first);
        find_stars(it, rank, first, count, stars);
        for (int32_t k = 0; k < count; k++)
            critical[k] = critical_in(steps, rank, stars[k], first + k, &vertices[first + k]);
        for (int32_t k = 0; k < count; k++)
            link_tops(tops, strides, rank, stars[k], critical[k], first + k, spare);
        counts[0] += list_cells(it->keys, critical, edges, first, count, found[0] + counts[0]);
        if (rank == 2) continue;
        counts[1] += list_cells(it->keys, critical, squares, first, count, found[1] + counts[1]);
        memcpy(it->stars + first, stars, (size_t)count * sizeof *stars);
    }
}

static void follow(const grid *it, int32_t first, int32_t end, int32_t spare,
                   isobit_edge *const found[2], int64_t counts[2]) {
    if (it->rank == 2)
        follow_in(it, 2, first, end, spare, found, counts);
    else
        follow_in(it, 3, first, end, spare, found, counts);
}

const gradient_variant VARIANT(isobit_gradient) = {fill_keys, follow};
