// Two results are paired batch by batch.
#include <fmt/core.h>

#include <algorithm>

#include "host/common/access.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad {
namespace {

void require_pair(const Estimate& first, const Estimate& second) {
  const detail::EstimateState &a = *detail::Access::state(first), &b = *detail::Access::state(second);
  static_cast<void>(first.value());
  static_cast<void>(second.value());
  if (!a.table || !b.table)
    throw Error("An estimate was paired with another, but its run kept no batches. Set RunOptions::keep_batches.");
  const auto state_of = &detail::ResultLayout::Parameter::state;
  const bool is_same_program = std::ranges::equal(a.layout->parameters, b.layout->parameters, {}, state_of, state_of) &&
                               std::ranges::equal(a.layout->in_hessian, b.layout->in_hessian, {}, state_of, state_of) &&
                               a.layout->width() == b.layout->width();
  if (a.samples == b.samples && is_same_program && a.table->means.run.batch() == b.table->means.run.batch()) return;
  throw Error(fmt::format(
      "Two estimates were paired that differ in {}; they must agree. Record both results in one model.",
      a.samples != b.samples ? fmt::format("sample count, {} and {}", a.samples, b.samples) : "their program"));
}

}  // namespace

double Estimate::covariance(const Output& output, int element, int other_element) const {
  return this->output(output, element).covariance_with(this->output(output, other_element));
}

double Estimate::covariance_with(const Estimate& other) const {
  require_pair(*this, other);
  const statistics::BatchMeans &a = state_->table->means, &b = other.state_->table->means;
  const Statistic x = value(), y = other.value();
  double xy = 0, xx = 0, yy = 0;
  for (int batch = 0; batch < a.batches(); ++batch) {
    const double w = a.weight(batch), weight = w * w / (1 - w);
    const double dx = a.at(batch, state_->first_column) - x.mean, dy = b.at(batch, other.state_->first_column) - y.mean;
    xy += weight * dx * dy;
    xx += weight * dx * dx;
    yy += weight * dy * dy;
  }
  // The errors also allow for rounding.
  const double correlation = xy == 0 ? 0 : std::clamp(xy / std::sqrt(xx) / std::sqrt(yy), -1.0, 1.0);
  return correlation * x.std_error * y.std_error;
}

Estimate Estimate::minus(const Estimate& other) const {
  require_pair(*this, other);
  const detail::EstimateState &a = *state_, &b = *other.state_;
  const auto table = std::make_shared<detail::ResultTable>();
  statistics::BatchMeans& means = table->means;
  means.columns = static_cast<int>(std::min(a.statistics.size(), b.statistics.size()));
  means.lay_out(a.table->means.run, false);
  for (int batch = 0; batch < means.batches(); ++batch) {
    for (int k = 0; k < means.columns; ++k)
      means.at(batch, k) = a.table->means.at(batch, a.first_column + k) - b.table->means.at(batch, b.first_column + k);
  }
  table->statistics = statistics::summarise(means, 0, means.columns).statistics;
  for (int k = 0; k < means.columns; ++k) {
    double& error = table->statistics[k].std_error;
    if (error > 0) error = std::max({error, a.rounding_floor(k), b.rounding_floor(k)});
    if (std::isnan(a.statistics[k].std_error + b.statistics[k].std_error)) error = NAN;
  }
  table->bias[0] = bias() - other.bias();

  const auto layout = std::make_shared<detail::ResultLayout>(*a.layout);
  layout->outputs.clear();
  const auto name_of = [](const detail::EstimateState& state) { return state.name.empty() ? "value" : state.name; };
  detail::EstimateState difference{
      layout, table->statistics, a.warnings, a.samples, table, 0, name_of(a) + " - " + name_of(b)};
  std::ranges::copy_if(b.warnings, std::back_inserter(difference.warnings),
                       [&](const std::string& warning) { return std::ranges::count(a.warnings, warning) == 0; });
  return Estimate(std::make_shared<const detail::EstimateState>(std::move(difference)));
}

}  // namespace montegrad
