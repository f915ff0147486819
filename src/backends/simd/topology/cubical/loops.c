/* Dimension 1 of a volume. Threads follow the boundary of each critical square down the gradient,
 * to the critical edges, and one then reduces those columns. Edges that join components are left
 * out, since none is ever a pivot. */
#include "backends/simd/topology/cubical/grid.h"

enum { TASK_SQUARES = 512, MIDDLE = 13, WORD_LEVELS = 6 };
enum { EDGE_BITS = 1 << 4 | 1 << 10 | 1 << 12 | 1 << 14 | 1 << 16 | 1 << 22 };

typedef struct loop_job {
    const grid *grid;
    const isobit_edge *edges, *squares;
    int64_t count, task_share;
    /* grid.vertices has one more than the place of an owner's first edge, and this of the next. */
    int32_t *siblings;
    isobit_list *columns; /* by task: for each square, places of edges going down, and then -1 */
} loop_job;

/* A heap of edges with the last on top. Equal ones cancel as they leave. */
typedef struct flow {
    const loop_job *job;
    isobit_list heap;
} flow;

static bool is_before(isobit_edge a, isobit_edge b) { return edge_precedes(&a, &b, BY_LENGTH); }

/* The edge from a vertex in the direction of a bit. The heap has room. */
static void push_edge(flow *it, int32_t from, int bit) {
    const grid *g = it->job->grid;
    if (!(g->stars[from] >> bit & 1)) from += g->steps[bit], bit = 2 * MIDDLE - bit;
    if (!(g->stars[from] & EDGE_BITS & ((1U << bit) - 1))) return;
    isobit_edge added = make_critical(key_at(g, from), from, bit), *heap = it->heap.items;
    if (is_before(added, it->job->edges[0])) return;
    int64_t place = it->heap.count++;
    for (; place && is_before(heap[(place - 1) / 2], added); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = added;
}

static isobit_edge pop_edge(flow *it) {
    isobit_edge *heap = it->heap.items, top = heap[0], moved = heap[--it->heap.count];
    int64_t place = 0;
    for (int64_t child = 1; child < it->heap.count; place = child, child = 2 * child + 1) {
        child += is_before(heap[child], heap[child + 1]); /* which may be `moved` */
        if (!is_before(moved, heap[child])) break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
    return top;
}

/* The sides of a square of a star, but for its own edge `second`. */
static bool push_sides(flow *it, int32_t owner, int first, int second) {
    const grid *g = it->job->grid;
    if (!isobit_extend(g->call->budget, &it->heap, 4, sizeof(isobit_edge))) return false;
    it->heap.count -= 4;
    push_edge(it, owner, first);
    push_edge(it, owner + g->steps[first], second);
    push_edge(it, owner + g->steps[second], first);
    return true;
}

/* The first other direction of the square that an edge is paired with, or -1. */
static int partner_of(uint32_t star, int bit) {
    for (uint32_t earlier = star & EDGE_BITS & ((1U << bit) - 1); earlier; earlier &= earlier - 1) {
        int other = __builtin_ctz(earlier);
        if (other + bit != 2 * MIDDLE && star >> (other + bit - MIDDLE) & 1) return other;
    }
    return -1;
}

static bool append_place(isobit_budget *budget, isobit_list *list, int32_t place) {
    int32_t *added = isobit_extend(budget, list, 1, sizeof *added);
    if (added) *added = place;
    return added != NULL;
}

static bool trace_square(flow *it, isobit_edge square, isobit_list *column, isobit_worker *worker) {
    const loop_job *job = it->job;
    const grid *g = job->grid;
    int x = bit_of(square) % 3 - 1, y = bit_of(square) / 3 % 3 - 1;
    int first = MIDDLE + (x ? x : 3 * y), second = bit_of(square) + MIDDLE - first;
    if (!push_sides(it, owner_of(square), first, second)) return false;
    push_edge(it, owner_of(square), second);
    int64_t steps = 1;
    for (; it->heap.count; steps++) {
        isobit_edge edge = pop_edge(it);
        if (it->heap.count && ((isobit_edge *)it->heap.items)->word[1] == edge.word[1]) {
            pop_edge(it);
            continue;
        }
        int partner = partner_of(g->stars[owner_of(edge)], bit_of(edge));
        if (partner >= 0) {
            if (!push_sides(it, owner_of(edge), partner, bit_of(edge))) return false;
            continue;
        }
        int32_t place = g->vertices[owner_of(edge)] - 1;
        while (place >= 0 && job->edges[place].word[1] != edge.word[1])
            place = job->siblings[place] - 1;
        if (place >= 0 && !append_place(g->call->budget, column, place)) return false;
    }
    return append_place(g->call->budget, column, -1) && isobit_advance(worker, 32 * steps);
}

static void trace_squares(const void *erased, int64_t task, isobit_worker *worker) {
    const loop_job *job = erased;
    flow it = {job, {0}};
    int64_t end = isobit_min((task + 1) * TASK_SQUARES, job->count);
    for (int64_t k = task * TASK_SQUARES; k < end; k++)
        if (!trace_square(&it, job->squares[k], &job->columns[task], worker)) break;
    isobit_release(job->grid->call->budget, &it.heap);
    isobit_advance(worker, job->task_share);
}

/* A set of places, as bits. Each level above has a bit for each word that is not zero. */
typedef struct bit_tree {
    uint64_t *levels[WORD_LEVELS];
    int top;
} bit_tree;

static void toggle(const bit_tree *it, int32_t place) {
    for (int level = 0; level <= it->top; level++, place /= 64) {
        uint64_t *word = &it->levels[level][place / 64], old = *word;
        *word ^= UINT64_C(1) << place % 64;
        if (old && *word) return;
    }
}

static int32_t highest_in(const bit_tree *it) {
    if (!it->levels[it->top][0]) return -1;
    int32_t place = 0;
    for (int level = it->top; level >= 0; level--)
        place = 64 * place + 63 - __builtin_clzll(it->levels[level][place]);
    return place;
}

typedef struct reduction {
    isobit_budget *budget;
    bit_tree working;
    isobit_list finished; /* the reduced columns less their pivots, each ended by -1 */
    int64_t *starts;      /* by pivot: one more than the start of its column there, or 0 */
} reduction;

/* Returns the pivot, or -1 if the call has stopped, and moves `column` to the next. */
static int32_t reduce_column(reduction *it, const int32_t **column, isobit_worker *worker) {
    int32_t pivot = **column;
    const int32_t *entry = *column + 1;
    bool going = true, is_reduced = !it->starts[pivot];
    for (; !is_reduced && *entry >= 0; entry++) toggle(&it->working, *entry);
    while (it->starts[pivot]) {
        const int32_t *first = (int32_t *)it->finished.items + it->starts[pivot] - 1,
                      *added = first;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a start lies within the list */
        for (; *added >= 0; added++) toggle(&it->working, *added);
        if (!isobit_advance(worker, 16 + 4 * (added - first))) return -1;
        toggle(&it->working, pivot = highest_in(&it->working));
    }
    it->starts[pivot] = it->finished.count + 1;
    for (; going && *entry >= 0; entry++) going = append_place(it->budget, &it->finished, *entry);
    for (int32_t place; going && (place = highest_in(&it->working)) >= 0;
         toggle(&it->working, place))
        going = append_place(it->budget, &it->finished, place);
    *column = entry + 1;
    return going && append_place(it->budget, &it->finished, -1) ? pivot : -1;
}

/* Every column has a pivot, since the squares that start a bar were dropped. */
static void reduce_columns(const loop_job *job, isobit_worker *worker) {
    reduction it = {.budget = job->grid->call->budget};
    it.starts = isobit_take(it.budget, job->count + job->count / 32 + 2 * (int64_t)WORD_LEVELS,
                            sizeof *it.starts);
    if (!it.starts) return;
    uint64_t *words = (uint64_t *)it.starts + job->count;
    for (int64_t count = job->count;; it.working.top++) {
        it.working.levels[it.working.top] = words;
        words += count = isobit_divide_up(count, 64);
        if (count == 1) break;
    }
    const int32_t *column = NULL;
    for (int64_t k = 0; k < job->count; k++) {
        if (k % TASK_SQUARES == 0) {
            if (k) isobit_release(it.budget, &job->columns[k / TASK_SQUARES - 1]);
            column = job->columns[k / TASK_SQUARES].items;
            if (!isobit_advance(worker, job->task_share)) break;
        }
        int32_t pivot = reduce_column(&it, &column, worker);
        if (pivot < 0) break;
        job->grid->partners[1][k] = pivot;
    }
    for (int64_t k = 0; !isobit_stopped(worker->context) && k < job->count; k++)
        job->grid->partners[1][k] = owner_of(job->edges[job->grid->partners[1][k]]);
    isobit_release(it.budget, &it.finished);
    isobit_give(it.budget, it.starts);
}

bool isobit_pair_loops(const grid *it, int64_t share, isobit_worker *worker,
                       isobit_context *context) {
    isobit_budget *budget = it->call->budget;
    const int64_t count = it->critical[0].count, tasks = isobit_divide_up(count, TASK_SQUARES);
    if (!count) return true;
    loop_job job = {it,
                    it->critical[0].items,
                    it->critical[1].items,
                    count,
                    share / 2 / tasks,
                    isobit_take(budget, count, sizeof *job.siblings),
                    isobit_take(budget, tasks, sizeof *job.columns)};
    if (job.siblings && job.columns) {
        memset(it->vertices, 0, (size_t)it->size * sizeof *it->vertices);
        for (int32_t place = 0; place < count; place++) {
            int32_t *first = &it->vertices[owner_of(job.edges[place])];
            job.siblings[place] = *first, *first = place + 1;
        }
        if (!isobit_run_tasks(context, trace_squares, &job, tasks,
                              threads_for(context, 256 * (double)count), 0))
            reduce_columns(&job, worker);
    }
    for (int64_t task = 0; job.columns && task < tasks; task++)
        isobit_release(budget, &job.columns[task]);
    isobit_give(budget, job.columns);
    isobit_give(budget, job.siblings);
    return !isobit_stopped(context);
}
