#pragma once

#include <utility>

#include "montegrad/detail/handle.hpp"

namespace montegrad::detail {

struct Access {
  template <class T, class... Args>
  static T make(Args&&... args) {
    return T(std::forward<Args>(args)...);
  }

  static auto& handle(auto& traced) { return traced.handle_; }
  static auto& handles(auto& refs) { return refs.handles_; }
  static auto& elements(auto& matrix) { return matrix.elements_; }
  static auto& state(auto& object) { return object.state_; }
  static auto& engines(auto& program) { return program.engines_; }
  static auto& composite(auto& program) { return program.composite_; }
  static auto& param(auto& along) { return along.param_.state_; }
  static auto& direction(auto& along) { return along.direction_.state_; }
  static auto communicator(const auto& program) { return program.communicator_; }
  static auto threads(const auto& program) { return program.threads_; }
  static auto kind(const auto& baseline) { return baseline.kind(); }
  static auto constant(const auto& baseline) { return baseline.constant_; }
  static auto& average(const auto& baseline) { return baseline.average_; }
};

}  // namespace montegrad::detail
