#pragma once

#include "host/composite/part.hpp"

namespace montegrad::composite {

/// Finds a shift for a model's normal noise, by pilot runs with a seed of their own. So the shift depends on the inputs
/// alone, and never on the samples that it is used for.
class ShiftSearch {
 public:
  /// Gives the trace its shifted noise. Throws if it has none to shift.
  ShiftSearch(trace::Trace& trace, const CompileOptions& options);

  /// Sets the shift among a run's inputs. It is kept until another of them changes.
  void apply(Snapshots& inputs, int threads, std::vector<std::string>& warnings);

 private:
  void search(int threads);
  std::vector<double> shrunk(std::vector<double> shift, double variance) const;

  int shifts_ = none, probe_ = none;
  std::vector<std::vector<int>> by_line_;  // the elements of the shift
  std::unique_ptr<detail::Engines> pilot_;
  Snapshots inputs_;
  Snapshot found_;
  std::string warning_;
};

}  // namespace montegrad::composite
