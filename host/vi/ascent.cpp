// The mean moves by L-BFGS, with the guide's covariance as its first guess at the inverse Hessian. Each step's noise is
// fresh, but its line search and its secant reuse it, so they see a smooth function. Antithetic pairs make that
// gradient exact for a normal posterior.
#include "host/vi/ascent.hpp"

#include <algorithm>
#include <ranges>

#include "host/common/access.hpp"
#include "host/programs/steps.hpp"
#include "montegrad/objective.hpp"

namespace montegrad::vi {

Ascent::Ascent(const detail::Joint& joint, std::unique_ptr<Spread> spread, const detail::CompileForTeam& compile,
               const FitOptions& options, bool takes_all_rows, Place place)
    : spread_(std::move(spread)),
      mean_in_("the latents", std::vector<double>(joint.dimension), {}, place),
      threads_(options.threads),
      roundoff_(options.precision == Precision::float32 ? 1e-6 : 1e-14) {
  const auto objective = [&] {
    const auto [free, log_guide] = draw();
    add_cost(joint.log_density(free, takes_all_rows) - log_guide);
  };
  team_ = compile(objective, {.device = options.device,
                              .precision = options.precision,
                              .sampling = Sampling::antithetic,
                              .jumps = Jumps::boundary});
}

Spread::Drawn Ascent::draw() const {
  const auto [offset, log_density] = spread_->draw();
  return {mean_in_ + offset, log_density};
}

void Ascent::start(const Column& at, const Column& deviations) {
  mean = at;
  mean_in_.set(as_vector(mean));
  spread_->start(deviations);
  secants_.clear();
  radius_ = 1;
  failures_in_a_row_ = 0;
}

Ascent::Point Ascent::evaluate(const Column& at, std::uint64_t samples, std::uint64_t seed) {
  mean_in_.set(as_vector(at));
  Point point;
  const auto keep = [&](const detail::Gradient& found) {
    for (std::size_t k = 0; k < found.parts.size(); ++k) {
      const detail::InputState& param = *found.layout->parameters[k].state;
      const auto [values, scale] = found.parts[k];
      point.slopes[&param] =
          values == nullptr ? Column::Zero(param.size) : Column(scale * Eigen::Map<const Column>(values, param.size));
    }
  };
  const Estimate estimate =
      team_.step({.samples = samples, .seed = seed, .threads = threads_}, [] { return 1.0; }, keep);
  point.value = estimate.value().mean;
  warnings_ = detail::Access::state(estimate)->warnings;
  point.gradient = point.slopes.at(detail::Access::state(mean_in_).get());
  return point;
}

std::vector<std::string> Ascent::model_warnings() const {
  std::vector<std::string> found;
  if (!team_.program) return found;
  for (const ir::TallyInfo& tally : detail::Access::engines(*team_.program)->main().model().graph.symbols->tallies) {
    if (std::ranges::count(warnings_, tally.warning) > 0) found.push_back(tally.warning);
  }
  return found;
}

Column Ascent::precondition(Column x) const {
  std::vector<double> shares;
  for (const auto& [step, fall] : secants_ | std::views::reverse) {
    shares.push_back(step.dot(x) / step.dot(fall));
    x -= shares.back() * fall;
  }
  x = spread_->times_covariance(x);
  if (!secants_.empty()) {
    const auto& [step, fall] = secants_.back();
    x *= step.dot(fall) / fall.dot(spread_->times_covariance(fall));
  }
  for (const auto& [step, fall] : secants_) {
    x += (shares.back() - fall.dot(x) / step.dot(fall)) * step;
    shares.pop_back();
  }
  return x;
}

Column Ascent::search(const Point& here, std::uint64_t samples, std::uint64_t seed) {
  constexpr int most_tries = 24;
  constexpr std::size_t most_secants = 12;
  Column step = precondition(here.gradient);
  const double longest = step.lpNorm<Eigen::Infinity>();
  if (longest > radius_) step *= radius_ / longest;
  for (int attempt = 0; attempt < most_tries && step.allFinite(); ++attempt, step /= 4) {
    Point there;
    try {
      there = evaluate(mean + step, samples, seed);
    } catch (const Error&) {
      continue;
    }
    // A jump in the model, or rounding, can hide a small gain that the slope still shows.
    const double promised = here.gradient.dot(step), gain = there.value - here.value + roundoff_ * std::abs(here.value);
    if (gain < 1e-4 * promised && (gain < -0.5 || there.gradient.dot(step) < -promised / 2)) continue;
    const Column fall = here.gradient - there.gradient;
    if (step.dot(fall) > 1e-3 * promised)
      secants_.push_back({step, fall});
    else
      secants_.clear();
    if (secants_.size() > most_secants) secants_.pop_front();
    radius_ = std::max(1.0, (attempt == 0 ? 3 : 1) * step.lpNorm<Eigen::Infinity>());
    return step;
  }
  secants_.clear();
  return Column::Zero(step.size());
}

void Ascent::step(std::uint64_t samples, std::uint64_t seed, double rate) {
  constexpr int most_failures = 8;
  Point here;
  try {
    here = evaluate(mean, samples, seed);
  } catch (const Error& error) {
    ++failures;
    last_failure = error.what();
    if (++failures_in_a_row_ == most_failures) throw;
    spread_->start(spread_->deviations() / 2);
    return;
  }
  failures_in_a_row_ = 0;
  value = here.value;
  gradient = here.gradient;
  mean += rate * search(here, samples, seed);
  mean_in_.set(as_vector(mean));
  spread_->improve(here.slopes, 0.7 * rate, [&](const Column& x) { return precondition(x); });
}

}  // namespace montegrad::vi
