// A program whose run takes several passes over the same noise: one with outputs, `across`, second derivatives or a
// shift. docs/architecture.md gives the plan.
#pragma once

#include "host/composite/directions.hpp"
#include "host/composite/shift_search.hpp"

namespace montegrad::detail {

class Composite {
 public:
  Composite(trace::Trace trace, const CompileOptions& options);

  /// Their Turn covers all the parts.
  const std::shared_ptr<Engines>& first_engines() const;
  /// As a run on this engine's device has it.
  std::shared_ptr<const ResultLayout> layout_on(const Engine& engine);
  /// What each pass is for, and what was decided in it.
  std::vector<std::string> notes() const;

  struct Parts {
    std::vector<composite::Part> first_order;
    std::vector<composite::SecondOrder> second_order;
  };

  std::unique_ptr<composite::ShiftSearch> shift;
  composite::Survey survey;
  Parts sampled, derived;
  /// For the pilots, if the model needs them.
  std::optional<composite::Part> centres, histograms;

 private:
  trace::Trace shifted(trace::Trace trace, const CompileOptions& options);
  ir::Flags parameters(bool is_derived, const std::vector<int>& chosen) const;
  void add_first_order(bool is_derived, Parts& parts);
  void add_second_order(bool is_derived, Parts& parts) const;
  std::optional<composite::Part> pilot_for(trace::Series::Kind kind) const;
  void report_draws();

  std::map<Device, std::shared_ptr<const ResultLayout>> layouts_;
};

}  // namespace montegrad::detail
