#pragma once

#include <string>
#include <vector>

#include "host/engine/hoisted.hpp"

namespace montegrad::engine {

/// Hashes that tell whether two programs, perhaps on different machines, are running the same thing. Each is
/// computed once, and again only for an input that has changed.
class Fingerprints {
 public:
  const std::string& of_model(const Build& build);
  const std::vector<std::string>& of_inputs(const Snapshots& inputs);

 private:
  std::string model_;
  Snapshots hashed_;
  std::vector<std::string> inputs_;
};

}  // namespace montegrad::engine
