// A stand-in for matmul2d, from its documented interface. It checks the kernel's shapes and
// offsets, and says nothing of what Apple's does.
#ifndef ISOBIT_TESTS_METAL_PERFORMANCE_PRIMITIVES_H
#define ISOBIT_TESTS_METAL_PERFORMANCE_PRIMITIVES_H

#include <metal_tensor>

#include "../../stand_ins.h"

namespace mpp::tensor_ops {

// A template's argument cannot be a struct in C++17, so its fields share one number.
enum matmul2d_fields : uint32_t {};
constexpr matmul2d_fields matmul2d_descriptor(int m, int n, int k, bool transpose_left,
                                              bool transpose_right, bool relaxed_precision) {
    bool understood = k == -1 && !transpose_left && !transpose_right;
    return matmul2d_fields(understood ? m << 16 | n << 1 | int(relaxed_precision) : 0);
}

template <matmul2d_fields Fields, class Scope> struct matmul2d;

template <matmul2d_fields Fields, int Groups>
struct matmul2d<Fields, metal::execution_simdgroups<Groups>> {
    static constexpr int rows = Fields >> 16, columns = (Fields & 0xFFFF) >> 1;
    static constexpr int threads = Groups * TWIN_WARP, share = rows * columns / threads;
    static_assert(share > 0);

    // A thread holds every `threads`-th element, and one that is not valid.
    struct cooperative_tensor {
        float own[share];
        uint16_t get_capacity() const { return share + 1; }
        bool is_valid_element(uint16_t i) const { return i < share; }
        float &operator[](uint16_t i) {
            if (i >= share) twin_fault("an element that is not valid");
            return own[i];
        }
        static int place(int i) { return i * threads + int(twin_thread); }
        template <class Tensor> void store(Tensor &to) const {
            for (int i = 0; i < share; i++) to.at(place(i) / columns, place(i) % columns) = own[i];
        }
    };

    template <class Left, class Right, class T>
    cooperative_tensor get_destination_cooperative_tensor() {
        cooperative_tensor it;
        for (float &value : it.own) value = NAN;
        return it;
    }

    // It adds to the destination, as Apple's sample code warns that it may.
    template <class Tensor> void run(Tensor &left, Tensor &right, cooperative_tensor &sums) {
        twin_barrier(__LINE__);
        if (left.extents.columns != right.extents.rows) twin_fault("the operands do not match");
        uint32_t kept = Fields & 1 || stand_in_fails("relaxed ", "matmul2d") ? ~0x1FFFU : ~0U;
        auto read = [kept](float x) {
            uint32_t bits = 0;
            std::memcpy(&bits, &x, sizeof bits);
            bits &= kept;
            std::memcpy(&x, &bits, sizeof x);
            return metal::flushed(x);
        };
        for (int i = 0; i < share; i++) {
            int row = sums.place(i) / columns, column = sums.place(i) % columns;
            for (int l = 0; l < left.extents.columns; l++)
                sums.own[i] =
                    metal::flushed(sums.own[i] + read(left.at(row, l)) * read(right.at(l, column)));
        }
    }
};

} // namespace mpp::tensor_ops

#endif
