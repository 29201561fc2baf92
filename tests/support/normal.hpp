// The standard normal's functions, for exact values.
#pragma once

#include <cmath>
#include <numbers>

namespace support {

inline double phi(double x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi); }
/// The mass above x.
inline double upper_tail(double x) { return std::erfc(x / std::numbers::sqrt2) / 2; }

}  // namespace support
