/* What the quantized product's kernels have in common. */
#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/linear.h"

constexpr int SEGMENTS = LINEAR_RUN / SEGMENT, GROUP_RUNS = LINEAR_RUN;
constexpr uint32_t EACH_BYTE = 0x01010101;

typedef vector_of<uint32_t> four_words;

/* The first three vectors of an isobit_activation. */
struct activation {
    four_words codes[2];
    struct alignas(16) factors {
        float scale, sum, half_sums[2];
    } of;
};

struct activation_record {
    activation used;
    four_words starts;
};

/* The matrix-vector kernels give a block one strip, and take STEP_RUNS runs of it at a time, one to
 * a thread. The threads post their runs' sums, and one thread for each output adds them in order.
 */
constexpr int STEP_RUNS = LINEAR_THREADS / STRIP_ROWS;

struct run_adder {
    typedef float board[MATVEC_ROWS][LINEAR_THREADS + STRIP_ROWS];
    board &posted;
    float group = -0.0F, total = -0.0F;

    void post(int i, float sum) { posted[i][threadIdx.x] = sum; }

    void add_step(int m, int64_t first_run, int64_t runs) {
        int i = threadIdx.x / STRIP_ROWS,
            count = (int)smaller<int64_t>(STEP_RUNS, runs - first_run);
        __syncthreads();
        if (i < m) {
            if (first_run % GROUP_RUNS == 0) total += group, group = -0.0F;
            EACH(run, STEP_RUNS) {
                if (run < count) group += posted[i][run * STRIP_ROWS + threadIdx.x % STRIP_ROWS];
            }
        }
        __syncthreads();
    }

    void store(const linear_args &args) const {
        const linear_result &to = args.result;
        int i = threadIdx.x / STRIP_ROWS;
        int64_t j = (int64_t)blockIdx.x * STRIP_ROWS + threadIdx.x % STRIP_ROWS - args.skipped;
        if (i < to.m && j >= 0 && j < to.n) to.y[i * to.row_stride + j] = canonical(total + group);
    }
};
