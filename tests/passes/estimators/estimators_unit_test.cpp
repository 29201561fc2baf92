#include "tests/support/graphs.hpp"

namespace {

using support::after;

/// A fair coin whose log density is just `slope * x`, to keep the graphs short.
struct Coin {
  static constexpr const char* name = "Coin";
  static mg::Support support() { return {.low = 0, .high = 1, .discrete = true, .outcomes = 2}; }
  static Real draw() { return floor(2 * mg::standard_uniform()); }
  Real log_prob(Real x) const { return slope * x; }
  Real slope;
};

TEST(ChooseEstimators, ScoresOnlyTheDrawsThatFeedAJump) {
  const mg::Param mu("mu", 0.0);
  const mg::ir::Graph trace = support::trace_of([&] {
    const Real first = mg::sample(mg::Normal(mu, 1));
    const Real second = mg::sample(mg::Normal(first, 1));
    const Real third = mg::sample(mg::Normal(mu, 1));
    return select(second > 0, third, 0);
  });
  const auto steps = support::run_passes(trace, {});
  std::vector<Estimator> chosen;
  for (const mg::ir::DrawInfo& draw : steps.at(0).second.symbols->draws) chosen.push_back(draw.chosen);
  EXPECT_EQ(chosen, (std::vector{Estimator::pathwise, Estimator::score, Estimator::pathwise}));
}

TEST(SplitCosts, ScalesEachTerm) {
  const auto model = [] {
    const Real a = mg::standard_normal(), b = mg::standard_normal(), c = mg::standard_normal();
    return a + 3 * (b - c);
  };
  EXPECT_EQ(after("split_costs", model), R"(
v0 = noise site=0
v1 = noise site=1
v2 = noise site=2
cost v0 objective=0
v3 = mul v1 3
cost v3 objective=0
v4 = mul v2 -3
cost v4 objective=0
)");
}

TEST(SplitCosts, MovesASumsTermsIntoItsLoop) {
  EXPECT_EQ(after("split_costs", [] { return mg::sum(4, [](Int) { return mg::standard_normal(); }); }), R"(
v0 = loop over v1 < 4
  v2 = noise v1 site=0
  cost v2 objective=0
)");
}

TEST(AssignCredit, GivesADrawOnlyTheCostsThatDependOnIt) {
  const mg::Param p("p", 0.0);
  const auto model = [&] {
    const Real unrelated = mg::standard_normal();
    return mg::sample(Coin{p}) + unrelated;
  };
  EXPECT_EQ(after("assign_credit", model), R"(
v0 = input input=0
v1 = noise site=0
v2 = noise site=1
v3 = mul 2 v2
v4 = floor v3
v5 = stop_gradient v4
v6 = mul v0 v5
v7 = score v6 true 0 draw=0
credit v7 v5 objective=0
cost v5 objective=0
cost v1 objective=0
)");
}

TEST(AssignCredit, CarriesTheScoresOfEarlierSteps) {
  const mg::Param p("p", 0.0);
  const auto model = [&] {
    mg::fold(4, 1.0, [&](Int, Real x) {
      const Real next = x * mg::sample(Coin{p});
      mg::add_cost(next);
      return next;
    });
    return Real(0);
  };
  EXPECT_EQ(after("assign_credit", model), R"(
v0 = input input=0
v1 = loop over v2 < 4
  v3 = carried 1 v10
  v4 = carried 0 v12
  v5 = noise v2 site=0
  v6 = mul 2 v5
  v7 = floor v6
  v8 = stop_gradient v7
  v9 = mul v0 v8
  v10 = mul v3 v8
  v11 = score v9 true 0 draw=0
  credit v11 v10 objective=0
  credit v4 v10 objective=0
  cost v10 objective=0
  v12 = add v4 v11
)");
}

TEST(EnumerateDraws, WeighsEachOutcomeInALoop) {
  const mg::Param p("p", 0.0);
  EXPECT_EQ(after("enumerate_draws", [&] { return exp(mg::sample(Coin{p}, Estimator::enumerate)); }), R"(
v0 = input input=0
v1 = noise site=0
v2 = mul 2 v1
v3 = floor v2
v4 = table table=0
v5 = loop over v6 < 2
  v7 = carried 0 v20
  v8 = int_div v6 v4
  v9 = int_mod v8 2
  v10 = to_real v9
  v11 = with_faults v10 v3
  v12 = mul v0 v11
  v13 = exp v11
  v14 = if_sound true v11
  v15 = select v14 v12 -0.6931471805599453
  v16 = exp v15
  v17 = mul v16 v13
  v18 = equal v16 0
  v19 = select v18 0 v17
  v20 = add v7 v19
v21 = result v7 v5
cost v21 objective=0
)");
}

}  // namespace
