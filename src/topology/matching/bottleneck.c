/* The bottleneck matching, by bisection on the radius. At a radius, a bar is "long" if the diagonal
 * is further than that. The radius suffices if one matching covers all long bars, and augmenting
 * from each side in turn finds one, since a covered long bar stays covered. The matching is kept
 * from one radius to the next. A success gives its longest pair as an upper bound, and a failure
 * gives the nearest way out of its dead end as a lower one, so the bounds meet at the exact answer.
 */
#include "topology/matching/matching.h"

typedef struct side {
    int32_t count;
    plane_point *bars;
    int32_t *places, *mates;
    double *to_diagonal;
    /* As the other side sees them: those that end a path, and the rest that a phase has not met. */
    bar_search open, unseen;
    int32_t *waiting, *path, *met; /* bars of this side; `met` is by the latest search */
    bool *sees_none_open;
} side;

typedef struct solver {
    matching_problem *problem;
    const search_kernels *kernels;
    cost_rule rule;
    side sides[2];
    double radius, low;
    int32_t met_count;
} solver;

/* The side's arrays are one block, at `bars`. */
static bool open_side(solver *it, int which) {
    const matching_problem *p = it->problem;
    side *own = &it->sides[which];
    int32_t n = own->count = p->counts[which];
    own->bars = isobit_take(
        p->budget, n, sizeof(plane_point) + sizeof(double) + 5 * sizeof(int32_t) + sizeof(bool));
    if (!own->bars) return false;
    own->to_diagonal = (double *)(own->bars + n);
    own->places = (int32_t *)(own->to_diagonal + n);
    own->mates = own->places + n, own->waiting = own->mates + n;
    own->path = own->waiting + n, own->met = own->path + n;
    own->sees_none_open = (bool *)(own->met + n);
    for (int32_t k = 0; k < n; k++) own->places[k] = k, own->mates[k] = DIAGONAL;
    own->open = own->unseen = (bar_search){&it->rule, own->bars, n, NULL, NULL};
    if (!isobit_arrange_in_cells(p->bars[which], own->places, n, own->bars, p->budget) ||
        !it->kernels->open(&own->open, p->budget) || !it->kernels->open(&own->unseen, p->budget))
        return false;
    for (int32_t k = 0; k < n; k++) {
        own->to_diagonal[k] = length_to_diagonal(p->metric, own->bars[k]);
        own->open.weights[k] = 0;
    }
    it->kernels->refresh(&own->open);
    return true;
}

static double nearest_under(const solver *it, const bar_search *among, plane_point from,
                            double bound) {
    found_bar found;
    return it->kernels->cheapest(among, from, bound, 1, &found) ? found.value : bound;
}

/* Each bar of the path takes the mate of the next, and the last takes `end`. */
static void augment(side *own, side *other, int32_t depth, int32_t end) {
    if (other->mates[end] != DIAGONAL) own->mates[other->mates[end]] = DIAGONAL;
    while (depth--) {
        int32_t bar = own->path[depth], passed_on = own->mates[bar];
        own->mates[bar] = end, other->mates[end] = bar;
        end = passed_on;
    }
}

/* Depth first, with a look for an open bar at each step, as Pothen and Fan have it. */
static bool find_path(solver *it, side *own, side *other, int32_t root, bool backwards) {
    const search_kernels *kernels = it->kernels;
    double just_past = length_from_bits(length_bits(it->radius) + 1);
    own->path[0] = own->met[0] = root;
    it->met_count = 1;
    for (int32_t depth = 1; depth;) {
        int32_t bar = own->path[depth - 1];
        found_bar end;
        if (!own->sees_none_open[bar] &&
            kernels->cheapest(&other->open, own->bars[bar], just_past, 1, &end)) {
            kernels->hide(&other->open, end.bar);
            augment(own, other, depth, end.bar);
            return true;
        }
        own->sees_none_open[bar] = true;
        int32_t next = kernels->any_within(&other->unseen, own->bars[bar], it->radius, backwards);
        if (next < 0) {
            depth--;
            continue;
        }
        kernels->hide(&other->unseen, next);
        own->path[depth++] = own->met[it->met_count++] = other->mates[next];
    }
    return false;
}

/* The bars that a fresh search met have too few partners, until one reaches another or the
 * diagonal. */
static double find_way_out(const solver *it, const side *own, const side *other) {
    double least = INFINITY;
    for (int32_t k = 0; k < it->met_count; k++) {
        int32_t bar = own->met[k];
        if (own->to_diagonal[bar] < least) least = own->to_diagonal[bar];
        least = nearest_under(it, &other->unseen, own->bars[bar], least);
        least = nearest_under(it, &other->open, own->bars[bar], least);
    }
    return least;
}

/* If it cannot cover a side's long bars it raises `low`, unless the call has stopped. */
static bool cover(solver *it, side *own, side *other) {
    int32_t waiting = 0;
    for (int32_t bar = 0; bar < own->count; bar++)
        if (own->mates[bar] == DIAGONAL && own->to_diagonal[bar] > it->radius)
            own->waiting[waiting++] = bar;
    if (!waiting) return true;
    memset(own->sees_none_open, 0, (size_t)own->count);
    for (int32_t bar = 0; bar < other->count; bar++) {
        int32_t mate = other->mates[bar];
        bool is_open = mate == DIAGONAL || own->to_diagonal[mate] <= it->radius;
        other->open.weights[bar] = is_open ? 0 : -INFINITY;
    }
    it->kernels->refresh(&other->open);
    for (bool backwards = false; waiting; backwards = !backwards) {
        for (int32_t bar = 0; bar < other->count; bar++)
            other->unseen.weights[bar] = other->open.weights[bar] < 0 ? 0 : -INFINITY;
        it->kernels->refresh(&other->unseen);
        int32_t left = 0;
        for (int32_t k = 0; k < waiting; k++) {
            if (!find_path(it, own, other, own->waiting[k], backwards)) {
                if (!k) return it->low = find_way_out(it, own, other), false;
                own->waiting[left++] = own->waiting[k];
            }
            if (!isobit_advance(it->problem->worker, 256 * (int64_t)it->met_count)) return false;
        }
        waiting = left;
    }
    return true;
}

static double length_of_pair(const solver *it, int32_t bar) {
    const side *a = &it->sides[0], *b = &it->sides[1];
    return length_between(it->rule.metric, a->bars[bar], b->bars[a->mates[bar]]);
}

static bool suffices(solver *it, double radius) {
    side *a = &it->sides[0], *b = &it->sides[1];
    it->radius = radius;
    for (int32_t bar = 0; bar < a->count; bar++) {
        if (a->mates[bar] == DIAGONAL || length_of_pair(it, bar) <= radius) continue;
        b->mates[a->mates[bar]] = DIAGONAL;
        a->mates[bar] = DIAGONAL;
    }
    return cover(it, a, b) && cover(it, b, a);
}

/* Makes the matching the result, and returns its longest length. */
static double keep_matching(const solver *it) {
    const side *a = &it->sides[0], *b = &it->sides[1];
    double longest = 0;
    for (int32_t bar = 0; bar < a->count; bar++) {
        int32_t mate = a->mates[bar];
        double length = mate == DIAGONAL ? a->to_diagonal[bar] : length_of_pair(it, bar);
        it->problem->partners[a->places[bar]] = mate == DIAGONAL ? DIAGONAL : b->places[mate];
        if (length > longest) longest = length;
    }
    for (int32_t bar = 0; bar < b->count; bar++)
        if (b->mates[bar] == DIAGONAL && b->to_diagonal[bar] > longest)
            longest = b->to_diagonal[bar];
    return longest;
}

/* Each bar has to go somewhere. Between similar diagrams this is often the answer. */
static void bound_by_nearest(solver *it, const side *own, const side *other) {
    for (int32_t bar = 0; bar < own->count; bar++)
        if (own->to_diagonal[bar] > it->low &&
            it->kernels->any_within(&other->open, own->bars[bar], it->low, false) < 0)
            it->low = nearest_under(it, &other->open, own->bars[bar], own->to_diagonal[bar]);
}

static bool bisect(solver *it) {
    bound_by_nearest(it, &it->sides[0], &it->sides[1]);
    bound_by_nearest(it, &it->sides[1], &it->sides[0]);
    double high = keep_matching(it), radius = it->low;
    while (it->low < high) {
        if (suffices(it, radius)) high = keep_matching(it);
        if (!report_step(it->problem)) return false;
        radius = high > 4 * it->low ? sqrt(it->low * high) : (it->low + high) / 2;
        if (radius >= high || radius < it->low) radius = it->low;
    }
    return true;
}

bool isobit_solve_bottleneck(matching_problem *problem) {
    solver it = {
        .problem = problem, .kernels = problem->kernels, .rule = {.metric = problem->metric}};
    bool solved = open_side(&it, 0) && open_side(&it, 1) && bisect(&it);
    for (side *own = it.sides; own < it.sides + 2; own++) {
        isobit_give(problem->budget, own->open.index);
        isobit_give(problem->budget, own->unseen.index);
        isobit_give(problem->budget, own->bars);
    }
    return solved;
}
