// The world of dual numbers, which visits every outcome of a model if it can, and samples otherwise.
#include "tests/random_models/laws.hpp"
#include "tests/random_models/runner.hpp"
#include "tests/random_models/worlds.hpp"

namespace random_models {

namespace {

struct Oracle : Laws {
  using Real = Dual;
  using Vector = Duals;
  using Matrix = DualMatrix;
  using Int = int;
  using Bool = bool;

  explicit Oracle(const Model& m) : model(m) {}
  Dual scalar(int k) const {
    Dual x(model.theta[k]);
    x.d[k] = 1;
    return x;
  }
  Duals vector() const { return {scalar(4), scalar(5), scalar(6)}; }
  const DualMatrix& matrix() const { return weights; }
  Duals row(int i) const { return {model.data[3 * i], model.data[3 * i + 1], model.data[3 * i + 2]}; }
  Dual label(int i) const { return model.data[3 * rows + i]; }
  static bool kink(const Dual& x, double at) { return x.x > at; }
  static Dual log_inside(const Dual& x) { return x > -1 && x <= 1 ? -std::log(2) : -1e30; }
  Dual noise() { return Normal{0, 1}.draw(random); }
  Duals noises() { return {noise(), noise(), noise()}; }
  static Dual speck() { return 0; }
  Dual cost(const Dual& x) { return total = total + x, x; }
  Dual controlled() { return draw(Normal{scalar(0), 1}); }
  void prepare(const Statement& s, const Dual* /*baseline*/) { now = &s; }

  int draw(const Finite& d) {
    int k = 0;
    if (exact) {
      k = branch(d.masses.size());
      mass *= d.masses[k].x;
    } else {
      for (double u = uniform(random); k + 1 < std::ssize(d.masses) && (u -= d.masses[k].x) > 0;) ++k;
    }
    if (d.masses[k].x > 0) note(log(d.masses[k]), true);
    return k;
  }
  template <class D>
    requires(!std::derived_from<D, Finite>)
  auto draw(const D& d) -> decltype(d.draw(std::declval<Random&>())) {
    auto x = value_of(d);
    const bool scored = !now->pathwise || !requires { d.loc; };
    if (scored) freeze(x);
    note(d.log_prob(x), scored);
    return x;
  }
  template <class D>
  auto value_of(const D& d) -> decltype(d.draw(std::declval<Random&>())) {
    return d.draw(random);
  }
  /// The trapezoid rule converges geometrically on a smooth function with a Gaussian weight.
  Dual value_of(const Normal& d) {
    if (!exact) return d.draw(random);
    constexpr double step = 0.4;
    const double z = (branch(29) - 14) * step;
    mass *= step * std::exp(Normal{0, 1}.log_prob(z).x);
    return d.loc + d.scale * z;
  }
  bool exceeds(const auto& d, const Dual& x) { return draw(Bernoulli::from_prob(d.above(x))) == 1; }
  static void freeze(Dual& x) { x = x.x; }
  static void freeze(Duals& v) {
    for (Dual& x : v) freeze(x);
  }
  void note(const Dual& log_prob, bool scored) {
    if (scored) score = score + log_prob;
    last_log_prob = log_prob;
  }

  template <class State>
  static State loop(int steps, bool may_end, State state, auto body) {
    for (int i = 0; i < steps && !(may_end && std::get<4>(state)); ++i) state = body(i, state);
    return state;
  }
  static Dual unless(bool flag, const Dual& x, auto body) { return flag ? x : body(); }
  static Duals table(int size, auto body) { return Duals::from(size, body); }
  static Dual add_up(int size, auto body) { return sum(table(size, body)); }

  int branch(std::size_t outcomes) {
    if (depth == path.size()) path.emplace_back(0, outcomes);
    return path[depth++].first;
  }
  bool next_path() {
    while (!path.empty() && ++path.back().first == path.back().second) path.pop_back();
    return !path.empty();
  }

  const Model& model;
  DualMatrix weights{3, 3, Duals::from(9, [&](int k) { return scalar(7 + k); })};
  const Statement* now = nullptr;
  Random random;
  bool exact = model.family < Family::any;
  std::vector<std::pair<int, int>> path;  // each draw's outcome, and how many it has
  std::size_t depth = 0;
  double mass = 1;
  Dual total, score, last_log_prob;
};

}  // namespace

std::vector<mg::Statistic> truth(const Model& model, int samples, unsigned seed) {
  Oracle oracle(model);
  oracle.random.seed(seed);
  Runner runner(model, oracle);
  const auto term = [&](double baseline) {
    oracle.total = oracle.score = 0, oracle.depth = 0, oracle.mass = 1;
    runner.run();
    std::array<double, parameters + 1> t{oracle.total.x};
    for (int k = 0; k < parameters; ++k) t[k + 1] = oracle.total.d[k] + (oracle.total.x - baseline) * oracle.score.d[k];
    return t;
  };
  std::vector<mg::Statistic> all(parameters + 1);
  if (oracle.exact) {
    do {
      const auto t = term(0);
      for (int k = 0; k <= parameters && oracle.mass > 0; ++k) all[k].mean += oracle.mass * t[k];
    } while (oracle.next_path());
    return all;
  }
  double baseline = 0;
  for (int n = 0; n < 100; ++n) baseline += term(0)[0] / 100;
  std::array<double, parameters + 1> squares{};
  for (int n = 1; n <= samples; ++n) {
    const auto t = term(baseline);
    for (int k = 0; k <= parameters; ++k) {
      const double gap = t[k] - all[k].mean;
      all[k].mean += gap / n;
      squares[k] += gap * (t[k] - all[k].mean);
    }
  }
  for (int k = 0; k <= parameters; ++k) all[k].std_error = std::sqrt(squares[k]) / samples;
  return all;
}

}  // namespace random_models
