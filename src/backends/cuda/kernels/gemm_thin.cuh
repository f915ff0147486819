/* Part of gemm.cuh: products with few rows, which are bound by reading B once. A thread takes one
 * run of one column. Where a column's terms are adjacent, its warp reads them across the lanes and
 * turns them through shared memory. */

template <int ROWS> INLINE void multiply_thin(const gemm_args &args) {
    typedef real squares[THIN_THREADS / WARP][WARP][WARP + 1];
    SHARED(squares, all_turning);
    auto &turning = all_turning[threadIdx.x / WARP];
    int lane = threadIdx.x % WARP;

    int64_t m = args.result.m, n = args.result.n, chains = args.batch * args.slices * n;
    unsigned passes = (unsigned)divide_up(m, THIN_ROWS);
    int first_row = blockIdx.x % passes * THIN_ROWS;
    int64_t own = (int64_t)(blockIdx.x / passes) * THIN_THREADS + threadIdx.x;
    int64_t chain = smaller(own, chains - 1); /* a spare lane repeats the last */
    int64_t j = chain % n, run = chain / n % args.slices, member = chain / n / args.slices;
    int length = (int)smaller<int64_t>(GEMM_RUN, args.k - run * GEMM_RUN);

    int64_t a_step = args.a.term_stride, b_step = args.b.term_stride;
    int64_t b_first =
        member * args.b.member_stride + j * args.b.line_stride + run * GEMM_RUN * b_step;
    const real *b = (const real *)args.b.data, *a[ROWS];
    EACH(i, ROWS) {
        a[i] = (const real *)args.a.data + member * args.a.member_stride + run * GEMM_RUN * a_step +
               smaller<int64_t>(first_row + i, m - 1) * args.a.line_stride;
    }

    bool turn = n == 1 || llabs(b_step) < llabs(args.b.line_stride);
    real sums[ROWS] = {};
    KEEP_ROLLED
    for (int start = 0; start < smaller<int64_t>(GEMM_RUN, args.k); start += WARP) {
        real terms[WARP];
        if (turn) {
            EACH(other, WARP) {
                int64_t first = __shfl_sync(ALL_LANES, b_first, other);
                int last = __shfl_sync(ALL_LANES, length, other) - 1;
                terms[other] = b[first + smaller(start + lane, last) * b_step];
            }
            __syncwarp();
            EACH(other, WARP) turning[other][lane] = terms[other];
            __syncwarp();
            EACH(t, WARP) terms[t] = turning[lane][t];
        } else {
            EACH(t, WARP) terms[t] = b[b_first + smaller(start + t, length - 1) * b_step];
        }
        EACH(t, WARP) {
            if (start + t >= length) continue;
            EACH(i, ROWS) sums[i] = fused(a[i][(start + t) * a_step], terms[t], sums[i]);
        }
    }
    EACH(i, ROWS) {
        if (own < chains && first_row + i < m)
            ((real *)args.sums)[((run * args.batch + member) * m + first_row + i) * n + j] =
                sums[i];
    }
}

KERNEL(TYPED(gemm_row), THIN_THREADS, 2, gemm_args) { multiply_thin<1>(args); }
KERNEL(TYPED(gemm_rows), THIN_THREADS, 2, gemm_args) { multiply_thin<THIN_ROWS>(args); }
