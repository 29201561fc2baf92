#include "host/engine/average_state.hpp"

#include <fmt/core.h>

#include <utility>

namespace montegrad::detail {

InputState::Snapshot AverageState::read(std::size_t entries) {
  const std::scoped_lock lock(mutex_);
  if (!credit_.empty() && credit_.size() != entries) {
    throw Error(
        fmt::format("A MovingAverage holds {} averages and this model needs {}; it serves one model. Make another, "
                    "or reset it.",
                    credit_.size(), entries));
  }
  return std::make_shared<const std::vector<double>>(credit_.empty() ? std::vector<double>(entries) : ratios());
}

bool AverageState::update(std::span<const double> credit, std::span<const double> count, std::uint64_t seed) {
  const std::scoped_lock lock(mutex_);
  credit_.resize(credit.size());
  count_.resize(count.size());
  for (std::size_t k = 0; k < credit.size(); ++k) {
    if (count[k] == 0) continue;  // no sample got this far
    credit_[k] = decay_ * credit_[k] + credit[k];
    count_[k] = decay_ * count_[k] + count[k];
  }
  return std::exchange(last_seed_, seed) == seed;
}

std::vector<double> AverageState::ratios() const {
  std::vector<double> ratios(credit_.size());
  for (std::size_t k = 0; k < ratios.size(); ++k) ratios[k] = count_[k] > 0 ? credit_[k] / count_[k] : 0;
  return ratios;
}

std::vector<double> AverageState::values() {
  const std::scoped_lock lock(mutex_);
  return ratios();
}

AverageState::Sums AverageState::sums() {
  const std::scoped_lock lock(mutex_);
  return {credit_, count_};
}

void AverageState::restore(Sums sums) {
  const std::scoped_lock lock(mutex_);
  credit_ = std::move(sums.credit);
  count_ = std::move(sums.count);
  last_seed_.reset();
}

}  // namespace montegrad::detail
