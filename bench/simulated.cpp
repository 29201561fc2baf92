#include "simulated.hpp"

#include <cmath>
#include <numbers>

namespace bench::simulated {
namespace {

class Lehmer {
 public:
  double uniform() { return static_cast<double>(state_ = state_ * 48271 % modulus) / modulus; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr std::int64_t modulus = 2147483647;
  std::int64_t state_ = 123456789;
};

}  // namespace

Series returns() {
  Lehmer random;
  std::vector<double> seen(200);
  for (double variance = 0.25; double& y : seen) {
    y = 5 + std::sqrt(variance) * random.normal();
    variance = 1.5 + 0.5 * (y - 5) * (y - 5) + 0.3 * variance;
  }
  return {"y", seen};
}

Series two_regimes() {
  Lehmer random;
  std::vector<double> seen(100);
  for (bool is_high = false; double& y : seen) {
    is_high = random.uniform() < (is_high ? 0.92 : 0.3);
    y = (is_high ? 9 : 3) + random.normal();
  }
  return {"y", seen};
}

Series two_clusters() {
  Lehmer random;
  std::vector<double> seen(1000);
  for (double& y : seen) {
    const double centre = random.uniform() < 0.62 ? -2.75 : 2.85;
    y = centre + random.normal();
  }
  return {"y", seen};
}

Homes homes() {
  constexpr int counties = 85, homes = 919;
  Lehmer random;
  std::vector<double> levels(counties), county, storey, radon;
  for (double& level : levels) level = 1.45 + 0.33 * random.normal();
  for (int home = 0; home < homes; ++home) {
    const int own = home < counties ? home : static_cast<int>(counties * std::pow(random.uniform(), 3));
    county.push_back(own);
    storey.push_back(random.uniform() < 0.17 ? 1 : 0);
    radon.push_back(levels[own] - 0.7 * storey.back() + 0.75 * random.normal());
  }
  return {counties, {"county", county}, {"storey", storey}, {"radon", radon}};
}

}  // namespace bench::simulated
