#include "topology/barcode.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/error.h"

/* A bar's details are its birth simplex, its death simplex, and the terms of its cocycle. */
typedef struct bar {
    int32_t dim;
    double birth, death;
    int64_t first_detail, terms;
    const int32_t *details; /* set once they have stopped moving */
} bar;

typedef struct dimension {
    int64_t count;
    void *intervals;
    int64_t *births, *deaths, *starts, *terms;
} dimension;

struct isobit_barcode {
    isobit_list bars, details;
    int32_t max_dim;
    bool complete, lacks_vertices;
    dimension dimensions[ISOBIT_MAX_DIM + 2]; /* the last is empty, and stands for all above */
};

isobit_barcode *isobit_new_barcode(const isobit_rips_call *call) {
    isobit_barcode *barcode = isobit_take(call->graph.budget, 1, sizeof *barcode);
    if (!barcode) return NULL;
    barcode->max_dim = call->max_dim;
    if (isobit_resize(call->graph.budget, &barcode->bars, call->graph.points.x.count, sizeof(bar)))
        return barcode;
    isobit_barcode_free(barcode);
    return NULL;
}

static bool add_details(const isobit_rips_call *call, const int32_t *values, int32_t count) {
    int32_t *to = isobit_extend(call->graph.budget, &call->barcode->details, count, sizeof *to);
    for (int32_t k = 0; to && k < count; k++) to[k] = values ? values[k] : -1;
    return to != NULL;
}

bool isobit_add_bar(const isobit_rips_call *call, int32_t dim, double birth, double death,
                    const int32_t *birth_simplex, const int32_t *death_simplex) {
    bar *added = isobit_extend(call->graph.budget, &call->barcode->bars, 1, sizeof *added);
    if (!added) return false;
    *added = (bar){dim, birth, death, call->barcode->details.count, 0, NULL};
    return !(call->simplices || call->cocycles) ||
           (add_details(call, birth_simplex, dim + 1) && add_details(call, death_simplex, dim + 2));
}

bool isobit_add_term(const isobit_rips_call *call, const int32_t *simplex, uint64_t coefficient) {
    bar *latest = (bar *)call->barcode->bars.items + call->barcode->bars.count - 1;
    latest->terms++;
    return add_details(call, simplex, latest->dim + 1) &&
           add_details(call, &(int32_t){(int32_t)coefficient}, 1);
}

void isobit_forget_bars(const isobit_rips_call *call) {
    call->barcode->bars.count = call->barcode->details.count = 0;
}

void isobit_mark_complete(const isobit_rips_call *call) { call->barcode->complete = true; }

void isobit_mark_cut(const isobit_rips_call *call) { call->barcode->lacks_vertices = true; }

bool isobit_adopt_ranked_bars(const isobit_rips_call *call, const isobit_barcode *ranked,
                              const double *times) {
    bool fits = true;
    call->barcode->complete |= ranked->complete;
    for (int64_t i = 0; i < ranked->bars.count && fits; i++) {
        bar own = ((const bar *)ranked->bars.items)[i];
        if (!own.dim) continue;
        const int32_t *details = ranked->details.items;
        if (details) details += own.first_detail;
        fits = isobit_add_bar(call, own.dim, times[(int64_t)own.birth],
                              own.death < INFINITY ? times[(int64_t)own.death] : INFINITY, details,
                              details ? details + own.dim + 1 : NULL);
        for (int64_t k = 0; details && k < own.terms && fits; k++) {
            const int32_t *term = details + own.dim + 1 + (k + 1) * (own.dim + 2);
            fits = isobit_add_term(call, term, (uint64_t)term[own.dim + 1]);
        }
    }
    return fits;
}

bool isobit_is_complete(const isobit_barcode *barcode) { return barcode->complete; }

bool isobit_find_enclosing_radius(const isobit_rips_call *call, double *radius) {
    int64_t vertices = call->graph.points.x.count;
    struct reach {
        int64_t degree;
        uint64_t longest;
    } *of = isobit_take(call->graph.budget, vertices, sizeof *of);
    if (!of) return false;
    const isobit_edge *all = call->graph.edges->items;
    for (int64_t k = 0, count = call->graph.edges->count; k < count; k++) {
        struct reach *i = &of[edge_i(all[k])], *j = &of[edge_j(all[k])];
        uint64_t length = all[k].word[BY_LENGTH];
        *i = (struct reach){i->degree + 1, length > i->longest ? length : i->longest};
        *j = (struct reach){j->degree + 1, length > j->longest ? length : j->longest};
    }
    *radius = INFINITY;
    for (int64_t v = 0; v < vertices; v++)
        if (of[v].degree == vertices - 1) *radius = fmin(*radius, length_from_bits(of[v].longest));
    isobit_give(call->graph.budget, of);
    if (*radius < INFINITY) isobit_mark_complete(call);
    return true;
}

static int compare_bars(const void *first, const void *second) {
    const bar *a = first, *b = second;
    if (a->dim != b->dim) return a->dim < b->dim ? -1 : 1;
    if (a->birth != b->birth) return a->birth < b->birth ? -1 : 1;
    if (a->death != b->death) return a->death < b->death ? -1 : 1;
    for (int32_t k = 0; a->details && k <= a->dim; k++)
        if (a->details[k] != b->details[k]) return a->details[k] < b->details[k] ? -1 : 1;
    return 0;
}

static void widen(int64_t *to, const int32_t *from, int64_t count) {
    for (int64_t k = 0; k < count; k++) to[k] = from[k];
}

static bool fill_dimension(const isobit_rips_call *call, dimension *it, int64_t dim,
                           const bar *bars) {
    isobit_budget *budget = call->graph.budget;
    isobit_precision precision = call->graph.points.precision;
    int64_t terms = 0;
    for (int64_t i = 0; i < it->count; i++) terms += bars[i].terms;
    it->intervals = isobit_take(budget, 2 * it->count, isobit_element_size(precision));
    if (call->simplices) {
        it->births = isobit_take(budget, it->count * (dim + 1), sizeof(int64_t));
        it->deaths = isobit_take(budget, it->count * (dim + 2), sizeof(int64_t));
    }
    if (call->cocycles) {
        it->starts = isobit_take(budget, it->count + 1, sizeof(int64_t));
        it->terms = isobit_take(budget, terms * (dim + 2), sizeof(int64_t));
    }
    if (atomic_load(&budget->exhausted)) return false;
    for (int64_t i = 0; i < it->count; i++) {
        store_real(precision, it->intervals, 2 * i, bars[i].birth);
        store_real(precision, it->intervals, 2 * i + 1, bars[i].death);
        if (call->simplices) {
            widen(it->births + i * (dim + 1), bars[i].details, dim + 1);
            widen(it->deaths + i * (dim + 2), bars[i].details + dim + 1, dim + 2);
        }
        if (call->cocycles) {
            widen(it->terms + it->starts[i] * (dim + 2), bars[i].details + 2 * dim + 3,
                  bars[i].terms * (dim + 2));
            it->starts[i + 1] = it->starts[i] + bars[i].terms;
        }
    }
    return true;
}

bool isobit_arrange_bars(const isobit_rips_call *call) {
    isobit_barcode *barcode = call->barcode;
    bar *bars = barcode->bars.items;
    const int32_t *details = barcode->details.items;
    int64_t endless = 0;
    for (int64_t i = 0; i < barcode->bars.count; i++) {
        endless += bars[i].death == INFINITY;
        if (details) bars[i].details = details + bars[i].first_detail;
        barcode->dimensions[bars[i].dim].count++;
    }
    qsort(bars, (size_t)barcode->bars.count, sizeof *bars, compare_bars);
    if (!barcode->bars.count || (!call->max_dim && endless < 2))
        isobit_mark_complete(call); /* no points, or one component and no other dimension */
    barcode->complete &= !barcode->lacks_vertices;
    for (int32_t dim = 0; dim <= isobit_min(call->max_dim, ISOBIT_MAX_DIM + 1); dim++) {
        if (!fill_dimension(call, &barcode->dimensions[dim], dim, bars)) return false;
        bars += barcode->dimensions[dim].count;
    }
    isobit_release(call->graph.budget, &barcode->bars);
    isobit_release(call->graph.budget, &barcode->details);
    return true;
}

isobit_status isobit_barcode_bars(const isobit_barcode *barcode, int32_t dim, isobit_bars *bars) {
    if (!barcode) return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "the barcode is a null pointer");
    if (dim < 0 || dim > barcode->max_dim)
        return ISOBIT_FAIL(ISOBIT_ERROR_ARGUMENT, "dim is %d, outside the barcode's 0 to %d", dim,
                           barcode->max_dim);
    const dimension *it = &barcode->dimensions[isobit_min(dim, ISOBIT_MAX_DIM + 1)];
    isobit_bars own = {0,          it->count,  it->intervals, it->births,
                       it->deaths, it->starts, it->terms,     barcode->complete};
    return isobit_export_struct(bars, &own, sizeof own);
}

void isobit_barcode_free(isobit_barcode *barcode) {
    if (!barcode) return;
    for (int dim = 0; dim < ISOBIT_COUNT(barcode->dimensions); dim++) {
        dimension *it = &barcode->dimensions[dim];
        void *arrays[] = {it->intervals, it->births, it->deaths, it->starts, it->terms};
        for (int i = 0; i < ISOBIT_COUNT(arrays); i++) isobit_give(NULL, arrays[i]);
    }
    isobit_release(NULL, &barcode->bars);
    isobit_release(NULL, &barcode->details);
    isobit_give(NULL, barcode);
}
