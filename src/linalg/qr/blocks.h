/* Blocks of reflectors in the compact WY form Q = I - V T V^H (Schreiber and Van Loan), in which
 * applying them is three products. */
#ifndef ISOBIT_LINALG_QR_BLOCKS_H
#define ISOBIT_LINALG_QR_BLOCKS_H

#include "linalg/qr/reflectors.h"

/* These sizes, and block_width, decide bits. */
enum {
    QR_LEAF = 8,     /* columns that are factored one by one */
    FEW_VECTORS = 6, /* up to this many columns or rows of C, building T costs more than it saves */
    SMALL_ORDER = 24, /* as it does on the right for a Q up to this order */
};

/* Wider blocks make faster products, and waste more on their triangles. */
static inline int64_t block_width(int64_t size) {
    return size <= 96 ? 16 : size <= 640 ? 32 : size <= 1400 ? 64 : 96;
}

typedef struct block_reflector {
    /* V, with its ones and zeros written out in `top`. `rest` has the rows below, if any. */
    matrix top, rest;
    matrix t; /* upper triangular, with its zeros */
} block_reflector;

/* Room for the blocks of up to this many reflectors of this length. */
#define take_block COMPOSITE(isobit_take_block)
block_reflector take_block(linalg_run *run, int64_t length, int64_t count);

/* Sets up a taken block for the reflectors in `v`. */
#define load_block COMPOSITE(isobit_load_block)
void load_block(linalg_run *run, matrix v, const element *tau, block_reflector *block);

/* C = Q C or C Q, or the same with Q^H. Columns, or on the right rows, do not affect each other. */
#define apply_block COMPOSITE(isobit_apply_block)
void apply_block(linalg_run *run, isobit_side side, bool adjoint, const block_reflector *block,
                 matrix c);

/* Other work, which one thread does while the rest start on a block. */
typedef struct look_ahead {
    linalg_task_fn *function;
    const void *job;
} look_ahead;

/* apply_block on all threads, beside a look-ahead that may be NULL. */
#define share_block COMPOSITE(isobit_share_block)
void share_block(linalg_run *run, isobit_side side, bool adjoint, const block_reflector *block,
                 matrix c, const look_ahead *ahead);

/* W = V^H C + beta W, if V has any rows. */
#define add_projections COMPOSITE(isobit_add_projections)
void add_projections(linalg_run *run, matrix v, matrix c, element beta, matrix w);

/* Where T's two diagonal blocks are split for the next function. */
static inline int64_t first_half(int64_t width) {
    return (width + QR_LEAF) / (2 * QR_LEAF) * QR_LEAF;
}

/* Joins the factors of two halves, where the block between them holds V1^H V2. */
#define join_factors COMPOSITE(isobit_join_factors)
void join_factors(linalg_run *run, matrix t);

/* Makes T of up to QR_LEAF reflectors from V^H V, which it holds above its diagonal. */
DECLARE_KERNEL(void, isobit_finish_leaf_factor, matrix t, const element *tau);

/* factor_qr, with each reflector applied as it is found. */
#define factor_by_columns COMPOSITE(isobit_factor_qr_by_columns)
void factor_by_columns(linalg_run *run, matrix a, element *tau);

/* Factors up to QR_LEAF columns, of at least as many rows, and sets the upper triangle of T. */
DECLARE_KERNEL(void, isobit_factor_qr_leaf, matrix a, element *tau, matrix t);

#endif
