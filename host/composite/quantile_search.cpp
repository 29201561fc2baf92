// It brackets the quantile, and one on each side whose distance sets the kernel's width. With n samples in the tail,
// those are n^(-1/4) of the tail away. The kernel's bias, of order 1 / n^(1/2) with a small factor, then falls faster
// than the gradient's error, of order 1 / n^(3/8).
//
// The quantile's own bracket is narrow enough once it holds less mass than that mass's error: a Newton step does the
// rest. In a short tail, or at a value that many samples share, it is narrowed to the sample itself.
#include "host/composite/quantile_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace montegrad::composite {
namespace {

using trace::Quantile;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::uint64_t key_of_zero = std::uint64_t{1} << 63;
constexpr std::uint64_t float_subnormals = (std::uint64_t{1} << 23) - 1,
                        double_subnormals = (std::uint64_t{1} << 52) - 1;

}  // namespace

QuantileSearch::QuantileSearch(const Quantile& quantile, Precision precision)
    : quantile_(quantile),
      is_single_(precision == Precision::float32),
      tail_(std::min(quantile.level, 1 - quantile.level)) {}

std::uint64_t QuantileSearch::key_of(double x) const {
  const double size = std::abs(x);
  const std::uint64_t bits =
      is_single_ ? std::bit_cast<std::uint32_t>(static_cast<float>(size)) : std::bit_cast<std::uint64_t>(size);
  const std::uint64_t steps = bits - std::min(bits, is_single_ ? float_subnormals : double_subnormals);
  return x < 0 ? key_of_zero - steps : key_of_zero + steps;
}

double QuantileSearch::value_of(std::uint64_t key) const {
  if (key == key_of_zero) return 0;
  const std::uint64_t steps = key < key_of_zero ? key_of_zero - key : key - key_of_zero;
  const double size = is_single_ ? std::bit_cast<float>(static_cast<std::uint32_t>(steps + float_subnormals))
                                 : std::bit_cast<double>(steps + double_subnormals);
  return key < key_of_zero ? -size : size;
}

void QuantileSearch::start(std::uint64_t samples, bool is_pilot) {
  std::vector<double> edges;
  double gain = 1;
  if (known_.empty()) {
    add_edges(-infinity, infinity, Quantile::edges, edges);
  } else {
    const Brackets last = brackets();
    const double centre = last.centre.low, near = half_width(last) / 3;
    constexpr int each = Quantile::edges / 2 - 1;
    edges = {centre, last.centre.high};
    add_edges(centre - near, centre + near, each, edges);
    add_edges(last.below.low - (centre - last.below.low) / 2, last.above.high + (last.above.high - centre) / 2, each,
              edges);
    const double error = std::max(last.centre.at_low.error, last.centre.at_high.error);
    if (error > 0) gain = std::max(gain, tail_ / (2 * samples_ * error * error));
  }
  samples_ = static_cast<double>(samples);
  in_tail_ = gain * samples_ * tail_;
  is_pilot_ = is_pilot;
  known_ = {{-infinity, {0}}, {infinity, {1}}};
  set_edges(std::move(edges));
}

/// Evenly spaced, around a guess. Inside a bracket, whose ends may be of any sizes, half are evenly spaced in key.
void QuantileSearch::add_edges(double low, double high, int count, std::vector<double>& edges) const {
  const int by_key = !std::isfinite(high - low) ? count : is_done() ? 0 : count / 2;
  const std::uint64_t first = key_of(low), span = key_of(high) - first;
  for (int k = 1; k <= by_key; ++k)
    edges.push_back(value_of(first + std::min(span, k * std::max<std::uint64_t>(span / (by_key + 1), 1))));
  for (int k = 1; k <= count - by_key; ++k)
    edges.push_back(value_of(key_of(low + (high - low) / (count - by_key + 1) * k)));
}

void QuantileSearch::set_edges(std::vector<double> edges) {
  std::erase_if(edges, [](double x) { return !std::isfinite(x); });
  edges.resize(Quantile::edges, edges.empty() ? 0 : edges.back());
  std::ranges::sort(edges);
  edges_ = std::move(edges);
}

void QuantileSearch::take(const statistics::BatchMeans& means, int first) {
  const bool from_above = trace::counts_from_above(quantile_.level);
  statistics::BatchMeans beyond{.columns = Quantile::edges};
  beyond.lay_out(means.run, false);
  for (int b = 0; b < means.batches(); ++b) {
    double sum = 0;
    for (int k = 0; k < Quantile::edges; ++k) {
      const int edge = from_above ? Quantile::edges - 1 - k : k;
      beyond.at(b, edge) = sum += means.at(b, first + edge + (from_above ? 1 : 0));
    }
  }
  samples_ = static_cast<double>(means.run.samples);
  for (int k = 0; const Statistic& share : statistics::summarise(beyond, 0, Quantile::edges).statistics)
    known_[edges_[k++]] = {from_above ? 1 - share.mean : share.mean, std::isnan(share.std_error) ? 0 : share.std_error};

  const std::vector<Bracket> open = open_brackets();
  std::vector<double> edges;
  for (const Bracket& b : open) add_edges(b.low, b.high, Quantile::edges / static_cast<int>(open.size()), edges);
  edges_.clear();
  if (!open.empty()) set_edges(std::move(edges));
}

QuantileSearch::Bracket QuantileSearch::bracket(double level) const {
  const double least = level - 1e-9 * tail_;  // 0.95 of 100 samples is 95 of them
  const auto high = std::find_if(std::next(known_.begin()), std::prev(known_.end()),
                                 [&](const auto& point) { return point.second.mean >= least; });
  return {std::prev(high)->first, high->first, std::prev(high)->second, high->second};
}

QuantileSearch::Brackets QuantileSearch::brackets() const {
  const double reach = std::max(tail_ * std::min(1.5 / std::pow(in_tail_, 0.25), 0.8), 2 * tail_ / in_tail_);
  const double level = quantile_.level, last = std::min(0.5 * tail_ / in_tail_, tail_);
  return {bracket(std::max(level - reach, last)), bracket(level), bracket(std::min(level + reach, 1 - last))};
}

bool QuantileSearch::is_exact() const { return in_tail_ < 16 || is_one_value(bracket(quantile_.level)); }

std::vector<QuantileSearch::Bracket> QuantileSearch::open_brackets() const {
  const Brackets found = brackets();
  const auto& [below, centre, above] = found;
  std::vector<Bracket> open;
  const auto keep_unless = [&](const Bracket& b, bool is_settled) {
    if (!is_one_value(b) && !(is_settled && std::isfinite(b.high - b.low))) open.push_back(b);
  };
  const double width = centre.high - centre.low, scale = half_width(found);
  const bool is_within_error = centre.mass() <= std::min(centre.at_low.error, centre.at_high.error) && !is_exact();
  keep_unless(centre, (is_within_error && 8 * width <= scale) ||
                          (is_one_sample(centre) && (is_pilot_ ? 8 : 0x1p16) * width <= scale));
  if (below.low != centre.low) keep_unless(below, 8 * (below.high - below.low) <= centre.low - below.high);
  if (above.low != centre.low) keep_unless(above, 8 * (above.high - above.low) <= above.low - centre.high);
  return open;
}

bool QuantileSearch::is_done() const { return edges_.empty(); }

/// It is 0 at a value that many samples share.
double QuantileSearch::half_width(const Brackets& found) const {
  const auto& [below, centre, above] = found;
  const double down = centre.low - below.low, up = above.low - centre.low;
  const bool is_outermost = is_one_sample(centre) && (down == 0 || up == 0);
  const double width = is_outermost ? std::max(down, up) : std::min(down, up);
  // Rounding alone makes samples share a value, at the density of those around it.
  const bool is_atom =
      is_one_value(centre) && centre.mass() * samples_ > 8 &&
      centre.mass() * width > 64 * (centre.high - centre.low) * (above.at_high.mean - below.at_low.mean);
  return std::isfinite(width) && !is_atom ? width : 0;
}

double QuantileSearch::share_below(double x) const {
  const auto high = known_.upper_bound(x), low = std::prev(high);
  if (std::isinf(low->first) || std::isinf(high->first)) return (std::isinf(low->first) ? high : low)->second.mean;
  return std::lerp(low->second.mean, high->second.mean, (x - low->first) / (high->first - low->first));
}

std::vector<double> QuantileSearch::window() const {
  const Brackets found = brackets();
  const Bracket& centre = found.centre;
  const bool is_sample = is_one_value(centre) || is_exact();
  const double x = is_sample ? centre.low : centre.high;
  // Another pass may round a shared value in another way.
  const double blur = std::max(std::abs(x) * (is_single_ ? 0x1p-16 : 0x1p-40), is_single_ ? 1e-12 : 1e-30);
  const double width = half_width(found) > 0 ? half_width(found) : blur;
  std::vector<double> window(Quantile::elements);
  window[Quantile::centre] = x;
  window[Quantile::edge] = is_sample ? std::max(centre.high, x + std::min(blur, width) / 8) : x;
  window[Quantile::half_width] = width;
  window[Quantile::level_reached] = is_sample ? centre.at_high.mean : quantile_.level;
  window[Quantile::least_density] = std::max((share_below(x + width / 16) - share_below(x - width / 16)) / 2, 1e-30);
  return window;
}

std::string QuantileSearch::doubt() const {
  constexpr double few = 10;
  if (in_tail_ < few) {
    return fmt::format(
        "only about {:.2g} samples lie beyond its level, so it is biased and its errors cannot be "
        "trusted. Use at least {:.0f} samples.",
        in_tail_, std::ceil(few / tail_ - 1e-6));
  }
  const Bracket centre = bracket(quantile_.level);
  const auto is_near = [&](const Share& end) { return std::abs(end.mean - quantile_.level) < 3 * end.error; };
  const bool is_shared = centre.mass() > 6 * std::max(centre.at_low.error, centre.at_high.error);
  if (!quantile_.is_result || !is_shared || !(is_near(centre.at_low) || is_near(centre.at_high))) return "";
  return "its level is at the edge of a value that many samples share, so another seed may give a value far from this "
         "one. Change the level, or use more samples.";
}

}  // namespace montegrad::composite
