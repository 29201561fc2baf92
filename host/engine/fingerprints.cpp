#include "host/engine/fingerprints.hpp"

#include <fmt/core.h>

#include "host/common/hash.hpp"
#include "host/ir/print.hpp"

namespace montegrad::engine {
namespace {

std::string hash_values(const std::vector<double>& values) {
  return hash({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)});
}

}  // namespace

const std::string& Fingerprints::of_model(const Build& build) {
  if (!model_.empty()) return model_;
  const ir::Schedule& schedule = *build.schedule;
  const ir::Symbols& symbols = schedule.symbols();
  std::string text = print(schedule.graph);
  text += symbols.precision == Precision::float32 ? "float32" : "float64";
  text += build.arrays != nullptr ? " arrays" : " lanes";
  for (const auto& table : symbols.tables) text += hash_values(*table);
  for (const ir::NoiseSite& site : symbols.sites) text += fmt::format(" {} {}", site.normal, site.base);
  return model_ = hash(text);
}

const std::vector<std::string>& Fingerprints::of_inputs(const Snapshots& inputs) {
  hashed_.resize(inputs.size());
  inputs_.resize(inputs.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (std::exchange(hashed_[k], inputs[k]) != inputs[k]) inputs_[k] = hash_values(*inputs[k]);
  }
  return inputs_;
}

}  // namespace montegrad::engine
