#include "montegrad/distributions/exponential.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Exponential::Exponential(Real rate, Place place)
    : rate_(Arguments{name, place}.positive(rate, "rate")), place_(place) {}

Real Exponential::draw() const { return -log(standard_uniform()) / rate_; }
Real Exponential::log_prob(Real x) const { return restrict_to_support(x >= 0, log(rate_) - rate_ * x, place_); }
Real Exponential::entropy() const { return 1 - log(rate_); }

Real kl_divergence(const Exponential& p, const Exponential& q) {
  const Real log_ratio = log(q.rate_ / p.rate_);
  return expm1(log_ratio) - log_ratio;
}

MONTEGRAD_TAILS(Exponential, Tails::from_above(-rate_* x).cut_off(x <= 0, x == infinity))

Real Exponential::quantile(Real p) const {
  return -log1p(-Arguments{name, place_}.probability(p, "the argument of quantile")) / rate_;
}

}  // namespace montegrad
