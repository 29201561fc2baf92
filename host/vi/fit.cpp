#include "montegrad/vi/fit.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ostream>

#include "host/files/replace.hpp"
#include "host/ir/limits.hpp"
#include "host/programs/seeds.hpp"
#include "host/vi/fit_state.hpp"

namespace montegrad {
namespace {

using detail::FitState;
using detail::Named;
using Sorted = std::vector<double>;

double mean_of(const Sorted& x) { return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size()); }

double deviation_of(const Sorted& x) {
  double squares = 0;
  for (const double mean = mean_of(x); const double value : x) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / static_cast<double>(x.size() - 1));
}

double quantile_of(const Sorted& x, double level) { return x[std::lround(level * static_cast<double>(x.size() - 1))]; }

template <class Summary>
std::vector<double> summaries(const FitState& state, const std::string& name, Summary summary) {
  const auto [named, first] = state.find(name);
  std::vector<double> found(named.size());
  std::ranges::transform(std::span(state.sorted).subspan(first, found.size()), found.begin(), summary);
  return found;
}

void require_draws(int count, std::int64_t most) {
  if (count >= 1 && count <= most) return;
  throw Error(fmt::format(
      "A Fit was asked for {} draws; it must be from 1 to {}. For more, ask again with another seed.", count, most));
}

/// CmdStan counts from 1, and takes a matrix by columns.
void add_columns(const Named& named, int first, std::string& header, std::vector<int>& columns) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto is_allowed = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  if (named.name.empty() || !is_letter(named.name[0]) || !std::ranges::all_of(named.name, is_allowed) ||
      named.name.ends_with("__")) {
    throw Error(
        fmt::format("write_csv: the name \"{}\" cannot be a column of CmdStan's; it must be a letter and then letters, "
                    "digits or underscores, "
                    "and not end in two of those. Rename it, or use draws.",
                    named.name));
  }
  for (int col = 0; col < named.cols; ++col) {
    for (int row = 0; row < named.rows; ++row) {
      header += ',' + named.name;
      if (named.rank > 0) header += fmt::format(".{}", row + 1);
      if (named.rank > 1) header += fmt::format(".{}", col + 1);
      columns.push_back(first + row * named.cols + col);
    }
  }
}

}  // namespace

void FitState::for_each_row(Simulation& simulation, int count, std::uint64_t draw_seed,
                            const std::function<void(std::span<const double>)>& use) const {
  const int chunk = std::clamp((1 << 22) / values->width(), 32, 1 << 16);
  const auto width = static_cast<std::size_t>(simulation.width());
  draw_seed = next_seed(draw_seed) ^ seed;
  for (int left = count; left > 0; left -= chunk) {
    const std::size_t wanted = std::min(left, chunk);
    const std::vector<double> rows = simulation.rows(wanted, draw_seed = next_seed(draw_seed), threads);
    for (std::size_t row = 0; row < wanted; ++row) use(std::span(rows).subspan(row * width, width));
  }
}

std::pair<const Named&, int> FitState::find(const std::string& name) const {
  std::vector<std::string_view> known;
  for (int first = 0; const Named& named : names) {
    if (named.name == name) return {named, first};
    first += named.size();
    known.emplace_back(named.name);
  }
  throw Error(fmt::format("The Fit has nothing named {}. It has {}.", name, fmt::join(known, ", ")));
}

namespace vi {

std::vector<std::string> Fit::names() const {
  std::vector<std::string> found(state_->names.size());
  std::ranges::transform(state_->names, found.begin(), &Named::name);
  return found;
}

std::vector<double> Fit::mean(const std::string& name) const { return summaries(*state_, name, mean_of); }
std::vector<double> Fit::deviation(const std::string& name) const { return summaries(*state_, name, deviation_of); }

std::vector<double> Fit::quantile(const std::string& name, double level) const {
  if (!(level >= 0 && level <= 1))
    throw Error(
        fmt::format("A Fit's quantile was asked for at {}; the level must be from 0 to 1. For 95%, pass 0.95.", level));
  return summaries(*state_, name, [&](const Sorted& x) { return quantile_of(x, level); });
}

std::vector<double> Fit::draws(const std::string& name, int count, std::uint64_t seed) const {
  const auto [named, first] = state_->find(name);
  require_draws(count, ir::limits::array_length / named.size());
  std::vector<double> found;
  state_->for_each_row(*state_->values, count, seed,
                       [&, first = first, size = named.size()](std::span<const double> row) {
                         std::ranges::copy(row.subspan(first, size), std::back_inserter(found));
                       });
  return found;
}

void Fit::write_csv(const std::filesystem::path& path, int count, std::uint64_t seed) const {
  const int width = state_->values->width();
  require_draws(count, ir::limits::array_length / width);
  std::string text = fmt::format(
      "# model = montegrad\n# method = sample\n#   num_samples = {}\n#   num_warmup = 0\n#   save_warmup = 0\n#   thin "
      "= 1\nlp__,log_g__",
      count);
  std::vector<int> columns{width + 1};
  for (int first = 0; const Named& named : state_->names)
    add_columns(named, std::exchange(first, first + named.size()), text, columns);
  text += '\n';
  files::replace(path, [&](const files::Write& write) {
    state_->for_each_row(*state_->with_densities, count, seed, [&](std::span<const double> row) {
      fmt::format_to(std::back_inserter(text), "{}", row[width]);
      for (const int column : columns) fmt::format_to(std::back_inserter(text), ",{}", row[column]);
      text += '\n';
      if (text.size() > 1 << 16) write(std::exchange(text, {}));
    });
    write(text);
  });
}

bool Fit::converged() const { return state_->converged; }
double Fit::pareto_k() const { return state_->pareto_k; }
Statistic Fit::elbo() const { return state_->elbo; }
int Fit::steps() const { return state_->steps; }
std::vector<std::string> Fit::warnings() const { return state_->warnings; }

std::ostream& operator<<(std::ostream& out, const Fit& fit) {
  constexpr int most_shown = 10;
  const FitState& state = *detail::Access::state(fit);
  std::size_t width = 0;
  for (const Named& named : state.names)
    width = std::max(width, named.element_name(std::min(named.size(), most_shown) - 1).size());
  out << fmt::format("{:{}} {:>10} {:>10} {:>10} {:>10} {:>10}\n", "", width, "mean", "deviation", "5%", "50%", "95%");
  for (int first = 0; const Named& named : state.names) {
    for (int k = 0; k < std::min(named.size(), most_shown); ++k) {
      const Sorted& x = state.sorted[first + k];
      out << fmt::format("{:{}} {:10.4g} {:10.3g} {:10.4g} {:10.4g} {:10.4g}\n", named.element_name(k), width,
                         mean_of(x), deviation_of(x), quantile_of(x, 0.05), quantile_of(x, 0.5), quantile_of(x, 0.95));
    }
    if (named.size() > most_shown) out << fmt::format("and {} more of {}\n", named.size() - most_shown, named.name);
    first += named.size();
  }
  out << "ELBO " << state.elbo
      << fmt::format(", Pareto k {:.2f}, {} guide, {} {} steps\n", state.pareto_k, state.guide,
                     state.converged ? "converged in" : "stopped after", state.steps);
  for (const std::string& warning : state.warnings) out << "warning: " << warning << '\n';
  return out;
}

}  // namespace vi
}  // namespace montegrad
