// Prints a line of exact numbers for each case of test_parity.py. No statement here has two draws, whose order C++
// leaves open.
#include <cmath>
#include <iostream>
#include <montegrad/montegrad.hpp>

namespace {

namespace mg = montegrad;
using mg::Int;
using mg::Real;
using mg::Vector;

void print(const std::string& name, std::initializer_list<double> numbers) {
  std::cout << name << std::hexfloat;
  for (const double x : numbers) std::cout << ' ' << x;
  std::cout << '\n';
}

void print(const std::string& name, mg::Statistic a, mg::Statistic b) {
  print(name, {a.mean, a.std_error, b.mean, b.std_error});
}

Real total(Real x) { return x; }
Real total(const Vector& x) { return x[0]; }
Real total(const mg::Matrix& x) { return x[1][0]; }

struct Rayleigh {
  static constexpr std::string_view name = "Rayleigh";
  static mg::Support support() { return {.low = 0}; }
  Real draw() const { return scale * sqrt(-2 * log(mg::standard_uniform())); }
  Real log_prob(Real x) const { return log(x / square(scale)) - square(x / scale) / 2; }
  Real scale;
};

class Cases {
 public:
  explicit Cases(mg::CompileOptions options) : options_(std::move(options)) {}

  void distributions() {
    const auto pair = [&] { return Vector{a_, 2}; };
    law([&] { return mg::Bernoulli::from_prob(a_); });
    law([&] { return mg::Beta(a_, 2); });
    law([&] { return mg::Binomial::from_logit(5, a_); });
    law([&] { return mg::Categorical::from_logits(pair()); });
    law([&] { return mg::Cauchy(a_, 2); });
    law([&] { return mg::DiagonalNormal(pair(), {1, 3}); });
    law([&] { return mg::Dirichlet(pair()); });
    law([&] { return mg::Exponential(a_); });
    law([&] { return mg::Gamma(a_, 2); });
    law([&] { return mg::Geometric::from_prob(a_); });
    law([&] { return mg::Gumbel(a_, 2); });
    law([&] { return mg::HalfCauchy(a_); });
    law([&] { return mg::HalfNormal(a_); });
    law([&] { return mg::InverseGamma(3, a_); });
    law([&] { return mg::Laplace(a_, 2); });
    law([&] { return mg::LKJCholesky(3, a_); });
    law([&] { return mg::Logistic(a_, 2); });
    law([&] { return mg::LogNormal(a_, 2); });
    law([&] { return mg::Mixture(pair(), [&](Int k) { return mg::Normal(k, a_); }); });
    law([&] { return mg::Multinomial::from_probs(4, pair()); });
    law([&] { return mg::MultivariateNormal(pair(), mg::Matrix(2, 2, {1, 0, a_, 2})); });
    law([&] { return mg::NegativeBinomial::from_prob(3, a_); });
    law([&] { return mg::Normal(a_, 2); });
    law([&] { return mg::OrderedLogistic(a_, {0, 1}); });
    law([&] { return mg::Poisson(a_); });
    law([&] { return Rayleigh{a_}; });
    law([&] { return mg::RelaxedBernoulli::from_logit(2, a_); });
    law([&] { return mg::RelaxedCategorical::from_logits(2, pair()); });
    law([&] { return mg::StudentT(5, a_, 2); });
    law([&] { return mg::TanhNormal(a_, 2); });
    law([&] { return mg::Transformed(mg::Gumbel(a_, 2), mg::Monotone::softplus()); });
    law([&] { return mg::TruncatedNormal(a_, 2, 0, 3); });
    law([&] { return mg::Uniform(a_, 2); });
    law([&] { return mg::UniformInt(5); });
    law([&] { return mg::VonMises(a_, 2); });
    law([&] { return mg::Weibull(a_, 2); });
  }

  void models() {
    model("boundary", [&] { return select(mg::sample(mg::Gamma(2, 1)) > a_, 1, 0); });
    model("until", [&] {
      return mg::fold_until(9, 0.0, [](Real x) { return x > 1; }, [&](Int, Real x) { return x + draw(); });
    });
    model("enumerated", [&] { return sin(mg::sample(mg::Bernoulli::from_prob(a_), mg::Estimator::enumerate)); });
    model("importance", [&] { return sin(mg::importance::sample(mg::Normal(a_, 1), mg::Normal(1, 2))); });
    model("weighted",
          [&] { return mg::vi::importance_weighted(4, mg::Normal(a_, 1), [](Real z) { return -square(z); }); });
    model("tail_mean", [&] { return mg::across::tail_mean(draw(), 0.9); });
    model("linalg", [&] { return mg::linalg::log_determinant(mg::Matrix(2, 2, {exp(draw()) + 1, 1, 1, 2})); });
  }

  void second_order() {
    mg::CompileOptions options = options_;
    options.hessian = {a_};
    const mg::Output waves("waves");
    const mg::Estimate e = mg::compile([&] { waves.record(sin(Vector{1, 2} * draw())); }, options).estimate(run_);
    print("hessian", e.output(waves, 0).grad(a_), e.output(waves, 1).hessian(a_, a_));
  }

  void searches() {
    const mg::Program program = mg::compile([&] { return square(draw() - 2); }, options_);
    const mg::History history =
        mg::minimize(program, {.method = mg::Adam{0.1}, .steps = 20, .schedule = mg::cosine_decay()});
    print("minimize", {history.values.back().mean, a_.get()});
    const mg::Solution solution = mg::Solver(program, {.std_error = 0.01}).minimize();
    print("solver", solution.param(a_), solution.estimate().value());
    a_.set(0.7);
    const auto outside = mg::compile_external([&] { return mg::Normal(a_, 1); }, {.compile = options_});
    const mg::Estimate e = outside.estimate([](const mg::ExternalSample& s) { return std::floor(s.draw[0]); }, run_);
    print("outside", e.value(), e.grad(a_));
    const auto bayesian = [](mg::vi::Model& m) {
      m.observe(mg::Poisson(m.latent("rate", mg::Gamma(2, 1))), Vector{3, 5, 4});
    };
    const mg::vi::Fit fit = mg::vi::fit(bayesian, {.device = options_.device, .precision = options_.precision});
    print("fit", {fit.mean("rate")[0], fit.elbo().mean});
  }

 private:
  Real draw() const { return mg::sample(mg::Normal(a_, 1)); }

  void model(const std::string& name, const std::function<Real()>& cost) {
    const mg::Estimate e = mg::compile(cost, options_).estimate(run_);
    print(name, e.value(), e.grad(a_));
  }

  template <class Make>
  void law(Make make) {
    model(std::string(decltype(make())::name), [&] {
      const auto [z, log_prob] = mg::sample_with_log_prob(make());
      return sin(total(z)) + a_ * log_prob;
    });
  }

  mg::CompileOptions options_;
  mg::RunOptions run_{.samples = 4096, .seed = 5};
  mg::Param<Real> a_{"a", 0.7};
};

}  // namespace

int main(int argc, char** argv) try {
  const bool is_double = argc > 1 && std::string_view(argv[1]) == "float64";
  Cases cases({.device = mg::Device::cpu, .precision = is_double ? mg::Precision::float64 : mg::Precision::float32});
  cases.distributions();
  cases.models();
  cases.second_order();
  cases.searches();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
