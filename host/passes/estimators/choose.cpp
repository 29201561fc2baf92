// Picks an estimator for each draw z ~ q(theta). There are two:
//
//   pathwise   d/dtheta f(g(theta, noise)),  where z = g(theta, noise)
//   score      f(z) d/dtheta log q(z)
//
// The first usually varies far less, but it sees only slopes. If a parameter can move a sample across a jump of f, as
// in select(z > 0, 1, 0), the slope is 0 on both sides and the true gradient is missed. The second needs only a smooth
// density and a fixed support.
//
// So, working back from the objective, a jump taints all that feeds it. A tainted draw is scored, which stops the
// taint: a scored draw is a constant to what follows. A parameter that is still tainted has no unbiased estimator, and
// is refused. A boundary term stops the taint too, at the comparison that it is for. Read `operand_role` first.
#include "host/passes/estimators/estimators.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "host/passes/analysis/samplers.hpp"

namespace montegrad::passes {
namespace {

/// How the objective depends on a node. Each flag only ever rises.
struct Role {
  bool used = false;
  bool differentiated = false;  // by a path with no stop_gradient or scored draw on it
  bool absorbed = false;        // a -inf here might not show in the objective
  Id jump = none;               // a jump that it feeds
  Id unsolved = none;           // a comparison on the way to that jump that can have no boundary term
  Id covered = none;            // a jump that it feeds, and that needs no score
  int forced = none;            // a draw on the way to that jump that was told to be pathwise

  bool merge(const Role& other) {
    const Role before = *this;
    used |= other.used;
    differentiated |= other.differentiated;
    absorbed |= other.absorbed;
    if (jump == none) {
      jump = other.jump;
      unsolved = other.unsolved;
      forced = other.forced;
    }
    if (covered == none) covered = other.covered;
    return *this != before;
  }
  bool operator==(const Role&) const = default;
};

constexpr Role only_used{.used = true};
constexpr Role term{.used = true, .differentiated = true};

bool keeps_infinity(const Node& node, std::size_t k) {
  switch (node.op) {
    case Op::div: return k == 0;
    case Op::add:
    case Op::sub:
    case Op::neg:
    case Op::mul:
    case Op::dot:
    case Op::select:
    case Op::concat:
    case Op::load:
    case Op::scatter_add:
    case Op::repeat:
    case Op::transpose:
    case Op::row_sum:
    case Op::carried:
    case Op::result:
    case Op::checked:
    case Op::has_logs:
    case Op::as_normals:
    case Op::frozen_density: return true;
    default: return false;
  }
}

class Chooser {
 public:
  /// `draws` are those of the graph's own symbols, and are filled in.
  Chooser(const Graph& graph, std::vector<ir::DrawInfo>& draws, JumpPlan& plan)
      : g_(graph), draws_(draws), plan_(plan), role_(graph.size()), inner_jump_(find_jumps_in_samplers(graph)) {}

  std::vector<DrawReport> run() {
    for (const ir::DrawInfo& draw : draws_) check_request(draw);
    for (const int number : inner_jump_) {
      if (draws_[number].requested != Estimator::pathwise) continue;
      throw Error(
          fmt::format("{}: {}: the estimator is pathwise; its draw() makes a random choice whose odds a parameter "
                      "moves, and a path misses that. Use Estimator::automatic, or give it a custom_derivative.",
                      draws_[number].place.text(), draws_[number].distribution));
    }
    // A density comes after its draw, so even a graph with no loops needs repeated passes.
    for (bool changed = true; changed;) {
      changed = false;
      for (Id id = g_.size() - 1; id >= 0; --id) changed = visit(id) || changed;
    }
    for (Id id = 0; id < g_.size(); ++id) {
      if (g_[id].op == Op::draw) draws_[g_[id].draw()].chosen = choice(id);
    }
    for (Id id = 0; id < g_.size(); ++id) {
      if (is_parameter(g_, id) && role_[id].jump != none) refuse(g_.symbols->inputs[g_[id].input()], role_[id]);
    }
    const Flags parametric = find_parametric(g_);
    list_jumps(parametric);
    std::vector<DrawReport> reports;
    for (const Node& node : g_.nodes) {
      if (node.op == Op::density) reports.push_back(report(node, parametric[node.as<ir::Density>().log_density]));
    }
    return reports;
  }

 private:
  static std::string name(const ir::DrawInfo& draw) {
    return fmt::format("the {} draw at {}", draw.distribution, draw.place.text());
  }

  static void check_request(const ir::DrawInfo& draw) {
    const std::string where = fmt::format("{}: {}", draw.place.text(), draw.distribution);
    if (draw.requested == Estimator::pathwise && draw.discrete) {
      throw Error(where +
                  ": the estimator is pathwise; a discrete draw has no path to differentiate. Use "
                  "Estimator::automatic, or a relaxed distribution.");
    }
    if (draw.requested == Estimator::enumerate && draw.outcomes == 0) {
      throw Error(where +
                  ": the estimator is enumerate; that needs a fixed, finite set of outcomes. Use "
                  "Estimator::automatic.");
    }
  }

  Estimator choice(Id draw_node) const {
    const ir::DrawInfo& draw = draws_[g_[draw_node].draw()];
    if (draw.requested != Estimator::automatic) return draw.requested;
    const bool jumps = role_[draw_node].jump != none || inner_jump_.contains(g_[draw_node].draw());
    return draw.discrete || jumps ? Estimator::score : Estimator::pathwise;
  }

  bool visit(Id id) {
    const Node& node = g_[id];
    if (node.op == Op::cost) return role_[node[0]].merge(term);
    if (node.op == Op::density) return visit_density(id);
    if (!role_[id].used) return false;
    bool changed = false;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const Id x = node[k];
      changed = role_[is_past_first_step(node, k) ? g_[x][1] : x].merge(operand_role(id, k)) || changed;
    }
    return changed;
  }

  /// Whether operand `k` is a loop's state that a step has certainly replaced, so that it is not the first value.
  bool is_past_first_step(const Node& node, std::size_t k) const {
    if (g_[node[k]].op != Op::carried) return false;
    const Id running = g_.loops[g_[node[k]].region].running;
    if (running != none && !g_.is_constant(g_[running][0], 1)) return false;
    return node.op == Op::result || (node.op == Op::select && k == 2 && node[0] == running);
  }

  bool visit_density(Id id) {
    const auto density = g_[id].as<ir::Density>();
    if (!role_[density.draw].used || choice(density.draw) == Estimator::pathwise) return false;
    const Role bound{.used = true, .differentiated = true, .jump = id};
    bool changed = role_[density.log_density].merge(term);
    for (const Id x : {density.low, density.high}) changed = role_[x].merge(bound) || changed;
    return changed;
  }

  Role operand_role(Id id, std::size_t k) const {
    const Node& node = g_[id];
    Role role = role_[id];
    if (!role.differentiated || !is_data_edge(node, k)) return only_used;
    bool jumps = false;
    switch (node.op) {
      case Op::stop_gradient: return only_used;
      case Op::checked:
        role.absorbed &= !g_.symbols->checks[node.check()].rules_out_infinity;
        return k == 0 ? role : Role{};
      case Op::attach:
        if (k == 2) return Role{};
        break;
      case Op::draw:
        if (choice(id) != Estimator::pathwise) return only_used;
        if (role.jump != none && role.forced == none) role.forced = node.draw();
        break;
      case Op::select:
        if (k != 0) break;
        jumps = node.seam() == ir::Seam::jump || (node.seam() == ir::Seam::support && role.absorbed);
        if (!jumps && role.jump == none) return only_used;
        break;
      case Op::floor:
      case Op::to_int: jumps = node.seam() == ir::Seam::jump; break;
      case Op::search:
      case Op::read: jumps = true; break;  // nothing is known of a cost from outside
      default: break;
    }
    if (jumps && role.jump == none) role.jump = id;
    if (role.jump != none && plan_.unsolved.contains(id)) role.unsolved = id;
    if (role.jump != none && can_have_term(id)) role = {.used = true, .differentiated = true, .covered = role.jump};
    role.absorbed |= !keeps_infinity(node, k);
    return role;
  }

  bool can_have_term(Id id) const {
    const Op op = g_[id].op;
    return plan_.adds_terms && !plan_.unsolved.contains(id) &&
           (op == Op::less || op == Op::less_equal || op == Op::floor || op == Op::to_int || op == Op::search);
  }

  void list_jumps(const Flags& parametric) {
    plan_.with_terms.clear();
    plan_.scored.clear();
    for (Id id = 0; id < g_.size(); ++id) {
      const Node& node = g_[id];
      plan_.scores_for_a_jump |= node.op == Op::draw && role_[id].jump != none &&
                                 draws_[node.draw()].requested == Estimator::automatic && !draws_[node.draw()].discrete;
      const bool is_unsolved = plan_.unsolved.contains(id);
      if (!is_unsolved && !can_have_term(id)) continue;
      const Role role = operand_role(id, 0);
      if (is_unsolved && role.jump != none) plan_.scored[id] = describe_jump(role.jump);
      const bool jumps = role_[id].jump != none || node.op == Op::search ||
                         (node.type != ir::Type::boolean && node.seam() == ir::Seam::jump);
      if (!is_unsolved && jumps && role.differentiated &&
          std::ranges::any_of(node.operands, [&](Id x) { return parametric[x]; }))
        plan_.with_terms[id] = describe_jump(role.covered);
    }
  }

  std::string describe_jump(Id id) const {
    const Node& node = g_[id];
    if (node.op == Op::density) return "the edge of the support of " + name(draws_[node.draw()]);
    if (node.op == Op::read) return "a cost computed outside, with no gradient, at " + node.place.text();
    std::string_view what = node.op == Op::search ? "search_sorted" : ir::info(node.op).name;
    if (node.op == Op::select && node.seam() == ir::Seam::support) what = "the edge of a log_prob's support";
    if (node.op == Op::select && node.region != ir::top && node[0] == g_.loops[node.region].running)
      what = "the end of fold_until";
    return fmt::format("a jump ({}) at {}", what, node.place.text());
  }

  [[noreturn]] void refuse(const ir::InputInfo& param, const Role& role) const {
    const Node& jump = g_[role.jump];
    const std::string start =
        fmt::format("{}: parameter {} (declared at {})", jump.place.text(), param.name, param.place.text());
    const std::string as_data = fmt::format("make {} Data if you do not need its gradient", param.name);
    const std::string no_term = role.unsolved == none ? ""
                                                      : fmt::format(" It can have no boundary term, since {}.",
                                                                    plan_.unsolved.at(role.unsolved));
    if (role.forced != none) {
      throw MovedJump(
          fmt::format("{} reaches {} through {}, which was told to be pathwise; the pathwise estimator misses "
                      "jumps, so it would be biased.{} Use Estimator::automatic for that draw, or {}.",
                      start, describe_jump(role.jump), name(draws_[role.forced]), no_term, as_data));
    }
    if (jump.op == Op::read) {
      throw Error(fmt::format(
          "{} reaches {} with no scored draw in between; from costs alone only the arguments of a distribution "
          "can be differentiated. Move {} into them, set has_draw_gradients, or {}.",
          start, describe_jump(role.jump), param.name, as_data));
    }
    if (jump.op == Op::density) {
      const bool was_asked = draws_[jump.draw()].requested == Estimator::score;
      throw MovedJump(fmt::format(
          "{} moves {}, which {}; the score estimator needs a fixed support, so it would be biased. "
          "{}, or {}.",
          start, describe_jump(role.jump), was_asked ? "was told to be scored" : "must be scored",
          was_asked                           ? "Use Estimator::automatic for that draw"
          : inner_jump_.contains(jump.draw()) ? "Give its draw() a custom_derivative"
                                              : "Replace the jump after the draw with smooth_step (which is biased)",
          as_data));
    }
    throw MovedJump(fmt::format(
        "{} reaches {} with no scored draw in between, so the gradient would be biased.{} Compare by < or > an "
        "expression that is monotone in one continuous draw, move {} into the arguments of a distribution, use "
        "select_continuous if the arms meet, use smooth_step (which is biased), or {}.",
        start, describe_jump(role.jump), no_term, param.name, as_data));
  }

  DrawReport report(const Node& density, bool is_parametric) const {
    const ir::DrawInfo& draw = draws_[density.draw()];
    const Role& role = role_[density.as<ir::Density>().draw];
    DrawReport report{draw.distribution, draw.place.text(), draw.chosen, ""};
    if (draw.scoring != Scoring::plain) {
      report.reason = draw.scoring == Scoring::disarm ? "by DisARM, as requested" : "measure-valued, as requested";
    } else if (draw.has_own_term) {
      report.reason = "it is discrete, and its baseline comes from the rest of its group";
    } else if (draw.requested != Estimator::automatic) {
      report.reason = "as requested";
    } else if (!role.used || (!is_parametric && draw.chosen == Estimator::score)) {
      report.estimator = draw.discrete ? Estimator::score : Estimator::pathwise;
      report.reason = role.used ? "no parameter moves it, so it adds no term" : "the objective does not use it";
    } else if (draw.discrete) {
      report.reason = "it is discrete";
    } else if (inner_jump_.contains(density.draw())) {
      report.reason = "its sampler makes a random choice";
    } else if (role.jump != none) {
      report.reason = "it reaches " + describe_jump(role.jump);
    } else {
      report.reason = role.covered == none
                          ? "it reaches no jump"
                          : fmt::format("it reaches {}, which needs no score", describe_jump(role.covered));
    }
    return report;
  }

  const Graph& g_;
  std::vector<ir::DrawInfo>& draws_;
  JumpPlan& plan_;
  std::vector<Role> role_;
  std::set<int> inner_jump_;
};

}  // namespace

Graph choose_estimators(const Graph& trace, Estimator for_continuous, std::vector<DrawReport>& reports,
                        JumpPlan& jumps) {
  const auto symbols = std::make_shared<ir::Symbols>(*trace.symbols);
  for (ir::DrawInfo& draw : symbols->draws) {
    if (draw.requested == Estimator::automatic && !draw.discrete) draw.requested = for_continuous;
  }
  Graph chosen = trace;
  chosen.symbols = symbols;
  reports = Chooser(chosen, symbols->draws, jumps).run();
  return chosen;
}

}  // namespace montegrad::passes
