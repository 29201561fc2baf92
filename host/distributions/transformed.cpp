#include "montegrad/distributions/transformed.hpp"

#include <fmt/core.h>

#include "host/distributions/arguments.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/tails.hpp"

namespace montegrad {

using namespace distributions;

Monotone Monotone::exp() {
  return {[](Real x) { return positive_exp(x); }, [](Real y) { return log(y); }, [](Real x) { return x; }, true, 0};
}

Monotone Monotone::sigmoid() { return {open_sigmoid, logit, log_logistic_density, true, 0, 1}; }

Monotone Monotone::softplus() {
  return {[](Real x) { return montegrad::softplus(x); }, [](Real y) { return y + log(-expm1(-y)); },
          [](Real x) { return -montegrad::softplus(-x); }, true, 0};
}

Monotone Monotone::affine(Real shift, Real scale, Place place) {
  const Real checked = Arguments{"Monotone::affine", place}.positive(scale, "scale");
  return {[=](Real x) { return shift + checked * x; }, [=](Real y) { return (y - shift) / checked; },
          [=](Real /*x*/) { return log(checked); }};
}

Support Transformed::image_of(const Support& base, Place place) const {
  if (base.discrete || !function_.forward || !function_.inverse || !function_.log_slope) {
    throw Error(fmt::format(
        "{}: Transformed: {}.", place.text(),
        base.discrete ? "the base is discrete; it must have a density. Apply the function to its draw"
                      : "the Monotone lacks a function; it needs forward, inverse and log_slope. Set all three"));
  }
  const auto image = [&](Real end, Real limit) { return detail::is_unbounded(end) ? limit : function_.forward(end); };
  return {image(function_.rises ? base.low : base.high, function_.low),
          image(function_.rises ? base.high : base.low, function_.high)};
}

Real Transformed::log_prob(Real x) const {
  const Real before = select_smooth(x < support_.low || x > support_.high, infinity, function_.inverse(x));
  return restrict_to_support(abs(before) < infinity, log_prob_(before) - function_.log_slope(before), place_);
}

Sampled<Real> Transformed::sample_in_stages(const DrawOptions& options, Place place) const {
  const auto [x, log_density] = sample_(options, place);
  return {function_.forward(x), log_density - function_.log_slope(x)};
}

void Transformed::require_cdf() const {
  if (quantile_) return;
  throw Error(
      fmt::format("{}: Transformed: its base has no cdf or quantile, so it has none. Give the base log_cdf, "
                  "log_survival and quantile.",
                  place_.text()));
}

MONTEGRAD_TAILS(Transformed, (require_cdf(), Tails{log_tail_(function_.inverse(x), function_.rises),
                                                   log_tail_(function_.inverse(x), !function_.rises)})
                                 .cut_off(x <= support_.low, x >= support_.high))

Real Transformed::quantile(Real p) const {
  require_cdf();
  return with_ends({name, place_}, p, function_.forward(quantile_(function_.rises ? p : 1 - p)), support_);
}

}  // namespace montegrad
