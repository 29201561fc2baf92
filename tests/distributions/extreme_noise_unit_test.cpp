// Draws at the ends of the generator's range, which no run is long enough to reach.
#include "host/engine/engine.hpp"
#include "host/ir/rewriter.hpp"
#include "tests/support/laws.hpp"

namespace {

using support::Law;

/// Gives every draw the noise that the generator makes from one repeated word.
class StuckGenerator : public mg::ir::Rewriter {
 public:
  StuckGenerator(const mg::ir::Graph& graph, double uniform, double normal)
      : Rewriter(graph), uniform_(uniform), normal_(normal) {}

 private:
  mg::ir::Id rewrite(mg::ir::Id id) override {
    if (in[id].op != mg::ir::Op::noise) return copy(id);
    return out.add(out.mul(copy(id), out.constant(0)),
                   out.constant(in.symbols->sites[in[id].site()].normal ? normal_ : uniform_));
  }
  double uniform_, normal_;
};

template <class T, class Word>
void expect_finite_and_supported(const Law& law, Word word, Precision precision) {
  T sine = 0, cosine = 0;
  mg::kernels::box_muller(word, word, sine, cosine);
  mg::Data arguments("arguments", law.cases[0]);
  const auto model = [&] {
    const auto [x, log_prob] = law.draw(support::per_sample(Vector(arguments)));
    // Both are finite, or the run throws.
    mg::add_cost(0 * x + 0 * log_prob + (law.log_prob ? 0 * law.log_prob(arguments, x) : 0));
  };
  for (const double normal : {sine, cosine}) {
    const mg::CompileOptions options{.device = mg::Device::cpu, .precision = precision};
    mg::detail::TracedModel traced(model, options);
    traced.model.graph = StuckGenerator(traced.model.graph, mg::kernels::open_unit(word), normal).run();
    mg::detail::Engine engine(std::move(traced), options);
    for (const Law::Numbers& numbers : law.cases) {
      arguments.set(numbers);
      EXPECT_NO_THROW(engine.estimate({.samples = 8}))
          << law.name << testing::PrintToString(numbers) << " with words of " << word;
    }
  }
}

TEST(Sampler, StaysFiniteAndInItsSupportAtTheEndsOfTheUniform) {
  for (const Law& law : support::laws()) {
    for (const mg::kernels::u64 word : {0ULL, ~0ULL}) {
      expect_finite_and_supported<float>(law, static_cast<mg::kernels::u32>(word), Precision::float32);
      expect_finite_and_supported<double>(law, word, Precision::float64);
    }
  }
}

}  // namespace
