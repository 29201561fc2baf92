// Seeded random programs. Each is a generic function, so it runs both traced and on plain doubles.
#include <array>
#include <numbers>
#include <random>

#include "tests/support/support.hpp"

namespace {

/// Runs a program once for every combination of its draws' outcomes, with quadrature nodes for continuous ones.
class Exact {
 public:
  using Value = double;

  template <class Program>
  static double expectation(const Program& program, const std::vector<double>& theta) {
    double total = 0;
    Exact e;
    for (bool more = true; more; more = e.advance()) {
      e.weight_ = 1;
      e.cost_ = 0;
      e.depth_ = 0;
      program(e, theta);
      total += e.weight_ * e.cost_;
    }
    return total;
  }

  void cost(double x) { cost_ += x; }
  double coin(double logit) {
    const int outcome = choose(2);
    weight_ /= 1 + std::exp(outcome == 1 ? -logit : logit);
    return outcome;
  }
  double die(double a, double b, double c) {
    const int outcome = choose(3);
    weight_ *= std::exp(std::array{a, b, c}.at(outcome)) / (std::exp(a) + std::exp(b) + std::exp(c));
    return outcome;
  }
  /// The trapezoid rule converges geometrically on a Gaussian weight.
  double normal(double loc, double scale, Estimator /*estimator*/) {
    constexpr double step = 0.8;
    const double z = (choose(15) - 7) * step;
    weight_ *= step * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
    return loc + scale * z;
  }
  /// Whether a normal draw is above 0.
  double sign_of_normal(double loc) {
    const int outcome = choose(2);
    weight_ *= std::erfc((outcome == 1 ? -loc : loc) / std::numbers::sqrt2) / 2;
    return outcome;
  }
  static double branch(double flag, double a, double b) { return flag > 0.5 ? a : b; }
  static double look_up(const std::vector<double>& table, double index) {
    return table.at(static_cast<std::size_t>(index));
  }
  template <class Body>
  double loop(int steps, double x, bool may_end, Body body) {
    for (int i = 0; i < steps; ++i) {
      x = body(x);
      if (may_end && coin(x) > 0.5) break;
    }
    return x;
  }

 private:
  int choose(int count) {
    if (depth_ == path_.size()) path_.emplace_back(0, count);
    return path_[depth_++].first;
  }
  bool advance() {
    while (!path_.empty() && ++path_.back().first == path_.back().second) path_.pop_back();
    return !path_.empty();
  }

  std::vector<std::pair<int, int>> path_;
  std::size_t depth_ = 0;
  double weight_ = 1, cost_ = 0;
};

struct Traced {
  using Value = Real;

  static void cost(Real x) { mg::add_cost(x); }
  static Real coin(Real logit) { return mg::sample(mg::Bernoulli::from_logit(logit)); }
  static Real die(Real a, Real b, Real c) { return mg::sample(mg::Categorical::from_logits({a, b, c})); }
  static Real normal(Real loc, Real scale, Estimator estimator) {
    return mg::sample(mg::Normal(loc, scale), estimator);
  }
  static Real sign_of_normal(Real loc) { return select(mg::sample(mg::Normal(loc, 1)) > 0, 1, 0); }
  static Real branch(Real flag, Real a, Real b) { return select(flag > 0.5, a, b); }
  static Real look_up(const Vector& table, Real index) { return table[to_int(index)]; }
  template <class Body>
  static Real loop(int steps, Real x, bool may_end, Body body) {
    if (!may_end) return mg::fold(steps, x, [&](Int, Real y) { return body(y); });
    using State = std::tuple<Real, Bool>;
    const auto step = [&](Int, const State& s) {
      const Real next = body(std::get<0>(s));
      return State(next, coin(next) > 0.5);
    };
    return std::get<0>(mg::fold_until(steps, State(x, false), [](const State& s) { return std::get<1>(s); }, step));
  }
};

/// Every choice comes from the seed and the statement's position, so a loop's body is the same at each step.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : seed_(seed) {}

  template <class Runner, class Theta>
  void operator()(Runner& r, const Theta& theta) const {
    std::vector<typename Runner::Value> values{theta[0], theta[1], theta[2], theta[3]};
    block(r, theta, values, seed_, 0, 3000);
    r.cost(values.back() * values[values.size() - 2]);
  }

 private:
  /// `budget` bounds the combinations that Exact must visit.
  template <class Runner, class Theta, class Value>
  static void block(Runner& r, const Theta& theta, std::vector<Value>& values, unsigned seed, int depth,
                    double budget) {
    using std::sin;
    using std::tanh;
    std::minstd_rand random(seed * 7919 + 13);
    const auto below = [&](std::size_t n) { return random() / 16 % n; };
    const auto pick = [&] { return values[below(2) == 0 ? values.size() - 1 : below(values.size())]; };
    const auto afford = [&](double combinations) { return budget >= combinations && (budget /= combinations) > 0; };
    for (int statement = 0; statement < (depth == 0 ? 8 : 3); ++statement) {
      const Value a = pick(), b = pick(), c = pick();
      const auto kind = below(10);
      const auto inner_seed = static_cast<unsigned>(below(100000));
      if (kind == 0 && afford(2)) {
        values.push_back(r.branch(r.coin(a), b, c * 0.5));
      } else if (kind == 1 && afford(3)) {
        values.push_back(r.look_up(theta, r.die(a, b, c)));
      } else if ((kind == 2 || kind == 3) && afford(15)) {
        values.push_back(sin(r.normal(a, 0.4 + 0.1 * sin(b), kind == 2 ? Estimator::automatic : Estimator::score)));
      } else if (kind == 4 && afford(2)) {
        values.push_back(b - r.sign_of_normal(a));
      } else if (kind >= 5 && kind <= 7 && depth < 2 && budget >= 16) {
        const int steps = 2 + static_cast<int>(below(2));
        const bool may_end = kind == 7;
        const double share = std::pow(budget, 0.7);
        budget /= share;
        values.push_back(r.loop(steps, a, may_end, [&](Value x) {
          std::vector<Value> inner = values;
          inner.push_back(x);
          block(r, theta, inner, inner_seed, depth + 1, std::pow(share, 1.0 / steps));
          return Value(0.5 * (x + inner.back()));
        }));
      } else if (kind == 8) {
        r.cost(a * b);
      } else {
        values.push_back(tanh(0.5 * a * b) + 0.5 * c);
      }
    }
  }

  unsigned seed_;
};

ON_EVERY_SETUP(RandomPrograms);

TEST_P(RandomPrograms, AgreeWithExactEnumerationAndAcrossBackEnds) {
  const std::vector<double> at{0.4, -0.7, 0.9, 0.2};
  const mg::Param theta("theta", at);
  const bool is_compiled = GetParam().backend == support::Backend::gpu;
  const unsigned first = is_single() ? 0 : 1000;
  for (unsigned seed = first; seed < first + (is_compiled ? 8 : 60); ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed);
    std::vector<double> exact{Exact::expectation(program, at)};
    for (std::size_t k = 0; k < at.size(); ++k) {
      std::vector<double> up = at, down = at;
      up[k] += 1e-5;
      down[k] -= 1e-5;
      exact.push_back(is_fast() ? (Exact::expectation(program, up) - Exact::expectation(program, down)) / 2e-5 : 0);
    }
    const auto model = [&] {
      Traced traced;
      program(traced, Vector(theta));
      return Real(0);
    };
    expect_right(compile_pair(model, {.sampling = static_cast<mg::Sampling>(seed % 4 % 3)}), {theta}, exact);
  }
}

}  // namespace
