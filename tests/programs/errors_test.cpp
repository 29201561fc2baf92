// Bad input gives an Error with place, value, rule and remedy, and the program stays usable.
#include <sys/resource.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "tests/support/buffers.hpp"

namespace {

using support::expect_error;
using support::on_cpu;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
const mg::RunOptions few{.samples = 600, .seed = 9};

class RunErrors : public support::OnBackend {
 protected:
  /// The message's words for the first sample whose first uniform is above 0.99.
  static std::string in_first_rare_sample() {
    const mg::CompileOptions options{.precision = GetParam().precision};
    const std::vector<double> u = support::collect(
        mg::compile_external([] { return mg::standard_uniform(); }, {options}), options, few.samples, few.seed);
    const auto first = std::ranges::find_if(u, [](double x) { return x > 0.99; }) - u.begin();
    EXPECT_GT(first, 0);
    return " in sample " + std::to_string(first) + ";";
  }

  /// `fault(rare)` must fail in the samples where `rare` holds, and work once it never does.
  void expect_fails_then_works(const std::function<Real(Bool)>& fault, std::vector<std::string> parts) {
    mg::Data chance("chance", 0.01);
    const mg::Program program = compile([&] { return fault(mg::standard_uniform() > 1 - chance); });
    parts.back() += in_first_rare_sample();
    expect_error([&] { program.estimate(few); }, parts);
    chance.set(0);
    EXPECT_TRUE(std::isfinite(program.estimate(few).value().mean));
  }

  mg::Param<Real> mu{"mu", 1.0};
};
INSTANTIATE_TEST_SUITE_P(On, RunErrors, testing::ValuesIn(support::every_backend()), support::name_of);

TEST_P(RunErrors, AnInvalidArgumentFromInputs) {
  const mg::Program program = compile([&] { return mg::sample(mg::Normal(0, mu)); });
  mu.set(-0.2);
  expect_error([&] { program.estimate(few); },
               {"errors_test.cpp:", "Normal: scale is -0.2; it must be positive and finite. Try exp"});
  mu.set(1);
  EXPECT_NEAR(program.estimate(few).value().mean, 0, 0.2);
}

TEST_P(RunErrors, AnInvalidArgumentInOneSampleEvenBehindAComparison) {
  expect_fails_then_works(
      [&](Bool rare) { return select(mg::sample(mg::Normal(mu, select(rare, -0.25, 1))) > 0, 1, 0); },
      {"must be positive", "Normal: scale is -0.25"});
}

TEST_P(RunErrors, AnInvalidArgumentInASelectedArmOfALoop) {
  const auto fault = [&](Bool rare) {
    return mg::fold(3, 0.0, [&](Int i, Real x) {
      return select(i == 1, x + mg::sample(mg::Bernoulli::from_prob(select(rare, 1.5, 0.5))), x);
    });
  };
  expect_fails_then_works(fault, {"from 0 to 1", "Bernoulli: prob is 1.5"});
}

TEST_P(RunErrors, AnIndexOutOfRange) {
  const mg::Param table("table", 2, 2, {1.0, 2.0, 3.0, 4.0});
  expect_fails_then_works([&](Bool rare) { return table[select(rare, Int(2000000000), Int(1))][0]; },
                          {"errors_test.cpp:", "from 0 to 1", "the index is 2e+09"});
  expect_fails_then_works([&](Bool rare) { return mg::standard_normal(3)[select(rare, Int(-1), Int(1))]; },
                          {"from 0 to 2", "the index is -1"});
}

TEST_P(RunErrors, ANonFiniteCostNamesItsFirstSampleDespiteTheBaseline) {
  expect_fails_then_works(
      [&](Bool rare) { return log(select(rare, -1, 1) * abs(mg::sample(mg::Normal(mu, 1), Estimator::score))); },
      {"guard it", "The cost is NaN"});
  expect_fails_then_works([&](Bool rare) { return mg::Exponential(mu).log_prob(select(rare, -1, 1)); },
                          {"outside its support", "The cost is -inf"});
}

TEST_P(RunErrors, ANonFiniteGradient) {
  expect_fails_then_works([&](Bool rare) { return sqrt(mu - select(rare, 1, 0)); },
                          {"sqrt", "the gradient in mu is inf"});
}

TEST_P(RunErrors, ANaNThatAComparisonOrMaxWouldHide) {
  expect_fails_then_works([&](Bool rare) { return select(sqrt(select(rare, -1, 1)) > 2, 1, 0); },
                          {"one side of a comparison is NaN"});
  expect_fails_then_works([&](Bool rare) { return max(sqrt(select(rare, -1, 1)), 0); }, {"The cost is NaN"});
  expect_fails_then_works(
      [&](Bool rare) {
        const Real z = select(rare, 1000, 1);
        return select(exp(2 * z) - exp(z) > 0, 1, 0);
      },
      {"one side of a comparison is NaN"});
  expect_fails_then_works([&](Bool rare) { return search_sorted({0.0, 1.0}, log(select(rare, -1, 1))); }, {"is NaN"});
}

TEST_P(RunErrors, IntegerFaults) {
  expect_fails_then_works([&](Bool rare) { return 6 / select(rare, Int(0), Int(2)) + to_int(select(rare, 1, 0)); },
                          {"divisor of an Int at or after this line is 0"});
  expect_fails_then_works([&](Bool rare) { return to_int(select(rare, 4e9, 1)); }, {"to_int: the argument is 4e+09"});
}

TEST(Errors, AFaultThatOnlyFloat32HasSaysSo) {
  const mg::Program program = on_cpu([] { return mg::sample(mg::Normal(0, exp(support::per_sample(-200)))); });
  expect_error([&] { program.estimate(); }, {"scale is 0 in sample 0", "Precision::float64"});
}

TEST(Errors, NonFiniteResultsFromInputsAlone) {
  mg::Param x("x", -1.0);
  const mg::Program program = on_cpu([&] { return sqrt(x) + mg::standard_normal(); });
  expect_error([&] { program.estimate(); }, {"The cost is NaN at these inputs"});
  x.set(0);
  expect_error([&] { program.estimate(); }, {"the gradient in x is inf at these inputs"});
  x.set(4);
  EXPECT_EQ(program.estimate().grad(x).mean, 0.25);
}

TEST(Errors, AnOutcomeThatIsNeverDrawnCannotBeDifferentiated) {
  const mg::Param p("p", 0.0);
  const mg::Data fixed("fixed", 0.0);
  const std::vector<std::function<Real(Real)>> draws{
      [](Real x) { return mg::sample(mg::Bernoulli::from_prob(x)); },
      [](Real x) { return mg::sample(mg::Bernoulli::from_prob(1 - x), Estimator::enumerate); },
      [](Real x) { return mg::sample(mg::Poisson(x)); },
      [](Real x) { return mg::sample(mg::Categorical::from_probs({1, x})); },
      [](Real x) { return mg::sample(mg::Geometric::from_prob(1 - x)); },
      [](Real x) { return mg::sample(mg::Binomial::from_prob(3, x)); },
      [](Real x) { return mg::sample(mg::NegativeBinomial::from_prob(3, x)); }};
  for (const auto& draw : draws) {
    expect_error([&] { on_cpu([&] { return draw(p); }).estimate(); }, {"never drawn", "make it Data"});
    EXPECT_EQ(on_cpu([&] { return draw(fixed); }).estimate().value().std_error, 0);
  }
}

TEST(Errors, BadInputsChangeNothing) {
  mg::Param w("w", 2, 2, {1.0, 2.0, 3.0, 4.0});
  mg::Param scale("scale", 1.0, mg::Bounds::positive());
  expect_error([&] { w.set({0, 0, not_a_number, 0}); }, {"errors_test.cpp:", "Param w[1][0] is NaN"});
  expect_error([&] { w.set({0, 0}); }, {"given 2 values; it must have 4"});
  expect_error([&] { scale.set(0); }, {"scale is 0", "strictly between 0 and inf"});
  EXPECT_EQ(w.get(), (std::vector{1.0, 2.0, 3.0, 4.0}));
  EXPECT_EQ(scale.get(), 1);
  expect_error([] { mg::Data("y", {1.0, not_a_number}); }, {"Data y[1] is NaN"});
  expect_error([] { mg::Data("x", 2, 3, {1.0}); }, {"given 1 values; it must have 6"});
  expect_error([] { mg::Data("x", std::vector<double>{}); }, {"from 1 to"});
  expect_error([] { mg::Param("x", 1.0, {.low = 2, .high = 0}); }, {"the low one must be less"});
}

TEST(Errors, MismatchedShapes) {
  const auto fails = [](const support::Model& model, const std::string& part) {
    expect_error([&] { on_cpu(model); }, {part});
  };
  fails([] { return dot(Vector{1, 2}, Vector{1, 2, 3}); }, "errors_test.cpp:");
  fails([] { return sum(Vector{1, 2} + Vector{1}); }, "add at or after this line got sizes 2 and 1");
  fails([] { return sum(matvec(mg::Matrix(1, 2, {1, 2}), {1, 2, 3})); }, "got sizes 2 and 3");
  fails([] { return mg::Matrix(2, 2, {1, 2})[0][0]; }, "a 2 x 2 Matrix was given 2 elements");
  fails([] { return mg::DiagonalNormal({1, 2}, {1, 2, 3}).entropy(); },
        "DiagonalNormal: loc and scale have sizes 2 and 3");
  fails([] { return sum(mg::fold(2, Vector{1}, [](Int, const Vector& v) { return concat(v, v); })); },
        "fold, for its state");
  fails([] { return sum(Vector{1, 2}.slice(0, 3)); }, "slice was asked for 3");
  fails([] { return sum(Vector::filled(0, 1)); }, "size 0");
  fails([] { return mg::sum(-1, [](Int i) { return i; }); }, "-1 steps");
  fails([] { return mg::sample(mg::UniformInt(0)); }, "count is 0");
  expect_error([] { on_cpu([] { return interpolate({0, 2, 1}, {1, 2, 3}, mg::standard_normal()); }).estimate(); },
               {"step between knots is -1"});
  expect_error([] { on_cpu([] { return Vector{1}[1]; }).estimate(); }, {"the index is 1"});
}

TEST(Errors, TracedValuesStayInTheirModelAndLoop) {
  Real leaked;
  const mg::Param mu("mu", 1.0);
  on_cpu([&] { return leaked = mg::standard_normal(); });
  expect_error([&] { static_cast<void>(leaked + 1); }, {"outside a model"});
  expect_error([&] { static_cast<void>(exp(mu)); }, {"outside a model", "get()"});
  expect_error([&] { on_cpu([&] { return leaked; }); }, {"from another model"});
  expect_error([&] { on_cpu([&] { return mg::sum(2, [&](Int i) { return leaked = i; }), leaked; }); },
               {"outside the loop that made it"});
}

TEST(Errors, AModelThatThrowsKeepsItsException) {
  try {
    on_cpu([] { return mg::sum(2, [](Int) -> Real { throw std::out_of_range("no such row"); }); });
    FAIL();
  } catch (const mg::Error& error) {
    EXPECT_NE(std::string(error.what()).find("no such row"), std::string::npos);
    EXPECT_THROW(std::rethrow_if_nested(error), std::out_of_range);
  }
  EXPECT_EQ(on_cpu([] { return 2.0; }).estimate().value().mean, 2);
}

TEST(Errors, BadRequests) {
  const mg::Param mu("mu", std::vector{1.0});
  const mg::Param foreign("foreign", 1.0);
  const mg::Program program = on_cpu([&] { return mu[0]; });
  expect_error([&] { program.estimate({.samples = 0}); }, {"samples is 0"});
  expect_error([&] { program.estimate({.samples = ~std::uint64_t{0}}); }, {"samples is -1"});
  expect_error([&] { program.estimate({.threads = -1}); }, {"threads is -1"});
  expect_error([&] { program.estimate().grad(foreign); }, {"parameter foreign is not one of this program's"});
  expect_error([&] { program.estimate().grad(mu)[1]; }, {"must be below 1"});
  expect_error([&] { program.estimate().value().interval(95); }, {"level is 95"});
  expect_error(
      [&] { program.estimate({.on_progress = [&](const mg::Progress&) { return program.estimate(), true; }}); },
      {"its own callbacks"});
  EXPECT_EQ(program.estimate().grad(mu)[0].mean, 1);
}

TEST(Errors, AskingForAMissingGpuSaysWhy) {
  if (mg::gpu_available()) GTEST_SKIP() << "This test needs a machine with no GPU.";
  expect_error([] { mg::compile([] { return 1.0; }, {.device = mg::Device::gpu}); },
               {"Device::gpu cannot be used: ", "Device::cpu"});
  EXPECT_EQ(mg::compile([] { return 1.0; }).estimate().device(), mg::Device::cpu);
}

TEST(Lifetimes, AProgramKeepsItsInputsAlive) {
  const mg::Program program = [] {
    const mg::Param mu("mu", 3.0);
    return on_cpu([&] { return mu * mu; });
  }();
  EXPECT_EQ(program.estimate().value().mean, 9);
}

// NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move,performance-move-const-arg)
TEST(Lifetimes, WhatWasMovedFromWorksOrSaysSo) {
  mg::Param mu("mu", 0.5);
  mg::Program program = on_cpu([&] { return mg::sample(mg::Normal(mu, 1)); });
  mg::Estimate estimate = program.estimate(few);
  mg::Optimizer optimizer;
  const auto others = std::tuple(std::move(mu), std::move(program), std::move(estimate), std::move(optimizer));
  support::expect_identical(program.estimate(few), estimate, {mu});
  expect_error([&] { optimizer.descend(estimate); }, {"moved"});
}
// NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move,performance-move-const-arg)

TEST(Lifetimes, AProgramMayBeReplacedInItsOwnCallback) {
  mg::Param mu("mu", 0.5);
  const auto fresh = [&] { return on_cpu([&] { return square(mg::sample(mg::Normal(mu, 1))); }); };
  mg::Program program = fresh();
  const auto replace = [&](const auto&...) { return program = fresh(), true; };
  const mg::Estimate watched = program.estimate({.on_progress = replace});
  support::expect_identical(watched, program.estimate(), {mu});
  EXPECT_TRUE(program.estimate_until({.std_error = 0.01, .on_progress = replace}).met);
  EXPECT_EQ(mg::minimize(program, {.steps = 3, .on_step = replace}).values.size(), 3U);
}

TEST(Names, ThatTwoParametersShareGetAWarning) {
  const mg::Param first("w", 1.0), second("w", 2.0);
  const mg::Param copy = first;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_TRUE(support::has_warning(on_cpu([&] { return first * second; }).estimate(), "both named w"));
  EXPECT_TRUE(on_cpu([&] { return first * copy; }).estimate().warnings().empty());
}

TEST(Names, StayText) {
  const auto source_with = [](const std::string& name) {
    const mg::Param mu(name, 1.0);
    return on_cpu([&] {
             return mg::require(mg::sample(mg::Normal(mu, 1)), mg::standard_normal() < 9, 0, {name, name, name});
           })
        .source();
  };
  EXPECT_EQ(source_with("*/ }\n#error ../../x {}"), source_with("mu"));
}

TEST(Threads, MayShareProgramsAndInputs) {
  mg::Param mu("mu", {1.0, 1.0});
  const support::Model model = [&] { return mu[0] - mu[1] + mg::sample(mg::Normal(0, mu[0])) / mu[1]; };
  const mg::Program shared = on_cpu(model);
  const double expected = shared.estimate().value().mean;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      for (int k = 0; k < 30; ++k) {
        const double scale = 1 << (t + k) % 5;
        mu.set({scale, scale});  // a run sees one whole value or another, and each gives the same result
        EXPECT_EQ((t % 2 == 0 ? shared : on_cpu(model)).estimate().value().mean, expected);
      }
    });
  }
}

TEST(Limits, AHundredThousandUnrolledOperationsWork) {
  const mg::Param mu("mu", 0.5);
  const auto model = [&] {
    Real x = 0;
    for (int k = 0; k < 25000; ++k)
      x = 0.5 * (x + mu) + (k % 100 == 99 ? mg::sample(mg::Normal(0, 0.1)) : 0) + sin(x) * 0;
    return x;
  };
  const mg::Estimate e = on_cpu(model).estimate({.samples = 512});
  EXPECT_NEAR(e.value().mean, 0.5, 5 * e.value().std_error);
  EXPECT_NEAR(e.grad(mu).mean, 1, 1e-5);
}

void refuse_oversized_models() {
  const mg::Param mu("mu", 0.5);
  const auto chain = [&](int steps, Real first) {
    return [=] {
      return sum(mg::fold(steps, Vector::filled(64, mu * first), [&](Int, const Vector& v) { return sin(v); }));
    };
  };
  expect_error(
      [&] {
        on_cpu([&] {
          for (Real x = mu;;) x = sin(x);
          return Real();
        });
      },
      {"more than 500000 operations", "sum or fold"});
  expect_error([&] { on_cpu([&] { return chain(2000000000, mg::standard_normal())(); }); },
               {"MiB of tape", "the limit is 4096 MiB", "Give fold fewer steps"});
  expect_error(
      [&] {
        mg::compile([&] { return chain(2000000000, mg::standard_normal())(); }, {.device = mg::Device::reference});
      },
      {"arrays and tape"});
  expect_error([&] { on_cpu([&] { return sum(sin(sin(sin(sin(mu * mg::standard_normal(1 << 28)))))); }); },
               {"MiB of arrays", "an element at a time"});
  expect_error([&] { on_cpu(chain(2000000000, 1)); }, {"has no draws needs"});
  expect_error([&] { on_cpu([] { return sum(mg::standard_normal(2000000000)); }); }, {"limit"});
  expect_error([&] { on_cpu([] { return sum(mg::bridged_normals(2000000000)); }); }, {"limit"});
  const std::function<Real(int)> nest = [&](int depth) {
    return depth == 0 ? mg::standard_normal() : mg::sum(2, [&](Int) { return nest(depth - 1); });
  };
  expect_error([&] { on_cpu([&] { return nest(17); }); }, {"nested more than 16 deep"});
}

TEST(Limits, AreRefusedUnderAMemoryCap) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto capped = [] {
    const rlimit gigabyte{1 << 30, 1 << 30};
    if (setrlimit(RLIMIT_AS, &gigabyte) != 0) std::_Exit(2);
    refuse_oversized_models();
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(capped(), testing::ExitedWithCode(0), "");
}

TEST(Limits, AreRefused) { refuse_oversized_models(); }

}  // namespace
