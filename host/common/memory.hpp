#pragma once

#include <new>

#include "montegrad/error.hpp"

namespace montegrad::detail {

/// Returns `work()`. The limits on size keep this for machines that have less memory than those allow.
template <class Work>
auto within_memory(Work work) try {
  return work();
} catch (const std::bad_alloc&) {
  throw Error(
      "The machine has too little memory for this model. A gradient's errors take 300 bytes for each parameter, where "
      "minimize and maximize take 48, and data takes 12 for each element.");
}

}  // namespace montegrad::detail
