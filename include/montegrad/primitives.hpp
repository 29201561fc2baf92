// What distributions are written with. docs/distributions.md shows how to add one.
#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "montegrad/options.hpp"
#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {

/// Fresh noise, strictly inside (0, 1). Raw noise is never scored; in a model, prefer `sample`.
Real standard_uniform();
Vector standard_uniform(int size);
/// Fresh N(0, 1) noise.
Real standard_normal();
Vector standard_normal(int size);

/// Independent N(0, 1) values for the steps of a path, made coarse to fine as in a Brownian bridge. Under
/// Sampling::sobol the best dimensions then set the path's overall shape, which is what most costs depend on.
Vector bridged_normals(int steps);

/// The precision of the program being compiled, for choosing tolerances.
Precision traced_precision();

struct Partial {
  Real input;
  Real derivative;
};

/// `value`, with these partial derivatives in place of its own. It is taken to be continuous in the inputs. It has
/// no second derivatives.
Real custom_derivative(Real value, std::initializer_list<Partial> partials);

namespace implicit {

/// The same with second derivatives, for a value that a solver or a rejection sampler found. `partials_at(x)` gives
/// the partial derivatives where the value is x. It must compute them from x and the inputs, and not from `found`.
Real value(Real found, const std::function<std::vector<Partial>(Real)>& partials_at);

}  // namespace implicit

namespace detail {
/// Whether a factor of x is a count or a datum of 0. It is empty if x has no such factor.
std::optional<Bool> has_zero_factor(Real x);
/// Whether x is an infinity already as the model is traced.
bool is_unbounded(Real x);

/// How the draw being made is to be scored.
Scoring scoring_asked();
/// `value`, for a draw whose gradient has the term weight * d(argument) * (the costs at `plus` - those at `minus`).
Real contrasted(Real value, Real argument, Real weight, Real plus, Real minus);
Int contrasted(Int value, Real argument, Real weight, Int plus, Int minus);
}  // namespace detail

struct ExactLogs {
  std::optional<Real> of_x{}, of_one_minus_x{}, of_one_plus_x{};
};

/// `x`, which rounding or a clamp spoils close to 0, 1 or -1. `log` and `log1p` of the result, of its elements, and of
/// sums, products and loop states made from it use these logs. If the cost magnifies its error in another way, a run
/// warns.
Real with_exact_logs(Real x, const ExactLogs& logs);
Vector with_exact_logs(const Vector& x, const Vector& log_x);

/// Reads as "`subject` is -0.2 in sample 7; it must be `must_be`. `remedy`".
struct Rule {
  std::string subject{};
  std::string must_be{};
  std::string remedy{};
  /// Applies only in samples where a parameter moves the shown value.
  bool only_if_differentiated = false;
};

/// Returns `value`. A run throws if it uses that result in a sample where the condition is false, and gives
/// `shown` in the message. Write the condition as what must hold, so that NaN fails it.
Real require(Real value, Bool condition, Real shown, const Rule& rule, Place place = Place::current());
Int require(Int value, Bool condition, Real shown, const Rule& rule, Place place = Place::current());
Vector require(const Vector& value, Bool condition, Real shown, const Rule& rule, Place place = Place::current());

/// Adds `warning` to the estimate's warnings if the condition is false in any sample.
void warn_unless(Bool condition, const std::string& warning, Place place = Place::current());

/// `log_prob` where `inside` holds, otherwise -inf. Unlike `select` it is no jump, so long as the -inf would reach
/// the objective and be reported.
Real restrict_to_support(Bool inside, Real log_prob, Place place = Place::current());

/// Where a distribution's draws lie. A bound that moves with a parameter rules out the score estimator.
struct Support {
  Real low = -std::numeric_limits<double>::infinity();
  Real high = std::numeric_limits<double>::infinity();
  bool discrete = false;
  /// If the draws are 0, 1, ..., outcomes - 1, their number, which allows enumeration. Otherwise 0.
  int outcomes = 0;
  /// What holds between the elements of a Vector or a Matrix.
  enum class Joint : std::uint8_t { nothing, simplex, ordered, correlation_factor } joint = Joint::nothing;

  static Support finite(int outcomes) { return {0, outcomes - 1, true, outcomes}; }
};

}  // namespace MONTEGRAD_API montegrad
