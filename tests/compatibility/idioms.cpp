// Ways of using release 1.0 that a new public name, field, overload or enumerator could break.
#include <cmath>
#include <cstdio>
#include <montegrad/montegrad.hpp>
#include <variant>

namespace mg = montegrad;

namespace {

int failures = 0;

void expect(bool holds, const char* what) {
  if (!holds) std::printf("BROKEN: %s\n", what);
  failures += holds ? 0 : 1;
}

bool near(double a, double b) { return std::abs(a - b) <= 2e-5 * (1 + std::abs(b)); }

// The user's own functions, with names that the library might want. None means what the library's would.
// clang-format off
#define OWN_NAMES(X) \
  X(relu) X(matmul) X(transpose) X(mean) X(variance) X(quantile) X(tan) X(atan) X(sinh) X(cosh) X(logit) X(clamp) \
  X(norm) X(cdf) X(sign) X(round) X(ceil) X(prod) X(outer) X(cholesky) X(solve) X(observe) X(output) X(minibatch)
// clang-format on

namespace plain {
#define X(name)                                              \
  mg::Real name(mg::Real x) { return x + 1; }                \
  mg::Real name(const mg::Vector& x) { return x[0] + 1; }    \
  mg::Real name(const mg::Matrix& x) { return x[0][0] + 1; } \
  mg::Real name(const mg::Matrix& x, const mg::Matrix&) { return x[0][0] + 1; }
OWN_NAMES(X)
#undef X
}  // namespace plain

namespace generic {
#define X(name)                \
  template <class... T>        \
  mg::Real name(const T&...) { \
    return 1;                  \
  }
OWN_NAMES(X)
#undef X
}  // namespace generic

#define X(name) total += name(x), total += name(v), total += name(m), total += name(m, m), calls += 4;
#define CALL_EACH                        \
  using namespace montegrad;             \
  const Real x = 0 * standard_uniform(); \
  const Vector v{x, 5};                  \
  const Matrix m(1, 2, v);               \
  Real total = 0;                        \
  int calls = 0;                         \
  OWN_NAMES(X)                           \
  return total / calls;
mg::Real call_plain() {
  using namespace plain;
  CALL_EACH
}
mg::Real call_generic() {
  using namespace generic;
  CALL_EACH
}
#undef X

void own_names() {
  expect(near(mg::compile(call_plain).estimate({.samples = 8}).value().mean, 1), "a user's function is still called");
  expect(near(mg::compile(call_generic).estimate({.samples = 8}).value().mean, 1), "a user's template is still called");
}

/// It has only the members that release 1.0 asks for, and a few of its own.
struct Flat {
  static constexpr const char* name = "Flat";
  mg::Support support() const { return {}; }
  mg::Real draw() const { return loc + mg::standard_normal(); }
  mg::Real log_prob(mg::Real x) const { return -square(x - loc) / 2; }

  mg::Real loc;
  int mean = 0, variance = 0, cdf = 0, quantile = 0, size = 0;
};

void destructuring() {
  const mg::Param mu("mu", 1.0);
  const auto model = [&] {
    const auto [value, log_prob] = mg::sample_with_log_prob(Flat{mu});
    return square(value) + 0 * log_prob;
  };
  const mg::Program program = mg::compile(model);
  const auto [estimate, met] = program.estimate_until({.std_error = 0.05});
  const auto [mean, std_error, degrees_of_freedom] = estimate.grad(mu);
  const auto [low, high] = estimate.grad(mu).interval();
  expect(met && low < mean && mean < high && std::abs(mean - 2) < 5 * std_error && degrees_of_freedom > 1,
         "statistics");
  const auto [distribution, place, estimator, reason] = program.draws().at(0);
  expect(distribution == "Flat" && !place.empty() && estimator == mg::Estimator::pathwise && !reason.empty(), "draws");
  program.estimate({.samples = 64, .on_progress = [](const mg::Progress& progress) {
                      const auto [done, total] = progress;
                      return done <= total;
                    }});
  const auto has_errors = [&](int, const mg::Estimate& e) { return e.grad(mu).std_error > 0; };
  const auto [values, warnings] = mg::minimize(program, {.steps = 3, .samples = 64, .on_step = has_errors});
  expect(values.size() == 3 && warnings.empty(), "on_step sees the errors of gradients");
  const auto [trials, refusals] = mg::compare(model, {}, {.samples = 256});
  const auto [settings, options, variance, seconds_per_sample] = trials.at(0);
  expect(refusals.empty() && !settings.empty() && variance >= 0 && seconds_per_sample > 0 && !options.gpu_index,
         "trials");
  const auto [bottom, top] = mg::Bounds::positive();
  const auto [file, line] = mg::Place::current();
  expect(bottom == 0 && std::isinf(top) && *file != '\0' && line > 0, "bounds and places");

  const mg::ExternalProgram outside = mg::compile_external([&] { return mg::Normal(mu, 1); });
  outside.estimate(
      [](const mg::ExternalSample& sample) {
        const auto& [index, draw, draw_gradient, direct_gradient] = sample;
        return draw[0] + static_cast<double>(index + draw_gradient.size() + direct_gradient.size());
      },
      {.samples = 64});
  const auto [first_sample, samples] = mg::Chunk{3, 4};
  expect(first_sample == 3 && samples == 4, "chunks");
}

void calls_that_an_overload_would_break() {
  mg::Param pair("pair", std::vector{0.0, 0.0});
  pair.set({1, 2});
  const mg::Program program = mg::compile([&] { return sum(mg::Vector(pair) + mg::standard_normal(2)); }, {});
  const auto value = &mg::Estimate::value;
  const auto estimate = &mg::Program::estimate;
  expect((program.estimate({.samples = 8}).*value)().mean == (program.*estimate)({8}).value().mean,
         "members by address");
  expect(program.estimate({}).samples() == 1 << 16, "default options");
}

/// Built with -Wall -Werror, which rejects such a loop over a type that has a copy constructor.
void plain_values() {
  static_assert(std::is_trivially_copyable_v<mg::Real> && std::is_trivially_copyable_v<mg::Vector>);
  mg::Real (*const logarithm)(mg::Real) = mg::log;
  const auto root = static_cast<mg::Vector (*)(const mg::Vector&)>(&mg::sqrt);
  mg::Real (*const power)(mg::Real, mg::Real) = &mg::pow;
  const auto model = [&] {
    mg::Real total = 0;
    for (const mg::Real x : std::vector<mg::Real>{1, 4}) total += logarithm(x) + power(x, 2) + root({x, x})[0];
    return total;
  };
  expect(near(mg::compile(model).estimate().value().mean, std::log(4) + 20),
         "values by copy, and functions by address");
}

/// Fields may be added only after these.
void options_by_position() {
  const mg::CompileOptions compile{mg::Device::cpu,     mg::Precision::float64, mg::Baseline::none,
                                   mg::Sampling::sobol, mg::Estimator::score,   0};
  const mg::RunOptions run{64, 7, 1, {}};
  const mg::Target target{0.1, 0.2, 64, 128, 7, 1, {}, {}};
  const mg::DrawOptions draw{mg::Estimator::score, {}, false, true};
  const mg::Rule rule{"x", "positive", "Mend it."};
  expect(compile.gpu_index == 0 && run.seed == 7 && run.threads == 1 && target.max_samples == 128 && target.seed == 7 &&
             draw.path_derivative && std::string(rule.remedy) == "Mend it.",
         "options by position");
  const mg::Place here{"here.cpp", 12};
  const auto placed = [&] {
    return select(mg::sample(mg::Normal(0, 1, here), mg::DrawOptions{}, here) > 0, mg::Real(1), mg::Real(0), here);
  };
  expect(mg::compile(placed).draws().at(0).place == "here.cpp:12", "an explicit place");
}

/// Built with -Werror=switch.
int exhaustive(mg::Device device, mg::Precision precision, mg::Estimator estimator, mg::Sampling sampling,
               const mg::Method& method) {
  struct Kind {
    int operator()(const mg::Adam&) const { return 1; }
    int operator()(const mg::Sgd&) const { return 2; }
  };
  switch (device) {
    case mg::Device::automatic:
    case mg::Device::gpu:
    case mg::Device::cpu:
    case mg::Device::reference: break;
  }
  switch (precision) {
    case mg::Precision::float32:
    case mg::Precision::float64: break;
  }
  switch (estimator) {
    case mg::Estimator::automatic:
    case mg::Estimator::pathwise:
    case mg::Estimator::score:
    case mg::Estimator::enumerate: break;
  }
  switch (sampling) {
    case mg::Sampling::independent:
    case mg::Sampling::antithetic:
    case mg::Sampling::sobol: break;
  }
  return std::visit(Kind(), method);
}

/// The numbers are those that release 1.0 gives. Another noise address, estimator or baseline would change them all.
void the_same_noise() {
  const mg::Param mu("mu", 0.5);
  const auto model = [&] {
    const mg::Real start = mg::sample(mg::Normal(mu, 1));
    const mg::Real walk =
        mg::fold(6, start, [&](mg::Int, mg::Real x) { return x + mg::sample(mg::Bernoulli::from_logit(mu)); });
    return walk + sum(mg::standard_uniform(5)) + mg::sample(mg::Gamma(2, mu)) +
           select(mg::sample(mg::Logistic(mu, 1)) > 0, 1, 0);
  };
  const double released[][2] = {{11.5878151, -5.5933243}, {11.2010874, -5.0016140}, {11.5023400, -5.4917796},
                                {11.4416428, -5.5501563}, {11.4649864, -5.5602979}, {11.1492864, -4.9288979}};
  for (int k = 0; k < 6; ++k) {
    const mg::CompileOptions options{.precision = static_cast<mg::Precision>(k % 2),
                                     .sampling = static_cast<mg::Sampling>(k / 2)};
    const mg::Estimate estimate = mg::compile(model, options).estimate({.samples = 300, .seed = 9});
    expect(near(estimate.value().mean, released[k][0]) && near(estimate.grad(mu).mean, released[k][1]),
           "the same noise");
  }
}

}  // namespace

int main() {
  own_names();
  destructuring();
  calls_that_an_overload_would_break();
  plain_values();
  options_by_position();
  expect(exhaustive({}, {}, {}, {}, mg::Sgd{}) == 2, "exhaustive visits");
  the_same_noise();
  return failures;
}
