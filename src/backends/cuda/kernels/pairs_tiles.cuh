/* Part of pairs.cuh: the sums of a tile of pairs. Points are read as they lie, in slabs of 64 bytes
 * each that stream through shared memory, two ahead of the one in use. A warp has 8 rows of the
 * tile, and a lane 2 columns of those, a warp apart. So a warp's results lie along memory, and its
 * votes are in the order of the edges. */

constexpr int ROWS = PAIRS_TILE * WARP / PAIRS_THREADS, COLUMNS = PAIRS_TILE / WARP;
constexpr int VECTORS = PAIRS_THREADS / PAIRS_TILE, DEPTH = VECTORS * WIDTH, STAGES = 3;

typedef real tile_sums[ROWS][COLUMNS];

/* With an odd number of vectors to a point, neighbouring lanes read different banks. */
struct slab {
    reals x[PAIRS_TILE][VECTORS], y[PAIRS_TILE][VECTORS + 1];
};

/* The first pair of the block's tile, and of this thread. */
struct tile_place {
    unsigned row, column, i, j;
};

INLINE tile_place find_tile(const pairs_band &band, unsigned block) {
    unsigned stack = block >> band.stack_bits, level = block - (stack << band.stack_bits);
    unsigned row = band.first_row + ((stack / band.across << band.stack_bits) + level) * PAIRS_TILE;
    unsigned column = band.first_column + stack % band.across * PAIRS_TILE;
    return {row, column, row + threadIdx.x / WARP * ROWS, column + threadIdx.x % WARP};
}

INLINE bool is_idle(const pairs_band &band, tile_place at) {
    return at.row >= band.end_row || (band.within && at.column < at.row);
}

INLINE bool is_pair(const pairs_band &band, unsigned i, unsigned j) {
    return i < band.end_row && j < (unsigned)band.y.count && (!band.within || j > i);
}

INLINE real *stored_sum(const pairs_band &band, int64_t slice, unsigned i, unsigned j) {
    int64_t rows = band.end_row - band.first_row, columns = band.y.count - band.first_column;
    return (real *)band.sums + (slice * rows + (i - band.first_row)) * columns +
           (j - band.first_column);
}

/* One thread's share of a cloud's slabs: a vector of one point. */
struct point_reader {
    const real *next;
    bool aligned;

    /* Past the last point it reads that one again, for sums that are never used. */
    point_reader(const pairs_cloud &it, unsigned first_point, int64_t first_term) {
        unsigned point = smaller(first_point + threadIdx.x / VECTORS, (unsigned)it.count - 1);
        next = (const real *)it.data + point * it.row +
               (first_term + threadIdx.x % VECTORS * WIDTH) * it.column;
        aligned = it.column == 1 && (uintptr_t)next % sizeof(reals) == 0;
    }

    /* Zeros fill the last vector. Their difference adds nothing to a chain. */
    void read(reals &to, int64_t stride, int terms_left) {
        if (aligned && terms_left >= WIDTH) {
            start_copy(&to, next);
        } else {
            reals gathered;
            EACH(w, WIDTH) gathered.at[w] = w < terms_left ? next[w * stride] : 0;
            to = gathered;
        }
        next += DEPTH * stride;
    }
};

template <bool MANHATTAN> INLINE void extend_chains(tile_sums &chains, const slab &it, int terms) {
    KEEP_ROLLED
    for (int v = 0; v * WIDTH < terms; v++) {
        reals y[COLUMNS];
        EACH(c, COLUMNS) y[c] = it.y[c * WARP + threadIdx.x % WARP][v];
        EACH(r, ROWS) {
            reals x = it.x[threadIdx.x / WARP * ROWS + r][v];
            EACH(w, WIDTH)
                EACH(c, COLUMNS) {
                    real difference = x.at[w] - y[c].at[w], &chain = chains[r][c];
                    chain = MANHATTAN ? chain + magnitude(difference)
                                      : fused(difference, difference, chain);
                }
        }
    }
}

/* Adds at most a group of terms to `sums`. A warp that is not `busy` only helps to read. */
INLINE void add_terms(const pairs_band &band, tile_place at, int64_t first_term, int terms,
                      bool busy, tile_sums &sums) {
    typedef slab ring[STAGES];
    SHARED(ring, slabs);
    point_reader x(band.x, at.row, first_term), y(band.y, at.column, first_term);
    int point = threadIdx.x / VECTORS, vector = threadIdx.x % VECTORS;
    auto read = [&](int term, slab &to) {
        int left = terms - term - vector * WIDTH;
        if (left > 0) {
            x.read(to.x[point][vector], band.x.column, left);
            y.read(to.y[point][vector], band.y.column, left);
        }
        commit_copies();
    };
    EACH(stage, STAGES - 1) read(stage * DEPTH, slabs[stage]);

    for (int term = 0, current = 0; term < terms;) {
        tile_sums chains = {};
        int end = smaller<int>(term + PAIRS_RUN, terms);
        KEEP_ROLLED
        for (; term < end; term += DEPTH, current = current + 1 == STAGES ? 0 : current + 1) {
            await_copies<STAGES - 2>();
            __syncthreads();
            read(term + (STAGES - 1) * DEPTH, slabs[current ? current - 1 : STAGES - 1]);
            int count = busy ? smaller(DEPTH, terms - term) : 0;
            if (band.metric == PAIRS_MANHATTAN)
                extend_chains<true>(chains, slabs[current], count);
            else
                extend_chains<false>(chains, slabs[current], count);
        }
        EACH(r, ROWS)
            EACH(c, COLUMNS) sums[r][c] += chains[r][c];
    }
}

/* The Euclidean distance of a pair whose sum left the normal range, by one thread. */
INLINE real rescaled_length(const pairs_band &band, unsigned i, unsigned j, bool underflowed) {
    const real *x = (const real *)band.x.data + i * band.x.row;
    const real *y = (const real *)band.y.data + j * band.y.row;
    if (underflowed && x == y && band.x.column == band.y.column) return 0;
    real scale = underflowed ? REAL_RESCALE : 1 / REAL_RESCALE, total = 0, group = 0, chain = 0;
    KEEP_ROLLED
    for (int64_t c = 0; c < band.terms; c++, x += band.x.column, y += band.y.column) {
        if (c % PAIRS_RUN == 0) group += chain, chain = 0;
        if (c % GROUP == 0) total += group, group = 0;
        real difference = (*x - *y) * scale;
        chain = fused(difference, difference, chain);
    }
    return real_sqrt(total + (group + chain)) * (underflowed ? 1 / REAL_RESCALE : REAL_RESCALE);
}

/* The sums are picked by comparisons, since an index would take them out of the registers. */
INLINE void rescale_sums(const pairs_band &band, tile_place at, tile_sums &sums) {
    unsigned small = 0, large = 0;
    EACH(r, ROWS)
        EACH(c, COLUMNS) {
            small |= (unsigned)(sums[r][c] < REAL_SMALLEST) << (r * COLUMNS + c);
            large |= (unsigned)(sums[r][c] > REAL_LARGEST) << (r * COLUMNS + c);
        }
    KEEP_ROLLED
    for (int k = 0; (small | large) >> k; k++) {
        unsigned i = at.i + k / COLUMNS, j = at.j + k % COLUMNS * WARP;
        if (!((small | large) >> k & 1) || !is_pair(band, i, j)) continue;
        real negated = 0 - rescaled_length(band, i, j, small >> k & 1);
        EACH(r, ROWS)
            EACH(c, COLUMNS) sums[r][c] = k == r * COLUMNS + c ? negated : sums[r][c];
    }
}

/* The sums of all terms. They start as zeros. Where the definition takes a Euclidean sum again, the
 * pair gets its length instead, negated. */
INLINE void find_sums(const pairs_band &band, tile_place at, bool busy, tile_sums &sums) {
    if (band.sums) {
        EACH(r, ROWS)
            EACH(c, COLUMNS) {
                unsigned i = at.i + r, j = at.j + c * WARP;
                if (is_pair(band, i, j)) sums[r][c] = *stored_sum(band, 0, i, j);
            }
    } else {
        add_terms(band, at, 0, (int)band.terms, busy, sums);
    }
    if (busy && band.metric == PAIRS_EUCLIDEAN) rescale_sums(band, at, sums);
}

KERNEL(TYPED(pairs_slices), PAIRS_THREADS, TILE_BLOCKS, pairs_band) {
    tile_place at = find_tile(args, blockIdx.x % args.tile_blocks);
    if (is_idle(args, at)) return;
    int64_t slice = blockIdx.x / args.tile_blocks, first_term = slice * args.slice_terms;
    tile_sums sums = {};
    add_terms(args, at, first_term, (int)smaller(args.slice_terms, args.terms - first_term),
              at.i < args.end_row, sums);
    EACH(r, ROWS)
        EACH(c, COLUMNS) {
            unsigned i = at.i + r, j = at.j + c * WARP;
            if (is_pair(args, i, j)) *stored_sum(args, slice, i, j) = sums[r][c];
        }
}

KERNEL(TYPED(pairs_combine), PAIRS_THREADS, 4, pairs_band) {
    constexpr int AT_ONCE = 8; /* loads in flight */
    int64_t index = (int64_t)blockIdx.x * PAIRS_THREADS + threadIdx.x;
    int64_t columns = args.y.count - args.first_column;
    int64_t step = (args.end_row - args.first_row) * columns;
    if (index >= step || !is_pair(args, args.first_row + (unsigned)(index / columns),
                                  args.first_column + (unsigned)(index % columns)))
        return;
    int64_t slices = divide_up(args.terms, (int)args.slice_terms);
    int per_group = GROUP / (int)args.slice_terms;
    real *sums = (real *)args.sums + index, total = 0;
    KEEP_ROLLED
    for (int64_t first = 0; first < slices; first += per_group) {
        int count = (int)smaller<int64_t>(per_group, slices - first);
        real group = 0;
        KEEP_ROLLED
        for (int slice = 0; slice < count; slice += AT_ONCE)
            EACH(k, AT_ONCE) group += slice + k < count ? sums[(first + slice + k) * step] : 0;
        total += group;
    }
    *sums = total;
}
