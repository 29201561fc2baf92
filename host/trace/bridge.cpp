// The steps of a path in the Haar basis: one normal for their sum, then one for how each interval's sum is split
// between its halves. The basis is orthonormal, so the steps are independent standard normals.
#include <fmt/core.h>

#include <cmath>
#include <vector>

#include "host/ir/limits.hpp"
#include "host/trace/tracer.hpp"
#include "montegrad/loops.hpp"

namespace montegrad {

Vector bridged_normals(int steps) {
  trace::Tracer& t = trace::Tracer::current();
  if (steps > ir::limits::bridged_steps) {
    t.fail(fmt::format("bridged_normals was asked for {} steps; the limit is {}. Draw the steps inside fold.", steps,
                       ir::limits::bridged_steps));
  }
  const Vector noise = standard_normal(steps);
  struct Level {
    ir::Id source, weight;  // tables: for each step, which normal it takes at this level, and how much of it
  };
  std::vector<Level> levels;
  int used = 1;
  for (std::vector<std::pair<int, int>> intervals{{0, steps}}; used < steps;) {
    std::vector<double> source(steps);
    std::vector<double> weight(steps);
    for (const auto& [begin, end] : std::exchange(intervals, {})) {
      if (end - begin < 2) continue;
      const int middle = (begin + end) / 2;
      const double left = middle - begin;
      const double right = end - middle;
      for (int i = begin; i < end; ++i) {
        source[i] = used;
        weight[i] = (i < middle ? std::sqrt(right / left) : -std::sqrt(left / right)) / std::sqrt(left + right);
      }
      ++used;
      intervals.insert(intervals.end(), {{begin, middle}, {middle, end}});
    }
    levels.push_back({t.b.table(source, ir::Type::integer), t.b.table(weight)});
  }

  const Place place = t.b.place;
  const Real shared = noise[Index(0, place)] * (1 / std::sqrt(steps));
  const auto step = [&](Int i) {
    const auto element = [&](ir::Id array, ir::Id index) { return t.b.load(array, index, 1, 1); };
    Real sum = shared;
    for (const Level& level : levels) {
      sum += t.wrap<Real>(
          t.b.mul(element(level.weight, t.node(i)), element(t.node(noise), element(level.source, t.node(i)))));
    }
    return sum;
  };
  return t.wrap<Vector>(t.b.make(ir::Op::as_normals, {t.node(tabulate(steps, step, place))}));
}

}  // namespace montegrad
