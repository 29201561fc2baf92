#pragma once

#include <stdexcept>
#include <string>

#include "montegrad/detail/api.hpp"

namespace MONTEGRAD_API montegrad {

/// Every failure that the library reports. The text gives the place, the value, the rule and a remedy.
/// Programs and inputs stay usable afterwards.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A line of the caller's source, for messages. Leave arguments of this type at their default.
struct Place {
  const char* file = "";
  int line = 0;

  static constexpr Place current(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  /// "pricer.cpp:14"
  std::string text() const;
};

}  // namespace MONTEGRAD_API montegrad
