#pragma once

#include <montegrad/montegrad.hpp>
#include <string>

namespace bench {

/// Registers inference/CASE/DEVICE.
void add_inference(const std::string& device_name, montegrad::Device device);

}  // namespace bench
