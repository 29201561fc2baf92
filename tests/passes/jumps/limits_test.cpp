// When boundary terms are used, what is said of them, and where they end.
#include <algorithm>

#include "tests/passes/jumps/exact.hpp"

namespace jump_tests {
namespace {

using support::expect_error;
using support::on_cpu;

class JumpLimits : public testing::Test {
 protected:
  static bool says(const mg::Program& program, const std::string& part) {
    return program.explain().find(part) != std::string::npos;
  }
  Real walk() const {
    return one_if(mg::fold(30, level, [](Int, Real x) { return normal(x, 0.2); }) > 0);
  }

  mg::Param<Real> level{"level", 0.3};
  const mg::CompileOptions boundary{.jumps = mg::Jumps::boundary};
};

TEST_F(JumpLimits, AModelThatCanBeScoredIsUnlessAsked) {
  const mg::Program scored = on_cpu([&] { return walk(); }), asked = on_cpu([&] { return walk(); }, boundary);
  EXPECT_EQ(scored.draws()[0].estimator, Estimator::score);
  EXPECT_TRUE(says(scored, "span 30 normals, so they are likely to vary far less"));
  EXPECT_EQ(asked.draws()[0].estimator, Estimator::pathwise);
  EXPECT_TRUE(says(asked, "has a boundary term, along a line through 30 normals"));
  EXPECT_FALSE(says(asked, "Jumps::boundary"));
  EXPECT_EQ(scored.estimate().value().mean, asked.estimate().value().mean);

  const auto wavy = [&] { return one_if(sin(normal(level)) > 0); };
  EXPECT_TRUE(says(on_cpu(wavy), "would not help"));
  EXPECT_TRUE(says(on_cpu(wavy, boundary),
                   "is left to the score function, since it cannot be solved for a draw through this sin"));
  EXPECT_EQ(on_cpu(wavy, boundary).draws()[0].estimator, Estimator::score);
}

TEST_F(JumpLimits, CompareTriesBoth) {
  for (const mg::Jumps jumps : {mg::Jumps::automatic, mg::Jumps::boundary}) {
    const mg::Comparison all =
        mg::compare([&] { return walk(); }, {.device = mg::Device::cpu, .jumps = jumps}, {.samples = 2048});
    EXPECT_EQ(all.trials.size(), 15);
    const mg::Trial least = std::ranges::min(all.trials, {}, &mg::Trial::variance);
    EXPECT_EQ(least.options.jumps, mg::Jumps::boundary);
    EXPECT_TRUE(least.settings.starts_with("pathwise + boundary terms")) << least.settings;
  }
}

TEST_F(JumpLimits, ARefusalHasTheLineTheReasonAndARewrite) {
  const auto refused = [](const support::Model& model, const std::string& reason) {
    expect_error([&] { on_cpu(model); }, {"exact.hpp:", "parameter level", reason, "monotone in one continuous draw"});
  };
  refused([&] { return one_if(sin(normal()) > level); }, "through this sin");
  refused([&] { return one_if(one_if(normal() > 0) > level); }, "no continuous draw reaches it");
  refused([&] { return one_if(level > 0); }, "no continuous draw reaches it");
  refused([&] { return one_if(mg::sample(mg::Dirichlet(Vector{1, 2, 3}))[0] > level); }, "no boundary term");
  refused([&] { return one_if(mg::custom_derivative(normal(), {}) > level); }, "cannot be solved");
  refused(
      [&] {
        const Real shift = one_if(normal() > level);
        return mg::sample(mg::Bernoulli::from_logit(shift), Estimator::enumerate);
      },
      "the odds of the enumerated draw");
  expect_error([&] { on_cpu([&] { return floor(level * mg::sample(mg::Gamma(2, 1))); }); }, {"a rounding needs"});
}

TEST_F(JumpLimits, AnAtomOnTheLevelHasNoDerivative) {
  for (const bool on_a_line : {false, true}) {
    const mg::Program program =
        on_cpu([&] { return one_if(max(on_a_line ? normal() + normal() : normal(), 0) > level); });
    level.set(0);
    expect_error([&] { program.estimate(); }, {"a value with no spread is 0", "no derivative"});
    level.set(-1);
    EXPECT_EQ(program.estimate().grad(level).mean, 0);
  }
}

TEST_F(JumpLimits, APivotWithNoEffectIsAnErrorAndNotAZero) {
  const mg::Program program = on_cpu([&] {
    const auto step = [](Int, Real x) { return sin(x) + max(x, 0) * mg::standard_normal(); };
    return one_if(mg::fold(9, normal(), step) > level);
  });
  expect_error([&] { program.estimate(); }, {"a factor of the noise is 0", "a draw that nothing else uses"});
  // Where the score function covers the model, it is used.
  const auto scorable = [&] {
    return one_if(normal(level, max(normal(), 0.5)) * max(sin(normal()), 0) + sin(normal(level)) > 0);
  };
  EXPECT_NO_THROW(on_cpu(scorable, boundary).estimate());
}

TEST_F(JumpLimits, ATangentIsScoredIfItCanBeAndOtherwiseWarns) {
  const auto ring = [](Real loc, Real radius) { return one_if(square(normal(loc)) + square(normal(loc)) > radius); };
  const mg::Program scored = on_cpu([&] { return ring(level, 1); }, boundary);
  EXPECT_TRUE(says(scored, "would have infinite variance"));
  EXPECT_TRUE(scored.estimate().warnings().empty());
  EXPECT_TRUE(support::has_warning(on_cpu([&] { return ring(0, level); }).estimate(), "infinite variance"));
  EXPECT_TRUE(on_cpu([&] { return one_if(square(normal()) > level); }).estimate().warnings().empty());
}

TEST_F(JumpLimits, ADrawThatHardlyMovesTheJumpWarns) {
  for (const double jitter : {1e-9, 0.1}) {
    const mg::Program program = on_cpu([&] {
      const Real wide = mg::sample(mg::Gamma(1, 1));
      return one_if(wide + jitter * mg::standard_normal() > level);
    });
    EXPECT_EQ(support::has_warning(program.estimate(), "largest effect the last"), jitter < 0.1);
  }
}

TEST_F(JumpLimits, AVolatilityThatIsOftenTinyWarnsUnlessThePriceHasItsOwnDraw) {
  for (const bool has_own_draw : {false, true}) {
    const auto step = [&](Int, auto state) {
      const auto [x, v] = state;
      const Real scale = sqrt(max(v, 1e-8) / 12), z = normal(), w = -0.6 * z + 0.8 * normal();
      return std::tuple{x + scale * (has_own_draw ? w : z), v + (0.04 - v) / 8 + 0.6 * scale * (has_own_draw ? z : w)};
    };
    const auto digital = [&] { return one_if(std::get<0>(mg::fold(12, std::tuple{0.0, 0.04}, step)) > level - 0.4); };
    EXPECT_NE(support::has_warning(on_cpu(digital).estimate({.samples = 1 << 14}), "may miss their part"),
              has_own_draw);
  }
}

TEST_F(JumpLimits, RootsRaiseNoAlarmsOfTheirOwn) {
  const auto losses = [&] {
    Real loss = 0;
    for (int name = 0; name < 3; ++name) loss += select(normal() < 0.3, mg::sample(mg::Beta(2, 3)), 0.0);
    return one_if(loss > level);
  };
  EXPECT_EQ(on_cpu(losses).estimate().warnings(), std::vector<std::string>());
  const auto exercise = [&] { return mg::sum(3, [&](Int i) { return one_if(max(normal(), 0) > level * Real(i)); }); };
  const mg::Statistic slope = on_cpu(exercise).estimate().grad(level);
  EXPECT_NEAR(slope.mean, -bell(0.3) - 2 * bell(0.6), 5 * slope.std_error);
}

TEST_F(JumpLimits, ATermWithNoVarianceReportsItsRounding) {
  for (const mg::Sampling sampling : {mg::Sampling::independent, mg::Sampling::sobol}) {
    const mg::Estimate e = on_cpu([&] { return one_if(normal() > level); }, {.sampling = sampling}).estimate();
    EXPECT_NEAR(e.grad(level).mean, -bell(0.3), 3 * e.grad(level).std_error);
    EXPECT_LT(e.grad(level).std_error, 1e-6);
    EXPECT_FALSE(support::has_warning(e, "Every batch gave")) << e;
  }
}

TEST_F(JumpLimits, IntervalsCover) {
  const auto arrivals = [&] {
    const auto wait = [](Int, Real time) { return mg::add_cost(1), time + mg::sample(mg::Exponential(10)); };
    return 0 * mg::fold_until(100, 0.0, [&](Real time) { return time > level; }, wait);
  };
  EXPECT_NEAR(support::coverage(on_cpu(arrivals), {level}, {4, 10}, 1024), 0.95, 0.02);
}

TEST_F(JumpLimits, LongUnrolledPathsCompile) {
  for (const bool is_normal : {true, false}) {
    const auto path = [&] {
      Real x = 0;
      Bool alive = true;
      for (int i = 0; i < 3000; ++i) {
        x = x + 0.02 * (is_normal ? mg::standard_normal() : mg::standard_uniform() - 0.5);
        alive = alive && x < level;
      }
      return one_if(alive);
    };
    // By reflection, with the shift of the level that makes up for discrete dates.
    const double scale = is_normal ? 0.02 : 0.02 / std::sqrt(12.0), width = scale * std::sqrt(3000.0);
    const mg::Statistic slope = on_cpu(path).estimate({.samples = 4096}).grad(level);
    EXPECT_NEAR(slope.mean, 2 * bell((0.3 + 0.55 * scale) / width) / width, 5 * slope.std_error);
  }
}

}  // namespace
}  // namespace jump_tests
