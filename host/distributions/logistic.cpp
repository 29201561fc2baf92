#include "montegrad/distributions/logistic.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Logistic::Logistic(Real loc, Real scale, Place place)
    : loc_(loc), scale_(Arguments{name, place}.scale(scale)), place_(place) {}

Real Logistic::draw() const { return Arguments{name, place_}.shifted(loc_, scale_, standard_logistic()); }
Real Logistic::log_prob(Real x) const {
  return select_smooth(x == -infinity, -infinity, log_logistic_density((x - loc_) / scale_) - log(scale_));
}
Real Logistic::entropy() const { return 2 + log(scale_); }

MONTEGRAD_TAILS(Logistic, Tails::of_logistic(standardised(x, loc_, scale_)))

Real Logistic::quantile(Real p) const { return with_ends({name, place_}, p, loc_ + scale_ * logit(p), support()); }

}  // namespace montegrad
