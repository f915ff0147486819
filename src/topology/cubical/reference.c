/* The definition of cubical persistence: the textbook reduction of the whole boundary matrix.
 *
 * Pixels enter by level, and then by place. A cell enters with the first of the pixels that it is a
 * face of, or with the last of those that are its vertices. A bar is named by the pixels with which
 * its two cells enter, so the order among one pixel's cells does not matter. */
#include <math.h>
#include <stdlib.h>

#include "topology/cubical/cubical.h"
#include "topology/formulas.h"

/* Along each axis a cell is a point if its coordinate is even, and an interval if it is odd. */
typedef struct cell {
    double level;
    int32_t pixel, dim;
    int64_t index;
    isobit_list boundary;      /* places in the filtration, ascending */
    const struct cell *killer; /* the cell whose reduced boundary ends with this one */
} cell;

typedef struct cubical_complex {
    const isobit_cubical_call *call;
    int64_t extents[MAX_IMAGE_RANK], strides[MAX_IMAGE_RANK], count;
    cell *cells;
    int64_t *places; /* by index */
} cubical_complex;

static int compare_cells(const void *first, const void *second) {
    const cell *a = first, *b = second;
    if (a->level != b->level) return a->level < b->level ? -1 : 1;
    if (a->pixel != b->pixel) return a->pixel < b->pixel ? -1 : 1;
    if (a->dim != b->dim) return a->dim < b->dim ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static int64_t coordinate_of(const cubical_complex *it, int64_t index, int axis) {
    return index / it->strides[axis] % it->extents[axis];
}

static cell describe_cell(const cubical_complex *it, const char *image, int64_t index) {
    const isobit_cubical_call *call = it->call;
    cell found = {.index = index};
    for (int corner = 0; corner < 1 << MAX_IMAGE_RANK; corner++) {
        cell own = {.index = index};
        for (int axis = 0; axis < MAX_IMAGE_RANK; axis++) {
            int64_t at = coordinate_of(it, index, axis), size = call->shape[axis];
            int64_t near = (at + (corner >> axis & 1) - !call->by_vertices) / 2;
            own.pixel = (int32_t)(own.pixel * size + isobit_clamp(near, 0, size - 1));
            own.dim += (int32_t)(at % 2);
        }
        own.level = level_at(call, image, own.pixel);
        if (!corner || (compare_cells(&own, &found) > 0) == call->by_vertices) found = own;
    }
    return found;
}

/* Modulo 2. */
static bool add_chain(isobit_budget *budget, isobit_list *to, const int64_t *from, int64_t count) {
    const int64_t *own = to->items;
    isobit_list sum = {0};
    if (!isobit_resize(budget, &sum, to->count + count, sizeof *own)) return false;
    for (int64_t i = 0, j = 0; i < to->count || j < count;) {
        int64_t a = i < to->count ? own[i] : INT64_MAX, b = j < count ? from[j] : INT64_MAX;
        if (a != b) ((int64_t *)sum.items)[sum.count++] = isobit_min(a, b);
        i += a <= b, j += b <= a;
    }
    isobit_release(budget, to);
    *to = sum;
    return true;
}

static bool reduce_cell(const cubical_complex *it, cell *own, isobit_worker *worker) {
    isobit_budget *budget = it->call->budget;
    bool going = true;
    for (int axis = 0; axis < MAX_IMAGE_RANK; axis++)
        for (int side = -1; coordinate_of(it, own->index, axis) % 2 && side < 2 && going; side += 2)
            going = add_chain(budget, &own->boundary,
                              &it->places[own->index + side * it->strides[axis]], 1);
    while (going && own->boundary.count) {
        cell *pivot = &it->cells[((int64_t *)own->boundary.items)[own->boundary.count - 1]];
        if (!pivot->killer) {
            pivot->killer = own;
            break;
        }
        const isobit_list *other = &pivot->killer->boundary;
        going = add_chain(budget, &own->boundary, other->items, other->count) &&
                isobit_advance(worker, 64 + other->count);
    }
    return going;
}

static bool find_bars(cubical_complex *it, int64_t image, isobit_worker *worker) {
    const isobit_cubical_call *call = it->call;
    for (int64_t index = 0; index < it->count; index++)
        it->cells[index] = describe_cell(it, image_at(call, image), index);
    qsort(it->cells, (size_t)it->count, sizeof(cell), compare_cells);
    for (int64_t place = 0; place < it->count; place++) it->places[it->cells[place].index] = place;
    bool going = true;
    for (cell *own = it->cells; own < it->cells + it->count && going; own++)
        going = reduce_cell(it, own, worker) &&
                isobit_advance(worker, WHOLE_CALL / call->images / it->count);
    for (cell *own = it->cells; own < it->cells + it->count; own++) {
        double death = own->killer ? own->killer->level : INFINITY;
        if (going && !own->boundary.count && own->dim < call->dims && own->level < death)
            going = append_edge(call->budget, &call->diagrams[image * call->dims + own->dim].pairs,
                                make_pixel_pair(own->level, own->pixel,
                                                death < INFINITY ? own->killer->pixel : NO_PIXEL));
        isobit_release(call->budget, &own->boundary);
    }
    for (int32_t dim = 0; dim < call->dims && going; dim++)
        going = isobit_arrange_image_diagram(call, image, dim, NULL);
    return going;
}

isobit_status VARIANT(isobit_reference_cubical)(const void *given, isobit_context *context) {
    const isobit_cubical_call *call = given;
    if (!call->images) return ISOBIT_OK;
    cubical_complex it = {.call = call, .count = 1};
    for (int axis = MAX_IMAGE_RANK - 1; axis >= 0; axis--) {
        int64_t size = call->shape[axis];
        it.extents[axis] = 2 * size + (call->by_vertices || size == 1 ? -1 : 1);
        it.strides[axis] = it.count;
        it.count *= it.extents[axis];
    }
    isobit_worker worker = {.context = context};
    begin_stages(call->budget, context);
    it.cells = isobit_take(call->budget, it.count, sizeof *it.cells);
    it.places = isobit_take(call->budget, it.count, sizeof *it.places);
    bool going = it.cells && it.places;
    for (int64_t image = 0; image < call->images && going; image++)
        going = find_bars(&it, image, &worker);
    isobit_give(call->budget, it.cells);
    isobit_give(call->budget, it.places);
    return end_stages(call->budget);
}
