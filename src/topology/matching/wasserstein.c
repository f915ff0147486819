/* The Wasserstein matching, as transport whose root is the diagonal. Equal bars are one node.
 *
 * Coordinates and costs are rounded to whole numbers, so that the optimum is exact for those. The
 * simplex starts from each bar's nearest partners. Then the searches price all pairs under its
 * potentials, and offer the best, until none would improve the matching. */
#include "topology/matching/matching.h"
#include "topology/matching/transport.h"

enum { NEAREST_OFFERS = 4, PRICED_OFFERS = 4, ARCS_PER_NODE = 12, TASK_BARS = 128 };

/* A total under this share of the cap has too few digits, and is found again on a finer grid. */
#define COARSE_SHARE 0x1p-8

typedef struct side {
    int32_t count, first_node;
    plane_point *bars;
    int32_t *places; /* of each bar's first copy that has no partner yet */
    bar_search search;
} side;

typedef struct solver {
    matching_problem *problem;
    cost_rule rule;
    side sides[2];
    transport network;
    /* For the tasks: the side that seeks, and `most` places for the offers of each of its bars. */
    int seeking, most;
    bool is_priced;
    int32_t *offers;
} solver;

static bool are_equal(plane_point a, plane_point b) {
    return a.birth == b.birth && a.death == b.death;
}

/* To even numbers, which keeps the length to the diagonal whole. */
static double on_grid(double value, double scale) { return 2 * rint(value * scale / 2); }

static bool open_side(solver *it, int which, double scale) {
    const matching_problem *p = it->problem;
    const plane_point *all = p->bars[which];
    side *own = &it->sides[which];
    own->first_node = which ? 1 + it->sides[0].count : 1;
    own->bars = isobit_take(p->budget, p->counts[which], sizeof(plane_point) + sizeof(int32_t));
    if (!own->bars) return false;
    own->places = (int32_t *)(own->bars + p->counts[which]);
    for (int32_t k = 0; k < p->counts[which]; k++)
        if (!k || !are_equal(all[k], all[k - 1])) own->places[own->count++] = k;
    if (!isobit_arrange_in_cells(all, own->places, own->count, own->bars, p->budget)) return false;
    for (plane_point *bar = own->bars; bar < own->bars + own->count; bar++)
        *bar = (plane_point){on_grid(bar->birth, scale), on_grid(bar->death, scale)};
    own->search = (bar_search){&it->rule, own->bars, own->count, NULL, NULL};
    return p->kernels->open(&own->search, p->budget);
}

/* Every bar goes to the diagonal. Those arcs come first in the list, and stay there. */
static bool start_transport(solver *it) {
    const matching_problem *p = it->problem;
    transport *network = &it->network;
    if (!isobit_open_transport(network, it->sides[0].count, it->sides[1].count, p->budget))
        return false;
    arc *arcs = isobit_extend(p->budget, &network->arcs, network->nodes - 1, sizeof *arcs);
    for (int which = 0; arcs && which < 2; which++) {
        const side *own = &it->sides[which];
        const plane_point *all = p->bars[which];
        for (int32_t bar = 0; bar < own->count; bar++) {
            int32_t node = own->first_node + bar, first = own->places[bar], end = first;
            while (end < p->counts[which] && are_equal(all[end], all[first])) end++;
            double full = cost_of(&it->rule, length_to_diagonal(p->metric, own->bars[bar]));
            int64_t cost = (int64_t)(full < it->rule.cap ? full : it->rule.cap);
            network->basis[node].flow = end - first;
            network->potentials[node] = which ? -cost : cost;
            arcs[node - 1] = (arc){which ? ROOT : node, which ? node : ROOT, cost};
        }
    }
    return arcs != NULL;
}

/* A pair improves the matching if it costs less than the prices of its bars. */
static double price_of(const solver *it, int which, int32_t bar) {
    int64_t potential = it->network.potentials[it->sides[which].first_node + bar];
    return (double)(which ? -potential : potential);
}

static void seek_offers(const void *job, int64_t task, isobit_worker *worker) {
    const solver *it = job;
    const side *own = &it->sides[it->seeking], *other = &it->sides[!it->seeking];
    int32_t end = (int32_t)isobit_min((task + 1) * TASK_BARS, own->count);
    for (int32_t bar = (int32_t)task * TASK_BARS; bar < end; bar++) {
        found_bar found[MOST_FOUND];
        double bound = it->is_priced ? price_of(it, it->seeking, bar) : 2 * it->rule.cap;
        int count =
            it->problem->kernels->cheapest(&other->search, own->bars[bar], bound, it->most, found);
        for (int k = 0; k < it->most; k++)
            it->offers[(int64_t)k * own->count + bar] = k < count ? found[k].bar : -1;
    }
    isobit_advance(worker, (int64_t)TASK_BARS * 1024);
}

static bool add_offers(solver *it, int seeking) {
    const matching_problem *p = it->problem;
    const side *own = &it->sides[seeking], *other = &it->sides[!seeking];
    for (int32_t bar = 0; bar < other->count; bar++)
        other->search.weights[bar] = it->is_priced ? price_of(it, !seeking, bar) : 0;
    p->kernels->refresh(&other->search);
    it->seeking = seeking;
    int64_t tasks = isobit_divide_up(own->count, TASK_BARS);
    if (isobit_run_tasks(p->context, seek_offers, it, tasks, isobit_clamp(tasks / 2, 1, p->threads),
                         0))
        return false;
    for (int64_t k = 0; k < it->most; k++) {
        for (int32_t bar = 0; bar < own->count; bar++) {
            int32_t partner = it->offers[k * own->count + bar];
            if (partner < 0) continue;
            arc *added = isobit_extend(p->budget, &it->network.arcs, 1, sizeof *added);
            if (!added) return false;
            int32_t from = own->first_node + bar, to = other->first_node + partner;
            double length = length_between(p->metric, own->bars[bar], other->bars[partner]);
            *added = (arc){seeking ? to : from, seeking ? from : to,
                           (int64_t)cost_of(&it->rule, length)};
        }
    }
    return true;
}

/* Drops the arcs of the highest reduced costs, by whole powers of two, down to the allowance. */
static void prune_arcs(transport *it) {
    arc *arcs = it->arcs.items;
    int64_t kept = it->nodes - 1, room = (int64_t)ARCS_PER_NODE * it->nodes, by_width[65] = {0};
    if (it->arcs.count - kept <= room) return;
    for (int64_t k = kept; k < it->arcs.count; k++)
        by_width[64 - __builtin_clzll((uint64_t)reduced_cost(it, arcs[k]) | 1)]++;
    int width = 0;
    while (by_width[width] <= room) room -= by_width[width++];
    for (int64_t k = kept; k < it->arcs.count; k++) {
        int own = 64 - __builtin_clzll((uint64_t)reduced_cost(it, arcs[k]) | 1);
        if (own < width || (own == width && room-- > 0)) arcs[kept++] = arcs[k];
    }
    it->arcs.count = kept;
}

static bool optimize(solver *it) {
    transport *network = &it->network;
    it->most = NEAREST_OFFERS;
    for (;; it->is_priced = true, it->most = PRICED_OFFERS) {
        int64_t before = network->arcs.count;
        if (!add_offers(it, 0)) return false;
        if (it->is_priced && network->arcs.count == before) return true;
        if (!add_offers(it, 1)) return false;
        if (!isobit_improve_transport(network, it->problem->worker) || !report_step(it->problem))
            return false;
        prune_arcs(network);
    }
}

static void read_matching(const solver *it) {
    const matching_problem *p = it->problem;
    const side *a = &it->sides[0], *b = &it->sides[1];
    for (int32_t k = 0; k < p->counts[0]; k++) p->partners[k] = DIAGONAL;
    for (int32_t node = 1; node < it->network.nodes; node++) {
        basis_node own = it->network.basis[node];
        int32_t source = (int32_t)isobit_min(node, own.parent) - a->first_node;
        int32_t sink = (int32_t)isobit_max(node, own.parent) - b->first_node;
        for (int32_t copy = 0; own.parent != ROOT && copy < own.flow; copy++)
            p->partners[a->places[source]++] = b->places[sink]++;
    }
}

/* No best matching has a length near `reach`. A path of the basis must not overflow, and a price
 * must be exact as a double. */
static bool solve_within(matching_problem *p, double reach) {
    int node_bits = 64 - __builtin_clzll((uint64_t)p->counts[0] + (uint64_t)p->counts[1]);
    int cap_bits = (int)isobit_min(50, 61 - node_bits);
    double scale = ldexp(1, (int)isobit_min(cap_bits - 1 - ilogb(reach), 0));
    solver it = {.problem = p,
                 .rule = {p->metric, p->order, 1 / (reach * scale), ldexp(1, cap_bits)}};
    it.offers = isobit_take(p->budget, isobit_max(p->counts[0], p->counts[1]),
                            MOST_FOUND * sizeof *it.offers);
    bool solved = it.offers && open_side(&it, 0, scale) && open_side(&it, 1, scale) &&
                  start_transport(&it) && optimize(&it);
    if (solved) read_matching(&it);
    isobit_close_transport(&it.network, p->budget);
    for (side *own = it.sides; own < it.sides + 2; own++) {
        isobit_give(p->budget, own->search.index);
        isobit_give(p->budget, own->bars);
    }
    isobit_give(p->budget, it.offers);
    return solved;
}

bool isobit_solve_wasserstein(matching_problem *it) {
    double longest = 0, doubling = power_of(2, 1 / it->order);
    double coarse = power_of(COARSE_SHARE, 1 / it->order);
    for (int which = 0; which < 2; which++)
        for (int32_t k = 0; k < it->counts[which]; k++)
            longest = fmax(longest, length_to_diagonal(it->metric, it->bars[which][k]));
    while (longest >= 1) {
        if (!solve_within(it, doubling * longest)) return false;
        double total = isobit_matching_norm(it, NULL, 0);
        if (!(total < coarse * longest)) return !isnan(total);
        longest = total;
    }
    return true;
}
