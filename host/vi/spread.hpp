// A normal guide's covariance. It lives on the host, and reaches a program as Data. The program's parameters are a
// change to it that stays 0, in units that it sets itself, so their gradient is the natural one.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <map>
#include <memory>

#include "host/trace/input_state.hpp"

namespace montegrad::vi {

using Column = Eigen::VectorXd;
/// The ELBO's gradient in each parameter.
using Slopes = std::map<const detail::InputState*, Column>;
/// A vector times a guess at the posterior's covariance.
using Preconditioner = std::function<Column(const Column&)>;

class Spread {
 public:
  Spread() = default;
  Spread(const Spread&) = delete;
  Spread& operator=(const Spread&) = delete;
  virtual ~Spread() = default;

  struct Drawn {
    Vector offset;     // from the mean
    Real log_density;  // with its arguments frozen
  };
  virtual Drawn draw() const = 0;

  virtual void start(const Column& deviations) = 0;
  /// With a rate of 1, a step would nearly match a normal posterior that is close by.
  virtual void improve(const Slopes& slopes, double rate, const Preconditioner& precondition) = 0;
  virtual Column deviations() const = 0;
  virtual Column times_covariance(const Column& x) const = 0;
};

/// A diagonal, plus `rank` directions, which may be 0.
std::unique_ptr<Spread> diagonal_spread(int size, int rank, Place place);
std::unique_ptr<Spread> dense_spread(int size, Place place);

/// Numbers from -1 to 1, which are the same on every machine.
Column scattered(Eigen::Index size, std::uint64_t seed);

inline std::vector<double> as_vector(const Column& x) { return {x.begin(), x.end()}; }

}  // namespace montegrad::vi
