/* A step of many shots, with the operations of wave/reference.c.
 *
 * A thread holds 16 bytes of a row, and walks along the slowest axis. At order 2, one kernel does
 * both halves, from one state to another, so that each array crosses the memory bus once. The new H
 * that E needs of its neighbours is carried from the plane before, or worked out again from values
 * in the cache: that costs less than waiting for other threads. Wider stencils take a kernel for
 * each half, in place.
 *
 * Loads come first in each turn, since the compiler moves none past a layer's branch or store. */
#include "backends/cuda/kernels/maxwell_grid.cuh"

/* Component c's curl has differences along these two axes. */
INLINE constexpr int axis_of(int c, int turn) { return (c + 1 + turn) % 3; }

template <int AXES> struct walker {
    static constexpr int SLOWEST = 3 - AXES, ELECTRIC = AXES == 3 ? 3 : 1;

    const maxwell_step_args &args;
    const real *from;
    real *to;
    site here;
    int shot, end;

    static constexpr bool has(int half, int c) { return AXES == 3 || (c == 0) == (half == WAVE_E); }
    static constexpr bool has(int half, int c, int axis) { return has(half, c) && axis >= SLOWEST; }
};

/* A thread that has no cells starts at its end. */
template <int AXES> INLINE walker<AXES> begin_walk(const maxwell_step_args &args) {
    const maxwell_grid &grid = args.grid;
    uint32_t rest = blockIdx.x * MAXWELL_THREADS + threadIdx.x;
    auto next_digit = [&](uint32_t base) {
        int digit = (int)(rest % base);
        rest /= base;
        return digit;
    };
    int vector = next_digit(args.strip_vectors), row = 0;
    if (AXES == 3) {
        row = next_digit(grid.axes[1].length);
        vector += next_digit(args.strips) * args.strip_vectors;
    }
    int first = next_digit(args.layers) * args.depth, shot = (int)rest, k = vector * WIDTH;
    int end = smaller(first + args.depth, grid.axes[3 - AXES].length);
    if (shot >= grid.shots || k >= grid.axes[2].length) end = first, shot = 0;
    return {args,
            of_shot<real>(args.from, shot),
            of_shot<real>(args.to, shot),
            AXES == 3 ? site_at(grid, first, row, k) : site_at(grid, 0, first, k),
            shot,
            end};
}

template <int AXES> INLINE bool goes_on(const walker<AXES> &it) {
    return it.here.index[it.SLOWEST] < it.end;
}

template <int AXES> INLINE void walk_on(walker<AXES> &it) {
    it.here = moved(it.args.grid, it.here, it.SLOWEST, 1);
}

INLINE real constant(const maxwell_step_args &args, int index) {
    return args.constants.TYPED(as)[index];
}

template <int N> INLINE span<N> minus(span<N> a, span<N> b) {
    EACH(w, N) a.at[w] -= b.at[w];
    return a;
}

/* The span one cell further on, and one cell back. */
template <int N> INLINE span<N> followed_by(span<N> values, real next) {
    EACH(w, N - 1) values.at[w] = values.at[w + 1];
    values.at[N - 1] = next;
    return values;
}

template <int N> INLINE span<N> preceded_by(span<N> values, real previous) {
    EACH(w, N - 1) values.at[N - 1 - w] = values.at[N - 2 - w];
    values.at[0] = previous;
    return values;
}

template <int N>
INLINE span<N> filter_term(const maxwell_step_args &args, const site &cell, int axis,
                           bool between_nodes, int term) {
    const real *first = (const real *)args.filters[axis][between_nodes][term] + cell.index[axis];
    if (axis == 2) return load<N>(first);
    span<N> same;
    EACH(w, N) same.at[w] = *first;
    return same;
}

template <int N>
INLINE span<N> remembered(const maxwell_step_args &args, const site &cell, int axis,
                          bool between_nodes, span<N> x, span<N> memory) {
    span<N> decay = filter_term<N>(args, cell, axis, between_nodes, WAVE_DECAY);
    span<N> feed = filter_term<N>(args, cell, axis, between_nodes, WAVE_FEED);
    EACH(w, N) memory.at[w] = flushed(fused(decay.at[w], memory.at[w], feed.at[w] * x.at[w]));
    return memory;
}

/* A difference through the CPML. Only the thread that owns the cells advances their filter. */
template <int AXES, int N>
INLINE span<N> stretched(const walker<AXES> &it, const site &cell, int half, int c, int axis,
                         span<N> x, bool owner) {
    const maxwell_axis &along = it.args.grid.axes[axis];
    if (!meets_layer(along, cell.index[axis], axis == 2 ? N : 1)) return x;
    int64_t at = it.args.memory[half][c][axis] + slab_offset(it.args.grid, cell, axis);
    span<N> memory = load<N>(it.from + at);
    span<N> gain = filter_term<N>(it.args, cell, axis, half == WAVE_H, WAVE_GAIN);
    if (owner) store(it.to + at, remembered(it.args, cell, axis, half == WAVE_H, x, memory));
    EACH(w, N) {
        if (axis < 2 || meets_layer(along, cell.index[2] + w))
            x.at[w] = fused(gain.at[w], x.at[w], memory.at[w]);
    }
    return x;
}

/* The other half's values either side of some cells, along an axis. */
template <int N> struct flanks {
    const real *level; /* at the cells' own index */
    span<N> ahead, behind;
};

template <int N, int AXES>
INLINE flanks<N> nearest_flanks(const walker<AXES> &it, const site &cell, int half, int c,
                                int axis) {
    const real *level = it.from + it.args.fields[!half][3 - c - axis] + cell.at;
    int64_t stride = it.args.grid.axes[axis].stride;
    span<N> own = load<N>(level);
    if (half == WAVE_H)
        return {level, axis == 2 ? followed_by(own, level[N]) : load<N>(level + stride), own};
    return {level, own, axis == 2 ? preceded_by(own, level[-1]) : load<N>(level - stride)};
}

/* From the pair before the m-th to the m-th. */
INLINE void widen(flanks<WIDTH> &pair, const maxwell_grid &grid, int half, int axis, int m) {
    int ahead = m + (half == WAVE_H), behind = ahead - 2 * m - 1;
    if (axis == 2) {
        pair.ahead = followed_by(pair.ahead, pair.level[ahead + WIDTH - 1]);
        pair.behind = preceded_by(pair.behind, pair.level[behind]);
    } else {
        pair.ahead = load(pair.level + ahead * grid.axes[axis].stride);
        pair.behind = load(pair.level + behind * grid.axes[axis].stride);
    }
}

#define EACH_TERM(it, half)                                                                        \
    EACH(c, 3)                                                                                     \
        EACH(turn, 2)                                                                              \
            if (int axis = axis_of(c, turn); (it).has(half, c, axis))

template <int AXES> INLINE void take_differences(const walker<AXES> &it, int half, reals x[3][2]) {
    flanks<WIDTH> pairs[3][2];
    EACH_TERM(it, half) {
        pairs[c][turn] = nearest_flanks<WIDTH>(it, it.here, half, c, axis);
        x[c][turn] = minus(pairs[c][turn].ahead, pairs[c][turn].behind);
    }
    KEEP_ROLLED for (int m = 1; m < it.args.radius; m++) {
        real ratio = constant(it.args, MAXWELL_RATIOS + m);
        EACH_TERM(it, half) {
            widen(pairs[c][turn], it.args.grid, half, axis, m);
            reals wider = minus(pairs[c][turn].ahead, pairs[c][turn].behind);
            EACH(w, WIDTH) x[c][turn].at[w] = fused(ratio, wider.at[w], x[c][turn].at[w]);
        }
    }
}

template <int N, int AXES>
INLINE span<N> old_field(const walker<AXES> &it, const site &cell, int half, int c) {
    return load<N>(it.from + it.args.fields[half][c] + cell.at);
}

template <int AXES, int N>
INLINE span<N> new_h(const walker<AXES> &it, const site &cell, int c, span<N> h, const span<N> x[2],
                     bool owner) {
    span<N> inverse_mu;
    EACH(w, N) inverse_mu.at[w] = 1;
    if (it.args.inverse_mu[c]) inverse_mu = load<N>((const real *)it.args.inverse_mu[c] + cell.at);
    EACH(turn, 2) {
        int axis = axis_of(c, turn);
        if (axis < it.SLOWEST) continue;
        real courant = constant(it.args, MAXWELL_COURANT + axis);
        span<N> y = stretched(it, cell, WAVE_H, c, axis, x[turn], owner);
        EACH(w, N)
            h.at[w] = fused(inverse_mu.at[w] * (turn ? courant : -courant), y.at[w], h.at[w]);
    }
    if (owner) store(it.to + it.args.fields[WAVE_H][c] + cell.at, h);
    return h;
}

/* The points of a row. */
struct point_range {
    int begin, end;
};

template <int AXES>
INLINE point_range points_in_row(const walker<AXES> &it, const maxwell_points &set) {
    if (!set.values.first) return {0, 0};
    const int32_t *first = of_shot<int32_t>(set.first, it.shot) +
                           (int64_t)it.here.index[0] * it.args.grid.axes[1].length +
                           it.here.index[1];
    return {first[0], first[1]};
}

/* Visits the points on the thread's cells in order, each with its value of `e`. */
template <int AXES, typename Visit>
INLINE void visit_points(const walker<AXES> &it, const maxwell_points &set, point_range row,
                         reals e[], Visit visit) {
    if (row.begin == row.end) return;
    const wave_point *points = of_shot<wave_point>(set.points, it.shot);
    int k = it.here.index[2];
    for (int high = row.end; row.begin < high;) {
        int middle = row.begin + (high - row.begin) / 2;
        if (points[middle].column < k)
            row.begin = middle + 1;
        else
            high = middle;
    }
    KEEP_ROLLED for (int i = row.begin; i < row.end && points[i].column < k + WIDTH; i++) {
        wave_point point = points[i];
        int lane = (int)point.column - k, slot = point.component * WIDTH + lane;
        real value = 0;
        EACH(c, it.ELECTRIC)
            EACH(w, WIDTH) value = slot == c * WIDTH + w ? e[c].at[w] : value;
        value = visit(value, point.index * set.stride, point.component, lane);
        EACH(c, it.ELECTRIC)
            EACH(w, WIDTH) e[c].at[w] = slot == c * WIDTH + w ? value : e[c].at[w];
    }
}

/* Where the thread's cells lie in [set] of whole arrays. */
template <int AXES> INLINE int64_t in_set(const walker<AXES> &it, int c) {
    return it.here.at + (AXES == 3 && it.args.grid.sets > 1 ? c * it.args.grid.size : 0);
}

template <int AXES> INLINE void emit(const walker<AXES> &it, point_range row, reals e[]) {
    const maxwell_points &set = it.args.emitters;
    visit_points(it, set, row, e, [&](real value, int64_t at, int c, int lane) {
        double signal = set.are_doubles ? of_shot<double>(set.values, it.shot)[at]
                                        : of_shot<real>(set.values, it.shot)[at];
        double gain = power_of_two(*of_shot<int32_t>(it.args.exponent, it.shot));
        real respond = ((const real *)it.args.respond)[in_set(it, c) + lane];
        return flushed(fused(respond, (real)(signal * gain), value));
    });
}

template <int AXES> INLINE void listen(const walker<AXES> &it, point_range row, reals e[]) {
    const maxwell_points &set = it.args.listeners;
    visit_points(it, set, row, e, [&](real value, int64_t at, int, int) {
        double sample = value * power_of_two(-*of_shot<int32_t>(it.args.exponent, it.shot));
        if (set.are_doubles)
            of_shot<double>(set.values, it.shot)[at] = sample;
        else
            of_shot<real>(set.values, it.shot)[at] =
                canonical((real)(it.args.listener_unit * sample));
        return value;
    });
}

/* Advances the Debye poles, and returns what they give back to E. */
template <int AXES> INLINE reals relax(const walker<AXES> &it, int c, reals old) {
    const maxwell_grid &grid = it.args.grid;
    const real *strengths = (const real *)it.args.strengths + in_set(it, c);
    int64_t at = it.args.polarization + c * grid.size + it.here.at;
    reals released = {};
    KEEP_ROLLED for (int pole = 0; pole < it.args.poles; pole++) {
        real rate = constant(it.args, MAXWELL_RATES + pole);
        reals held = load(it.from + at), strength = load(strengths);
        EACH(w, WIDTH) {
            real charge = strength.at[w] * old.at[w], polarization = held.at[w] + charge;
            released.at[w] = fused(rate, polarization, released.at[w]);
            held.at[w] = flushed(fused(-rate, polarization, polarization) + charge);
        }
        store(it.to + at, held);
        at += it.ELECTRIC * grid.size, strengths += grid.sets * grid.size;
    }
    return released;
}

typedef span<WIDTH, uint16_t> bfloats;

template <typename T, int AXES>
INLINE T *in_frame(const walker<AXES> &it, const shot_array &frame, int c) {
    return of_shot<T>(frame, it.shot) + c * it.args.grid.size + it.here.at;
}

template <int AXES> INLINE real *in_terms(const walker<AXES> &it, int term, int c) {
    const maxwell_grid &grid = it.args.grid;
    return of_shot<real>(it.args.terms, it.shot) + term * grid.sets * grid.size + in_set(it, c);
}

/* What drives Born's scattered field. Its frames are never rounded. */
template <int AXES> INLINE reals scattering(const walker<AXES> &it, int c) {
    reals now = load(in_frame<real>(it, it.args.frame, c));
    reals before = load(in_frame<real>(it, it.args.frame_before, c));
    reals change = load(in_terms(it, 0, c)), sum = load(in_terms(it, 1, c)), drive;
    EACH(w, WIDTH)
        drive.at[w] =
            fused(change.at[w], now.at[w] - before.at[w], sum.at[w] * (now.at[w] + before.at[w]));
    return drive;
}

template <int AXES> INLINE reals unstretched(const walker<AXES> &it, int c, reals e) {
    const maxwell_step_args &args = it.args;
    EACH(axis, 3) {
        if (axis < it.SLOWEST ||
            !meets_layer(args.grid.axes[axis], it.here.index[axis], axis == 2 ? WIDTH : 1))
            continue;
        int64_t at = args.inverse_memory[c][axis] + slab_offset(args.grid, it.here, axis);
        reals memory = load(it.from + at);
        reals inverse = filter_term<WIDTH>(args, it.here, axis, axis == c, WAVE_INVERSE_GAIN);
        EACH(w, WIDTH) e.at[w] = (e.at[w] - memory.at[w]) * inverse.at[w];
        store(it.to + at, remembered(args, it.here, axis, axis == c, e, memory));
    }
    return e;
}

template <int AXES> INLINE void record(const walker<AXES> &it, reals e[]) {
    const maxwell_step_args &args = it.args;
    real weight = (real)power_of_two(*of_shot<int32_t>(args.last_exponent, it.shot) -
                                     *of_shot<int32_t>(args.exponent, it.shot));
    EACH(c, it.ELECTRIC) {
        reals kept = args.unstretch ? unstretched(it, c, e[c]) : e[c];
        if (!args.frame.first) continue;
        EACH(w, WIDTH) kept.at[w] = flushed(kept.at[w] * weight);
        if (!args.bf16) {
            store(in_frame<real>(it, args.frame, c), kept);
            continue;
        }
        bfloats rounded;
        EACH(w, WIDTH) rounded.at[w] = float_to_bf16((float)kept.at[w]);
        *(bfloats *)in_frame<uint16_t>(it, args.frame, c) = rounded;
    }
}

/* Components that share a set add to it in their order. */
template <int AXES> INLINE void correlate(const walker<AXES> &it, reals e[], const reals old[]) {
    reals change = load(in_terms(it, 0, 0)), sum = load(in_terms(it, 1, 0)), kept[3];
    if (it.args.bf16) {
        EACH(c, it.ELECTRIC) {
            bfloats rounded = *(const bfloats *)in_frame<uint16_t>(it, it.args.frame, c);
            EACH(w, WIDTH) kept[c].at[w] = bf16_to_float(rounded.at[w]);
        }
    } else {
        EACH(c, it.ELECTRIC) kept[c] = load(in_frame<real>(it, it.args.frame, c));
    }
    EACH(c, it.ELECTRIC) {
        bool apart = it.args.grid.sets > 1;
        if (c && apart) change = load(in_terms(it, 0, c)), sum = load(in_terms(it, 1, c));
        EACH(w, WIDTH) {
            change.at[w] = fused(kept[c].at[w], e[c].at[w] - old[c].at[w], change.at[w]);
            sum.at[w] = fused(kept[c].at[w], e[c].at[w] + old[c].at[w], sum.at[w]);
        }
        if (apart || c == it.ELECTRIC - 1)
            store(in_terms(it, 0, c), change), store(in_terms(it, 1, c), sum);
    }
}

/* What every update of E reads, but for H. */
struct e_inputs {
    reals old[3], retain, respond;
    point_range emitters, listeners;
};

template <int AXES> INLINE void load_coefficients(const walker<AXES> &it, int c, e_inputs &inputs) {
    inputs.retain = load((const real *)it.args.retain + in_set(it, c));
    inputs.respond = load((const real *)it.args.respond + in_set(it, c));
}

template <int AXES> INLINE e_inputs load_e_inputs(const walker<AXES> &it) {
    e_inputs inputs;
    EACH(c, it.ELECTRIC) inputs.old[c] = old_field<WIDTH>(it, it.here, WAVE_E, c);
    load_coefficients(it, 0, inputs);
    inputs.emitters = points_in_row(it, it.args.emitters);
    inputs.listeners = points_in_row(it, it.args.listeners);
    return inputs;
}

INLINE void add_response(reals &e, reals respond, reals drive) {
    EACH(w, WIDTH) e.at[w] = flushed(fused(respond.at[w], drive.at[w], e.at[w]));
}

template <int AXES> INLINE void update_e(const walker<AXES> &it, e_inputs &inputs, reals x[3][2]) {
    const maxwell_step_args &args = it.args;
    reals e[3];
    EACH(c, it.ELECTRIC) {
        if (c && args.grid.sets > 1) load_coefficients(it, c, inputs);
        int a = axis_of(c, 0), b = axis_of(c, 1);
        reals curl = stretched(it, it.here, WAVE_E, c, a, x[c][0], true);
        reals second = stretched(it, it.here, WAVE_E, c, b, x[c][1], true);
        EACH(w, WIDTH) {
            curl.at[w] = fused(-constant(args, MAXWELL_COURANT + b), second.at[w],
                               constant(args, MAXWELL_COURANT + a) * curl.at[w]);
            e[c].at[w] = inputs.retain.at[w] * inputs.old[c].at[w];
        }
        add_response(e[c], inputs.respond, curl);
        if (args.poles) add_response(e[c], inputs.respond, relax(it, c, inputs.old[c]));
        if (args.mode == WAVE_SCATTER) add_response(e[c], inputs.respond, scattering(it, c));
    }
    emit(it, inputs.emitters, e);
    EACH(c, it.ELECTRIC) store(it.to + args.fields[WAVE_E][c] + it.here.at, e[c]);
    listen(it, inputs.listeners, e);
    if (args.mode == WAVE_RECORD) record(it, e);
    if (args.mode == WAVE_CORRELATE) correlate(it, e, inputs.old);
}

template <int AXES> INLINE void step_h(const maxwell_step_args &args) {
    KEEP_ROLLED for (walker<AXES> it = begin_walk<AXES>(args); goes_on(it); walk_on(it)) {
        reals h[3], x[3][2];
        EACH(c, 3) {
            if (it.has(WAVE_H, c)) h[c] = old_field<WIDTH>(it, it.here, WAVE_H, c);
        }
        take_differences(it, WAVE_H, x);
        EACH(c, 3) {
            if (it.has(WAVE_H, c)) new_h(it, it.here, c, h[c], x[c], true);
        }
    }
}

template <int AXES> INLINE void step_e(const maxwell_step_args &args) {
    KEEP_ROLLED for (walker<AXES> it = begin_walk<AXES>(args); goes_on(it); walk_on(it)) {
        e_inputs inputs = load_e_inputs(it);
        reals x[3][2];
        take_differences(it, WAVE_E, x);
        update_e(it, inputs, x);
    }
}

/* H at some cells, at order 2: all of it, or the components that E differences along `AXIS`. */
enum { OWN_CELLS = -1 };

template <int AXES, int AXIS, int N> struct h_cells {
    site cell;
    span<N> h[3], x[3][2];

    static constexpr bool has(int c) { return walker<AXES>::has(WAVE_H, c) && c != AXIS; }
};

/* The wall's filter is zero, so before the wall any cell will do. */
template <int AXIS, int N, int AXES> INLINE h_cells<AXES, AXIS, N> load_h(const walker<AXES> &it) {
    h_cells<AXES, AXIS, N> cells;
    cells.cell = it.here;
    if constexpr (AXIS != OWN_CELLS)
        cells.cell = moved(it.args.grid, it.here, AXIS, it.here.index[AXIS] ? -1 : 0);
    EACH(c, 3) {
        if (cells.has(c)) cells.h[c] = old_field<N>(it, cells.cell, WAVE_H, c);
    }
    EACH_TERM(it, WAVE_H) {
        if (!cells.has(c)) continue;
        flanks<N> pair = nearest_flanks<N>(it, cells.cell, WAVE_H, c, axis);
        cells.x[c][turn] = minus(pair.ahead, pair.behind);
    }
    return cells;
}

template <int AXES, int AXIS, int N>
INLINE void advance_h(const walker<AXES> &it, h_cells<AXES, AXIS, N> &cells) {
    EACH(c, 3) {
        if (cells.has(c))
            cells.h[c] = new_h(it, cells.cell, c, cells.h[c], cells.x[c], AXIS == OWN_CELLS);
    }
}

template <int AXES> INLINE void step_both(const maxwell_step_args &args) {
    walker<AXES> it = begin_walk<AXES>(args);
    if (!goes_on(it)) return;
    auto passed = load_h<walker<AXES>::SLOWEST, WIDTH>(it);
    advance_h(it, passed);
    KEEP_ROLLED for (; goes_on(it); walk_on(it)) {
        auto own = load_h<OWN_CELLS, WIDTH>(it);
        auto left = load_h<2, 1>(it);
        h_cells<AXES, 1, WIDTH> above;
        if (AXES == 3) above = load_h<1, WIDTH>(it);
        e_inputs inputs = load_e_inputs(it);
        advance_h(it, left);
        if (AXES == 3) advance_h(it, above);
        advance_h(it, own);

        reals x[3][2];
        EACH_TERM(it, WAVE_E) {
            int other = 3 - c - axis;
            x[c][turn] =
                minus(own.h[other], axis == it.SLOWEST ? passed.h[other]
                                    : axis == 1        ? above.h[other]
                                                : preceded_by(own.h[other], left.h[other].at[0]));
        }
        EACH(c, 3) {
            if (passed.has(c)) passed.h[c] = own.h[c];
        }
        update_e(it, inputs, x);
    }
}

KERNEL(TYPED(maxwell_tm_step), MAXWELL_THREADS, BY_PRECISION(5, 4), maxwell_step_args) {
    step_both<2>(args);
}
KERNEL(TYPED(maxwell_tm_h), MAXWELL_THREADS, 6, maxwell_step_args) { step_h<2>(args); }
KERNEL(TYPED(maxwell_tm_e), MAXWELL_THREADS, 6, maxwell_step_args) { step_e<2>(args); }

/* NVRTC 12 needs more registers for these on Blackwell. */
#define SOLID_BLOCKS (ARCHITECTURE < 100 ? 3 : 2)

KERNEL(TYPED(maxwell_3d_step), MAXWELL_THREADS, SOLID_BLOCKS, maxwell_step_args) {
    step_both<3>(args);
}
KERNEL(TYPED(maxwell_3d_h), MAXWELL_THREADS, SOLID_BLOCKS + 1, maxwell_step_args) {
    step_h<3>(args);
}
KERNEL(TYPED(maxwell_3d_e), MAXWELL_THREADS, SOLID_BLOCKS, maxwell_step_args) { step_e<3>(args); }
