// Peeling divides by a factor, and takes the root to be infinite where that is 0. It is not if the other side is 0
// there too. The answer then turns with the factor's sign, which is a jump of its own:
//
//   a * x > a * t   ->   (a > 0 && x > t) || (a < 0 && x < t).
#include <algorithm>

#include "host/passes/jumps/thresholds.hpp"

namespace montegrad::passes::jumps {
namespace {

struct Factor {
  Id node;
  bool divides;

  bool operator==(const Factor&) const = default;
};

void collect_factors(Sketch& s, Factor whole, std::vector<Factor>& found, int depth = 8) {
  while (s.unmarked(whole.node) != whole.node) whole.node = s.unmarked(whole.node);
  const Node node = s[whole.node];
  if (depth == 0 || (node.op != Op::mul && node.op != Op::div && node.op != Op::neg)) return found.push_back(whole);
  collect_factors(s, {node[0], whole.divides}, found, depth - 1);
  collect_factors(s, {node.op == Op::neg ? s.constant(-1) : node[1], whole.divides != (node.op == Op::div)}, found,
                  depth - 1);
}

std::vector<Factor> factors_of(Sketch& s, Id x) {
  std::vector<Factor> found;
  collect_factors(s, {x, false}, found);
  return found;
}

Id product_without(Sketch& s, std::vector<Factor> factors, Factor left_out) {
  factors.erase(std::ranges::find(factors, left_out));
  Id product = s.constant(1);
  for (const auto [node, divides] : factors) product = s.make(divides ? Op::div : Op::mul, {product, node});
  return product;
}

/// Whether a parameter moves the samples in which it passes through 0. A product of steps keeps the sign of its start.
bool changes_sign(Sketch& s, Id x, int depth = 4) {
  if (!s.is_parametric(x) || !s.has_spread(x) || !s.sign(x).is_mixed()) return false;
  const Node node = s[x];
  if (node.op == Op::result) return changes_sign(s, node[0], depth);
  if (node.op != Op::carried) return true;
  const auto changes = [&](const Factor& f) { return f.node != x && depth > 0 && changes_sign(s, f.node, depth - 1); };
  return std::ranges::any_of(factors_of(s, node[0]), changes) || std::ranges::any_of(factors_of(s, node[1]), changes);
}

}  // namespace

Id Solver::by_shared_factor(Question q) {
  const Id zero = s_.constant(0);
  const std::vector<Factor> left = factors_of(s_, q.x), right = factors_of(s_, q.level);
  const std::vector<Factor>&own = q.x == zero ? right : left, &other = q.x == zero ? left : right;
  const bool is_against_zero = q.x == zero || q.level == zero;
  const auto is_noisy = [&](const Factor& f) { return s_.has_spread(f.node); };
  if (is_against_zero && std::ranges::count_if(own, is_noisy) < 2) return none;
  const auto shared = std::ranges::find_if(own, [&](const Factor& f) {
    return (is_against_zero || std::ranges::count(other, f) > 0) && changes_sign(s_, f.node);
  });
  if (shared == own.end()) return none;

  const Id x = q.x == zero ? zero : product_without(s_, left, *shared);
  const Id level = q.level == zero ? zero : product_without(s_, right, *shared);
  const Id is_positive = ask({shared->node, zero});
  const Id if_positive = ask(q.of(x, level));
  return s_.select(is_positive, if_positive, ask(q.of(level, x)));
}

Id Solver::unless_level_is_zero(Id answer, Id factor, Id level) {
  const auto changes = [&](const Factor& f) { return changes_sign(s_, f.node); };
  if (s_.has_spread(level) || s_[level].op == Op::constant || std::ranges::none_of(factors_of(s_, factor), changes))
    return answer;
  return require(answer, s_.invert(s_.make(Op::equal, {level, s_.constant(0)})), level, Check::zero_level);
}

}  // namespace montegrad::passes::jumps
