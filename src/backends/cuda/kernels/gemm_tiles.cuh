/* Part of gemm.cuh: the tiled product. Both operands have adjacent lines, in aligned vectors, and
 * whole slabs of terms. Slabs stream through shared memory, two ahead of the one in use. The
 * block's 16 x 16 threads each hold a few vectors' worth of rows and of columns, 16 vectors apart.
 */

constexpr int DEPTH = TILE_DEPTH_BYTES / sizeof(real), STAGES = 3, SIDE = 16;
constexpr int BAND = 8; /* rows of tiles that advance together, so that L2 serves their B */

/* One thread's share in copying the slabs of an operand's tile, which is VECTORS wide. */
template <int VECTORS> struct slab_reader {
    static constexpr int TERMS_AT_ONCE = GEMM_THREADS / VECTORS;
    const real *next;
    int64_t stride;

    /* Past the last line it reads that line again, for sums that are never stored. */
    slab_reader(const gemm_operand &it, int64_t member, int64_t first_line, int64_t first_term) {
        int64_t line =
            smaller<int64_t>(first_line + threadIdx.x % VECTORS * WIDTH, it.lines - WIDTH);
        stride = it.term_stride;
        next = (const real *)it.data + member * it.member_stride + line +
               (first_term + threadIdx.x / VECTORS) * stride;
    }

    void read(reals (&slab)[DEPTH][VECTORS]) {
        EACH(i, DEPTH / TERMS_AT_ONCE) {
            start_copy(&slab[threadIdx.x / VECTORS + i * TERMS_AT_ONCE][threadIdx.x % VECTORS],
                       next);
            next += TERMS_AT_ONCE * stride;
        }
    }
};

INLINE void store_sums(const gemm_args &args, int64_t slice, int64_t member, int64_t i, int64_t j,
                       reals sums) {
    const gemm_result &c = args.result;
    if (i >= c.m || j >= c.n) return;
    real *first = element_of(c, member, i, j);
    if (!args.sums && c.beta == 0 && c.column_stride == 1 && j + WIDTH <= c.n &&
        (uintptr_t)first % sizeof sums == 0 && takes_part(c, i, j) &&
        takes_part(c, i, j + WIDTH - 1)) {
        EACH(w, WIDTH) sums.at[w] = canonical((real)c.alpha * sums.at[w]);
        *(reals *)first = sums;
        return;
    }
    EACH(w, WIDTH) {
        if (j + w >= c.n) continue;
        if (args.sums)
            ((real *)args.sums)[((slice * args.batch + member) * c.m + i) * c.n + j + w] =
                sums.at[w];
        else if (takes_part(c, i, j + w))
            finish(c, first + w * c.column_stride, sums.at[w]);
    }
}

template <int ROWS, int COLUMNS> INLINE void multiply_tile(const gemm_args &args) {
    constexpr int DOWN = ROWS / SIDE / WIDTH, ACROSS = COLUMNS / SIDE / WIDTH; /* in vectors */
    struct stage {
        reals a[DEPTH][ROWS / WIDTH], b[DEPTH][COLUMNS / WIDTH];
    };
    typedef stage ring[STAGES];
    SHARED(ring, stages);

    const gemm_result &c = args.result;
    unsigned down = (unsigned)divide_up(c.m, ROWS), across = (unsigned)divide_up(c.n, COLUMNS);
    unsigned tile = blockIdx.x % (down * across), rest = blockIdx.x / (down * across);
    unsigned band = tile / across / BAND * BAND, height = smaller<unsigned>(BAND, down - band);
    int64_t first_row = (int64_t)(band + (tile - band * across) % height) * ROWS;
    int64_t first_column = (int64_t)((tile - band * across) / height) * COLUMNS;
    int64_t slice = rest % (unsigned)args.slices, member = rest / (unsigned)args.slices;
    if (first_column + COLUMNS - 1 - first_row < c.low ||
        first_column - (first_row + ROWS - 1) > c.high)
        return;

    int64_t first_term = slice * args.slice_terms;
    int slabs = (int)smaller(args.slice_terms, args.k - first_term) / DEPTH;
    slab_reader<ROWS / WIDTH> a_reader(args.a, member, first_row, first_term);
    slab_reader<COLUMNS / WIDTH> b_reader(args.b, member, first_column, first_term);
    auto read = [&](int slab, stage &to) {
        if (slab < slabs) a_reader.read(to.a), b_reader.read(to.b);
        commit_copies();
    };
    EACH(slab, STAGES - 1) read(slab, stages[slab]);

    /* A warp is 4 x 8 threads, so that its loads from shared memory are few and without conflict.
     */
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int y = warp / 2 * 4 + lane / 8, x = warp % 2 * 8 + lane % 8;
    reals totals[DOWN * WIDTH][ACROSS];
    EACH(i, DOWN * WIDTH)
        EACH(j, ACROSS)
            EACH(w, WIDTH) totals[i][j].at[w] = -(real)0;

    for (int slab = 0, current = 0; slab < slabs;) {
        reals chains[DOWN * WIDTH][ACROSS] = {};
        int end = smaller(slab + GEMM_RUN / DEPTH, slabs);
        KEEP_ROLLED
        for (; slab < end; slab++, current = current + 1 == STAGES ? 0 : current + 1) {
            await_copies<STAGES - 2>();
            __syncthreads();
            read(slab + STAGES - 1, stages[current ? current - 1 : STAGES - 1]);
            EACH(term, DEPTH) {
                reals a[DOWN], b[ACROSS];
                EACH(i, DOWN) a[i] = stages[current].a[term][i * SIDE + y];
                EACH(j, ACROSS) b[j] = stages[current].b[term][j * SIDE + x];
                EACH(i, DOWN * WIDTH)
                    EACH(j, ACROSS)
                        EACH(w, WIDTH) {
                            real &chain = chains[i][j].at[w];
                            chain = fused(a[i / WIDTH].at[i % WIDTH], b[j].at[w], chain);
                        }
            }
        }
        EACH(i, DOWN * WIDTH)
            EACH(j, ACROSS)
                EACH(w, WIDTH) totals[i][j].at[w] += chains[i][j].at[w];
    }

    EACH(i, DOWN * WIDTH)
        EACH(j, ACROSS) {
            store_sums(args, slice, member, first_row + (i / WIDTH * SIDE + y) * WIDTH + i % WIDTH,
                       first_column + (j * SIDE + x) * WIDTH, totals[i][j]);
        }
}

KERNEL(TYPED(gemm_large), GEMM_THREADS, 1, gemm_args) {
    multiply_tile<LARGE_TILE_ROWS, LARGE_TILE_ROW_BYTES / sizeof(real)>(args);
}

/* With two blocks, NVRTC 12 spills doubles on Turing. */
KERNEL(TYPED(gemm_small), GEMM_THREADS, ARCHITECTURE < 80 ? BY_PRECISION(2, 1) : 2, gemm_args) {
    multiply_tile<SMALL_TILE, SMALL_TILE>(args);
}
