// What a trace records beside its costs.
#pragma once

#include <memory>
#include <string>

#include "host/ir/graph.hpp"

namespace montegrad::detail {

/// What the copies of an Output share.
struct OutputState {
  std::string name;
  Place place;
  bool value_only = false;
};

}  // namespace montegrad::detail

namespace montegrad::trace {

/// The operand of one `record`, whose mean over samples a run finds.
struct Series {
  enum class Kind : std::uint8_t {
    output,     // the user reads it
    mean,       // `input` is a parameter that stands for it in what follows
    centre,     // `input` is data, set to its mean in a few samples
    histogram,  // it looks up `input`, a parameter, whose gradient is then the mass of each bin
  };
  Kind kind = Kind::output;
  Place place;
  int length = 1;
  bool is_vector = false;
  int input = ir::none;
  std::shared_ptr<const detail::OutputState> output;
  const char* maker = nullptr;  // of the others, such as "across::mean"
  bool is_near_quantile = false;
};

/// A run first closes in on it with histograms, and then takes means around the point that they give.
struct Quantile {
  static constexpr int edges = 256;
  /// The elements of `window`.
  enum Element : std::uint8_t { centre, edge, half_width, level_reached, least_density, elements };

  double level = 0;
  int histogram = 0;  // a series
  int edges_input = 0, window_input = 0;
  bool is_result = false;  // and not just where a tail starts
};

/// A share of the samples keeps its digits best if it is counted from the nearer end.
constexpr bool counts_from_above(double level) { return level > 0.5; }

}  // namespace montegrad::trace
