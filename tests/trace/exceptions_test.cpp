// A model may catch an exception from a loop or a draw, and go on. It gets the right answer, or compile throws.
#include <numbers>
#include <stdexcept>

#include "tests/support/support.hpp"

namespace {

void ignoring_errors(const std::function<void()>& part) { EXPECT_ANY_THROW(part()); }

Real mismatched() { return dot(Vector{1, 2}, Vector{1, 2, 3}); }

/// A standard normal that throws from one of its calls.
struct Fragile {
  enum class Call : std::uint8_t { draw, loop_in_draw, log_prob, second_log_prob };
  static constexpr const char* name = "Fragile";

  static mg::Support support() { return {}; }
  Real draw() const {
    if (breaks == Call::draw) throw std::runtime_error("not available");
    if (breaks == Call::loop_in_draw) {
      return mg::fold_until(
          9, 0.0, [](Real x) { return x > 0; }, [](Int, Real) { return mg::sample(Fragile{Call::draw}); });
    }
    return mg::standard_normal();
  }
  Real log_prob(Real x) const {
    if (seen != nullptr) *seen = x;
    if (++densities == (breaks == Call::second_log_prob ? 2 : 1)) throw std::runtime_error("not available");
    return -x * x / 2;
  }

  Call breaks;
  Real* seen = nullptr;
  mutable int densities = 0;
};

class CaughtInAModel : public support::OnBackend {
 protected:
  /// What follows has a jump, a smooth part and a cost that is counted in every sample.
  static void expect_no_trace_of(const std::function<void()>& part) {
    const mg::Param mu("mu", 0.0);
    const auto model = [&] {
      const Real early = mu + 1;
      ignoring_errors(part);
      mg::add_cost(square(mg::sample(mg::Normal(early, 1))));
      return select(mg::sample(mg::Normal(mu, 1)) > 0, 1, 0);
    };
    expect_right(compile_pair(model), {mu}, {2 + 0.5, 2 + 1 / std::sqrt(2 * std::numbers::pi)});
  }
};
INSTANTIATE_TEST_SUITE_P(On, CaughtInAModel, testing::ValuesIn(support::every_backend()), support::name_of);

TEST_P(CaughtInAModel, FromADraw) {
  using enum Fragile::Call;
  for (const Fragile::Call call : {draw, loop_in_draw, log_prob, second_log_prob})
    expect_no_trace_of([&] { mg::sample_with_log_prob(Fragile{call}, {.path_derivative = call == second_log_prob}); });
}

TEST_P(CaughtInAModel, FromALoop) {
  expect_no_trace_of([] { mg::sum(5, [](Int) { return mismatched(); }); });
  expect_no_trace_of([] { mg::sum(5, [](Int) { return mg::sum(3, [](Int) { return mismatched(); }); }); });
  expect_no_trace_of([] {
    mg::fold_until(
        5, mg::standard_normal(), [](Real x) { return x > 0; },
        [](Int, Real x) { return mg::sample(mg::Normal(x, 1)) + mismatched(); });
  });
  expect_no_trace_of([] { mg::fold(5, Vector{1, 2}, [](Int, const Vector&) { return Vector{1, 2, 3}; }); });
}

TEST_P(CaughtInAModel, InsideALoopThatGoesOn) {
  const mg::Param mu("mu", 1.0);
  const auto model = [&] {
    return mg::sum(3, [&](Int) {
      ignoring_errors([] { mg::sum(5, [](Int) { return mismatched(); }); });
      return square(mg::sample(mg::Normal(mu, 1)));
    });
  };
  expect_right(compile_pair(model), {mu}, {6, 6});
}

TEST(CaughtAndRefused, ALoopThatHadAddedACost) {
  const auto model = [] {
    ignoring_errors([] { mg::sum(5, [](Int) { return mg::add_cost(mg::standard_normal()), mismatched(); }); });
    return Real(0);
  };
  support::expect_error([&] { support::on_cpu(model); }, {"exceptions_test.cpp:", "caught an exception", "cost"});
}

TEST(CaughtAndRefused, AValueFromALoopThatThrew) {
  const auto model = [] {
    Real kept;
    ignoring_errors([&] { mg::sum(5, [&](Int) { return kept = mg::standard_normal(), mismatched(); }); });
    return kept;
  };
  support::expect_error([&] { support::on_cpu(model); }, {"outside the loop"});
}

TEST(CaughtAndRefused, ADrawWithNoDensity) {
  const auto model = [] {
    Real kept;
    ignoring_errors([&] { mg::sample(Fragile{Fragile::Call::log_prob, &kept}); });
    return kept;
  };
  support::expect_error([&] { support::on_cpu(model); }, {"exceptions_test.cpp:", "needs its density"});
}

}  // namespace
