/* The implicit coboundary matrix: a simplex's cofacets are found when it joins a column. */
#ifndef ISOBIT_SIMD_TOPOLOGY_COBOUNDARY_H
#define ISOBIT_SIMD_TOPOLOGY_COBOUNDARY_H

#include "backends/simd/topology/key.h"

typedef struct cofacet {
    int32_t vertex, rank, lowest_other;
} cofacet;

/* A face between hubs may be the last facet of very many pivots, so the vertex that its first
 * cofacet adds is remembered. */
enum { REMEMBERED_BITS = 8 };
typedef struct first_cofacet {
    key face;
    int32_t dim, vertex;
} first_cofacet;

/* One worker's column. The queue holds the cochain's coboundary after the pivot, up to the rank
 * `horizon`: most cofacets come later than a column's last pivot, and are never listed. */
typedef struct reducer {
    const rips_complex *complex;
    int32_t dim, horizon;
    key pivot;
    int64_t operations, column_operations; /* not yet counted; and counted, in this column */
    isobit_list cochain;
    finder finder;
    cofacet *cofacets;
    queue queue;
    first_cofacet *remembered; /* in a graph with hubs, by the hash of the face */
} reducer;

typedef struct simplex {
    int32_t rank, others[ISOBIT_MAX_DIM], vertices[ISOBIT_MAX_DIM + 2];
} simplex;

static inline void insert_vertex(int32_t *vertices, int32_t count, int32_t vertex) {
    for (; count && vertices[count - 1] > vertex; count--) vertices[count] = vertices[count - 1];
    vertices[count] = vertex;
}

static inline void unpack(const rips_complex *complex, key packed, int32_t dim, simplex *it) {
    it->rank = rank_of(&complex->layout, packed);
    read_others(&complex->layout, packed, dim - 1, it->others);
    for (int32_t k = 0; k < dim - 1; k++) it->vertices[k] = it->others[k];
    insert_vertex(it->vertices, dim - 1, edge_i(complex->graph.edges[it->rank]));
    insert_vertex(it->vertices, dim, edge_j(complex->graph.edges[it->rank]));
}

static inline int32_t count_below(const int32_t *vertices, int32_t count, int32_t vertex) {
    int32_t below = 0;
    for (int32_t k = 0; k < count; k++) below += vertices[k] < vertex;
    return below;
}

static inline uint64_t multiply(const reducer *it, uint64_t a, uint64_t b) {
    return a == 1 ? b : a * b % it->queue.modulus;
}

/* Finds the face's common neighbours up to the horizon. */
static int64_t find_neighbours(reducer *it, const simplex *face) {
    int64_t count = isobit_find_common(&it->complex->graph, &it->finder, face->vertices,
                                       it->dim + 1, it->horizon);
    it->operations += 64 + 4 * count + 4 * it->complex->graph.matrix.words;
    return count;
}

/* Drops the cofacets that the witness puts in an apparent pair with a cofacet of their own: those
 * whose other vertices are all above it, and to which earlier edges join it. Sets `bound` to the
 * highest lowest_other that is left. */
static int64_t drop_paired(const rank_matrix *matrix, neighbour witness, cofacet *listed,
                           int64_t count, int32_t *bound) {
    const int32_t *row = matrix_row(matrix, witness.vertex);
    int64_t kept = 0;
    int32_t highest = 0;
    for (int64_t i = 0; i < count; i++) {
        cofacet next = listed[i];
        int32_t joined = row[next.vertex] > witness.rank ? row[next.vertex] : witness.rank;
        int32_t stays = (joined >= next.rank) | (witness.vertex >= next.lowest_other);
        int32_t own = next.lowest_other & -stays;
        highest = own > highest ? own : highest;
        listed[kept] = next;
        kept += stays;
    }
    *bound = highest;
    return kept;
}

/* Lists the cofacets from the rank `low`. Most are in an apparent pair with a cofacet of their own.
 * Those can never be a pivot, so their rows of the matrix may go, provided that they always do. The
 * test needs ranks at hand, so a sparse graph keeps all rows. */
static int64_t select_cofacets(reducer *it, const simplex *face, int32_t low, int64_t count) {
    const rank_matrix *matrix = &it->complex->graph.matrix;
    const neighbour *found = it->finder.found;
    cofacet *listed = it->cofacets;
    int64_t left = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t rank = found[i].rank > face->rank ? found[i].rank : face->rank;
        listed[left] = (cofacet){found[i].vertex, rank, 0};
        left += rank >= low;
    }
    if (!matrix->ranks) return left;

    const int32_t *row = matrix_row(matrix, face->vertices[0]);
    int32_t own = it->dim > 1 ? face->others[0] : NO_EDGE, bound = left ? NO_EDGE : 0;
    for (int64_t i = 0; i < left; i++) {
        int32_t later = face->vertices[row[listed[i].vertex] == listed[i].rank];
        int32_t same = listed[i].vertex < own ? listed[i].vertex : own;
        listed[i].lowest_other = later ^ ((later ^ same) & -(listed[i].rank == face->rank));
    }
    /* In a sorted cloud, adjacent witnesses are alike. So the first is followed by the odd
     * multiples of ever smaller strides. */
    if (left) left = drop_paired(matrix, found[0], listed, left, &bound);
    for (int64_t stride = INT64_C(1) << (63 - __builtin_clzll(count | 1)); stride; stride /= 2) {
        for (int64_t w = stride; w < count && found[w].vertex < bound; w += 2 * stride) {
            it->operations += left;
            left = drop_paired(matrix, found[w], listed, left, &bound);
        }
    }
    return left;
}

/* A cofacet with a later edge has, as its other vertices, the face's but for that edge's end. */
static void enqueue_cofacets(reducer *it, const simplex *face, uint64_t coefficient, int32_t low,
                             int64_t neighbours) {
    const key_layout *layout = &it->queue.layout;
    int64_t count = select_cofacets(it, face, low, neighbours);
    it->operations += 32 * count;
    int32_t dim = it->dim, others[ISOBIT_MAX_DIM + 1];
    key lacking[ISOBIT_MAX_DIM + 1], last = with_coefficient(layout, it->pivot, UINT64_MAX);
    if (it->horizon > face->rank && count) {
        for (int32_t k = 0; k < dim; k++) others[k] = face->vertices[k + 1];
        for (int32_t k = 0; k <= dim; k++) {
            lacking[k] = make_key(layout, 0, others, dim, 0);
            others[k] = face->vertices[k];
        }
    }
    for (int64_t i = 0; i < count; i++) {
        cofacet added = it->cofacets[i];
        key term;
        if (added.rank > face->rank) {
            isobit_edge edge = it->complex->graph.edges[added.rank];
            int32_t end = edge_i(edge) ^ edge_j(edge) ^ added.vertex;
            term = lacking[count_below(face->vertices, dim + 1, end)];
            term.word[0] |= (uint64_t)added.rank << layout->rank_shift;
        } else {
            for (int32_t k = 0; k < dim - 1; k++) others[k] = face->others[k];
            insert_vertex(others, dim - 1, added.vertex);
            term = make_key(layout, face->rank, others, dim, 0);
        }
        if (layout->coefficient_mask)
            term.word[LAST_WORD] |= count_below(face->vertices, dim + 1, added.vertex) % 2
                                        ? it->queue.modulus - coefficient
                                        : coefficient;
        if (key_less(last, term)) enqueue(&it->queue, term);
    }
}

static void enqueue_coboundary(reducer *it, key term, int32_t low) {
    simplex face;
    unpack(it->complex, term, it->dim, &face);
    enqueue_cofacets(it, &face, coefficient_of(&it->queue.layout, term), low,
                     find_neighbours(it, &face));
}

static inline void extend_cochain(reducer *it, key term) {
    key *place = isobit_extend(it->queue.budget, &it->cochain, 1, sizeof term);
    if (place) *place = term;
}

/* The pivot is in an apparent pair if it is the first cofacet of its last facet, which lacks the
 * lowest of its other vertices. If so, this adds that facet's column to cancel it. */
static bool cancel_apparent_pivot(reducer *it) {
    const key_layout *layout = &it->queue.layout;
    int32_t others[ISOBIT_MAX_DIM] = {0}, rank = rank_of(layout, it->pivot);
    read_others(layout, it->pivot, it->dim, others);
    key facet = make_key(layout, rank, others + 1, it->dim - 1, 0);
    first_cofacet *known =
        it->remembered ? &it->remembered[hash_key(facet) >> (64 - REMEMBERED_BITS)] : NULL;
    if (known && known->dim == it->dim && same_simplex(layout, known->face, facet) &&
        known->vertex < others[0])
        return false;
    simplex face;
    unpack(it->complex, facet, it->dim, &face);
    int64_t count = find_neighbours(it, &face);
    int32_t lowest = others[0];
    for (int64_t i = 0; i < count; i++) {
        int32_t vertex =
            it->finder.found[i].vertex | (INT32_MAX & -(it->finder.found[i].rank >= rank));
        lowest = vertex < lowest ? vertex : lowest;
    }
    if (known && count >= it->complex->graph.hub_degree)
        *known = (first_cofacet){facet, it->dim, lowest};
    if (lowest < others[0]) return false;
    uint64_t coefficient = coefficient_of(layout, it->pivot);
    if (count_below(face.vertices, it->dim + 1, others[0]) % 2 == 0)
        coefficient = it->queue.modulus - coefficient;
    extend_cochain(it, with_coefficient(layout, facet, coefficient));
    enqueue_cofacets(it, &face, coefficient, rank, count);
    return true;
}

/* Sorts the cochain and sums its repeated terms. It empties the queue. */
static void tidy_cochain(reducer *it) {
    key *terms = it->cochain.items;
    if (it->cochain.count < 2) return;
    clear_queue(&it->queue, rank_of(&it->queue.layout, terms[0]));
    for (int64_t i = 0; i < it->cochain.count; i++) enqueue(&it->queue, terms[i]);
    for (it->cochain.count = 0; dequeue(&it->queue, &terms[it->cochain.count]);)
        it->cochain.count++;
}

#endif
