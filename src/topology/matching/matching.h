/* Matchings between diagrams. Several are often equally good, so the solvers here define the result
 * for every backend. A backend brings only the searches, whose answers have no ties. */
#ifndef ISOBIT_TOPOLOGY_MATCHING_H
#define ISOBIT_TOPOLOGY_MATCHING_H

#include <isobit/diagrams.h>
#include <isobit/rounded.h>
#include <math.h>

#include "topology/calls.h"
#include "topology/stages.h"

#define MAX_DIAGRAM_BARS (INT64_C(1) << 24)
enum { DIAGONAL = -1, MOST_FOUND = 8 };

/* An `order` of INFINITY asks for the bottleneck. With `within`, y is x. */
typedef struct isobit_matching_call {
    isobit_precision precision;
    isobit_metric metric;
    double order;
    isobit_diagrams x, y;
    bool within;
    double *out;
    int64_t *partners;
    isobit_budget *budget;
} isobit_matching_call;

typedef struct plane_point {
    double birth, death;
} plane_point;

/* What a pair of bars costs. With an `order` of 0 that is its length. Otherwise it is a whole
 * number: a length of 1 / inverse_reach costs `cap`. */
typedef struct cost_rule {
    isobit_metric metric;
    double order, inverse_reach, cap;
} cost_rule;

/* Of differences that are not negative. This and cost_of never fall as their arguments grow. */
static inline double length_across(isobit_metric metric, double a, double b) {
    if (metric == ISOBIT_METRIC_CHEBYSHEV) return a > b ? a : b;
    return metric == ISOBIT_METRIC_MANHATTAN ? a + b : sqrt(a * a + b * b);
}

static inline double length_between(isobit_metric metric, plane_point a, plane_point b) {
    return length_across(metric, fabs(a.birth - b.birth), fabs(a.death - b.death));
}

static inline double length_to_diagonal(isobit_metric metric, plane_point bar) {
    double half = (bar.death - bar.birth) / 2;
    return length_across(metric, half, half);
}

static inline double power_of(double base, double order) {
    if (order == 1) return base;
    return order == 2 ? base * base : isobit_rounded_f64(ISOBIT_ROUNDED_POW, base, order);
}

#define ROUNDS_TO_WHOLE 0x1p52

static inline double cost_of(const cost_rule *rule, double length) {
    if (rule->order == 0) return length;
    if (rule->order != 1) length = power_of(length * rule->inverse_reach, rule->order) * rule->cap;
    return length + ROUNDS_TO_WHOLE - ROUNDS_TO_WHOLE;
}

/* Bars among which others look for partners. A bar's value to a seeker is their cost less its
 * weight, and a weight of -INFINITY hides it. */
typedef struct bar_search {
    const cost_rule *rule;
    const plane_point *bars;
    int32_t count;
    double *weights;
    void *index; /* the backend's */
} bar_search;

typedef struct found_bar {
    double value;
    int32_t bar;
} found_bar;

typedef struct search_kernels {
    /* Sets `weights` and `index`, as one block at the latter. False if the budget is exhausted. */
    bool (*open)(bar_search *it, isobit_budget *budget);
    void (*refresh)(const bar_search *it); /* after the weights have been set */
    void (*hide)(const bar_search *it, int32_t bar);
    /* Up to `most` bars whose value is under `bound`, by value and then place. Gives their count.
     */
    int (*cheapest)(const bar_search *it, plane_point from, double bound, int most,
                    found_bar *found);
    /* The first or the last bar whose value is at most `bound`, or -1. */
    int32_t (*any_within)(const bar_search *it, plane_point from, double bound, bool last);
} search_kernels;

/* Adds a bar to a list of `cheapest`, if it belongs there. Returns the new count. */
static inline int insert_found(found_bar *found, int count, int most, found_bar added) {
    int place = count;
    for (; place && (added.value < found[place - 1].value ||
                     (added.value == found[place - 1].value && added.bar < found[place - 1].bar));
         place--)
        if (place < most) found[place] = found[place - 1];
    if (place < most) found[place] = added;
    return count + (count < most);
}

/* The bars that end, of two diagrams, by birth and death. Coordinates are under 2^500. */
typedef struct matching_problem {
    isobit_metric metric;
    double order;
    const plane_point *bars[2];
    int32_t counts[2];
    int32_t *partners; /* the result: for each bar of side 0, one of side 1 or DIAGONAL */
    const search_kernels *kernels;
    isobit_budget *budget;
    isobit_context *context; /* for tasks */
    isobit_worker *worker;
    int64_t threads, share; /* `share` is the progress that is still to be reported */
} matching_problem;

/* Reports a part of the share, since the number of steps is not known. */
static inline bool report_step(matching_problem *it) {
    int64_t part = it->share / 12;
    it->share -= part;
    return isobit_advance(it->worker, part);
}

/* These are false if the call has stopped, or the budget is exhausted. */
bool isobit_solve_bottleneck(matching_problem *it);
bool isobit_solve_wasserstein(matching_problem *it);

/* Reorders some ascending places among a side's bars, so that each aligned run of 2^k is a cell of
 * a k-d tree, and copies those bars to `arranged`. */
bool isobit_arrange_in_cells(const plane_point *bars, int32_t *places, int32_t count,
                             plane_point *arranged, isobit_budget *budget);

/* The norm of the lengths in the problem's matching and some more, in their order. NaN if the
 * budget is exhausted. */
double isobit_matching_norm(const matching_problem *it, const double *more, int64_t more_count);

/* A kernel, given its searches. */
isobit_status isobit_match_diagrams(const isobit_matching_call *call, const search_kernels *kernels,
                                    int64_t threads, isobit_context *context);

#endif
