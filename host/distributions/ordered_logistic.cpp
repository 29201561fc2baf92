#include "montegrad/distributions/ordered_logistic.hpp"

#include "host/distributions/arguments.hpp"

namespace montegrad {

using namespace distributions;

namespace {

/// sigmoid(a) - sigmoid(b) = sigmoid(a) sigmoid(-b) (1 - exp(b - a)), in which nothing cancels.
Vector log_masses_between(const Arguments& arguments, Real predictor, const Vector& cutpoints) {
  const Vector nothing{0}, beyond = arguments.finite(predictor - cutpoints, predictor, "predictor");
  const Vector sides = -concat(nothing, softplus(-beyond)) - concat(softplus(beyond), nothing);
  const int inner = cutpoints.size() - 1;
  if (inner == 0) return sides;
  const Vector gaps =
      cutpoints.slice(Index(1, arguments.place), inner) - cutpoints.slice(Index(0, arguments.place), inner);
  const Rule ascending = arguments.rule("the smallest step between cutpoints", "positive",
                                        "Sort them, or take the cumsum of positive steps.");
  return sides +
         concat(concat(nothing, log(-expm1(-require(gaps, min(gaps) > 0, min(gaps), ascending, arguments.place)))),
                nothing);
}

}  // namespace

OrderedLogistic::OrderedLogistic(Real predictor, const Vector& cutpoints, Place place)
    : Categorical(from_logits(log_masses_between({name, place}, predictor, cutpoints), place)) {}

}  // namespace montegrad
