/* Part of linear_coded.cuh: the tiled product. A block has 64 rows of W and 64 of x, and holds
 * half a run of both in shared memory, as signed bytes. A warp has 32 of each. One integer matrix
 * instruction gives a group's products for 16 x 8 outputs, and each thread then takes its own
 * through the reference's steps. Three blocks share a multiprocessor, so that one multiplies while
 * another waits for memory. Registers allow only two where a segment has two groups. */

constexpr int STAGE_SEGMENTS = 4, WARP_SIDE = 32;

/* An odd number of vectors, so that 8 rows lie in different banks. */
template <typename T> struct staged_row {
    T at[STAGE_SEGMENTS];
    four_words padding;
};

struct stage {
    staged_row<segment> w[MUL_MM_W_ROWS];
    staged_row<activation> x[MUL_MM_X_ROWS];
};

/* [16 rows of W][8 rows of x][as the instruction deals them] */
typedef float warp_sums[WARP_SIDE / 16][WARP_SIDE / 8][4];

/* A thread copies the same segment of every 8th row. A row past x's last keeps what it held, for
 * sums that are never stored. */
INLINE void start_activations(stage &to, const activation_record *own, int rows) {
    int i = threadIdx.x / 16, s = threadIdx.x / 4 % STAGE_SEGMENTS;
    EACH(pass, MUL_MM_X_ROWS / 8) {
        if (8 * pass + i < rows)
            start_activation(to.x[8 * pass + i].at[s], own[8 * pass * SEGMENTS]);
    }
    commit_copies();
}

template <typename Kind>
INLINE void multiply_segment(warp_sums &sums, const staged_row<segment> *w,
                             const staged_row<activation> *x, int s) {
    int lane = threadIdx.x % WARP;
    uint32_t a[2][4];
    segment::factors w_factors[2][2];
    EACH(j, 2) {
        load_matrices(a[j], &w[16 * j + lane % 16].at[s].codes[lane / 16]);
        EACH(h, 2) w_factors[j][h] = w[16 * j + 8 * h + lane / 4].at[s].of;
    }
    EACH(pair, 2) {
        uint32_t both[4];
        load_matrices(both, &x[16 * pair + lane / 16 * 8 + lane % 8].at[s].codes[lane / 8 % 2]);
        EACH(member, 2) {
            int i = 2 * pair + member;
            const uint32_t b[] = {both[2 * member], both[2 * member + 1]};
            activation::factors x_factors[2];
            EACH(h, 2) x_factors[h] = x[8 * i + lane % 4 * 2 + h].at[s].of;
            EACH(j, 2) {
                int32_t seeded[Kind::GROUPS][4];
                EACH(g, Kind::GROUPS) {
                    EACH(c, 4) seeded[g][c] = SEED_BITS;
                    if (Kind::GROUPS == 1)
                        multiply_bytes(seeded[g], a[j], b[0], b[1]);
                    else
                        multiply_bytes(seeded[g], a[j][2 * g], a[j][2 * g + 1], b[g]);
                }
                EACH(c, 4) {
                    float products[Kind::GROUPS];
                    EACH(g, Kind::GROUPS) products[g] = unseeded(seeded[g][c]);
                    sums[j][i][c] = add_segment<Kind>(sums[j][i][c], products, w_factors[j][c / 2],
                                                      x_factors[c % 2]);
                }
            }
        }
    }
}

/* `i` and `j` are the warp's first row and column of the result. */
INLINE void store_sums(const linear_result &to, int64_t slice, int64_t i, int64_t j,
                       const warp_sums &sums) {
    i += threadIdx.x % 4 * 2, j += threadIdx.x % WARP / 4;
    bool inside[4];
    EACH(column, 4) inside[column] = (uint64_t)(j + 8 * column) < (uint64_t)to.n;
    int rows = (int)smaller<int64_t>(WARP_SIDE, to.m - i);
    EACH(row, 8) {
        int down = row / 2 * 8 + row % 2;
        int64_t first = (slice * to.m + i + down) * to.row_stride + j;
        EACH(column, 4) {
            float sum = sums[column / 2][row / 2][column % 2 * 2 + row % 2];
            if (down < rows && inside[column]) to.y[first + 8 * column] = canonical(sum);
        }
    }
}

#define EACH_SUM(j, i, c)                                                                          \
    EACH(j, WARP_SIDE / 16)                                                                        \
        EACH(i, WARP_SIDE / 8)                                                                     \
            EACH(c, 4)

/* Tiles that share weights are neighbours in the grid, so that L2 serves all but the first. */
template <typename Kind> INLINE void mul_mm(const linear_args &args) {
    SHARED(stage, staged);
    int64_t m = args.result.m, w_rows = args.skipped + args.result.n;
    unsigned down = (unsigned)divide_up(m, MUL_MM_X_ROWS);
    unsigned across = (unsigned)divide_up(w_rows, MUL_MM_W_ROWS);
    int64_t first_i = (int64_t)(blockIdx.x % down) * MUL_MM_X_ROWS;
    int64_t first_j = (int64_t)(blockIdx.x / down % across) * MUL_MM_W_ROWS;
    int64_t slice = blockIdx.x / down / across, first_run = slice * args.slice_runs;
    int segments =
        (int)smaller(args.slice_runs * SEGMENTS, args.k / SEGMENT - first_run * SEGMENTS);
    int x_rows = (int)smaller<int64_t>(MUL_MM_X_ROWS, m - first_i);

    int own_row = threadIdx.x % MUL_MM_W_ROWS, own_pair = threadIdx.x / MUL_MM_W_ROWS;
    run_reader<STRIP_ROWS> run = {find_run<Kind>(args.weights, divide_up(args.k, LINEAR_RUN),
                                                 smaller(first_j + own_row, w_rows - 1),
                                                 first_run)};
    const activation_record *x = (const activation_record *)args.x +
                                 (first_run * m + first_i + threadIdx.x / 16) * SEGMENTS +
                                 threadIdx.x / 4 % STAGE_SEGMENTS;
    int warp_j = threadIdx.x / WARP % 2 * WARP_SIDE, warp_i = threadIdx.x / WARP / 2 * WARP_SIDE;
    bool has_outputs = warp_i < x_rows && first_j + warp_j < w_rows;

    warp_sums totals;
    EACH_SUM(j, i, c) totals[j][i][c] = -0.0F;
    KEEP_ROLLED
    for (; segments > 0; segments -= SEGMENTS) {
        warp_sums chains = {};
        KEEP_ROLLED
        for (int half = 0; half < 2 && half * STAGE_SEGMENTS < segments; half++) {
            __syncthreads();
            start_activations(staged, x + half * STAGE_SEGMENTS, x_rows);
            EACH(e, 2) {
                staged.w[own_row].at[2 * own_pair + e] = without_bias<Kind>(
                    Kind::unpack(run, ((half * STAGE_SEGMENTS + 2 * own_pair) & 6) + e));
            }
            await_copies<0>();
            __syncthreads();
            int count = has_outputs ? smaller(STAGE_SEGMENTS, segments - half * STAGE_SEGMENTS) : 0;
            KEEP_ROLLED
            for (int s = 0; s < count; s++)
                multiply_segment<Kind>(chains, staged.w + warp_j, staged.x + warp_i, s);
        }
        EACH_SUM(j, i, c) totals[j][i][c] += chains[j][i][c];
        run.words += Kind::RUN_WORDS * STRIP_ROWS, x += m * SEGMENTS;
    }
    store_sums(args.result, slice, first_i + warp_i, first_j + warp_j - args.skipped, totals);
}
