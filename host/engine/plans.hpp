// How a program runs on one device.
#pragma once

#include "host/engine/engine.hpp"
#include "host/engine/speeds.hpp"

namespace montegrad::detail {

/// An engine for each plan. That for arrays is built when a run first wants it, unless the model can run no other way.
class Plans {
 public:
  Plans(TracedModel traced, const CompileOptions& options);

  Engine& first() { return lanes_ ? *lanes_ : *arrays_; }
  /// It depends on the model and the run alone, so all the shares of a run agree.
  Engine& for_run(const engine::Run& run);
  /// A guess at the time of the faster plan.
  double seconds(const engine::Run& run);

  void warn_in_every_run(const std::string& warning);

 private:
  const engine::Speeds& speeds();

  TracedModel traced_;
  CompileOptions options_;
  std::optional<engine::Plan> only_;
  std::unique_ptr<Engine> lanes_, arrays_;
  std::optional<engine::Speeds> speeds_;
  std::vector<std::string> warnings_;
  std::optional<engine::Run> last_run_;
  engine::Plan last_plan_ = engine::Plan::lanes;
};

}  // namespace montegrad::detail
