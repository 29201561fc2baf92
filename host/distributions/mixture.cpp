#include "montegrad/distributions/mixture.hpp"

#include <fmt/core.h>

#include "host/distributions/arguments.hpp"

namespace montegrad {

using namespace distributions;

detail::MixtureWeights::MixtureWeights(const Vector& logits, Place place)
    : log_weights_(Arguments{"Mixture", place}.log_probs(logits)), place_(place) {
  constexpr int most = 4096;
  if (logits.size() <= most) return;
  throw Error(fmt::format("{}: Mixture: it has {} components; the limit is {}. Draw one with a Categorical.",
                          place.text(), logits.size(), most));
}

Real detail::MixtureWeights::log_sum(const std::function<Real(Int)>& term) const {
  constexpr int most_unrolled = 8;
  const int size = log_weights_.size();
  if (size > most_unrolled) return logsumexp(log_weights_ + tabulate(size, term, place_));
  std::vector<Real> terms;
  terms.reserve(size);
  for (int k = 0; k < size; ++k) terms.push_back(log_weights_[Index(k, place_)] + term(k));
  return logsumexp(Vector(terms));
}

Support detail::MixtureWeights::union_of(const std::function<Support(Int)>& support) const {
  Support whole = support(0);
  for (int k = 1; k < log_weights_.size(); ++k) {
    const Support own = support(k);
    whole.low = min(whole.low, own.low);
    whole.high = max(whole.high, own.high);
  }
  return whole;
}

Int detail::MixtureWeights::choose(DrawOptions& options, Place place) const {
  if (options.path_derivative) {
    throw Error(fmt::format("{}: Mixture: path_derivative is set; a mixture has no path in its weights. Turn it off.",
                            place.text()));
  }
  DrawOptions own{.baseline = options.baseline, .fit_baseline = options.fit_baseline};
  if (options.estimator == Estimator::enumerate) own.estimator = std::exchange(options.estimator, Estimator::automatic);
  return sample(Categorical::from_logits(log_weights_, place_), own, place);
}

}  // namespace montegrad
