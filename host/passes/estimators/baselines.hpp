#pragma once

#include <map>

#include "host/passes/analysis/activity.hpp"

namespace montegrad::passes {

struct BaselineSpec {
  enum class Kind : std::uint8_t { none, leave_one_out, constant, moving_average };
  Kind kind = Kind::leave_one_out;
  double constant = 0;
  Sampling sampling = Sampling::independent;
  /// Whether the samples that pad the last group compute real costs, which may then serve as a baseline.
  bool padding_is_real = true;
  /// Where each draw's moving averages start, and how many there are in all. Every plan of a program shares them.
  std::map<int, int> first_average;
  int averages = 0;
};

/// Gives a moving average to each step of each scored draw that a parameter reaches.
void lay_out_averages(const Graph& graph, BaselineSpec& spec);

/// The mean of x in the samples of the group that are independent of this one, and whose mask is true.
Id mean_of_others(Builder& out, Id x, Id mask, Sampling sampling);

/// The inputs and tallies that baselines add to a graph, each `none` if it is not needed.
struct BaselineHooks {
  int group_input = none;    // the group size
  int average_input = none;  // one moving average for each scored draw and step
  int credit_tally = none;   // the credit of each, summed
  int count_tally = none;    // and how often it was drawn
};

/// Subtracts baselines from the credit of scored draws.
class Baselines {
 public:
  /// It adds what it needs to the symbols of `out`.
  Baselines(const Graph& graph, const BaselineSpec& spec, Builder& out);

  struct Weight {
    Id score = none;
    Id entry = none;  // of the moving averages, if this credit is to be tallied
  };
  /// What multiplies the derivative of the log density. `now` maps the graph to its copy in `out`.
  Weight weigh(Builder& out, const std::vector<Id>& now, const Node& score, Id credit, int objective);
  const BaselineHooks& hooks() const { return hooks_; }

 private:
  Id leave_one_out(Builder& out, Id credit, Id mask);

  const Graph& graph_;
  BaselineSpec spec_;
  BaselineHooks hooks_;
};

}  // namespace montegrad::passes
