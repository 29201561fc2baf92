#include "tests/support/graphs.hpp"

namespace {

using support::after;

TEST(PlaceChecks, DropsTheCheckOfAnIndexThatCannotBeBad) {
  const mg::Data x("x", {1.0, 2.0, 3.0});
  EXPECT_EQ(after("place_checks", [&] { return mg::sum(3, [&](Int i) { return x[i]; }); }), R"(
v0[3] = input input=0
v1 = loop over v2 < 3
  v3 = carried 0 v5
  v4 = load v0 v2 stride=1
  v5 = add v3 v4
v6 = result v3 v1
cost v6 objective=0
)");
}

TEST(PlaceChecks, DropsAChoiceThatTheRangesDecide) {
  const mg::Data x("x", {1.0, 2.0, 3.0});
  const auto counting_back_below = [&](int least) {
    return after("place_checks", [&] { return mg::sum(3, [&](Int i) { return x[select(i < least, i + 3, i)]; }); });
  };
  EXPECT_EQ(counting_back_below(0), after("place_checks", [&] { return mg::sum(3, [&](Int i) { return x[i]; }); }));
  for (const int least : {1, 2, 3})
    EXPECT_EQ(counting_back_below(least).find("select") != std::string::npos, least < 3) << least;
}

TEST(PlaceChecks, ClampsAndChecksOneThatCan) {
  const mg::Data x("x", {1.0, 2.0, 3.0});
  EXPECT_EQ(after("place_checks", [&] { return mg::sum(3, [&](Int i) { return x[i + 1]; }); }), R"(
v0[3] = input input=0
v1 = loop over v2 < 3
  v3 = carried 0 v10
  v4 = int_add v2 1
  v5 = int_max v4 0
  v6 = int_min v5 2
  v7 = int_equal v6 v4
  v8 = checked v6 v7 v4 check=0
  v9 = load v0 v8 stride=1
  v10 = add v3 v9
v11 = result v3 v1
cost v11 objective=0
)");
}

TEST(LowerChecks, FailsAtOnceIfTheValueIsAlwaysUsed) {
  const auto model = [] {
    const Real z = mg::standard_normal();
    return mg::require(z, z > 0, z, {"z", "positive"});
  };
  EXPECT_EQ(after("lower_checks", model), R"(
v0 = noise site=0
v1 = less 0 v0
fail v1 1048575
cost v0 objective=0
)");
}

TEST(LowerChecks, SelectsTheFailureWithTheValue) {
  const auto model = [] {
    const Real z = mg::standard_normal();
    const Real checked = mg::require(z, z > 0, z, {"z", "positive"});
    return select(z > 1, checked, 0);
  };
  EXPECT_EQ(after("lower_checks", model), R"(
v0 = noise site=0
v1 = less 1 v0
v2 = less 0 v0
v3 = select v2 0 1048575
v4 = select v1 v3 0
v5 = select v1 v0 0 jump
v6 = int_equal v4 0
fail v6 v4
cost v5 objective=0
)");
}

TEST(WatchMovedZeros, TalliesTheLogOfAZeroThatAParameterMoves) {
  const mg::Param w("w", 0.0);
  EXPECT_EQ(after("watch_moved_zeros", [&] { return exp(log(w) + mg::standard_normal()); }), R"(
v0 = input input=0
v1 = log v0
v2 = equal v0 0
v3 = select v2 1 0
tally v3 tally=0
v4 = noise site=0
v5 = add v1 v4
v6 = exp v5
cost v6 objective=0
)");
}

TEST(WatchClampedDraws, TalliesOnlyBesideAPole) {
  const auto tallies = [](const std::function<Real(Real)>& f) {
    const std::string graph = after("watch_clamped_draws", [&] { return f(mg::sample(mg::Gamma(0.01, 1))); });
    return graph.find("tally") != std::string::npos;
  };
  EXPECT_TRUE(tallies([](Real z) { return log(sin(z)); }));
  EXPECT_FALSE(tallies([](Real z) { return exp(sin(z)); }));
}

}  // namespace
