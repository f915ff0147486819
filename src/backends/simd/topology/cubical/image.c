/* The steps of cubical persistence. The lowest dimension and the highest are merge trees: of the
 * vertices going up, and of the top cells going down. */
#include <math.h>

#include "backends/simd/topology/cubical/grid.h"
#include "backends/simd/topology/locked_append.h"
#include "numerics/unroll.h"
#include "runtime/error.h"

enum { TASK_POSITIONS = 4096, SPARE_STEP = 32, BATCH = 64, UNPAIRED = 0 };
enum { CACHED_POSITIONS = 1 << 16, BAND_ROWS = 24 };

#define PIXEL_OPERATIONS 8.0
#define FOUND_BYTES (2 * MOST_CRITICAL * TASK_POSITIONS * (int64_t)sizeof(isobit_edge))

static int32_t dim_of_result(const grid *it, int32_t dim) {
    return it->is_dual ? it->rank - 1 - dim : dim;
}

static bool is_wanted(const grid *it, int32_t dim) {
    return dim_of_result(it, dim) < it->call->dims;
}

static isobit_list *pairs_of(const grid *it, int32_t dim) {
    return &it->call->diagrams[it->image * it->call->dims + dim_of_result(it, dim)].pairs;
}

static const isobit_list *cells_of(const grid *it, bool of_tops) {
    return &it->critical[of_tops && it->rank == 3];
}

static inline int32_t pixel_at(const grid *it, int32_t position) {
    const int32_t margins = 2 * it->margin, width = it->row - margins;
    int32_t inner = position - it->margin * (it->plane + it->row + 1);
    int32_t pixel = inner - margins * (int32_t)((uint32_t)inner / (uint32_t)it->row);
    if (it->plane) pixel -= margins * width * (int32_t)((uint32_t)inner / (uint32_t)it->plane);
    return it->is_dual ? it->pixels - 1 - pixel : pixel;
}

static inline isobit_edge make_bar(const grid *it, int32_t birth, double low, int32_t death,
                                   double high) {
    if (it->is_dual)
        return make_pixel_pair(0 - high, pixel_at(it, death),
                               low > -INFINITY ? pixel_at(it, birth) : NO_PIXEL);
    return make_pixel_pair(low, pixel_at(it, birth),
                           high < INFINITY ? pixel_at(it, death) : NO_PIXEL);
}

/* The list has room. Pairs are ordered by their cell, so some dimensions need no sort afterwards.
 */
static void list_bars(const grid *given, const isobit_edge *cells, const int32_t *partners,
                      int64_t count, bool cells_start, isobit_list *pairs) {
    const grid it = *given; /* a copy, which no store can change */
    isobit_edge *next = (isobit_edge *)pairs->items + pairs->count;
    for (int64_t done = 0; done < count; done += BATCH) {
        int32_t places[BATCH], kept = 0;
        double keys[BATCH];
        for (int64_t k = done; k < isobit_min(done + BATCH, count); k++) {
            places[kept] = (int32_t)(it.is_dual ? count - 1 - k : k);
            kept += partners[places[kept]] != UNPAIRED;
        }
        for (int32_t k = 0; k < kept; k++) keys[k] = key_at(&it, partners[places[k]]);
        for (int32_t k = 0; k < kept; k++) {
            int32_t owner = owner_of(cells[places[k]]), partner = partners[places[k]];
            double key = value_from_order(cells[places[k]].word[0]);
            *next = cells_start ? make_bar(&it, owner, key, partner, keys[k])
                                : make_bar(&it, partner, keys[k], owner, key);
            next += key != keys[k];
        }
    }
    pairs->count = next - (isobit_edge *)pairs->items;
}

/* `partners` has, for each cell, the owner of the cell that it is paired with. */
static bool list_dimension(const grid *it, int32_t dim, const isobit_list *cells,
                           const int32_t *partners) {
    if (!is_wanted(it, dim)) return true;
    isobit_list *pairs = pairs_of(it, dim);
    pairs->capacity = 1;
    for (int64_t k = 0; k < cells->count; k++) pairs->capacity += partners[k] != UNPAIRED;
    pairs->items = isobit_take_unset(it->call->budget, pairs->capacity, sizeof(isobit_edge));
    if (!pairs->items) return false;
    if (!dim && !it->is_dual && key_at(it, it->oldest) < INFINITY) /* in the dual it is the ring */
        ((isobit_edge *)pairs->items)[pairs->count++] =
            make_bar(it, it->oldest, key_at(it, it->oldest), it->oldest, INFINITY);
    list_bars(it, cells->items, partners, cells->count, dim == it->rank - 1, pairs);
    return true;
}

/* By a mask of all bits or none. It is hidden from the compiler, which would otherwise make a
 * branch that no CPU can predict. */
static inline int32_t choose(int32_t mask, int32_t chosen, int32_t otherwise) {
    __asm__("" : "+r"(mask));
    return otherwise ^ ((chosen ^ otherwise) & mask);
}

static inline int32_t step_up(const int32_t *forest, int32_t node) {
    int32_t parent = forest[node];
    return choose(parent >> 31, node, parent);
}

static inline int32_t root_of(int32_t *forest, int32_t node) {
    for (int32_t parent; (parent = forest[node]) >= 0; node = forest[node])
        forest[node] = step_up(forest, parent);
    return node;
}

/* Takes nodes most of the way to their roots with no branch, so that their cache misses overlap. */
static inline void climb(const grid *it, int32_t *forest, int32_t *nodes, int64_t count) {
    int32_t starts[2 * BATCH];
    const int64_t size = isobit_element_size(it->call->precision);
    const char *keys = it->keys;
    for (int64_t k = 0; k < count; k++) starts[k] = step_up(forest, nodes[k]);
    for (int64_t k = 0; k < count; k++) nodes[k] = step_up(forest, step_up(forest, starts[k]));
    for (int64_t k = 0; k < count; k++) {
        int32_t node = nodes[k] = step_up(forest, nodes[k]), old = forest[starts[k]];
        forest[starts[k]] = choose(old >> 31, old, node);
        __builtin_prefetch(keys + node * size);
    }
}

/* The two nodes that a critical cell joins, as steps from its owner. */
static void find_ends(const grid *it, bool of_tops, int32_t ends[][2]) {
    const int32_t strides[] = {1, it->row, it->plane}, rank = it->rank == 2 ? 2 : 3;
    for (int bit = 0; bit < (rank == 2 ? 9 : 27); bit++) {
        int32_t corner = 0, across = 0;
        for (int axis = 0, digits = bit; axis < rank; axis++, digits /= 3) {
            if (digits % 3 == 0) corner -= strides[axis];
            if (digits % 3 == 1) across = strides[axis];
        }
        ends[bit][0] = of_tops ? corner : 0;
        ends[bit][1] = of_tops ? corner - across : it->steps[bit];
    }
}

/* By the elder rule, a cell that joins two trees is paired with the root that ends. The outside's
 * key is NaN, and it is the eldest. Cells that have a partner in `taken` are known to join none. */
INLINE void merge(const grid *given, bool of_tops, const int32_t *taken, int64_t share,
                  isobit_worker *worker) {
    const grid it = *given;
    const isobit_list *list = cells_of(&it, of_tops);
    const isobit_edge *cells = list->items;
    const int64_t total = list->count;
    int32_t *forest = of_tops ? it.tops : it.vertices, *partners = it.partners[of_tops];
    int32_t ends[27][2], nodes[2 * BATCH], places[BATCH];
    find_ends(&it, of_tops, ends);
    share /= total / BATCH + 1;
    for (int64_t done = 0; done < total && isobit_advance(worker, share); done += BATCH) {
        int64_t count = 0;
        for (int64_t k = done; k < isobit_min(done + BATCH, total); k++) {
            int32_t place = places[count] = (int32_t)(of_tops ? total - 1 - k : k);
            nodes[2 * count] = owner_of(cells[place]) + ends[bit_of(cells[place])][0];
            nodes[2 * count + 1] = owner_of(cells[place]) + ends[bit_of(cells[place])][1];
            partners[place] = UNPAIRED;
            count += !taken || taken[place] == UNPAIRED;
        }
        climb(&it, forest, nodes, 2 * count);
        for (int64_t k = 0; k < count; k++) {
            int32_t a = root_of(forest, step_up(forest, step_up(forest, nodes[2 * k])));
            int32_t b = root_of(forest, step_up(forest, step_up(forest, nodes[2 * k + 1])));
            int32_t a_owner = ~forest[a], b_owner = ~forest[b];
            double a_key = key_at(&it, a_owner), b_key = key_at(&it, b_owner);
            bool a_is_first = (a_key < b_key) | ((a_key <= b_key) & (a_owner < b_owner));
            int32_t a_ends = -(int32_t)(of_tops ? a_is_first | (b == 0) : !a_is_first);
            int32_t ending = choose(a_ends, a, b), lasting = a ^ b ^ ending;
            int32_t owner = choose(a_ends, a_owner, b_owner), joins = -(int32_t)(a != b);
            forest[ending] = choose(joins, lasting, ~owner);
            partners[places[k]] = choose(joins, owner, UNPAIRED);
        }
    }
}

typedef struct image_job {
    grid *grid;
    const gradient_variant *variant;
    pthread_mutex_t *lock;
    int64_t tasks, share;
    bool is_shared; /* otherwise the worker may be that of a batch */
} image_job;

static void fill_rows(const void *erased, int64_t task, isobit_worker *worker) {
    const image_job *job = erased;
    int64_t rows = job->grid->size / job->grid->row;
    (void)worker;
    job->variant->fill_keys(job->grid, (int32_t)(rows * task / job->tasks),
                            (int32_t)(rows * (task + 1) / job->tasks));
}

static void follow_gradient(const void *erased, int64_t task, isobit_worker *worker) {
    const image_job *job = erased;
    grid *it = job->grid;
    int32_t border = -it->steps[0], first = border + (int32_t)task * TASK_POSITIONS;
    isobit_edge *room = worker->scratch;
    isobit_edge *const found[] = {room, room + MOST_CRITICAL * TASK_POSITIONS};
    int64_t counts[2];
    job->variant->follow(it, first, (int32_t)isobit_min(first + TASK_POSITIONS, it->size - border),
                         it->size + (job->is_shared ? SPARE_STEP * worker->index : 0), found,
                         counts);
    for (int kind = 0; kind < 2; kind++)
        append_locked(it->call->budget, job->lock, &it->critical[kind], found[kind], counts[kind],
                      sizeof *room);
    isobit_advance(worker, job->share / 4 / job->tasks);
}

static bool has_loops(const grid *it) { return it->rank == 3 && is_wanted(it, 1); }

static bool needs_tree(const grid *it, bool of_tops) {
    return is_wanted(it, of_tops ? it->rank - 1 : 0) || has_loops(it);
}

/* Links nodes straight to their roots. They climb in turn, so that their loads overlap. */
static void link_to_roots(int32_t *forest, const int32_t *starts, int32_t count) {
    int32_t nodes[2 * BATCH], climbing[2 * BATCH];
    for (int32_t k = 0; k < count; k++) nodes[k] = starts[k], climbing[k] = k;
    for (int32_t left = count, kept = 0; left; left = kept, kept = 0)
        for (int32_t k = 0; k < left; k++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): `left` only falls */
            const int32_t place = climbing[kept] = climbing[k];
            const int32_t node = nodes[place], old = forest[node];
            nodes[place] = step_up(forest, step_up(forest, node));
            forest[node] = choose(old >> 31, old, nodes[place]);
            kept += forest[nodes[place]] >= 0;
        }
    for (int32_t k = 0; k < count; k++)
        forest[starts[k]] = choose(forest[starts[k]] >> 31, forest[starts[k]], nodes[k]);
}

/* A large, smooth image has long paths. Before the cells are sorted, those can be walked in a band
 * of rows that is in cache. */
static void shorten_paths(const void *erased, int64_t of_tops, isobit_worker *worker) {
    const grid *it = ((const image_job *)erased)->grid;
    const isobit_edge *cells = it->critical[0].items;
    const int64_t total = it->critical[0].count;
    int32_t *forest = of_tops ? it->tops : it->vertices, ends[27][2], starts[2 * BATCH];
    (void)worker;
    if (!needs_tree(it, of_tops)) return;
    find_ends(it, of_tops, ends);
    for (int64_t done = 0, fetched = 0; done < total; done += BATCH) {
        const int64_t band_end = owner_of(cells[done]) + BAND_ROWS * (int64_t)it->row;
        for (; fetched < isobit_min(band_end, it->size);
             fetched += ISOBIT_CACHE_LINE / sizeof *forest)
            __builtin_prefetch(forest + fetched, 0, 2);
        const int32_t count = 2 * (int32_t)isobit_min(BATCH, total - done);
        for (int32_t k = 0; k < count; k++)
            starts[k] = owner_of(cells[done + k / 2]) + ends[bit_of(cells[done + k / 2])][k % 2];
        link_to_roots(forest, starts, count);
    }
}

static bool has_long_paths(const grid *it) {
    return it->rank == 2 && it->size > CACHED_POSITIONS && it->critical[0].count < it->size / 8;
}

/* In an image, each edge joins trees of just one kind. So one thread spares the second the first's.
 */
static void grow_merge_trees(const void *erased, int64_t task, isobit_worker *worker) {
    const image_job *job = erased;
    const grid *it = job->grid;
    const int32_t *taken = NULL;
    if (!task && needs_tree(it, false)) {
        merge(it, false, NULL, job->share / 8, worker);
        if (it->rank == 2) taken = it->partners[0];
    }
    if ((task || !job->is_shared) && needs_tree(it, true))
        merge(it, true, taken, job->share / 8, worker);
}

static void list_merges(const void *erased, int64_t of_tops, isobit_worker *worker) {
    const grid *it = ((const image_job *)erased)->grid;
    (void)worker;
    list_dimension(it, of_tops ? it->rank - 1 : 0, cells_of(it, of_tops), it->partners[of_tops]);
}

static void remove_paired(isobit_list *list, const int32_t *partners) {
    isobit_edge *cells = list->items;
    int64_t kept = 0;
    for (int64_t k = 0; k < list->count; k++) {
        cells[kept] = cells[k];
        kept += partners[k] == UNPAIRED;
    }
    list->count = kept;
}

static void release_array(const grid *it, int32_t **array) {
    isobit_give(it->call->budget, *array);
    *array = NULL;
}

static grid lay_out(const isobit_cubical_call *call, int64_t image) {
    grid it = {.call = call, .image = image, .rank = call->rank == 3 ? 3 : 2};
    it.is_dual = !call->by_vertices && call->rank > 1; /* on a line, the two agree */
    it.precision = call->precision, it.pixels = (int32_t)call->image_pixels;
    it.margin = it.is_dual ? 2 : 1;
    it.row = (int32_t)call->shape[2] + 2 * it.margin;
    it.size = it.row * ((int32_t)call->shape[1] + 2 * it.margin);
    if (it.rank == 3) it.plane = it.size, it.size *= (int32_t)call->shape[0] + 2 * it.margin;
    for (int bit = 0; bit < ISOBIT_COUNT(it.steps); bit++)
        it.steps[bit] = bit % 3 - 1 + (bit / 3 % 3 - 1) * it.row + (bit / 9 - 1) * it.plane;
    return it;
}

static bool pair_cells(image_job *job, int64_t threads, isobit_worker *worker,
                       isobit_context *context) {
    grid *it = job->grid;
    isobit_budget *budget = it->call->budget;
    memset(it->tops, 0, (size_t)it->size * sizeof *it->tops);
    it->tops[0] = ~0;
    job->tasks = isobit_divide_up(it->size + 2 * (int64_t)it->steps[0], TASK_POSITIONS);
    if (isobit_run_tasks(context, fill_rows, job, job->tasks, threads, 0) ||
        isobit_run_tasks(context, follow_gradient, job, job->tasks, threads, FOUND_BYTES))
        return false;
    if (it->critical[0].count > INT32_MAX || it->critical[1].count > INT32_MAX)
        isobit_exhaust_budget(budget);
    if (has_long_paths(it) &&
        isobit_run_tasks(context, shorten_paths, job, 2, isobit_min(threads, 2), 0))
        return false;
    for (int kind = 0; kind < 2; kind++) {
        isobit_sort_edges(it->critical[kind].items, it->critical[kind].count, BY_LENGTH, context);
        it->partners[kind] = isobit_take_unset(budget, cells_of(it, kind)->count, sizeof(int32_t));
    }
    threads = isobit_min(threads, 2);
    if (isobit_run_tasks(context, grow_merge_trees, job, threads, threads, 0)) return false;
    it->oldest = ~it->vertices[root_of(it->vertices, -it->steps[0])];
    release_array(it, &it->tops);
    if (!has_loops(it)) release_array(it, &it->vertices);
    if (isobit_run_tasks(context, list_merges, job, 2, threads, 0)) return false;
    if (!has_loops(it)) return true;
    for (int kind = 0; kind < 2; kind++) remove_paired(&it->critical[kind], it->partners[kind]);
    return isobit_pair_loops(it, job->share / 2, worker, context) &&
           list_dimension(it, 1, &it->critical[1], it->partners[1]);
}

static void find_bars(const isobit_cubical_call *call, const gradient_variant *variant,
                      int64_t image, isobit_worker *worker, isobit_context *context) {
    isobit_budget *budget = call->budget;
    grid it = lay_out(call, image);
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int64_t threads = threads_for(context, PIXEL_OPERATIONS * it.size);
    image_job job = {&it, variant, &lock, 0, WHOLE_CALL / call->images, threads > 1};
    int64_t size = isobit_element_size(call->precision);
    it.keys = isobit_take_unset(budget, it.size + MOST_LANES, size);
    it.vertices = isobit_take_unset(budget, it.size, sizeof *it.vertices);
    it.tops = isobit_take_unset(budget, it.size + SPARE_STEP * threads, sizeof *it.tops);
    it.stars = it.rank == 3 ? isobit_take_unset(budget, it.size, sizeof *it.stars) : NULL;
    if (it.keys) memset((char *)it.keys + it.size * size, 0, (size_t)(MOST_LANES * size));
    bool going = !isobit_stopped(context) && pair_cells(&job, threads, worker, context);
    void *arrays[] = {it.keys, it.vertices, it.tops, it.stars, it.partners[0], it.partners[1]};
    for (int k = 0; k < ISOBIT_COUNT(arrays); k++) isobit_give(budget, arrays[k]);
    isobit_release(budget, &it.critical[0]);
    isobit_release(budget, &it.critical[1]);
    for (int32_t dim = 0; dim < call->dims && going; dim++)
        going = isobit_arrange_image_diagram(call, image, dim, context);
}

typedef struct batch_job {
    const isobit_cubical_call *call;
    const gradient_variant *variant;
} batch_job;

static void take_image(const void *erased, int64_t image, isobit_worker *worker) {
    const batch_job *job = erased;
    isobit_context context = isobit_task_context(worker);
    find_bars(job->call, job->variant, image, worker, &context);
}

/* Threads take whole images if there are enough, or if one is too small to share. */
isobit_status isobit_find_image_bars(const isobit_cubical_call *call,
                                     const gradient_variant *variant, isobit_context *context) {
    double each = PIXEL_OPERATIONS * (double)call->image_pixels;
    int64_t threads = threads_for(context, each * (double)call->images);
    begin_stages(call->budget, context);
    if (call->images > 1 && call->images >= threads_for(context, each))
        isobit_run_tasks(context, take_image, &(batch_job){call, variant}, call->images, threads,
                         FOUND_BYTES);
    else
        for (int64_t image = 0; image < call->images && !isobit_stopped(context); image++)
            find_bars(call, variant, image, &(isobit_worker){.context = context}, context);
    return end_stages(call->budget);
}
