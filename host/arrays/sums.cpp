#include "host/arrays/sums.hpp"

#include <algorithm>

#include "host/ir/limits.hpp"
#include "host/ir/work.hpp"

namespace montegrad::arrays {
namespace {

using ir::Id;
using ir::Node;
using ir::none;
using ir::Op;

/// Which operand of `user` is the sum that it adds to, if that is `x`.
int summand_of(const ir::Schedule& s, Id user, Id x) {
  const Node& n = s[user];
  if (n.region != s[x].region || n.length != s[x].length) return none;
  switch (n.op) {
    case Op::add:
    case Op::int_add:
    case Op::int_max: return n[0] == x ? 0 : 1;
    case Op::sub:
    case Op::scatter_add: return n[0] == x ? 0 : none;
    case Op::fma:
    case Op::fnma:
    case Op::guarded_fma: return n[2] == x ? 2 : none;
    default: return none;
  }
}

class ChainFinder {
 public:
  explicit ChainFinder(const ir::Schedule& s) : sole_user(s.graph.size(), none), s_(s), result_(s.graph.size(), none) {
    for (Id id = 0; id < s.graph.size(); ++id) {
      if (!s.live[id]) continue;
      if (s[id].op == Op::result) {
        result_[s[id][0]] = id;
        continue;
      }
      for (const Id x : s[id].operands) sole_user[x] = sole_user[x] == none ? id : several;
    }
  }

  /// Follows a carried value round its loop, and says whether it got back by additions alone.
  bool follow(Id carried, std::vector<std::pair<Id, int>>& links) const {
    links.emplace_back(carried, 0);
    for (Id at = carried;;) {
      const Id user = sole_user[at];
      if (user < 0 || user == carried) return user == carried;
      if (s_[user].op == Op::carried) {
        if (s_[user][0] != at || s_.graph.loops[s_[user].region].parent != s_[at].region || result_[user] == none ||
            !follow(user, links))
          return false;
        links.emplace_back(at = result_[user], 0);
      } else {
        links.emplace_back(user, summand_of(s_, user, at));
        if (links.back().second == none) return false;
        at = user;
      }
    }
  }

  static constexpr Id several = -2;
  std::vector<Id> sole_user;

 private:
  const ir::Schedule& s_;
  std::vector<Id> result_;
};

/// Of each nest, the outermost loop that is about as long as any inside it.
ir::Flags choose_maps(const ir::Schedule& s, const std::vector<int>& link) {
  constexpr int fewest_steps = 8;
  const std::vector<ir::Loop>& loops = s.graph.loops;
  ir::Flags is_map(loops.size());
  std::vector<int> longest_inside(loops.size());
  for (ir::LoopId id = static_cast<int>(loops.size()) - 1; id > ir::top; --id) {
    const ir::Loop& loop = loops[id];
    const bool may_be = s.live[loop.node] && loop.running == none && loop.trips == none &&
                        std::ranges::all_of(loop.carried, [&](Id c) { return link[c] != none; }) &&
                        std::ranges::none_of(loop.body, [&](Id x) { return s.recorded[x]; });
    is_map[id] = may_be && loop.count >= std::max(fewest_steps, std::min(longest_inside[id] / 4, 256));
    longest_inside[loop.parent] = std::max({longest_inside[loop.parent], longest_inside[id], may_be ? loop.count : 0});
  }
  for (ir::LoopId id = 1; id < std::ssize(loops); ++id) {
    for (ir::LoopId outer = loops[id].parent; outer != ir::top; outer = loops[outer].parent)
      is_map[id] = is_map[id] && !is_map[outer];
  }
  return is_map;
}

}  // namespace

Sums::Sums(const ir::Schedule& s)
    : link(s.graph.size(), none),
      fold(s.graph.size(), Op::constant),
      is_absorbed(s.graph.size()),
      uses(ir::count_uses(s.graph, s.live)) {
  const ChainFinder finder(s);
  for (const ir::Loop& loop : s.graph.loops) {
    for (const Id c : loop.carried) {
      std::vector<std::pair<Id, int>> links;
      if (link[c] != none || !finder.follow(c, links)) continue;
      const auto count = [&](auto is) {
        return std::ranges::count_if(links, [&](auto l) { return is(s[l.first].op); });
      };
      const auto changes = count([](Op op) { return op != Op::carried && op != Op::result; });
      const auto maxima = count([](Op op) { return op == Op::int_max; });
      if (maxima != 0 && maxima != changes) continue;
      fold[c] = changes == 0 ? Op::constant : maxima == 0 ? Op::add : Op::max;
      for (const auto& [id, operand] : links) link[id] = operand;
    }
  }
  for (Id id = 0; id < s.graph.size(); ++id) {
    const Id user = finder.sole_user[id];
    const bool is_product = s[id].op == Op::mul || s[id].op == Op::guarded_mul || s[id].op == Op::outer;
    is_absorbed[id] = is_product && user >= 0 && link[user] != none && s[user].region == s[id].region &&
                      s[user].length == s[id].length && (s[user].op == Op::add || s[user].op == Op::sub);
  }
  is_map = choose_maps(s, link);
}

Demand demand_of(const ir::Schedule& s, const Sums& sums, ir::Stage stage) {
  Demand demand;
  for (Id id = 0; id < s.graph.size(); ++id) {
    const Node& node = s[id];
    if (!s.live[id] || s.stage[id] != stage || node.op == Op::constant || node.op == Op::input) continue;
    double in_turn = 1, runs = 1;
    bool is_in_map = false;
    for (ir::LoopId region = node.region; region != ir::top; region = s.graph.loops[region].parent) {
      const ir::Loop& loop = s.graph.loops[region];
      const bool is_begun_here = node.op == Op::carried && region == node.region;
      const int steps = is_begun_here                                ? 1
                        : loop.running == none && loop.trips == none ? loop.count
                                                                     : std::min(loop.count, 3);
      is_in_map |= sums.is_map[region] != 0;
      in_turn *= sums.is_map[region] ? 1 : steps;
      runs *= steps;
    }
    const double parts = node.op == Op::concat ? static_cast<double>(node.operands.size()) : 1;
    demand.instructions += in_turn * parts;
    demand.node_runs += runs * parts;
    if (node.op == Op::carried) {
      demand.copied += runs * node.length;
    } else {
      const double work = runs * ir::work_of(s.graph, id);
      demand.work += work;
      demand.rereading += node.op == Op::matvec || node.region != ir::top ? work : 0;
      demand.outers += node.op == Op::accumulate_outer ? work : 0;
    }
    const bool is_view = node.op == Op::load && !s.per_lane[node[1]];
    const bool is_stored = !is_view && !ir::is_effect(node.op) && !sums.is_absorbed[id] && node.op != Op::result &&
                           (node.op != Op::scatter_add || !s.dies_at(node[0], id));
    const auto tape = static_cast<double>(s.tape_length(id));
    (is_in_map ? demand.elements_in_maps : demand.elements) += (is_stored ? node.length : 0) + tape;
    demand.tape += tape;
    constexpr int many_steps = 8;
    demand.has_recurrence |= !is_in_map && node.op == Op::carried && s.graph.loops[node.region].count >= many_steps;
    demand.uses_groups |= node.op == Op::group_sum;
    demand.uses_pairs |= node.op == Op::partner;
  }
  demand.bytes = (demand.elements + demand.elements_in_maps) * (s.symbols().precision == Precision::float32 ? 4 : 8);
  demand.fits_as_arrays = demand.bytes * demand.fewest_samples(kernels::max_group) <= ir::limits::array_bytes;
  return demand;
}

}  // namespace montegrad::arrays
