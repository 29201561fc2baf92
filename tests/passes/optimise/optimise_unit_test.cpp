#include "tests/support/graphs.hpp"

namespace {

using support::after;

TEST(FuseProducts, JoinsOnlyAProductWithOneUse) {
  const auto model = [] {
    const Real a = mg::standard_normal(), b = mg::standard_normal();
    const Real twice = a * a;
    const Real cosine = cos(twice + b);
    return sin(a * b + 1) * cosine * twice;
  };
  EXPECT_EQ(after("fuse_products", model), R"(
v0 = noise site=0
v1 = mul v0 v0
v2 = noise site=1
v3 = fma v0 v2 1
v4 = sin v3
v5 = add v1 v2
v6 = cos v5
v7 = mul v4 v6
accumulate_product 0 v7 v1 slot=0
v8 = total slot=0
output v8 output=0
)");
}

TEST(RollRows, TurnsASumOverAProductIntoALoop) {
  const mg::Data x("x", 300, 2, std::vector<double>(600, 1.0));
  const mg::Data y("y", std::vector<double>(300, 2.0));
  const auto model = [&] {
    const Vector t = matvec(x, mg::standard_normal(2));
    return sum(sin(t) * y);
  };
  EXPECT_EQ(after("roll_rows", model, {.tuning = {.roll_rows = true}}), R"(
v0[600] = input input=0
v1[300] = input input=1
v2[2] = noise site=0
v3 = loop over v4 < 300
  v5 = carried 0 v11
  v6[2] = load v0 v4 stride=2
  v7 = dot v6 v2
  v8 = sin v7
  v9 = load v1 v4 stride=1
  v10 = mul v8 v9
  v11 = add v5 v10
v12 = result v5 v3
cost v12 objective=0
)");
}

TEST(RollRows, LeavesAProductThatIsNeededWhole) {
  const mg::Data x("x", 300, 2, std::vector<double>(600, 1.0));
  const auto model = [&] {
    const Vector t = matvec(x, mg::standard_normal(2));
    return sum(sin(t - sum(t)));
  };
  EXPECT_NE(after("roll_rows", model, {.tuning = {.roll_rows = true}}).find("[300] = matvec"), std::string::npos);
}

TEST(SplitRecurrences, MovesWhatFeedsNoLaterStepToALoopOfItsOwn) {
  const auto with_cost = [](Real (*cost)(Real)) {
    const auto model = [&] {
      return mg::fold(9, mg::standard_normal(), [&](Int, Real x) { return mg::add_cost(cost(x)), sin(x); });
    };
    return after("split_recurrences", model, {.tuning = {.split_recurrences = true}});
  };
  const auto dear = [](Real x) {
    const Real right = tanh(sin(x));  // compilers differ on which operand they trace first
    return cos(x) * right + x;
  };
  EXPECT_EQ(with_cost(dear), R"(
v0 = noise site=0
v1 = loop over v2 < 9
  v3 = carried v0 v4
  v4 = sin v3
v5 = loop over v6 < 9
  v7 = recall v3 v1 v6
  v8 = cos v7
  v9 = recall v4 v1 v6
  v10 = tanh v9
  v11 = mul v8 v10
  accumulate 0 v11 slot=0
  accumulate 0 v7 slot=0
v12 = result v3 v1
accumulate 0 v12 slot=0
v13 = total slot=0
output v13 output=0
)");
  EXPECT_EQ(with_cost([](Real x) { return x; }).find("recall"), std::string::npos);
}

TEST(BlockRowLoops, TurnsDotsIntoAMatrixProduct) {
  const mg::Data x("x", 64, 8, std::vector<double>(512, 1.0));
  const auto model = [&] {
    const Vector w = mg::standard_normal(8);
    return mg::sum(64, [&](Int i) { return sin(dot(x[i], w)); });
  };
  EXPECT_EQ(after("block_row_loops", model, {.tuning = {.block_rows = true}}), R"(
v0[512] = input input=0
v1[8] = noise site=0
v2 = loop over v3 < 2
  v4 = int_mul v3 24
  v5[192] = load v0 v4 stride=8
  v6[24] = matvec v5 v1
  v7[24] = sin v6
  v8 = row_sum v7 width=24
  cost v8 objective=0
v9[128] = load v0 48 stride=8
v10[16] = matvec v9 v1
v11[16] = sin v10
v12 = row_sum v11 width=16
cost v12 objective=0
)");
}

std::string sine_of_sum(int terms) {
  const auto model = [=] { return sin(mg::sum(terms, [](Int) { return mg::standard_normal(); })); };
  return after("split_long_sums", model, {.tuning = {.split_long_sums = true}});
}

TEST(SplitLongSums, LeavesAShortSum) {
  EXPECT_EQ(sine_of_sum(1024), R"(
v0 = loop over v1 < 1024
  v2 = carried 0 v4
  v3 = noise v1 site=0
  v4 = add v2 v3
v5 = result v2 v0
v6 = sin v5
accumulate 0 v6 slot=0
v7 = total slot=0
output v7 output=0
)");
}

TEST(SplitLongSums, CarriesALongOneAsTwoNumbers) {
  EXPECT_EQ(sine_of_sum(5000), R"(
v0 = loop over v1 < 5000
  v2 = carried 0 v2
  v3 = carried 0 v5
  v4 = noise v1 site=0
  v5 = add v3 v4
  settle v2 v3 period=256
v6 = result v2 v0
v7 = result v3 v0
v8 = add v6 v7
v9 = sin v8
accumulate 0 v9 slot=0
v10 = total slot=0
output v10 output=0
)");
}

}  // namespace
