/* Part of linear_coded.cuh: products with few rows of x, which are bound by reading the weights
 * once. A thread has the whole of its run in flight before it uses any. The half of a warp that
 * has a run shares its activations, and further rows of x find the weights in L1. */

typedef activation run_activations[SEGMENTS];

template <typename Kind>
INLINE float run_sum(const uint32_t *weights, const activation_record *x, run_activations &staged,
                     int segments) {
    __syncwarp();
    EACH(pass, 2) {
        unsigned s = 4 * pass + threadIdx.x % STRIP_ROWS / 4;
        start_activation(staged[s], x[s]);
    }
    commit_copies();
    uint32_t words[Kind::RUN_WORDS];
    EACH(w, Kind::RUN_WORDS) words[w] = weights[w * STRIP_ROWS];
    await_copies<0>();
    __syncwarp();

    float sum = 0;
    EACH(s, SEGMENTS) {
        segment it = Kind::unpack(run_reader<1>{words}, s);
        activation q = staged[s];
        float products[Kind::GROUPS];
        EACH(g, Kind::GROUPS) {
            int32_t seeded = SEED_BITS;
            EACH(i, 8 / Kind::GROUPS) {
                int w = 4 * g + i;
                seeded = dp4a((int)it.word(w), (int)q.codes[w / 4].at[w % 4], seeded);
            }
            products[g] = unseeded(seeded);
            if (Kind::BIAS) /* exact */
                products[g] = fused((float)-Kind::BIAS, sum_of_codes<Kind>(q.of, g), products[g]);
        }
        float next = add_segment<Kind>(sum, products, it.of, q.of);
        sum = s < segments ? next : sum;
    }
    return sum;
}

template <typename Kind> INLINE void matvec(const linear_args &args) {
    typedef run_activations step_activations[STEP_RUNS];
    SHARED(step_activations, staged);
    SHARED(run_adder::board, posted);
    run_adder adder = {posted};
    int m = (int)args.result.m;
    int64_t runs = divide_up(args.k, LINEAR_RUN);
    int64_t row = (int64_t)blockIdx.x * STRIP_ROWS + threadIdx.x % STRIP_ROWS;
    KEEP_ROLLED
    for (int64_t first = 0; first < runs; first += STEP_RUNS) {
        int place = threadIdx.x / STRIP_ROWS;
        int64_t run = smaller(first + place, runs - 1); /* a spare half repeats the last */
        int rows = first + (place & ~1) < runs ? m : 0;
        int segments = (int)smaller<int64_t>(SEGMENTS, args.k / SEGMENT - run * SEGMENTS);
        KEEP_ROLLED
        for (int i = 0; i < rows; i++) {
            const activation_record *x = (const activation_record *)args.x;
            adder.post(i, run_sum<Kind>(find_run<Kind>(args.weights, runs, row, run),
                                        x + (run * m + i) * SEGMENTS, staged[place], segments));
        }
        adder.add_step(m, first, runs);
    }
    adder.store(args);
}
