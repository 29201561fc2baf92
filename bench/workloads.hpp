// The models of bench/peers/workloads.md, written as a user would write them.
#pragma once

#include <cstdint>
#include <functional>
#include <montegrad/montegrad.hpp>
#include <string>
#include <vector>

namespace bench {

struct Workload {
  std::string name;
  std::uint64_t samples = 0;
  std::vector<montegrad::AnyParam> params;  // in the order of the reference gradient
  std::function<void()> model;
  /// Changes a parameter by a rounding error, as an optimiser would between runs. In training, it sets any data.
  std::function<void()> nudge;
};

std::vector<Workload> workloads();

/// For checking that time grows in proportion to size.
Workload asian_greeks(int steps);
Workload logistic_elbo(int copies_of_the_rows);
Workload funnel_elbo(int dimensions);
Workload local_volatility(int knots);

}  // namespace bench
