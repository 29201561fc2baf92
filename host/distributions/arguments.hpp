// What the distributions share. Like them, it is written against the public headers alone.
#pragma once

#include <limits>
#include <numbers>
#include <string_view>

#include "montegrad/jumps.hpp"
#include "montegrad/loops.hpp"
#include "montegrad/math.hpp"
#include "montegrad/primitives.hpp"

namespace montegrad::distributions {

using detail::select_smooth;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double half_log_two_pi = 0.91893853320467274178;

inline bool is_single() { return traced_precision() == Precision::float32; }

/// Checks the arguments of one distribution. Each function returns the value that carries the check.
struct Arguments {
  std::string_view distribution;
  Place place;

  Rule rule(std::string_view argument, std::string_view must_be, std::string_view remedy) const;
  /// One that fails only where a parameter moves the argument.
  Rule rule_if_moved(std::string_view argument, std::string_view must_be, std::string_view remedy) const;
  Rule positive_rule(std::string_view argument) const;
  Real positive(Real x, std::string_view argument) const;
  Vector positive(const Vector& x, std::string_view argument) const;
  /// It is positive, or 0 by a factor that no parameter moves. A draw is then its location.
  Real scale(Real x) const;
  Real probability(Real x, std::string_view argument) const;
  Vector log_probs(const Vector& logits) const;
  Vector normalised_logs(const Vector& probs) const;
  void same_size(int a, int b, std::string_view arguments) const;

  /// These put the check on a draw. A log density needs none of them: it shows such a fault as NaN.
  template <class T>
  T finite(const T& draw, Real x, std::string_view argument) const {
    return require(draw, abs(x) < infinity, x, rule(argument, "finite", "Look for an overflow or a 0 / 0 before it."),
                   place);
  }
  template <class T>
  T not_nan(const T& draw, Real x, std::string_view argument) const {
    return require(draw, abs(x) >= 0, x,
                   rule(argument, "a number", "Look for a log or sqrt of a negative value before it."), place);
  }
  /// The score estimator learns nothing of an outcome that it never draws.
  template <class T>
  T possible(const T& draw, Bool every_outcome_is, Real x, std::string_view argument) const {
    const Rule never =
        rule_if_moved(argument, "one that leaves every outcome possible, since it is being differentiated",
                      "The gradient would miss an outcome that is never drawn: use a logit, keep it inside with "
                      "sigmoid or exp, or make it Data.");
    return require(draw, every_outcome_is, x, never, place);
  }

  /// For a value with a term p * log(p), or the same in 1 - p.
  Real with_finite_slope(Real value, Real p) const;

  /// The limit of `power` * log(x) + `rest` as x falls to 0. At a power of 0 that has no derivative in the power.
  Real at_edge(Real power, Real rest) const;
  Real still_at_edge(Real log_density, Bool is_inside, Real power) const;

  /// loc + scale * standard, with a warning if float32 cannot tell such draws apart.
  Real shifted(Real loc, Real scale, Real standard) const;
  void warn_if_unresolved(Real spread_over_size) const;
};

/// Whether a probability is off an edge, even if it has rounded to it.
inline Bool is_above_zero(Real p) { return log(p) > -infinity; }
inline Bool is_below_one(Real p) { return log1p(-p) > -infinity; }

/// x * log(y), which is 0 where x is, whatever y is.
inline Real x_log_y(Real x, Real log_y) { return select_smooth(x == 0 && abs(log_y) == infinity, 0, x * log_y); }

/// The sum may be off by the rounding of data saved with a few digits.
inline Bool sums_to_one(const Vector& x) { return abs(sum(x) - 1) < 1e-4; }

inline Bool is_count(Real x, Place place) { return x >= 0 && x == stop_gradient(floor(x, place)) && x < infinity; }

}  // namespace montegrad::distributions
