#include "montegrad/distributions/student_t.hpp"

#include "host/distributions/arguments.hpp"
#include "host/distributions/incomplete.hpp"
#include "host/distributions/special.hpp"
#include "host/distributions/standard_gamma.hpp"

namespace montegrad {

using namespace distributions;

StudentT::StudentT(Real df, Real loc, Real scale, Place place)
    : df_(Arguments{name, place}.positive(df, "df")),
      loc_(loc),
      scale_(Arguments{name, place}.scale(scale)),
      place_(place) {}

namespace {

/// The log density at the centre, for scale 1. The difference of two lgamma would cancel for large df.
Real log_peak(Real df) {
  const Real a = df / 2;
  return (a + 0.5) * log1p(1 / df) - 0.5 + gamma_remainder(a) - gamma_remainder(a + 0.5) - half_log_two_pi;
}

Tails tails_of(const Arguments& arguments, Real df, Real z) {
  const Real size = select_smooth(z < 0, -z, z);
  const Bool is_central = max(size, size / sqrt(df)) < 1e-6;
  const Real ratio = select_smooth(is_central || size == infinity, 1, size / sqrt(df));
  const Real beyond = beta_tails(arguments, df / 2, 0.5, -log1p_square(ratio), -log1p_square(1 / ratio)).tails.below;
  // At the centre that has an infinite slope times a zero.
  const Real near_centre = log1p(-2 * size * exp(log_peak(df)));
  return Tails::from_smaller(z < 0, select_smooth(is_central, near_centre, beyond) - std::numbers::ln2);
}

}  // namespace

Real StudentT::draw() const { return from_latent(draw_latent()); }

/// The draw, held short of overflow, and the log of the factor that was left out of it.
Vector StudentT::draw_latent() const {
  const Real normal = standard_normal();
  const Real log_stretch = -0.5 * log_gamma_ratio(df_ / 2);
  const double most = is_single() ? 70 : 650;
  const Bool fits = !(log_stretch > most);
  warn_unless(
      fits,
      "StudentT: df is so small that some draws would overflow, and are held near the largest number. Their own "
      "log density is exact, but a cost that still changes out there is biased. Raise df, or use Precision::float64.",
      place_);
  const Real held = select_smooth(fits, log_stretch, most);
  return {Arguments{name, place_}.shifted(loc_, scale_, normal * exp(held)),
          select_smooth(fits, 0, log_stretch - most)};
}

Real StudentT::from_latent(const Vector& latent) { return latent[Index(0, {})]; }

Real StudentT::latent_log_prob(const Vector& latent) const {
  return log_prob(from_latent(latent)) - (df_ + 1) * latent[Index(1, place_)];
}

Real StudentT::log_prob(Real x) const {
  return log_peak(df_) - log(scale_) - (df_ + 1) / 2 * log1p_square((x - loc_) / (scale_ * sqrt(df_)));
}

Real StudentT::entropy() const {
  const Real a = df_ / 2;
  return (a + 0.5) * (log1p(1 / df_) - log_minus_digamma(a + 0.5) + log_minus_digamma(a)) - log_peak(df_) + log(scale_);
}

MONTEGRAD_TAILS(StudentT,
                tails_of({name, place_}, df_, standardised(x, loc_, scale_)).unless(x == -infinity, x == infinity))

Real StudentT::quantile(Real p) const {
  const Arguments arguments{name, place_};
  const auto sinh = [](Real t) { return 0.5 * (expm1(t) - expm1(-t)); };
  const auto at = [&](Real t) {
    const Real log_cosh = softplus(2 * t) - t - std::numbers::ln2;
    return TailsAndDensity{tails_of(arguments, df_, sinh(t)), StudentT(df_, 0, 1, place_).log_prob(sinh(t)) + log_cosh};
  };
  const double widest = is_single() ? 80 : 700;
  const Real t = solve_quantile(p, at, 0, -widest, widest, place_);
  const Real standard = select_smooth(abs(t) < widest - 0.01, sinh(t), t * infinity);
  return with_ends(arguments, p, loc_ + scale_ * standard, support());
}

}  // namespace montegrad
