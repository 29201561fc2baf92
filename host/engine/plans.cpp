#include "host/engine/plans.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "host/passes/optimise/optimise.hpp"

namespace montegrad::detail {
namespace {

using engine::Plan;

std::optional<Plan> only_plan(const TracedModel& traced, Device device) {
  if (device == Device::reference) return Plan::lanes;
  if (traced.model.graph.symbols->has_minibatch()) return Plan::arrays;
  const char* setting = std::getenv("MONTEGRAD_PLAN");  // NOLINT(concurrency-mt-unsafe): the library never changes it
  const std::string_view name = setting != nullptr ? setting : "";
  constexpr int large_matrix = 32;  // from which the routines of arrays beat lanes at any count of samples
  const bool has_large_matrix = device == Device::cpu && passes::largest_matrix(traced.model.graph) >= large_matrix;
  if (name.empty()) return has_large_matrix ? std::optional(Plan::arrays) : std::nullopt;
  if (name == "lanes" || name == "arrays") return name == "lanes" ? Plan::lanes : Plan::arrays;
  throw Error(
      fmt::format("MONTEGRAD_PLAN is \"{}\"; it must be lanes or arrays. Unset it to let the library choose.", name));
}

}  // namespace

Plans::Plans(TracedModel traced, const CompileOptions& options)
    : traced_(std::move(traced)), options_(options), only_(only_plan(traced_, options.device)) {
  try {
    if (only_ != Plan::arrays) lanes_ = std::make_unique<Engine>(traced_, options_, Plan::lanes);
  } catch (const ir::TooLargeForLanes&) {
    if (only_) throw;
    only_ = Plan::arrays;
  }
  if (!lanes_) arrays_ = std::make_unique<Engine>(traced_, options_, Plan::arrays);
  options_.gpu_index = first().build().gpu_index;
}

const engine::Speeds& Plans::speeds() {
  if (!speeds_) speeds_.emplace(first().build(), first().reporter().columns(), options_.sampling);
  return *speeds_;
}

Engine& Plans::for_run(const engine::Run& run) {
  if (only_) return first();
  if (last_run_ != run) {
    last_plan_ = speeds().better_plan(run);
    last_run_ = run;
  }
  if (last_plan_ == Plan::lanes) return *lanes_;
  if (!arrays_) {
    arrays_ = std::make_unique<Engine>(traced_, options_, Plan::arrays);
    for (const std::string& warning : warnings_) arrays_->reporter().warn_in_every_run(warning);
  }
  return *arrays_;
}

double Plans::seconds(const engine::Run& run) {
  constexpr int cores = 8;
  return speeds().seconds(only_ ? *only_ : speeds().better_plan(run), run, cores);
}

void Plans::warn_in_every_run(const std::string& warning) {
  warnings_.push_back(warning);
  for (Engine* engine : {lanes_.get(), arrays_.get()}) {
    if (engine != nullptr) engine->reporter().warn_in_every_run(warning);
  }
}

}  // namespace montegrad::detail
