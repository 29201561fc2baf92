#include "host/distributions/arguments.hpp"

#include <fmt/core.h>

namespace montegrad::distributions {

Rule Arguments::rule(std::string_view argument, std::string_view must_be, std::string_view remedy) const {
  return {fmt::format("{}: {}", distribution, argument), std::string(must_be), std::string(remedy)};
}

Rule Arguments::rule_if_moved(std::string_view argument, std::string_view must_be, std::string_view remedy) const {
  Rule made = rule(argument, must_be, remedy);
  made.only_if_differentiated = true;
  return made;
}

Rule Arguments::positive_rule(std::string_view argument) const {
  return rule(argument, "positive and finite", "Try exp or softplus of a parameter, or Bounds::positive().");
}

Real Arguments::positive(Real x, std::string_view argument) const {
  return require(x, x > 0 && x < infinity, x, positive_rule(argument), place);
}

Real Arguments::scale(Real x) const {
  const std::optional<Bool> is_structural = detail::has_zero_factor(x);
  if (!is_structural) return positive(x, "scale");
  return require(x, (x > 0 && x < infinity) || (x == 0 && *is_structural), x, positive_rule("scale"), place);
}

Vector Arguments::positive(const Vector& x, std::string_view argument) const {
  const Real least = min(x);
  return require(x, least > 0 && max(x) < infinity, select_smooth(least > 0, max(x), least),
                 positive_rule(fmt::format("an element of {}", argument)), place);
}

Real Arguments::probability(Real x, std::string_view argument) const {
  return require(x, x >= 0 && x <= 1, x, rule(argument, "from 0 to 1", "Try sigmoid of a parameter."), place);
}

Vector Arguments::log_probs(const Vector& logits) const {
  const Real largest = max(logits);
  return require(log_softmax(logits), abs(largest) < infinity, largest,
                 rule("the largest logit", "finite", "Leave one outcome possible, and look for a NaN."), place);
}

Vector Arguments::normalised_logs(const Vector& probs) const {
  const Real least = min(probs);
  const Vector checked =
      require(probs, least >= 0, least, rule("a probability", "at least 0", "Try from_logits."), place);
  return log(checked / positive(sum(checked), "the sum of probs"));
}

void Arguments::same_size(int a, int b, std::string_view arguments) const {
  if (a == b) return;
  throw Error(fmt::format("{}: {}: {} have sizes {} and {}; they must be equal. Check the shapes.", place.text(),
                          distribution, arguments, a, b));
}

Real Arguments::with_finite_slope(Real value, Real p) const {
  const Rule inside = rule_if_moved("prob", "above 0 and below 1, since a parameter moves it",
                                    "The slope there is infinite: use a logit.");
  return require(value, is_above_zero(p) && is_below_one(p), p, inside, place);
}

Real Arguments::at_edge(Real power, Real rest) const {
  return select_smooth(power == 0, still_at_edge(rest, power != 0, power),
                       select_smooth(power > 0, -infinity, infinity));
}

Real Arguments::still_at_edge(Real log_density, Bool is_inside, Real power) const {
  const Rule fixed =
      rule_if_moved("at the edge of the support, the power of x in the density", "one that no parameter moves",
                    "The density there jumps between 0 and inf: move x inside, or make that argument Data.");
  return require(log_density, is_inside, power, fixed, place);
}

Real Arguments::shifted(Real loc, Real scale, Real standard) const {
  warn_if_unresolved(scale / abs(loc));
  return finite(loc + scale * standard, loc, "loc");
}

void Arguments::warn_if_unresolved(Real spread_over_size) const {
  constexpr double sixteen_steps = 0x1p-19;
  if (!is_single()) return;
  warn_unless(
      !(spread_over_size < sixteen_steps) || spread_over_size == 0,
      fmt::format("{}: the scale is too small beside the location for float32 to resolve, so draws round to a few "
                  "values. Use Precision::float64, or centre the variable.",
                  distribution),
      place);
}

}  // namespace montegrad::distributions
