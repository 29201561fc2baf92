// Any direction is unbiased, provided that it moves each comparison. This one follows from the model's structure, so
// it suits every value of the parameters: a normal weighs as much as the number of jumps that it feeds, and has the
// sign that makes its term rise.
#include "host/passes/jumps/line.hpp"

#include <algorithm>
#include <cmath>

#include "host/ir/work.hpp"

namespace montegrad::passes::jumps {
namespace {

/// The jumps that a value feeds, as a range of their numbers.
struct Fed {
  int first = 0, last = -1;
  double repeats = 1;

  bool is_empty() const { return last < first; }
  bool merge(const Fed& other) {
    const Fed before = *this;
    *this = is_empty()
                ? other
                : Fed{std::min(first, other.first), std::max(last, other.last), std::max(repeats, other.repeats)};
    return *this != before;
  }
  bool operator==(const Fed&) const = default;
};

class Director {
 public:
  Director(Sketch& s, const std::vector<Id>& jumps) : s_(s), g_(s.graph()), fed_(g_.size()), user_(g_.size(), none) {
    for (int k = 0; k < std::ssize(jumps); ++k) fed_[jumps[k]] = {k, k, ir::repeats_of(g_, s.region(jumps[k]))};
    ir::backward_to_fixpoint(g_, [&](Id id) {
      bool changed = false;
      for (std::size_t k = 0; !fed_[id].is_empty() && k < g_[id].operands.size(); ++k) {
        const Id x = g_[id][k];
        if (!carries_value(g_[id], k) || !s.has_spread(x)) continue;
        changed |= fed_[x].merge(fed_[id]);
        user_[x] = user_[x] == none || user_[x] == id ? id : several;
      }
      return changed;
    });
  }

  bool feeds_a_jump(Id id) const { return !fed_[id].is_empty(); }

  /// One normal that feeds very many jumps must not leave the rest of them out.
  double weight(Id source, double normals) const {
    const Fed& fed = fed_[source];
    const double jumps = (fed.last - fed.first + 1) * std::max(fed.repeats / count(source), 1.0);
    return std::min(jumps, 3 * std::sqrt(normals) * typical_jumps);
  }
  double count(Id source) const { return ir::repeats_of(g_, s_.region(source)) * g_[source].length; }

  /// Follows a source for as long as it has one use and meets no other. Notes in `settled` the sign that it then has.
  Id orientation(Id source, const Flags& on_line, std::map<Id, Sign>& settled) {
    Id sign = s_.constant(1), end = source;
    bool is_subtracted = false;
    for (Id user = user_[end]; user >= 0; user = user_[end = user]) {
      const Node node = g_[user];
      if (node.region != s_.region(source) || (node.length != g_[source].length && node.op != Op::dot)) break;
      if (s_.unmarked(user) == end) continue;
      if (node.op == Op::neg) {
        sign = s_.neg(sign);
        continue;
      }
      if (node.operands.size() != 2) break;
      const Id other = node[node[0] == end ? 1 : 0];
      is_subtracted = node.op == Op::sub && node[1] == end;
      if (is_subtracted) sign = s_.neg(sign);
      if (on_line[other]) break;
      is_subtracted = false;
      if (node.op == Op::add || node.op == Op::sub) continue;
      if (node.op != Op::mul && node.op != Op::dot && (node.op != Op::div || node[0] != end)) break;
      const Sign known = s_.sign(other);
      sign = known.is_mixed() ? s_.select(s_.less(other, s_.constant(0)), s_.neg(sign), sign)
             : known.negative ? s_.neg(sign)
                              : sign;
      if (node.op != Op::dot) continue;
      end = user;
      break;
    }
    settled[end] = Sign::of(is_subtracted ? -1 : 1);
    return sign;
  }

  double typical_jumps = 1;

 private:
  static constexpr Id several = -2;

  bool carries_value(const Node& node, std::size_t k) const {
    if (node.op == Op::as_normals) return false;
    if (node.op == Op::select && node.seam() == ir::Seam::rounding) return k == 2;
    return is_data_edge(node, k) && (k == 0 || !ir::is_mark(node.op));
  }

  Sketch& s_;
  const Graph g_;
  std::vector<Fed> fed_;
  std::vector<Id> user_;
};

}  // namespace

Line::Line(Sketch& s, const std::vector<Id>& jumps, const Flags& excluded) {
  const Id size = s.graph().size();
  Director director(s, jumps);
  for (Id id = 0; id < size; ++id) {
    if (!director.feeds_a_jump(id) || (s[id].op != Op::noise && s[id].op != Op::as_normals)) continue;
    // A loop that ends early may never draw the rest of its normals.
    const auto ends_early = [&](LoopId loop) { return s.loop(loop).running != none; };
    if (excluded[id] || s.is_replayed(id) || (s[id].op == Op::noise && !s.symbols().sites[s[id].site()].normal) ||
        std::ranges::any_of(s.loops_between(ir::top, s.region(id)), ends_early)) {
      has_other_noise = true;
      continue;
    }
    sources.push_back(id);
    normals += director.count(id);
    steps += director.count(id) / s[id].length;
  }
  if (normals < 2) return;

  std::vector<double> weights;
  weights.reserve(sources.size());
  for (const Id source : sources) weights.push_back(director.weight(source, HUGE_VAL));
  std::ranges::nth_element(weights, weights.begin() + (std::ssize(weights) - 1) / 2);
  director.typical_jumps = weights[(weights.size() - 1) / 2];
  double squares = 0;
  for (const Id source : sources) squares += std::pow(director.weight(source, normals), 2) * director.count(source);

  const Flags on_line =
      ir::find_downstream(s.graph(), [&](Id id) { return std::ranges::binary_search(sources, id); }, is_data_edge);
  std::map<Id, Id> direction;
  std::map<Id, Sign> settled;
  position = s.constant(0);
  for (const Id source : sources) {
    s.place = s[source].place;
    const Id size_of_part = s.constant(director.weight(source, normals) / std::sqrt(squares));
    direction[source] = s.mul(director.orientation(source, on_line, settled), size_of_part);
    position = s.add(position, s.total(s.sum(s.mul(direction[source], source)), s.region(source), ir::top));
  }
  responses = std::make_unique<Responses>(s, std::move(direction), std::move(settled));
}

}  // namespace montegrad::passes::jumps
