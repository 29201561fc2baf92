// Both arms of a select run, so a sample can make many NaNs that do no harm. To find the one that does, the replay
// numbers each birth of a value that is not finite, and mends all but the first n by putting 1 in their place. The
// least n that still spoils the result is the cause.
#include "host/engine/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "host/ir/operands.hpp"
#include "host/passes/analysis/zeros.hpp"
#include "host/passes/pipeline.hpp"

namespace montegrad::engine {
namespace {

using ir::Id;
using ir::Op;
using ir::Stage;

bool is_finite(double x) { return std::isfinite(x); }

double element_of(std::span<const double> values, std::size_t i) { return values[values.size() == 1 ? 0 : i]; }

/// Of one element. They are empty unless the operation is elementwise.
std::vector<double> arguments_of(const Interpreter& interpreter, int lane, const ir::Node& node, std::size_t i) {
  std::vector<double> arguments;
  if (!ir::is_elementwise(node.op)) return arguments;
  for (const Id x : node.operands) arguments.push_back(element_of(interpreter.value(x, lane), i));
  return arguments;
}

std::string describe(const ir::Node& node, const std::vector<double>& x, double result) {
  static const std::map<Op, std::string> symbols{{Op::add, "+"}, {Op::sub, "-"}, {Op::mul, "*"}, {Op::div, "/"}};
  if (node.op == Op::select && node.seam() == ir::Seam::support)
    return "a log_prob is -inf, since its argument is outside the support";
  if (node.op == Op::select)
    return fmt::format("{} is {}",
                       node.seam() == ir::Seam::smooth || node.seam() == ir::Seam::edge
                           ? "a limit at the edge of a support"
                           : "the selected arm",
                       show(result));
  if (symbols.contains(node.op)) {
    return fmt::format("{} {} {} is {} ({})", show(x[0]), symbols.at(node.op), show(x[1]), show(result),
                       node.op == Op::div   ? "a division"
                       : node.op == Op::mul ? "a product"
                                            : "a sum");
  }
  std::string arguments;
  for (const double value : x) arguments += (arguments.empty() ? "" : ", ") + show(value);
  return fmt::format("{}({}) is {}", ir::info(node.op).name, x.empty() ? "..." : arguments, show(result));
}

/// One run of the sample, in which only the first `spared` births are left as they are.
class Attempt {
 public:
  struct Rules {
    bool round_to_float = false;
    bool from_infinities = false;  // whether inf - inf is a birth, as it must be if the inf is an input or a constant
  };

  Attempt(const ir::Schedule& s, const Replay& replay, Rules rules, std::int64_t spared)
      : s_(s),
        interpreter_(start_replay(s, replay)),
        lane_(static_cast<int>(replay.sample % 2)),
        check_(replay.check),
        rules_(rules),
        spared_(spared) {
    std::vector<double> totals(s.symbols().row_width());
    const double weight = 1;
    interpreter_.watch.round_to_float = rules.round_to_float;
    interpreter_.observer = [this](Id id, std::span<double> values) { observe(id, values); };
    interpreter_.batch_totals = interpreter_.totals = totals.data();
    interpreter_.weights = &weight;
    interpreter_.run(s.nodes_of(Stage::run));
    // Only the sample itself adds to the totals.
    interpreter_.slice.begin = replay.sample;
    if (replay.slice.end > replay.sample) interpreter_.slice.end = replay.sample + 1;
    interpreter_.run(s.nodes_of(Stage::sample));
    interpreter_.lanes = 1;
    lane_ = 0;
    interpreter_.run(s.nodes_of(Stage::batch));
  }

  bool is_spoiled = false;
  std::int64_t births = 0;
  std::optional<Blame> last_spared;

 private:
  void observe(Id id, std::span<double> values) {
    const ir::Node& node = s_[id];
    if (node.op == Op::checked && node.check() == check_) {
      const auto [value, condition, shown] = node.as<ir::Checked>();
      is_spoiled |= interpreter_.value(condition, lane_)[0] == 0 && !is_finite(interpreter_.value(shown, lane_)[0]);
    }
    if (check_ == ir::none && (node.op == Op::cost || node.op == Op::output))
      is_spoiled |= !std::ranges::all_of(interpreter_.value(node[0], lane_), is_finite);
    if (node.type != ir::Type::real || node.operands.empty() || values.empty() || ir::is_mark(node.op)) return;
    const std::span<double> own = values.subspan(s_.stage[id] == Stage::run ? 0 : lane_ * node.length, node.length);
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (is_finite(own[i]) || !is_birth(node, i, own[i])) continue;
      if (++births == spared_)
        last_spared = {node.place, describe(node, arguments_of(interpreter_, lane_, node, i), own[i])};
      if (births > spared_) own[i] = 1;
    }
  }

  bool is_birth(const ir::Node& node, std::size_t i, double result) const {
    if (node.op == Op::select)
      return s_[node[arguments_of(interpreter_, lane_, node, i)[0] != 0 ? 1 : 2]].op == Op::constant;
    const bool is_sum = node.op == Op::dot || node.op == Op::matvec || node.op == Op::row_sum;
    if (!ir::is_elementwise(node.op) && !is_sum) return false;
    const auto is_innocent = [&](double x) {
      return rules_.from_infinities && std::isnan(result) ? !std::isnan(x) : is_finite(x);
    };
    return std::ranges::all_of(node.operands, [&](Id x) {
      const std::span<const double> operand = interpreter_.value(x, lane_);
      return is_sum ? std::ranges::all_of(operand, is_innocent) : is_innocent(element_of(operand, i));
    });
  }

  const ir::Schedule& s_;
  Interpreter interpreter_;
  int lane_, check_;
  Rules rules_;
  std::int64_t spared_;
};

std::optional<Blame> find_cause(const ir::Schedule& s, const Replay& replay) {
  const bool single = s.symbols().precision == Precision::float32;
  for (const Attempt::Rules rules : {Attempt::Rules{single, false}, {single, true}, {false, false}}) {
    const Attempt as_it_was(s, replay, rules, std::numeric_limits<std::int64_t>::max());
    if (!as_it_was.is_spoiled || Attempt(s, replay, rules, 0).is_spoiled) continue;
    std::int64_t sound = 0, spoiled = as_it_was.births;
    while (spoiled - sound > 1) {
      const std::int64_t middle = std::min(2 * sound + 1, (sound + spoiled) / 2);  // it is mostly an early one
      (Attempt(s, replay, rules, middle).is_spoiled ? spoiled : sound) = middle;
    }
    return Attempt(s, replay, rules, spoiled).last_spared;
  }
  return std::nullopt;
}

}  // namespace

Interpreter start_replay(const ir::Schedule& s, const Replay& replay) {
  Interpreter interpreter(s);
  for (const Id id : s.nodes_of(Stage::run)) {
    if (s[id].op == Op::input) interpreter.set(id, *replay.inputs[s[id].input()]);
  }
  interpreter.slice = replay.slice;
  interpreter.lanes = 2;
  interpreter.first_sample = replay.sample - replay.sample % 2;
  return interpreter;
}

std::string show(double x) { return std::isnan(x) ? "NaN" : fmt::format("{:.9g}", x); }

std::optional<Blame> blame_cost(const Replay& replay) {
  return find_cause(ir::Schedule(passes::without_checks(replay.model)), replay);
}

std::optional<Blame> blame_check(const Replay& replay) { return find_cause(ir::Schedule(replay.model), replay); }

std::optional<Blame> blame_gradient(const Replay& replay, const ir::Schedule& differentiated) {
  Replay with_totals = replay;
  if (replay.slice.streams[0] == nullptr) with_totals.slice.end = replay.sample + 1;
  std::optional<Blame> blame = find_cause(differentiated, with_totals);
  if (!blame) return blame;

  // That is a step of some derivative. The user wrote the function on its line that is at a pole.
  const ir::Schedule s(passes::without_checks(replay.model));
  Interpreter interpreter = start_replay(s, replay);
  const int lane = static_cast<int>(replay.sample % 2);
  std::string function;
  interpreter.watch.round_to_float = s.symbols().precision == Precision::float32;
  interpreter.observer = [&](Id id, std::span<double> /*values*/) {
    const ir::Node& node = s[id];
    if (!function.empty() || !has(node.op, ir::trait::singular) || ir::is_mark(node.op) ||
        !ir::is_same_line(node.place, blame->place))
      return;
    const double pole = node.op == Op::log1p ? -1 : 0;
    for (int i = 0; i < node.length && function.empty(); ++i) {
      const std::vector<double> x = arguments_of(interpreter, lane, node, i);
      if (x[node.op == Op::div ? 1 : 0] == pole) function = describe(node, x, interpreter.value(id, lane)[i]);
    }
  };
  interpreter.run(s.nodes_of(Stage::run));
  interpreter.run(s.nodes_of(Stage::sample));
  blame->text = function.empty() ? "in the derivative of this line, " + blame->text
                                 : function + ", and its slope there is infinite";
  return blame;
}

bool has_root_to_watch(const ir::Graph& model) {
  const bool can_replay = std::ranges::count(model.nodes, Op::read, &ir::Node::op) == 0;
  return can_replay && std::ranges::count(passes::find_roots_of_clamps(model), 1) > 0;
}

std::optional<Place> find_root_that_reaches_zero(const Replay& replay) {
  const ir::Schedule s(passes::without_checks(replay.model));
  const ir::Flags suspects = passes::find_roots_of_clamps(s.graph);

  Interpreter interpreter = start_replay(s, replay);
  std::vector<double> least(s.graph.size(), std::numeric_limits<double>::infinity()), most(s.graph.size());
  std::optional<Place> found;
  interpreter.observer = [&](Id id, std::span<double> values) {
    if (!suspects[id]) return;
    for (const double root : values) {
      least[id] = std::min(least[id], root > 0 ? root : 0);  // a NaN is from below 0
      most[id] = std::fmax(most[id], root);
    }
    if (least[id] < 0.01 * most[id]) found = s[id].place;
  };
  interpreter.run(s.nodes_of(Stage::run));
  // The interpreter is about a hundred times slower, so this takes no longer than the run did.
  const kernels::u64 samples = std::clamp<kernels::u64>(replay.slice.end / 128, 16, 256);
  for (; interpreter.first_sample < samples && !found; interpreter.first_sample += 2)
    interpreter.run(s.nodes_of(Stage::sample));
  return found;
}

}  // namespace montegrad::engine
