// DisARM and the measure-valued estimator write a draw's gradient as a difference of two costs:
//
//   weight * d(argument) * (the costs if the draw were `plus` - those if it were `minus`).
//
// Each side replays what the draw reaches, on the same noise. That stays inside the innermost loop whose state the draw
// does not change, so one datum's draws never meet another's costs. A draw that is made many times in there has one of
// them picked at random. DisARM can instead change them all at once, if none affects the odds of another.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "host/ir/limits.hpp"
#include "host/ir/totaller.hpp"
#include "host/ir/work.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/estimators/estimators.hpp"

namespace montegrad::passes {
namespace {

/// The draws that one pair of replays changes.
struct Change {
  std::map<Id, Id> contrast_of;  // by draw
  LoopId scope = ir::top;
  Flags moved;
  int choices = 1;
  Id picked = none;
};

Flags find_moved_by(const Graph& g, const std::map<Id, Id>& draws) {
  Flags moved = ir::find_downstream(g, [&](Id id) { return draws.contains(id); }, ir::every_edge);
  for (Id id = 0; id < g.size(); ++id) {
    for (LoopId loop = g[id].region; moved[id] && loop != ir::top; loop = g.loops[loop].parent)
      moved[g.loops[loop].node] = 1;
  }
  return moved;
}

bool are_independent(const Graph& g, const Change& change) {
  return std::ranges::none_of(g.nodes, [&](const Node& node) {
    if (node.op != Op::density || !change.contrast_of.contains(node[0])) return false;
    return change.moved[g[node[0]][0]] || change.moved[node.as<ir::Density>().mask];
  });
}

Change change_of(const Graph& g, const Flags& live, Id draw, Id contrast) {
  Change change{{{draw, contrast}}, g[draw].region};
  change.moved = find_moved_by(g, change.contrast_of);
  while (std::ranges::any_of(g.loops[change.scope].carried, [&](Id c) { return live[c] && change.moved[c]; }))
    change.scope = g.loops[change.scope].parent;
  return change;
}

[[noreturn]] void refuse_contrast(const Graph& g, Id draw, std::string_view cause) {
  const ir::DrawInfo& info = g.symbols->draws[g[draw].draw()];
  throw Error(fmt::format("{}: {}: this draw's scoring replays the model, but {}. Use Scoring::plain.",
                          info.place.text(), info.distribution, cause));
}

void require_replayable(const Graph& g, Id draw) {
  if (std::ranges::count(g.symbols->draws, Estimator::enumerate, &ir::DrawInfo::chosen) > 0)
    refuse_contrast(g, draw, "another draw is enumerated");
  if (std::ranges::any_of(g.nodes, [](const Node& n) { return n.op == Op::read; }))
    refuse_contrast(g, draw, "a cost is computed outside");
}

bool join(const Graph& g, const Change& one, Change& others) {
  Change both = others;
  both.contrast_of.insert(one.contrast_of.begin(), one.contrast_of.end());
  both.moved = find_moved_by(g, both.contrast_of);
  if (one.scope != others.scope || !are_independent(g, both)) return false;
  others = std::move(both);
  return true;
}

std::vector<Change> plan_changes(const Graph& g) {
  const Flags live = ir::find_live(g), parametric = find_parametric(g);
  std::vector<Change> alone, together;
  for (const Node& density : g.nodes) {
    const Id draw = density.op == Op::density ? density[0] : none;
    for (Id mark = draw == none ? none : g[draw][0]; mark != none && g[mark].op == Op::contrast; mark = g[mark][0]) {
      if (!parametric[g[mark].as<ir::Contrast>().argument]) continue;
      require_replayable(g, draw);
      Change change = change_of(g, live, draw, mark);
      if (g.symbols->draws[density.draw()].scoring == Scoring::disarm && are_independent(g, change)) {
        if (std::ranges::none_of(together, [&](Change& others) { return join(g, change, others); }))
          together.push_back(std::move(change));
      } else {
        const double steps = ir::repeats_of(g, g[draw].region) / ir::repeats_of(g, change.scope);
        if (steps > ir::limits::contrasted_steps)
          refuse_contrast(g, draw,
                          fmt::format("it is made {} times, and the limit is {}", steps, ir::limits::contrasted_steps));
        change.choices = static_cast<int>(steps);
        alone.push_back(std::move(change));
      }
      if (std::ssize(alone) + std::ssize(together) > ir::limits::contrasts)
        refuse_contrast(
            g, draw,
            fmt::format("that makes more than {} pairs of replays, which is the limit", ir::limits::contrasts));
    }
  }
  std::ranges::move(together, std::back_inserter(alone));
  return alone;
}

/// Its totals are each change's weighted arguments, and then a replay's costs for each objective.
class Contraster : public ir::Totaller {
 public:
  Contraster(const Graph& graph, std::vector<Change> changes)
      : Totaller(graph, static_cast<int>(changes.size()) + graph.symbols->objectives()), changes_(std::move(changes)) {
    pick_steps(ir::top);
  }

 private:
  int total_for(int objective) const { return static_cast<int>(changes_.size()) + objective; }

  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op == Op::contrast) return now[node[0]];
    if (replayed_ != nullptr) return replay(id);
    for (int k = 0; node.op == Op::density && k < std::ssize(changes_); ++k) {
      if (changes_[k].contrast_of.contains(node[0])) add_to(k, pull_of(changes_[k], node.as<ir::Density>()));
    }
    return copy(id);
  }

  Id is_changed(const Change& change, Id draw) {
    if (change.choices == 1) return out.boolean(true);
    return out.make(Op::int_equal, {instance(in[draw].region, change.scope), change.picked});
  }

  Id pull_of(const Change& change, const ir::Density& density) {
    const auto contrast = in[change.contrast_of.at(density.draw)].as<ir::Contrast>();
    const Id is_sound = out.make(Op::if_sound, {out.boolean(true), now[density.draw]});
    const Id counts = out.make(Op::both, {now[density.mask], is_changed(change, density.draw)});
    const Id pull = out.make(Op::attach, {zero, now[contrast.argument], now[contrast.weight]});
    return out.make(Op::unchecked, {out.select(out.make(Op::both, {counts, is_sound}), pull, zero)});
  }

  Id replay(Id id) {
    const Node& node = in[id];
    if (node.op == Op::cost && replayed_->moved[id]) add_to(total_for(node.objective()), now[node[0]]);
    if (node.op != Op::draw) return ir::is_effect(node.op) ? none : copy(id);
    const auto found = replayed_->contrast_of.find(id);
    if (found == replayed_->contrast_of.end()) return now[node[0]];
    const auto contrast = in[found->second].as<ir::Contrast>();
    return out.select(is_changed(*replayed_, id), now[is_plus_ ? contrast.plus : contrast.minus], now[node[0]]);
  }

  std::vector<Id> costs_of_side(const Change& change, bool is_plus) {
    const std::vector<Id> own = now, own_totals = std::exchange(totals, std::vector(totals.size(), zero));
    replayed_ = &change;
    is_plus_ = is_plus;
    for (const Id id : in.loops[change.scope].body) {
      if (change.moved[id]) copy_node(id);
    }
    replayed_ = nullptr;
    now = own;
    return std::exchange(totals, own_totals);
  }

  void pick_steps(LoopId scope) {
    for (Change& change : changes_) {
      if (change.scope != scope || change.choices == 1) continue;
      const Id spread = out.mul(out.noise({.picks_jump = true}, 1), out.constant(change.choices));
      const Id step = out.make(Op::to_int, {spread}, with::seam(ir::Seam::smooth));
      change.picked = out.make(Op::int_min, {step, out.integer(change.choices - 1)});
    }
  }

  void add_terms(LoopId scope) {
    for (int k = 0; k < std::ssize(changes_); ++k) {
      if (changes_[k].scope != scope) continue;
      const std::vector<Id> plus = costs_of_side(changes_[k], true), minus = costs_of_side(changes_[k], false);
      for (int objective = 0; objective < in.symbols->objectives(); ++objective) {
        const int costs = total_for(objective);
        if (plus[costs] == zero) continue;
        const Id gap = out.mul(out.sub(plus[costs], minus[costs]), out.constant(changes_[k].choices));
        out.make(Op::cost, {out.make(Op::attach, {zero, totals[k], gap})}, with::objective(objective));
      }
    }
  }

  void begin_body(LoopId loop) override {
    Totaller::begin_body(loop);
    if (replayed_ != nullptr) return;
    for (int k = 0; k < std::ssize(changes_); ++k) {
      if (changes_[k].scope == loop) outside_[k] = std::exchange(totals[k], zero);
    }
    pick_steps(loop);
  }

  void end_body(LoopId loop) override {
    if (replayed_ == nullptr) add_terms(loop);
    for (int k = 0; replayed_ == nullptr && k < std::ssize(changes_); ++k) {
      if (changes_[k].scope == loop) totals[k] = outside_[k];
    }
    Totaller::end_body(loop);
  }

  void finish() override { add_terms(ir::top); }

  std::vector<Change> changes_;
  std::map<int, Id> outside_;  // a change's total, as it was carried into its scope
  const Change* replayed_ = nullptr;
  bool is_plus_ = false;
};

}  // namespace

Graph add_contrasts(const Graph& graph) { return Contraster(graph, plan_changes(graph)).run(); }

}  // namespace montegrad::passes
