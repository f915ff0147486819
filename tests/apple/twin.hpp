// The Metal kernels' own text, run on the host.
#ifndef ISOBIT_TESTS_APPLE_TWIN_HPP
#define ISOBIT_TESTS_APPLE_TWIN_HPP

#include <string>
#include <vector>

struct twin_parameter {
    std::string attribute; // as in the source, without its brackets
    std::vector<char> *buffer = nullptr;
};

void run_on_twin(const std::string &name, const std::vector<twin_parameter> &parameters,
                 size_t groups, size_t threads);

#endif
