#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "host/common/access.hpp"
#include "host/statistics/estimate_state.hpp"

namespace montegrad {
namespace {

constexpr int max_rows = 16;  // for each parameter, and for the Hessian, each output and the draws

class Rows {
 public:
  void add_result(const detail::ResultLayout& layout, const std::string& name, std::span<const Statistic> result) {
    if (result.empty()) return;
    const std::string indent = name.empty() ? "" : "  ";
    rows_.emplace_back(name.empty() ? "value" : name, result.data());
    if (result.size() == 1) return;
    for (const auto& [param, first, is_critic] : layout.parameters)
      add_elements(indent + "d/d ", *param, &result[first]);
    add_hessian(layout, indent, result.subspan(layout.components));
    if (!layout.has_product) return;
    for (const auto& [param, first, is_critic] : layout.parameters)
      add_elements(indent + "Hessian product, ", *param, &result[layout.first_product() + first - 1]);
  }

  void note_rest(int count) {
    if (count > max_rows) rows_.emplace_back(fmt::format("and {} more", count - max_rows), nullptr);
  }

  std::vector<detail::TableRow> take() { return std::move(rows_); }

 private:
  void add_elements(const std::string& prefix, const detail::InputState& param, const Statistic* first) {
    for (int i = 0; i < std::min(param.size, max_rows); ++i)
      rows_.emplace_back(prefix + param.element_name(i), first + i);
    note_rest(param.size);
  }

  /// Its upper triangle.
  void add_hessian(const detail::ResultLayout& layout, const std::string& indent, std::span<const Statistic> hessian) {
    std::vector<std::string> names;
    for (const auto& [param, first, is_critic] : layout.in_hessian) {
      for (int i = 0; i < param->size; ++i) names.push_back(param->element_name(i));
    }
    int count = 0;
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (std::size_t j = i; j < names.size(); ++j) {
        if (count++ < max_rows)
          rows_.emplace_back(fmt::format("{}d2/d {} d {}", indent, names[i], names[j]), &hessian[i * names.size() + j]);
      }
    }
    note_rest(count);
  }

  std::vector<detail::TableRow> rows_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Statistic& statistic) {
  return out << fmt::format("{:.6g} +- {:.2g}", statistic.mean, statistic.std_error);
}

std::ostream& operator<<(std::ostream& out, const DrawReport& draw) {
  return out << fmt::format("{} at {}: {} ({})", draw.distribution, draw.place, detail::name_of(draw.estimator),
                            draw.reason);
}

std::vector<detail::TableRow> detail::rows_of(const EstimateState& state) {
  const detail::ResultLayout& layout = *state.layout;
  Rows rows;
  rows.add_result(layout, state.name, state.statistics);
  for (const auto& output : std::span(layout.outputs).first(state.name.empty() ? layout.outputs.size() : 0)) {
    for (int k = 0; k < std::min(output.size, max_rows); ++k) {
      rows.add_result(layout, output.element_name(k),
                      std::span(state.table->statistics).subspan(output.first + k * output.width, output.width));
    }
    rows.note_rest(output.size);
  }
  return rows.take();
}

std::ostream& operator<<(std::ostream& out, const Estimate& estimate) {
  const detail::EstimateState& state = detail::Access::state(estimate)->whole();
  const detail::ResultLayout& layout = *state.layout;
  const std::vector<detail::TableRow> rows = rows_of(state);
  std::size_t width = 0;
  for (const auto& row : rows) width = std::max(width, row.first.size());
  out << fmt::format("{:{}} {:>13} {:>11}\n", "", width, "mean", "std error");
  for (const auto& [label, s] : rows)
    out << (s == nullptr ? label : fmt::format("{:{}} {:>13.6g} {:>11.2g}", label, width, s->mean, s->std_error))
        << '\n';
  out << fmt::format("{} samples on {}\n", state.samples, layout.device_name);
  const int draws = static_cast<int>(layout.draws.size());
  for (int i = 0; i < std::min(draws, max_rows); ++i) out << layout.draws[i] << '\n';
  if (draws > max_rows) out << fmt::format("and {} more draws\n", draws - max_rows);
  for (const std::string& warning : state.warnings) out << "warning: " << warning << '\n';
  return out;
}

}  // namespace montegrad
