// For g(theta, m), where the means m have the Jacobian J in theta and each m_k has the Hessian H_k,
//
//   the gradient is        g_theta + J' g_m,
//   the Hessian times v is r_theta + J' r_m + sum of (dg / dm_k) H_k v,  where r is g's own Hessian times (v, J v).
//
// Each is taken at the means of the whole run, which leaves a bias of order 1 / samples, and again without each batch.
#include "host/composite/derived.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace montegrad::composite {

Derived::Derived(const Survey& survey, const std::vector<Part>& first_order,
                 const std::vector<SecondOrder>& second_order, Snapshots inputs)
    : survey_(survey),
      first_order_(first_order),
      second_order_(second_order),
      inputs_(std::move(inputs)),
      mean_of_input_(inputs_.size()) {
  for (const Result& result : survey.results) {
    if (const int input = survey.stand_in(result); input != none) mean_of_input_[input] = &result;
  }
}

bool Derived::add_to(detail::ResultTable& table, std::vector<std::string>& warnings) {
  statistics::BatchMeans& means = table.means;
  std::vector<double> centre(means.columns);
  std::ranges::transform(statistics::summarise(means, 0, means.columns).statistics, centre.begin(), &Statistic::mean);
  const std::vector<double> whole = at(centre, &warnings);

  bool has_errors = true;
  std::vector<std::vector<double>> spread(means.batches(), std::vector<double>(whole.size()));
  std::vector<double> others(centre.size()), bias(whole.size());
  try {
    for (int b = 0; b < means.batches() && means.batches() > 1; ++b) {
      const double w = means.weight(b);
      for (int k = survey_.reported_columns; k < means.columns; ++k)
        others[k] = centre[k] + (centre[k] - means.at(b, k)) * (w / (1 - w));
      const std::vector<double> without = at(others, nullptr);
      for (std::size_t k = 0; k < whole.size(); ++k) {
        spread[b][k] = (whole[k] - without[k]) * ((1 - w) / w);
        bias[k] -= w * spread[b][k];
      }
    }
  } catch (const Error& error) {
    has_errors = false;
    warnings.push_back(fmt::format(
        "What comes from across has no errors, since it fails when one batch is left out. Use more samples. {}",
        error.what()));
  }
  for (int b = 0; b < means.batches(); ++b) {
    for (int k = 0; k < std::ssize(whole); ++k) means.at(b, k) += whole[k] + (spread[b][k] + bias[k]);
  }
  for (const Part& part : first_order_) {
    for (int row = 0; row < part.rows(); ++row)
      table.bias[part.first_column(row)] = has_errors && means.batches() > 1 ? bias[part.first_column(row)] : NAN;
  }
  return has_errors;
}

std::vector<double> Derived::at(const std::vector<double>& means, std::vector<std::string>* warnings) {
  means_ = means;
  added_.assign(survey_.reported_columns, 0);
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    const Result* mean = mean_of_input_[input];
    if (mean == nullptr) continue;
    std::vector<double> values(mean->length);
    for (int k = 0; k < mean->length; ++k) values[k] = means[mean->first + k * mean->width];
    inputs_[input] = snapshot_of(std::move(values));
  }
  for (const Part& part : first_order_) add_first_order(part, warnings);
  for (const auto& [part, directions] : second_order_) {
    for (const Direction& direction : directions) add_second_order(part, direction);
  }
  return added_;
}

void Derived::add_first_order(const Part& part, std::vector<std::string>* warnings) {
  const detail::ResultLayout& layout = survey_.layout;
  for (int number = 0; number < part.passes(); ++number) {
    const auto [slopes, said, has_bent_coins] = part.run(part.pass(number, inputs_, 1), {.threads = 1});
    if (warnings != nullptr) warnings->insert(warnings->end(), said.begin(), said.end());
    part.for_each_entry(number, [&, &slopes = slopes](const Part::Entry& entry) {
      const double slope = slopes.at(0, entry.column);
      const int column = part.first_column(entry.row);
      const Result* mean = entry.input == none ? nullptr : mean_of_input_[entry.input];
      if (mean == nullptr) {
        added_[column + (entry.input == none ? 0 : survey_.first_component[entry.input] + entry.element)] += slope;
        return;
      }
      const auto own = means_.subspan(mean->first + entry.element * mean->width);
      for (int k = 1; slope != 0 && k < layout.width(); ++k) added_[column + k] += slope * own[k];
    });
  }
}

void Derived::add_second_order(const Part& part, const Direction& direction) {
  Snapshots inputs = inputs_;
  direction.set_steps(survey_, inputs);
  const std::vector<std::pair<int, double>> step = Direction::by_component(survey_, inputs);
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const Result* mean = mean_of_input_[input];
    if (mean == nullptr || mean->value_only) continue;
    std::vector<double> rates(mean->length);
    for (int k = 0; k < mean->length; ++k) {
      for (const auto& [component, amount] : step)
        rates[k] += means_[mean->first + k * mean->width + component] * amount;
    }
    inputs[survey_.step_input[input]] = snapshot_of(std::move(rates));
  }
  for (int number = 0; number < part.passes(); ++number) {
    const statistics::BatchMeans& slopes = part.run(part.pass(number, inputs, 1), {.threads = 1}).means;
    part.for_each_entry(number, [&](const Part::Entry& entry) {
      const double slope = slopes.at(0, entry.column);
      if (entry.input == none || slope == 0) return;
      const auto add = [&](int input, int element, double x) {
        direction.for_each_component(survey_, input, element, [&](int component, double share) {
          added_[part.first_column(entry.row) + component] += share * x;
        });
      };
      const Result* mean = mean_of_input_[entry.input];
      if (mean == nullptr) return add(entry.input, entry.element, slope);
      const auto own = means_.subspan(mean->first + entry.element * mean->width);
      for (int input = 0; input < std::ssize(survey_.first_component); ++input) {
        const int first = survey_.first_component[input];
        for (int k = 0; first != none && k < survey_.trace.inputs[input]->size; ++k)
          add(input, k, slope * own[first + k]);
      }
    });
  }
}

}  // namespace montegrad::composite
