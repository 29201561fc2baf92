#pragma once

#include "host/programs/simulation.hpp"
#include "host/vi/joint.hpp"
#include "montegrad/vi/fit.hpp"

namespace montegrad::detail {

struct FitState {
  /// Calls `use` on each row in turn. The rows depend on the seed and their count alone.
  void for_each_row(Simulation& simulation, int count, std::uint64_t draw_seed,
                    const std::function<void(std::span<const double>)>& use) const;
  /// With its first column. Throws if there is none.
  std::pair<const Named&, int> find(const std::string& name) const;

  std::vector<Named> names;
  std::unique_ptr<Simulation> values;
  std::unique_ptr<Simulation> with_densities;  // each row then ends with the model's log density and the guide's
  std::vector<std::vector<double>> sorted;     // the draws of each column, for its summaries
  std::uint64_t seed = 0;
  int threads = 0, steps = 0;
  const char* guide = "";
  bool converged = false;
  double pareto_k = 0;
  Statistic elbo;
  std::vector<std::string> warnings;
};

}  // namespace montegrad::detail
