#include "twin.hpp"

#include <utility>

#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>

#include "maps/formulas.h"

// Here Metal's functions hide those of libm.
namespace metal::kernels {
#include "backends/metal/kernels/arguments.h"
#include "backends/metal/kernels/prelude.metal" // NOLINT(bugprone-suspicious-include)

#include "backends/metal/kernels/gemm.metal"
#include "backends/metal/kernels/maps.metal"
#include "backends/metal/kernels/nax.metal"
} // namespace metal::kernels

namespace {

const std::vector<twin_parameter> *given;
unsigned group, group_threads;

template <class T> T argument(const twin_parameter &it) {
    if constexpr (std::is_reference_v<T>) {
        if (it.buffer->size() != sizeof(T)) twin_fault("arguments of another size");
        return *reinterpret_cast<std::remove_reference_t<T> *>(it.buffer->data());
    } else if constexpr (std::is_pointer_v<T>) {
        return reinterpret_cast<T>(it.buffer->data());
    } else {
        if (it.attribute == "threadgroup_position_in_grid") return group;
        if (it.attribute == "thread_position_in_grid") return group * group_threads + twin_thread;
        if (it.attribute == "simdgroup_index_in_threadgroup") return twin_thread / TWIN_WARP;
        twin_fault("the attribute %s", it.attribute.c_str());
    }
}

template <class... Parameters, size_t... Index>
void call(void (*function)(Parameters...), std::index_sequence<Index...> /*each*/) {
    function(argument<Parameters>(given->at(Index))...);
}

template <class... Parameters> void call(void (*function)(Parameters...)) {
    call(function, std::index_sequence_for<Parameters...>());
}

template <auto Function> void body(const void * /*unused*/) { call(Function); }

} // namespace

// Launches take turns at the two orders of threads.
void run_on_twin(const std::string &name, const std::vector<twin_parameter> &parameters,
                 size_t groups, size_t threads) {
    using namespace metal::kernels;
    static bool descending;
    descending = !descending;
    twin_block block = {name == "isobit_gemm_tiles" ? body<isobit_gemm_tiles>
                        : name == "isobit_gemm_nax" ? body<isobit_gemm_nax>
                                                    : body<isobit_map_elements>,
                        nullptr, unsigned(threads), descending, 0};
    given = &parameters, group_threads = block.threads;
    for (group = 0; group < groups; group++) twin_run_block(&block);
}
