#include <fstream>
#include <sstream>

#include "tests/support/graphs.hpp"

namespace {

std::string page(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(SOURCE_DIR "/docs/" + name).rdbuf();
  return text.str();
}

struct Shifted {
  static constexpr const char* name = "Shifted";
  static mg::Support support() { return {}; }
  Real draw() const { return mean + mg::standard_normal(); }
  Real log_prob(Real z) const { return -0.5 * square(z - mean); }
  Real mean;
};

TEST(Pipeline, MakesTheGraphsThatTheDocsShow) {
  const mg::Param mu("mu", 0.0), s("s", 0.0);
  const mg::ir::Graph trace = support::trace_of([&] {
    const Real scale = exp(s);
    const Real z = mg::sample(Shifted{mu});
    const Real noise = mg::standard_normal();
    const Real smooth = square(mg::require(scale, scale < 9, scale, {}) * noise);
    return select(z > 0, 3, 0) + smooth;
  });
  auto steps =
      support::run_passes(trace, {{.kind = mg::passes::BaselineSpec::Kind::none}, {{}, true, true, true, true}});
  steps.emplace(steps.begin(), "trace", trace);
  const std::string text = page("architecture.md");
  std::string before;
  for (const auto& [pass, graph] : steps) {
    EXPECT_NE(text.find("`" + pass + "`"), std::string::npos) << pass << " is not on the page.";
    const std::string printed = mg::ir::print(graph);
    if (printed != before) {
      EXPECT_NE(text.find(("```" + pass + "\n").append(printed) + "```"), std::string::npos) << pass << " gives\n"
                                                                                             << printed;
    }
    before = printed;
  }
}

TEST(Pipeline, ChangesNothingThatItIsGiven) {
  const mg::Param p("p", 0.5);
  const mg::ir::Graph trace = support::trace_of([&] {
    const Real z = mg::sample(mg::Gamma(p, 1));
    return log(z + z * z) * mg::sample(mg::Bernoulli::from_logit(p));
  });
  const auto describe = [](const mg::ir::Graph& graph) {
    const mg::ir::Symbols& s = *graph.symbols;
    return std::tuple(mg::ir::print(graph), s.inputs.size(), s.tables.size(), s.checks.size(), s.tallies.size(),
                      s.slots.size(), s.draws.at(0).chosen);
  };
  const auto original = describe(trace);
  const support::PassSettings settings{{mg::passes::BaselineSpec::Kind::moving_average, 0, mg::Sampling::sobol}};
  const auto first = support::run_passes(trace, settings);
  EXPECT_EQ(describe(trace), original);
  EXPECT_NE(describe(first.back().second), original);
  EXPECT_TRUE(first.front().second.symbols->slots.empty());
  EXPECT_EQ(describe(support::run_passes(trace, settings).back().second), describe(first.back().second));
}

}  // namespace
