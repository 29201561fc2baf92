// Replaces noise with the coordinates of a Sobol point: u for a uniform, and normal_quantile(u) for a normal. A batch
// of n such points fills the cube so evenly that a smooth integrand's error falls nearly as 1 / n, where independent
// points give 1 / sqrt(n). Each batch is scrambled afresh, so batches are still unbiased and independent.
//
// A site in a loop takes a dimension for each step. Sites get theirs in order, since early dimensions are the best,
// until none is left. A rejection sampler gets none: how much noise it will need is not known.
#include "kernels/sobol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/random/sobol.hpp>

#include "host/ir/limits.hpp"
#include "host/ir/rewriter.hpp"
#include "host/passes/analysis/activity.hpp"
#include "host/passes/sampling/sampling.hpp"

namespace montegrad::passes {
namespace {

/// Joe and Kuo's direction numbers, from Boost. Its generator walks the sequence in Gray-code order, in which
/// point 2^(k+1) - 1 is direction number k itself.
std::vector<double> direction_numbers(int dimensions) {
  boost::random::sobol generator(dimensions);
  std::vector<double> table(static_cast<std::size_t>(dimensions) * kernels::sobol_bits);
  for (int bit = 0; bit < kernels::sobol_bits; ++bit) {
    generator.seed((std::uint64_t{2} << bit) - 2);  // it skips point 0
    for (int d = 0; d < dimensions; ++d) {
      table[d * kernels::sobol_bits + bit] = static_cast<int>(kernels::reverse_bits(generator() >> 32));
    }
  }
  return table;
}

class SobolPass : public ir::Rewriter {
 public:
  SobolPass(const Graph& graph, bool two_scrambles, std::vector<std::string>& notes)
      : Rewriter(graph), two_scrambles_(two_scrambles), dimensions_of_(graph.symbols->sites.size()) {
    int used = 0;
    for (Id id = 0; id < in.size(); ++id) {
      if (!live[id] || in[id].op != Op::noise) continue;
      const ir::NoiseSite& site = in.symbols->sites[in[id].site()];
      if (site.is_shared() || site.picks_jump || dimensions_of_[in[id].site()].second > 0) continue;
      const int room = ir::limits::sobol_dimensions - used;
      const double needed = values_per_sample(in[id]);
      // A site in a loop gives its early steps the dimensions that are left.
      const int taken = site.in_rejection ? 0 : static_cast<int>(std::min<double>(needed, room - room % in[id].length));
      dimensions_of_[in[id].site()] = {std::exchange(used, used + taken), taken};
      if (taken < needed) note(in[id], site.in_rejection, notes);
    }
    if (used > 0) directions_ = out.table(direction_numbers(used), ir::Type::integer);
  }

 private:
  double values_per_sample(const Node& noise) const {
    double count = noise.length;
    for (const Id index : noise.operands) count *= in.loops[in[index].region].count;
    return count;
  }

  static void note(const Node& noise, bool in_rejection, std::vector<std::string>& notes) {
    const std::string text = fmt::format(
        "{}: this draw uses Philox noise, not Sobol points, {}", noise.place.text(),
        in_rejection ? "inside its rejection sampler"
                     : fmt::format("past the first {} dimensions of the model", ir::limits::sobol_dimensions));
    if (std::ranges::find(notes, text) == notes.end()) notes.push_back(text);
  }

  Id rewrite(Id id) override {
    const Node& node = in[id];
    if (node.op != Op::noise) return copy(id);
    const auto [first, taken] = dimensions_of_[node.site()];
    if (taken == 0) return copy(id);
    // Steps are counted with saturation, since loops may allow more than an Int holds.
    const Id cap = out.integer(ir::limits::sobol_dimensions);
    Id step = out.integer(0);
    for (const Id index : node.operands) {
      const int count = std::min(in.loops[in[index].region].count, ir::limits::sobol_dimensions);
      step = out.make(Op::int_min, {out.affine(step, count, out.make(Op::int_min, {now[index], cap})), cap});
    }
    const int steps_with_points = taken / node.length;
    const Id last_step = out.integer(steps_with_points - 1);
    const Id dimension = out.affine(out.make(Op::int_min, {step, last_step}), node.length, out.integer(first));
    Id point =
        out.make(Op::sobol, ir::Type::real, node.length, {directions_, dimension}, with::scrambles(two_scrambles_));
    if (in.symbols->sites[node.site()].normal) point = out.make(Op::normal_quantile, {point});
    if (taken == values_per_sample(node)) return point;
    return out.select(out.make(Op::int_less, {step, out.integer(steps_with_points)}), point, copy(id));
  }

  bool two_scrambles_;
  std::vector<std::pair<int, int>> dimensions_of_;  // each site's first, and how many
  Id directions_ = none;
};

}  // namespace

Graph use_sobol_points(const Graph& graph, bool two_scrambles, std::vector<std::string>& notes) {
  return SobolPass(graph, two_scrambles, notes).run();
}

}  // namespace montegrad::passes
