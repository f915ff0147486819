/* Part of pairs.cuh: threshold edges. They are counted, the counts become places, and the warps
 * that found any compute their sums again to write them there. No distance is kept in between. */

INLINE int64_t tally_index(const pairs_band &band, tile_place at, unsigned i) {
    return (int64_t)(i - band.first_row) * band.across +
           (at.column - band.first_column) / PAIRS_TILE;
}

/* The lanes whose sum is an edge's. */
INLINE unsigned vote(const edges_args &args, unsigned i, unsigned j, real sum) {
    bool joined = sum < 0 ? -sum <= (real)args.threshold : sum <= (real)args.bound;
    return __ballot_sync(ALL_LANES, joined && is_pair(args.band, i, j));
}

/* The tallies start as zeros. */
KERNEL(TYPED(pairs_count), PAIRS_THREADS, TILE_BLOCKS, edges_args) {
    const pairs_band &band = args.band;
    tile_place at = find_tile(band, blockIdx.x);
    if (is_idle(band, at)) return;
    tile_sums sums = {};
    find_sums(band, at, at.i < band.end_row, sums);

    bool any = false;
    EACH(r, ROWS)
        EACH(c, COLUMNS) any |= sums[r][c] <= (real)args.bound;
    if (at.i >= band.end_row || !__ballot_sync(ALL_LANES, any)) return;
    unsigned lane = threadIdx.x % WARP, own = 0;
    EACH(r, ROWS) {
        unsigned count = 0;
        EACH(c, COLUMNS) count += __popc(vote(args, at.i + r, at.j + c * WARP, sums[r][c]));
        if (lane == (unsigned)r) own = count;
    }
    if (own) args.tallies[tally_index(band, at, at.i + lane)] = own;
}

KERNEL(TYPED(pairs_scan), PAIRS_THREADS, 4, scan_args) {
    typedef vector_of<uint32_t> words;
    constexpr int SHARE = TALLY_CHUNK / PAIRS_THREADS / words::WIDTH, WARPS = PAIRS_THREADS / WARP;
    typedef uint32_t per_warp[WARPS];
    SHARED(per_warp, totals);
    words *tallies =
        (words *)args.tallies + ((int64_t)blockIdx.x * PAIRS_THREADS + threadIdx.x) * SHARE;
    words counts[SHARE];
    uint32_t own = 0;
    EACH(v, SHARE) {
        counts[v] = tallies[v];
        EACH(w, words::WIDTH) own += counts[v].at[w];
    }

    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    uint32_t through = own;
    for (int by = 1; by < WARP; by *= 2) {
        uint32_t earlier = __shfl_up_sync(ALL_LANES, through, by);
        if (lane >= by) through += earlier;
    }
    if (lane == WARP - 1) totals[warp] = through;
    __syncthreads();
    EACH(other, WARPS) through += other < warp ? totals[other] : 0;
    if (threadIdx.x == PAIRS_THREADS - 1) args.totals[blockIdx.x] = through;

    if (!own) return;
    uint32_t before = through - own;
    EACH(v, SHARE) {
        EACH(w, words::WIDTH) {
            uint32_t count = counts[v].at[w];
            counts[v].at[w] = before << TALLY_BITS | count;
            before += count;
        }
        tallies[v] = counts[v];
    }
}

struct stretch {
    int64_t first, end;
};

/* The places of a row's edges in this tile. */
INLINE stretch edges_of(const edges_args &args, tile_place at, unsigned i) {
    int64_t index = tally_index(args.band, at, i);
    uint32_t tally = i < args.band.end_row ? args.tallies[index] : 0;
    if (!(tally % (1 << TALLY_BITS))) return {0, 0};
    int64_t first = args.starts[index / TALLY_CHUNK] + (tally >> TALLY_BITS);
    return {first, first + tally % (1 << TALLY_BITS)};
}

KERNEL(TYPED(pairs_write), PAIRS_THREADS, TILE_BLOCKS, edges_args) {
    const pairs_band &band = args.band;
    tile_place at = find_tile(band, blockIdx.x);
    if (is_idle(band, at)) return;
    unsigned lane = threadIdx.x % WARP;
    uint64_t tile_rows = 0; /* those with edges to write; every warp finds the same */
    EACH(part, PAIRS_TILE / WARP) {
        stretch it = edges_of(args, at, at.row + part * WARP + lane);
        bool wanted = it.first < args.end_edge && it.end > args.first_edge;
        tile_rows |= (uint64_t)__ballot_sync(ALL_LANES, wanted) << part * WARP;
    }
    if (!tile_rows) return;
    unsigned rows = (unsigned)(tile_rows >> (at.i - at.row)) % (1 << ROWS);
    tile_sums sums = {};
    find_sums(band, at, rows != 0, sums);

    EACH(r, ROWS) {
        if (!(rows >> r & 1)) continue;
        int64_t next = edges_of(args, at, at.i + r).first;
        EACH(c, COLUMNS) {
            unsigned i = at.i + r, j = at.j + c * WARP, votes = vote(args, i, j, sums[r][c]);
            int64_t place = next + __popc(votes & ((1U << lane) - 1));
            next += __popc(votes);
            if (!(votes >> lane & 1) || place < args.first_edge || place >= args.end_edge) continue;
            ((vector_of<int64_t> *)args.edges)[place - args.first_edge] = {
                {__double_as_longlong(length_of(band.metric, sums[r][c])), (int64_t)i << 32 | j}};
        }
    }
}
