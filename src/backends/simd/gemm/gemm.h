/* The tuned GEMM. plan.c chooses a route and cuts the work into tasks; run.c runs them; the routes
 * are compiled once per instruction set and type.
 *
 * A complex product is a real one in which a row of A counts twice, for its real and its imaginary
 * parts, and B's parts alternate along the lanes. So until the last step a row of C has two rows of
 * sums, one for each part of A. In memory they are the halves of one row of twice the length. */
#ifndef ISOBIT_SIMD_GEMM_H
#define ISOBIT_SIMD_GEMM_H

#include "dense/product.h"

#define TILE_ROWS 6
#define ACROSS_MAX_ROWS 4
#define RUNS_MAX_ROWS 4
#define INTERLEAVED_MOST 4 /* terms, and columns */

typedef enum gemm_route {
    ROUTE_TILED,  /* register tiles over packed blocks: any product */
    ROUTE_STREAM, /* few rows; B's rows are contiguous, and read once in memory order */
    ROUTE_ACROSS, /* very few rows; B's columns are contiguous, and transposed in registers */
    ROUTE_DOT,    /* few elements, whose terms are adjacent; lanes hold different runs */
    ROUTE_DOTS,   /* a batch of short dot products; lanes hold different members */
    ROUTE_RUNS,   /* few rows and a narrow B; several runs go side by side */
    ROUTE_TALL,   /* many rows and a tiny B */
    ROUTE_COUNT
} gemm_route;

/* How a route takes one block of C. Offsets are bytes into the worker's scratch. */
typedef struct gemm_blocking {
    gemm_route route;
    int64_t width; /* columns of B in one pass */
    int64_t depth; /* terms in one pass: whole runs */
    bool pack_a, pack_b;
    bool crowded;           /* B's columns fall in the same L1 sets */
    bool fetches_staggered; /* and long ones gain by being fetched ahead */
    bool far;               /* B's columns are short, and come from beyond L2 */
    bool cold;              /* B probably comes from memory */
    bool a_stays;           /* A stays in L2 across passes, so it is B that must be fetched ahead */
    bool b_is_near;         /* B fits in L2, where fetching it ahead costs more than it saves */
    bool sums_apart;        /* C cannot hold the sums between runs */
    int64_t a_offset, b_offset, sums_offset;
} gemm_blocking;

/* Computes one product with 0 < k <= ISOBIT_GROUP. ROUTE_DOTS takes a batch. */
typedef void gemm_route_fn(const isobit_product *p, const gemm_blocking *blocking,
                           isobit_worker *worker);

typedef struct gemm_variant {
    int64_t lanes, tile_columns;        /* in elements */
    gemm_route_fn *routes[ROUTE_COUNT]; /* the complex types have no ROUTE_RUNS */
    /* A product that gemm_is_small accepts, with no plan and no scratch. */
    void (*small)(const isobit_product *p);
    /* total[i] += terms[i], for `length` elements */
    void (*add)(void *total, const void *terms, int64_t length);
    /* Applies alpha and beta to m x n finished sums, and stores them in C. */
    void (*finish)(const isobit_product *p, const void *sums);
    /* Copies rows `first` to `end` of a square C's lower triangle across the diagonal. NULL in the
     * complex types. */
    void (*mirror)(const isobit_product *p, int64_t first, int64_t end);
} gemm_variant;

typedef struct gemm_plan {
    isobit_product product; /* transposed where that suits */
    const gemm_variant *variant;
    gemm_blocking blocking;
    int64_t threads, scratch_bytes;
    /* Either a task is a block of C, for one or more members of the batch... */
    int64_t block_rows, block_columns, row_blocks, column_blocks, task_members;
    int64_t groups_offset; /* two arrays of sums in scratch, if k is past one group */
    /* ...or, if `piece` is not zero, a range of runs or groups of that many terms, for one of
     * `piece_parts` stretches of C's columns. */
    int64_t piece, round_pieces, piece_columns, piece_parts;
} gemm_plan;

/* The rows of sums for each row of C. */
static inline int64_t gemm_parts(const isobit_product *p) {
    return isobit_type_of(p->precision)->is_complex ? 2 : 1;
}

#define SMALL_STACK_BYTES (16 * ISOBIT_KIB)

/* Whether a product needs no blocking, and a tile of B fits on the stack. */
static inline bool gemm_is_small(const isobit_product *p, const gemm_variant *variant) {
    bool is_shallow = (p->m | p->n | p->k) < 4096 && p->m * p->n <= 65536 && p->m > 2 &&
                      p->n > variant->tile_columns;
    return ((p->m | p->n | p->k) < 128 || is_shallow) &&
           p->k * variant->tile_columns * isobit_element_size(p->precision) <= SMALL_STACK_BYTES &&
           p->c_strides.column == 1 && !p->packed_columns && isobit_product_is_whole(p) &&
           (p->n > 1 || p->m * p->k < 64) &&
           (p->m > 1 || p->n * p->k < 512 ||
            (p->b_strides.column == 1 && p->n <= variant->tile_columns));
}

/* Whether A and C are rows of a few elements with no gaps, which vectors take interleaved. */
static inline bool gemm_is_interleaved(const isobit_product *p) {
    return p->k <= INTERLEAVED_MOST && p->n <= INTERLEAVED_MOST && p->a_strides.column == 1 &&
           p->a_strides.row == p->k && p->c_strides.column == 1 && p->c_strides.row == p->n &&
           p->alpha == 1 && p->beta == 0 && gemm_parts(p) == 1;
}

/* A pure function of its arguments. Needs batch > 0 and k > 0. */
void isobit_plan_gemm(const isobit_product *product, const gemm_variant *variant,
                      const isobit_conditions *conditions, gemm_plan *plan);

/* What each variant's kernel calls, with its own table. Needs batch > 0 and k > 0. */
isobit_status isobit_run_gemm(const isobit_product *p, const gemm_variant *variant,
                              isobit_context *context);

#endif
