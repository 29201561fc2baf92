// Each scalar distribution beside Boost.Math's version of it, at ordinary and extreme arguments.
#pragma once

#include "tests/support/support.hpp"

namespace support {

struct Law {
  using Numbers = std::vector<double>;

  struct Tails {
    Real cdf, log_cdf, log_survival;
  };

  std::string name;
  std::vector<Numbers> cases;  // each exact in float32
  std::function<mg::Sampled<Real>(const Vector&)> draw;
  /// These five are empty where the library has none, and for a view of a vector distribution.
  std::function<Real(const Vector&, Real)> log_prob, quantile;
  std::function<Tails(const Vector&, Real)> tails;
  std::function<Real(const Vector&)> entropy;
  std::function<Real(const Vector&, const Vector&)> kl_divergence;
  bool discrete = false;
  /// From Boost, for any x.
  std::function<double(const Numbers&, double)> cdf, survival, log_density;
};

/// The first two cases of each are ordinary, and the second's support holds the first's.
const std::vector<Law>& laws();

}  // namespace support
