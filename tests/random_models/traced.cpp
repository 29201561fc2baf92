// The library's world.
#include "tests/random_models/runner.hpp"
#include "tests/random_models/worlds.hpp"

namespace random_models {

namespace {

struct Traced {
  using Real = mg::Real;
  using Vector = mg::Vector;
  using Matrix = mg::Matrix;
  using Int = mg::Int;
  using Bool = mg::Bool;
#define FROM_LIBRARY(name) using name = mg::name;
  RANDOM_MODEL_DISTRIBUTIONS(FROM_LIBRARY)
#undef FROM_LIBRARY

  explicit Traced(const Model& m)
      : v("v", std::vector(&m.theta[4], &m.theta[7])),
        w("w", 3, 3, std::vector(m.theta.begin() + 7, m.theta.end())),
        x("x", rows, 3, std::vector(m.data.begin(), m.data.begin() + 3 * rows)),
        y("y", std::vector(m.data.begin() + 3 * rows, m.data.end())) {
    for (int k = 0; k < 4; ++k) p.emplace_back("p" + std::to_string(k), m.theta[k]);
  }
  /// Sets the inputs that `which` has bits for to the model's values plus `by`.
  void shift(const Model& m, unsigned which, double by) {
    const auto shifted = [&](const std::vector<double>& all, int first, int size) {
      std::vector<double> values(all.begin() + first, all.begin() + first + size);
      for (double& value : values) value += by;
      return values;
    };
    for (int k = 0; k < 4; ++k) {
      if ((which >> k & 1) != 0) p[k].set(m.theta[k] + by);
    }
    if ((which & 16) != 0) v.set(shifted(m.theta, 4, 3));
    if ((which & 32) != 0) w.set(shifted(m.theta, 7, 9));
    if ((which & 64) != 0) x.set(shifted(m.data, 0, 3 * rows));
    if ((which & 128) != 0) y.set(shifted(m.data, 3 * rows, rows));
  }
  Real scalar(int k) const { return p[k]; }
  Vector vector() const { return v; }
  Matrix matrix() const { return w; }
  Vector row(Int i) const { return x[i]; }
  Real label(Int i) const { return y[i]; }
  static Bool kink(Real x, double at) { return x > at; }
  static Real log_inside(Real x) { return Uniform(-1, 1).log_prob(x); }
  /// Too small to matter, but what follows it runs for each sample.
  static Real speck() { return 1e-12 * mg::standard_normal(); }
  static Real noise() { return mg::standard_normal(); }
  static Vector noises() { return mg::standard_normal(3); }
  static Real cost(Real c) { return mg::add_cost(c), c; }
  Real controlled() {
    const Real z = draw(Normal(p[0], 1));
    mg::add_control(square(z), square(scalar(0)) + 1);
    mg::add_control(z, p[0]);
    return z;
  }
  void prepare(const Statement& s, const Real* baseline) {
    options = {.estimator = s.estimator, .fit_baseline = false, .path_derivative = s.path_derivative};
    if (baseline != nullptr) options.baseline = *baseline;
  }
  template <class D>
  auto draw(const D& d) -> decltype(mg::sample(d)) {
    const auto [value, log_prob] = mg::sample_with_log_prob(d, options);
    last_log_prob = log_prob;
    return value;
  }
  Bool exceeds(const auto& d, Real threshold) { return draw(d) > threshold; }
  template <class State>
  static State loop(int steps, bool may_end, const State& state, auto body) {
    const auto done = [](const State& s) { return std::get<4>(s); };
    return may_end ? mg::fold_until(steps, state, done, body) : mg::fold(steps, state, body);
  }
  static Real unless(Bool flag, Real x, auto body) { return select(flag, x, body()); }
  static Vector table(int size, auto body) { return mg::tabulate(size, body); }
  static Real add_up(int size, auto body) { return mg::sum(size, body); }

  std::vector<mg::Param<Real>> p;
  mg::Param<Vector> v;
  mg::Param<Matrix> w;
  mg::Data<Matrix> x;
  mg::Data<Vector> y;
  mg::DrawOptions options;
  Real last_log_prob;
};

/// Nothing, if it has a jump that the oracle would miss.
std::optional<mg::Program> compile_for_oracle(const Model& model, Traced& world, mg::CompileOptions options) {
  const std::array baselines{mg::Baseline::leave_one_out, mg::Baseline::none, mg::Baseline::constant(0.7),
                             mg::Baseline::moving_average(mg::MovingAverage())};
  options.baseline = baselines.at(model.baseline);
  options.sampling = static_cast<mg::Sampling>(model.sampling);
  options.estimator = model.all_scored ? mg::Estimator::score : mg::Estimator::automatic;
  const auto trace = [&] { Runner(model, world).run(); };
  mg::Program program = mg::compile(trace, options);
  if (model.family != Family::moved && program.explain().find("has a boundary term") != std::string::npos)
    return std::nullopt;
  options.jumps = mg::Jumps::boundary;
  return model.boundary ? mg::compile(trace, options) : program;
}

bool has_gradient(const mg::Estimate& estimate, const mg::AnyParam& param) {
  try {
    return estimate.grad(param).size() > 0;
  } catch (const mg::Error&) {
    return false;
  }
}

}  // namespace

bool is_fair_refusal(const std::string& message) {
  const std::array reasons{"path_derivative is set", "combinations; the limit", "the edge of the support",
                           "reaches a jump", "at a jump that a parameter moves"};
  return std::ranges::any_of(reasons, [&](const char* reason) { return message.find(reason) != std::string::npos; });
}

std::optional<Compiled> compile_model(const Model& model, const mg::CompileOptions& where, unsigned seed) try {
  Traced world(model);
  const std::optional<mg::Program> program = compile_for_oracle(model, world, where);
  if (!program) return std::nullopt;
  world.shift(model, seed, 0.25);
  const mg::Estimate first = program->estimate({.samples = 32, .seed = ~seed});
  world.shift(model, seed, 0);

  Compiled compiled{*program, {}, {0}};
  int component = 1;
  for (const mg::AnyParam& param :
       std::vector<mg::AnyParam>{world.p[0], world.p[1], world.p[2], world.p[3], world.v, world.w}) {
    if (has_gradient(first, param)) {
      compiled.params.push_back(param);
      for (int k = 0; k < param.size(); ++k) compiled.components.push_back(component + k);
    }
    component += param.size();
  }
  compiled.set = [world](const std::vector<double>& theta) mutable { world.shift({.theta = theta}, 63, 0); };
  static_cast<void>(program->estimate({.samples = 40, .seed = 3}));
  return compiled;
} catch (const mg::Error& error) {
  if (!is_fair_refusal(error.what())) throw;
  return std::nullopt;
}

}  // namespace random_models
