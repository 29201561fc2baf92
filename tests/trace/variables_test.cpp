// A loop's body is traced once, so one that updates an outer variable does not do what the C++ says.
#include "tests/support/support.hpp"

namespace {

bool warns_of_an_update(const support::Model& model) {
  const mg::Estimate e = support::on_cpu(model).estimate({.samples = 8});
  return support::has_warning(e, "variables_test.cpp:") && support::has_warning(e, "updates a variable");
}

TEST(OuterVariables, ThatABodyUpdatesGetAWarning) {
  const mg::Param w("w", 3.0);
  EXPECT_TRUE(warns_of_an_update([&] {
    Real penalty = 0;
    const Real total = mg::sum(10, [&](Int) { return penalty += square(w), mg::standard_normal(); });
    return total + penalty;
  }));
  EXPECT_TRUE(warns_of_an_update([&] {
    Real discount = 1;
    return mg::sum(10, [&](Int) { return (discount *= 0.5) * mg::sample(mg::Normal(w, 1)); });
  }));
  EXPECT_TRUE(warns_of_an_update([&] {
    Vector level{1, 2};
    return sum(mg::tabulate(3, [&](Int) { return level = level * w, sum(level); }));
  }));
  EXPECT_TRUE(warns_of_an_update([&] {
    return mg::sum(2, [&](Int) {
      Int count = 0;
      return mg::fold(3, 0.0, [&](Int, Real x) { return count = count + 1, x + count; });
    });
  }));
}

TEST(OuterVariables, ThatHoldNothingFromStepToStepDoNot) {
  const mg::Param w("w", 3.0);
  EXPECT_FALSE(warns_of_an_update([&] {
    Real scratch = 0;
    return mg::sum(10, [&](Int i) { return scratch = w * i, scratch += 1, square(scratch); });
  }));
  EXPECT_FALSE(warns_of_an_update([&] {
    struct Body {
      Real position = 0, speed = 1;
    };
    const Body first;
    using State = std::tuple<Real, Vector>;
    return std::get<0>(mg::fold(5, State(0, Vector{1, 2}), [&](Int, State state) {
      std::vector<Body> bodies(2, first);
      for (Body& body : bodies) body.position += w * body.speed;
      std::swap(bodies[0], bodies[1]);
      std::get<0>(state) += mg::fold(2, bodies[0].position, [&](Int, Real x) { return x *= w; });
      return state;
    }));
  }));
}

}  // namespace
