#pragma once

#include <montegrad/montegrad.hpp>
#include <string>

namespace bench {

/// Registers outputs/CASE/DEVICE. Each iteration runs a program and its peer, and the counters are their ratios.
void add_outputs(const std::string& device_name, montegrad::Device device);

}  // namespace bench
