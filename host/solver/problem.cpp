#include "host/solver/problem.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/common/access.hpp"
#include "host/ir/limits.hpp"

namespace montegrad::solver {
namespace {

constexpr double nearest_to_a_bound = 1e-7;

}  // namespace

Problem::Problem(const Objective& objective, const SolverOptions& options, double sign)
    : objective_(objective), options_(options), sign_(sign) {
  const Estimate first = run(options.min_samples);
  detail::use_gradient_of(first, [](const detail::Gradient& /*gradient*/) {});  // it throws if there is none
  const detail::ResultLayout& layout = *detail::Access::state(first)->layout;
  std::vector<detail::ResultLayout::Parameter> chosen;
  chosen.reserve(options.params.size());
  for (const AnyParam& param : options.params) chosen.push_back(layout.find(*detail::Access::state(param)));
  if (chosen.empty())
    std::ranges::copy_if(layout.parameters, std::back_inserter(chosen), [](const auto& p) { return !p.is_critic; });
  int size = 0;
  for (const auto& [state, component, is_critic] : chosen) {
    if (std::ranges::count(parameters_, state, &detail::ResultLayout::Parameter::state) > 0) continue;
    parameters_.push_back({state, std::exchange(size, size + state->size)});
    first_values_.push_back(state->snapshot());
  }
  if (size == 0 || size > ir::limits::hessian_rows) {
    throw Error(fmt::format("A Solver was given {} parameter elements; it takes from 1 to {}. {}", size,
                            ir::limits::hessian_rows,
                            size == 0 ? "Make an input a Param." : "Name fewer in its options, or use minimize."));
  }
  VectorXd x(size);
  scale_ = low_ = high_ = VectorXd(size);
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    const Bounds bounds = parameters_[k].state->bounds;
    for (int i = parameters_[k].first; const double value : *first_values_[k]) {
      // A power of two, so that scaling rounds nothing.
      const double size_of_one = value != 0 && std::isfinite(value) ? std::abs(value) : 1;
      scale_[i] = std::exp2(std::round(std::log2(std::min(size_of_one, bounds.high - bounds.low))));
      x[i] = value / scale_[i];
      low_[i] = bounds.low / scale_[i];
      high_[i] = bounds.high / scale_[i];
      ++i;
    }
  }
  start_ = std::make_unique<Point>(point_of(x, first));
}

Estimate Problem::run(std::uint64_t samples) const {
  return objective_({.samples = samples, .seed = options_.seed, .threads = options_.threads, .keep_batches = true});
}

Point Problem::point_of(const VectorXd& x, const Estimate& estimate) const {
  const detail::EstimateState& state = *detail::Access::state(estimate);
  if (!state.table)
    throw Error("A Solver's objective gave an estimate that kept no batches. Pass on the RunOptions that it is given.");
  const statistics::BatchMeans& means = state.table->means;
  Point point{x, sign_ * estimate.value().mean, VectorXd(x.size()), MatrixXd(x.size(), means.batches()), estimate};
  for (const auto& [param, first, is_critic] : parameters_) {
    for (int k = 0, component = state.layout->find(*param).first; k < param->size; ++k) {
      const double mean = state.statistics[component + k].mean, factor = sign_ * scale_[first + k];
      point.gradient[first + k] = factor * mean;
      for (int b = 0; b < means.batches(); ++b) {
        const double w = means.weight(b);
        point.scatter(first + k, b) =
            factor * (means.at(b, state.first_column + component + k) - mean) * w / std::sqrt(1 - w);
      }
    }
  }
  return point;
}

void Problem::move_to(const VectorXd& x) const {
  const VectorXd all = x.cwiseProduct(scale_);
  for (const auto& [state, first, is_critic] : parameters_) {
    auto values = std::make_shared<const std::vector<double>>(all.begin() + first, all.begin() + first + state->size);
    state->validate(*values, state->place);
    state->store(std::move(values));
  }
}

void Problem::restore() const {
  for (std::size_t k = 0; k < parameters_.size(); ++k) parameters_[k].state->store(first_values_[k]);
}

Point Problem::at(const VectorXd& x, std::uint64_t samples) const {
  move_to(x);
  return point_of(x, run(samples));
}

std::optional<Point> Problem::try_at(const VectorXd& x, std::uint64_t samples, std::string& failure) const try {
  return at(x, samples);
} catch (const Error& error) {
  failure = error.what();
  return std::nullopt;
}

VectorXd Problem::room_below(const VectorXd& x) const { return 0.9 * ((x - low_).array() - nearest_to_a_bound).max(0); }
VectorXd Problem::room_above(const VectorXd& x) const {
  return 0.9 * ((high_ - x).array() - nearest_to_a_bound).max(0);
}

Indices Problem::free_at(const Point& point) const {
  const VectorXd below = room_below(point.x), above = room_above(point.x);
  Indices free;
  for (Eigen::Index i = 0; i < point.x.size(); ++i) {
    if (point.gradient[i] == 0 || (point.gradient[i] > 0 ? below : above)[i] > 10 * nearest_to_a_bound)
      free.push_back(i);
  }
  return free;
}

std::string Problem::name_of(Eigen::Index coordinate) const {
  const auto& owner =
      *std::prev(std::ranges::upper_bound(parameters_, coordinate, {}, &detail::ResultLayout::Parameter::first));
  return owner.state->element_name(coordinate - owner.first);
}

}  // namespace montegrad::solver
