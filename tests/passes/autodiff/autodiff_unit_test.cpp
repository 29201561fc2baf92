#include "tests/support/graphs.hpp"

namespace {

using support::after;

TEST(Differentiate, LeavesWhatDependsOnInputsAloneToTheBatch) {
  const mg::Param log_scale("log_scale", 0.0);
  EXPECT_EQ(after("differentiate", [&] { return exp(log_scale) * mg::standard_normal(); }), R"(
v0 = input input=0
v1 = exp v0
v2 = noise site=0
v3 = mul v2 v1
accumulate 0 v3 slot=0
accumulate 0 v2 slot=1
v4 = total slot=1
v5 = guarded_mul v4 v1
v6 = total slot=0
output v6 output=0
output v5 output=1
)");
}

support::Model powers_of(const mg::Param<Real>& a) {
  return [=] { return mg::fold(4, mg::standard_normal(), [&](Int, Real x) { return a * x; }); };
}

TEST(Differentiate, RevisitsARecurrenceBackwardsFromATape) {
  EXPECT_EQ(after("differentiate", powers_of(mg::Param("a", 1.0))), R"(
v0 = input input=0
v1 = noise site=0
v2 = loop over v3 < 4
  v4 = carried v1 v5
  v5 = mul v0 v4
v6 = result v4 v2
accumulate 0 v6 slot=0
v7 = loop over v8 < 4
  v9 = carried 1 v13
  v10 = int_sub 3 v8
  v11 = recall v4 v2 v10
  v12 = guarded_mul v9 v11
  v13 = guarded_mul v9 v0
  accumulate 0 v12 slot=1
v14 = total slot=1
v15 = total slot=0
output v15 output=0
output v14 output=1
)");
}

TEST(Differentiate, OrCarriesATangent) {
  EXPECT_EQ(after("differentiate", powers_of(mg::Param("a", 1.0)), {.tuning = {.loops = {.max_tangents = 1}}}), R"(
v0 = input input=0
v1 = noise site=0
v2 = loop over v3 < 4
  v4 = carried v1 v6
  v5 = carried 0 v8
  v6 = mul v0 v4
  v7 = mul v5 v0
  v8 = add v4 v7
v9 = result v4 v2
accumulate 0 v9 slot=0
v10 = result v5 v2
v11 = equal v10 0
v12 = select v11 0 v10
accumulate 0 v12 slot=1
v13 = total slot=1
v14 = total slot=0
output v14 output=0
output v13 output=1
)");
}

// No public call makes one, but a pass may.
TEST(Differentiate, ATransposedProduct) {
  const mg::Param m("m", std::vector<double>(6, 1.0)), x("x", {1.0, 2.0});
  const auto model = [&] {
    mg::trace::Tracer& t = mg::trace::Tracer::current();
    const mg::ir::Id matrix = t.node(Vector(m));
    const mg::ir::Id product =
        t.b.make(mg::ir::Op::matvec, {matrix, t.node(Vector(x))}, mg::ir::with::transposed(true));
    return dot(t.wrap<Vector>(product), mg::standard_normal(3));
  };
  EXPECT_EQ(after("differentiate", model), R"(
v0[6] = input input=0
v1[2] = input input=1
v2[3] = matvec v0 v1 transposed
v3[3] = noise site=0
v4 = dot v2 v3
accumulate 0 v4 slot=0
accumulate 0 v3 slot=1
v5[3] = total slot=1
v6[3] = abs v5
v7 = row_sum v6 width=3
v8 = equal v7 0
v9[2] = select v8 0 v1
v10[6] = outer v9 v5
v11[2] = matvec v0 v5
v12 = total slot=0
output v12 output=0
output v10 output=1
output v11 output=2
)");
}

}  // namespace
