#pragma once

#include <cstdio>
#include <exception>
#include <functional>

namespace examples {

/// The exit status of an example: 1, with the message printed, if it throws.
inline int run(const std::function<void()>& example) try {
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));  // progress shows through a pipe too
  example();
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}

}  // namespace examples
