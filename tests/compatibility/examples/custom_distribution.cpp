// A distribution written outside the library. It gets both estimators and every back end.
#include <cmath>
#include <cstdio>
#include <montegrad/montegrad.hpp>
#include <numbers>

#include "support/run.hpp"

namespace {

namespace mg = montegrad;

/// The length of a vector of two independent Normal(0, scale) draws.
class Rayleigh {
 public:
  static constexpr std::string_view name = "Rayleigh";

  explicit Rayleigh(mg::Real scale, mg::Place place = mg::Place::current())
      : scale_(mg::require(scale, scale > 0, scale, {"Rayleigh: scale", "positive", "Try exp(log_scale)."}, place)) {}

  static mg::Support support() { return {.low = 0}; }

  mg::Real draw() const { return scale_ * sqrt(-2 * log(mg::standard_uniform())); }

  mg::Real log_prob(mg::Real x) const {
    return mg::restrict_to_support(x > 0, log(x / square(scale_)) - square(x / scale_) / 2);
  }

 private:
  mg::Real scale_;
};

void show() {
  mg::Param scale("scale", 2.0);
  const auto model = [&] { return mg::sample(Rayleigh(scale)); };
  for (const mg::Estimator estimator : {mg::Estimator::pathwise, mg::Estimator::score}) {
    const mg::Statistic slope = mg::compile(model, {.estimator = estimator}).estimate({.samples = 1 << 22}).grad(scale);
    std::printf("%-8s %.5f +- %.5f   known %.5f\n", estimator == mg::Estimator::score ? "score" : "pathwise",
                slope.mean, slope.std_error, std::sqrt(std::numbers::pi / 2));
  }

  scale.set(-1);
  try {
    mg::compile(model).estimate();
  } catch (const mg::Error& error) {
    std::printf("A bad argument gives: %s\n", error.what());
  }
}

}  // namespace

int main() { return examples::run(show); }
