#pragma once

#include <memory>
#include <string>

namespace montegrad::detail {

/// An exception of another language, on its way from a callback to the caller. It is no std::exception, so nothing in
/// the library wraps it or takes it for a refusal.
struct ForeignException {
  std::string text;
  std::shared_ptr<void> original;
};

}  // namespace montegrad::detail
