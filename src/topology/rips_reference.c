/* The definition of Vietoris-Rips persistence: the textbook reduction of the coboundary matrix,
 * with every simplex and every entry stored.
 *
 * Edges enter in the order of (length, i, j). The simplices of a dimension enter in the order of
 * their last edge, and then of their ascending vertices. Columns are reduced from the last simplex
 * to the first, and a column's pivot is its first cofacet. */
#include <math.h>
#include <stdlib.h>

#include "topology/barcode.h"
#include "topology/formulas.h"

#define MAX_SIMPLICES (INT64_C(1) << 22) /* in one dimension */

typedef struct simplex {
    isobit_edge last; /* zero for a vertex */
    int64_t index;    /* in the order of the vertices */
    bool is_death;
} simplex;

/* The simplices of one dimension. */
typedef struct level {
    int32_t size;          /* the vertices of each */
    isobit_list vertices;  /* in lexicographic order */
    isobit_list simplices; /* in that order too, until `arrange` puts them in the filtration's */
    int64_t *places;       /* from the one order to the other */
} level;

typedef struct term {
    int64_t place;
    uint64_t coefficient;
} term;

/* Lists of terms by ascending place. The one is always the coboundary of the other. */
typedef struct column {
    isobit_list cochain, coboundary;
} column;

typedef struct reduction {
    const isobit_rips_call *call;
    isobit_budget *budget;
    isobit_worker worker;
} reduction;

static const int32_t *vertices_at(const level *it, int64_t index) {
    return (const int32_t *)it->vertices.items + index * it->size;
}

static simplex *simplex_at(const level *it, int64_t place) {
    return (simplex *)it->simplices.items + place;
}

static int compare_ends(const void *a, const void *b) {
    uint64_t x = ((const isobit_edge *)a)->word[BY_ENDS];
    uint64_t y = ((const isobit_edge *)b)->word[BY_ENDS];
    return (x > y) - (x < y);
}

static int compare_simplices(const void *first, const void *second) {
    const simplex *a = first, *b = second;
    int order = isobit_compare_edges(&a->last, &b->last);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static isobit_status add_simplex(reduction *r, level *it, const int32_t *face, int32_t vertex,
                                 isobit_edge last) {
    if (it->size > ISOBIT_MAX_DIM + 2) return isobit_refuse_dimension();
    if (it->simplices.count == MAX_SIMPLICES)
        return ISOBIT_FAIL(ISOBIT_ERROR_LIMIT,
                           "the reference takes at most 2^22 simplices in a dimension: use the "
                           "simd backend, or a lower threshold");
    int32_t *vertices = isobit_extend(r->budget, &it->vertices, it->size, sizeof *vertices);
    simplex *added = isobit_extend(r->budget, &it->simplices, 1, sizeof *added);
    if (!vertices || !added) return ISOBIT_ERROR_LIMIT;
    for (int32_t k = 0; k < it->size - 1; k++) vertices[k] = face[k];
    vertices[it->size - 1] = vertex;
    *added = (simplex){last, it->simplices.count - 1, false};
    return ISOBIT_OK;
}

/* Extends each simplex by each higher vertex that is joined to all of its own. */
static isobit_status list_cofacets(reduction *r, const level *faces, level *cofacets) {
    const isobit_list *edges = r->call->graph.edges;
    isobit_status status = ISOBIT_OK;
    for (int64_t index = 0; edges->count && index < faces->simplices.count && !status; index++) {
        const int32_t *face = vertices_at(faces, index);
        int64_t points = r->call->graph.points.x.count;
        for (int32_t vertex = face[faces->size - 1] + 1; vertex < points && !status; vertex++) {
            const isobit_edge *last = &simplex_at(faces, faces->places[index])->last;
            for (int32_t k = 0; k < faces->size && last; k++) {
                isobit_edge wanted = make_edge(face[k], vertex, 0);
                const isobit_edge *edge = bsearch(&wanted, edges->items, (size_t)edges->count,
                                                  sizeof wanted, compare_ends);
                if (!edge || edge_precedes(last, edge, BY_LENGTH)) last = edge;
            }
            if (last) status = add_simplex(r, cofacets, face, vertex, *last);
        }
        if (!isobit_advance(&r->worker, 16 * points)) return ISOBIT_CANCELLED;
    }
    return status;
}

static isobit_status arrange(reduction *r, level *it) {
    int64_t count = it->simplices.count;
    it->places = isobit_take(r->budget, count, sizeof *it->places);
    if (!it->places) return ISOBIT_ERROR_LIMIT;
    if (count) qsort(it->simplices.items, (size_t)count, sizeof(simplex), compare_simplices);
    for (int64_t place = 0; place < count; place++)
        it->places[simplex_at(it, place)->index] = place;
    return ISOBIT_OK;
}

/* The place of the facet that lacks the vertex at position `omitted`. */
static int64_t find_facet(const level *faces, const int32_t *cofacet, int32_t omitted) {
    int64_t low = 0, high = faces->simplices.count - 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        const int32_t *face = vertices_at(faces, middle);
        int32_t k = 0;
        while (k < faces->size - 1 && face[k] == cofacet[k + (k >= omitted)]) k++;
        if (face[k] < cofacet[k + (k >= omitted)])
            low = middle + 1;
        else
            high = middle;
    }
    return faces->places[low];
}

static bool append_term(reduction *r, isobit_list *terms, int64_t place, uint64_t coefficient) {
    term *added = isobit_extend(r->budget, terms, 1, sizeof *added);
    if (added) *added = (term){place, coefficient};
    return added != NULL;
}

/* The facet that lacks the vertex at position k has the sign (-1)^k. */
static bool fill_matrix(reduction *r, const level *faces, const level *cofacets, column *columns) {
    bool fits = true;
    for (int64_t place = 0; place < faces->simplices.count && fits; place++)
        fits = append_term(r, &columns[place].cochain, place, 1);
    for (int64_t place = 0; place < cofacets->simplices.count && fits; place++) {
        const int32_t *cofacet = vertices_at(cofacets, simplex_at(cofacets, place)->index);
        for (int32_t k = 0; k < cofacets->size && fits; k++)
            fits = append_term(r, &columns[find_facet(faces, cofacet, k)].coboundary, place,
                               k % 2 ? r->call->modulus - 1 : 1);
    }
    return fits;
}

static bool add_multiple(reduction *r, isobit_list *to, const isobit_list *from, uint64_t factor) {
    const term *a = to->items, *b = from->items;
    isobit_list sum = {0};
    bool fits = true;
    for (int64_t i = 0, j = 0; (i < to->count || j < from->count) && fits;) {
        int64_t place = isobit_min(i < to->count ? a[i].place : INT64_MAX,
                                   j < from->count ? b[j].place : INT64_MAX);
        uint64_t value = i < to->count && a[i].place == place ? a[i++].coefficient : 0;
        if (j < from->count && b[j].place == place) value += factor * b[j++].coefficient;
        if (value % r->call->modulus) fits = append_term(r, &sum, place, value % r->call->modulus);
    }
    isobit_release(r->budget, to);
    *to = sum;
    return fits;
}

/* `owners` has, for each cofacet, the reduced column whose pivot it is. */
static isobit_status reduce_column(reduction *r, column *it, const column **owners) {
    uint64_t prime = r->call->modulus;
    while (it->coboundary.count) {
        const term *pivot = it->coboundary.items;
        const column *owner = owners[pivot->place];
        if (!owner) {
            owners[pivot->place] = it;
            break;
        }
        const term *its = owner->coboundary.items;
        uint64_t factor =
            (prime - pivot->coefficient) * modular_inverse(its->coefficient, prime) % prime;
        if (!add_multiple(r, &it->coboundary, &owner->coboundary, factor) ||
            !add_multiple(r, &it->cochain, &owner->cochain, factor))
            return ISOBIT_ERROR_LIMIT;
        if (!isobit_advance(&r->worker, 16 * it->coboundary.count)) return ISOBIT_CANCELLED;
    }
    return ISOBIT_OK;
}

static bool report(reduction *r, const level *faces, const level *cofacets, const column *it,
                   int64_t place) {
    const term *cochain = it->cochain.items, *pivot = it->coboundary.items;
    const simplex *birth = simplex_at(faces, place);
    simplex *death = it->coboundary.count ? simplex_at(cofacets, pivot->place) : NULL;
    if (death) death->is_death = true;
    if (death && edge_length(death->last) == edge_length(birth->last)) return true;
    bool fits = isobit_add_bar(r->call, faces->size - 1, edge_length(birth->last),
                               death ? edge_length(death->last) : INFINITY,
                               vertices_at(faces, birth->index),
                               death ? vertices_at(cofacets, death->index) : NULL);
    for (int64_t i = 0; r->call->cocycles && faces->size > 1 && i < it->cochain.count && fits; i++)
        fits =
            isobit_add_term(r->call, vertices_at(faces, simplex_at(faces, cochain[i].place)->index),
                            cochain[i].coefficient);
    return fits;
}

/* A simplex that ended a bar of the dimension below starts none: its column would become zero. */
static isobit_status reduce_level(reduction *r, const level *faces, const level *cofacets) {
    int64_t count = faces->simplices.count;
    column *columns = isobit_take(r->budget, count, sizeof *columns);
    const column **owners = isobit_take(r->budget, cofacets->simplices.count, sizeof(column *));
    isobit_status status = columns && owners && fill_matrix(r, faces, cofacets, columns)
                               ? ISOBIT_OK
                               : ISOBIT_ERROR_LIMIT;
    for (int64_t place = count - 1; place >= 0 && !status; place--) {
        if (simplex_at(faces, place)->is_death) continue;
        status = reduce_column(r, &columns[place], owners);
        if (!status && !report(r, faces, cofacets, &columns[place], place))
            status = ISOBIT_ERROR_LIMIT;
    }
    for (int64_t place = 0; columns && place < count; place++) {
        isobit_release(r->budget, &columns[place].cochain);
        isobit_release(r->budget, &columns[place].coboundary);
    }
    isobit_give(r->budget, columns);
    isobit_give(r->budget, (void *)owners);
    return status;
}

static void release_level(reduction *r, level *it) {
    isobit_release(r->budget, &it->vertices);
    isobit_release(r->budget, &it->simplices);
    isobit_give(r->budget, it->places);
}

isobit_status VARIANT(isobit_reference_rips)(const void *given, isobit_context *context) {
    const isobit_rips_call *call = given;
    reduction r = {call, call->graph.budget, {.context = context}};
    const isobit_list *edges = call->graph.edges;
    level faces = {.size = 1};
    isobit_status status = ISOBIT_OK;
    for (int32_t vertex = 0; vertex < call->graph.points.x.count && !status; vertex++)
        status = add_simplex(&r, &faces, &vertex, vertex, (isobit_edge){0});
    if (!status) status = arrange(&r, &faces);
    if (!status && call->from_points)
        status = VARIANT(isobit_reference_edges)(&call->graph, context);
    if (!status && !isobit_find_enclosing_radius(call, &(double){0})) status = ISOBIT_ERROR_LIMIT;
    if (!status && edges->count)
        qsort(edges->items, (size_t)edges->count, sizeof(isobit_edge), compare_ends);

    while (!status && faces.size - 1 <= call->max_dim && faces.simplices.count) {
        level cofacets = {.size = faces.size + 1};
        status = list_cofacets(&r, &faces, &cofacets);
        if (!status) status = arrange(&r, &cofacets);
        if (!status) status = reduce_level(&r, &faces, &cofacets);
        release_level(&r, &faces);
        faces = cofacets;
    }
    release_level(&r, &faces);
    return status;
}
