// The cross-entropy method. The best proposal for a cost c has a density proportional to |c| times the noise's, and the
// shifted normal nearest to it has its mean,
//
//   m = E[|c| z] / E|c|.
//
// Each pilot estimates that with the shift of the last. An error e in m multiplies the variance by about exp(e . e),
// which matters on a long path, so what a pilot cannot tell from noise is shrunk away.
#include "host/composite/shift_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace montegrad::composite {

ShiftSearch::ShiftSearch(trace::Trace& trace, const CompileOptions& options) {
  const passes::Shifts layout(trace.graph);
  if (!trace.quantiles.empty()) {
    const trace::Series& series = trace.series[trace.quantiles[0].histogram];
    throw Error(
        fmt::format("{}: {} was used with shift_normals, which looks for where a mean's terms are large; a "
                    "quantile has none. Use importance::sample.",
                    series.place.text(), series.maker));
  }
  if (layout.size == 0) {
    throw Error(
        "shift_normals is set, but the model has no normal noise to shift, outside rejection samplers and of at "
        "most 4096 values to a draw. Use importance::sample.");
  }
  std::vector<Place> lines;
  for (const auto& [node, first, count] : layout.sites) {
    const Place place = trace.graph[node].place;
    const std::size_t line =
        std::ranges::find_if(lines, [&](Place x) { return ir::is_same_line(x, place); }) - lines.begin();
    if (line == lines.size()) lines.push_back(place);
    by_line_.resize(lines.size());
    for (int k = 0; k < count; ++k) by_line_[line].push_back(first + k);
  }
  shifts_ = trace.add_input(detail::make_hidden_input("the shift of the normals", {}, layout.size, false));

  trace::Trace pilot{trace.graph, trace.inputs};
  probe_ = pilot.add_input(detail::make_hidden_input("a probe", {}, layout.size, true));
  const ir::Graph probed = passes::shift_normals(pilot.graph, shifts_, probe_);
  ir::Flags is_param(pilot.inputs.size());
  is_param[probe_] = 1;
  pilot.graph = passes::select_results(
      probed, {.effects = ir::Flags(probed.size(), 1), .is_param = is_param, .precision = options.precision});
  const CompileOptions plain{.device = options.device, .precision = options.precision, .gpu_index = options.gpu_index};
  pilot_ = std::make_unique<detail::Engines>(detail::TracedModel(std::move(pilot), plain), plain);
  trace.graph = passes::shift_normals(trace.graph, shifts_);
}

void ShiftSearch::apply(Snapshots& inputs, int threads, std::vector<std::string>& warnings) {
  if (const Snapshots own(inputs.begin(), inputs.begin() + shifts_); own != inputs_ || !found_) {
    found_ = nullptr;
    inputs_ = own;
    search(threads);
  }
  inputs[shifts_] = found_;
  if (!warning_.empty()) warnings.push_back(warning_);
}

void ShiftSearch::search(int threads) {
  constexpr std::uint64_t first_samples = 1 << 14, most_samples = 1 << 24, own_seeds = 0x5817'7ed0'9110'7000;
  constexpr double least_hits = 16;
  constexpr int rounds = 3;
  const std::size_t size = pilot_->main().model().graph.symbols->inputs[shifts_].length;
  const Snapshot zeros = snapshot_of(std::vector<double>(size));
  Snapshot shift = zeros;
  warning_.clear();
  RunOptions options{.samples = first_samples, .seed = own_seeds, .threads = threads};
  for (int round = 0; round < rounds; ++options.seed) {
    detail::Engine& engine = pilot_->for_run({options.samples});
    const engine::Partition partition = engine.partition({options.samples});
    Snapshots inputs = engine.read_inputs(partition);
    std::ranges::copy(inputs_, inputs.begin());
    inputs[shifts_] = shift;
    inputs[probe_] = zeros;
    engine.start(partition, inputs, options);
    engine.run_share(partition.share(0, 1), options);
    const std::vector<Statistic> sums =
        statistics::summarise(engine.measure(options.seed).means, 0, static_cast<int>(size) + 1).statistics;
    const double spread = sums[0].mean > 0 ? std::pow(sums[0].std_error / sums[0].mean, 2) : 1;
    const double hits = 1 / (spread + 1 / static_cast<double>(options.samples));
    if (hits < least_hits && options.samples < most_samples) {
      options.samples *= 4;
      continue;
    }
    if (sums[0].mean == 0) {
      warning_ = fmt::format(
          "shift_normals found no shift: every result was 0 in a pilot of {} samples. Give a proposal "
          "with importance::sample.",
          options.samples);
      break;
    }
    std::vector<double> mean(size);
    for (std::size_t k = 0; k < size; ++k) mean[k] = sums[k + 1].mean / sums[0].mean;
    shift = snapshot_of(shrunk(std::move(mean), 1 / hits));
    options.samples = first_samples;
    ++round;
  }
  found_ = shift;
}

/// James and Stein's rule, twice: the steps of one line towards their mean, and that towards 0.
std::vector<double> ShiftSearch::shrunk(std::vector<double> shift, double variance) const {
  const auto kept = [](double squares, double noise) { return squares > noise ? 1 - noise / squares : 0; };
  for (const std::vector<int>& line : by_line_) {
    const auto count = static_cast<double>(line.size());
    double mean = 0, squares = 0;
    for (const int k : line) mean += shift[k] / count;
    for (const int k : line) squares += std::pow(shift[k] - mean, 2);
    const double of_mean = kept(count * mean * mean, variance), of_rest = kept(squares, (count - 1) * variance);
    for (const int k : line) shift[k] = of_mean * mean + of_rest * (shift[k] - mean);
  }
  return shift;
}

}  // namespace montegrad::composite
