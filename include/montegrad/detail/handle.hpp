// Not part of the API: anything in montegrad::detail may change in any release.
#pragma once

#include <cstdint>

#include "montegrad/detail/api.hpp"

namespace montegrad::detail {

/// A node of one trace or, when `trace` is 0, a constant that belongs to none.
struct Handle {
  std::uint64_t trace = 0;
  int node = 0;
  double constant = 0;
};

/// The library's way in to the private parts of public classes.
struct Access;

}  // namespace montegrad::detail
