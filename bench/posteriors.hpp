// Models of the kinds in posteriordb, for vi::fit.
#pragma once

#include <functional>
#include <montegrad/montegrad.hpp>
#include <string>
#include <vector>

namespace bench {

struct Posterior {
  std::string name;
  std::function<void(montegrad::vi::Model&)> model;
};

std::vector<Posterior> posteriors();

}  // namespace bench
