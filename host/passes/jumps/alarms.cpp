#include "host/passes/jumps/alarms.hpp"

#include <algorithm>

#include "host/ir/work.hpp"

namespace montegrad::passes::jumps {

void watch_for_a_narrow_pivot(Sketch& s, Id root, LoopId scope, Place place) {
  // The steps after a sample has left a loop would count, and how many of those run is up to its neighbours.
  const auto ends_early = [&](LoopId loop) { return s.loop(loop).running != none; };
  if (std::ranges::any_of(s.loops_between(ir::top, scope), ends_early)) return;

  constexpr double far = 300, least_share = 0.005;
  const std::string warning =
      place.text() +
      ": in many samples the draw that this jump's boundary term is taken along moves it far less than other noise "
      "does, so the gradient may miss their part. Make the draw with the largest effect the last, and give the "
      "compared value a draw that nothing else uses.";
  auto& tallies = s.edit_symbols().tallies;
  const int below = ir::append(tallies, {});
  const int above = ir::append(tallies, {.warning = warning, .only_if_common_with = below, .least_share = least_share});
  const Id zero = s.constant(0), size = s.call(Op::abs, root);
  const Id is_far = s.both(s.less(s.constant(far), size), s.less(size, s.infinity()));
  const Id share = s.select(is_far, s.constant(1 / ir::repeats_of(s.graph(), scope)), zero);
  const Id if_above = s.select(s.less(root, zero), zero, share);
  s.inside(scope, [&] {
    s.make(Op::tally, {s.sub(share, if_above)}, with::tally(below));
    return s.make(Op::tally, {if_above}, with::tally(above));
  });
}

void warn_of_tangent(Sketch& s, Place place) {
  const std::string warning =
      place.text() +
      ": this compares a square with a level that noise can take to 0. The two roots meet there, so the boundary term "
      "has infinite variance, and the gradient's errors may be too small. Draw the sum of squares itself, from a "
      "Gamma.";
  const int tally = s.edit_symbols().tally_for(warning);
  s.inside(ir::top, [&] { return s.make(Op::tally, {s.constant(1)}, with::tally(tally)); });
}

void require_once(Sketch& s, Id mark) {
  const Node node = s[mark];
  const auto [value, condition, shown] = node.as<ir::Checked>();
  s.place = node.place;
  const Id zero = s.make(Op::checked, {s.constant(0), condition, shown}, node.attribute);
  s.inside(ir::top, [&] { return s.make(Op::cost, {zero}, with::objective(0)); });
}

}  // namespace montegrad::passes::jumps
