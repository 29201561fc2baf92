#include "montegrad/distributions/uniform.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Uniform::Uniform(Real low, Real high, Place place) : low_(low), high_(high), place_(place) {
  const Real width = high - low;
  width_ =
      require(width, width > 0 && width < infinity, width,
              Arguments{name, place}.rule("high - low", "positive and finite", "Pass the lower bound first."), place);
}

Real Uniform::log_prob(Real x) const { return restrict_to_support(x >= low_ && x <= high_, -log(width_), place_); }
Real Uniform::entropy() const { return log(width_); }

Real Uniform::draw() const {
  Arguments{name, place_}.warn_if_unresolved(width_ / abs(low_));
  const Real x = low_ + width_ * standard_uniform();
  return detail::select_at_limit(x > high_, high_, x);
}

Real kl_divergence(const Uniform& p, const Uniform& q) {
  return -restrict_to_support(q.low_ <= p.low_ && p.high_ <= q.high_, log(p.width_ / q.width_), p.place_);
}

MONTEGRAD_TAILS(Uniform,
                [&](Bool is_lower) {
                  return Tails::from_smaller(is_lower, log(select_smooth(is_lower, x - low_, high_ - x) / width_));
                }(x - low_ < high_ - x)
                    .cut_off(x <= low_, x >= high_))

Real Uniform::quantile(Real p) const {
  const Real share = Arguments{name, place_}.probability(p, "the argument of quantile");
  return select_smooth(share < 0.5, low_ + width_ * share, high_ - width_ * (1 - share));
}

}  // namespace montegrad
