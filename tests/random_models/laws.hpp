// The oracle's distributions. Each is a list of masses, or has `draw` and `log_prob`.
#pragma once

#include <random>

#include "tests/random_models/duals.hpp"

namespace random_models {

using Random = std::mt19937_64;
inline double uniform(Random& g) { return (static_cast<double>(g() >> 11) + 0.5) * 0x1p-53; }
inline double gamma_draw(Random& g, const Dual& shape) { return std::gamma_distribution<>(shape.x)(g); }

struct Laws {
  struct Finite {
    Duals masses;
  };
  struct Bernoulli {
    static Finite from_prob(const Dual& p) { return {{1 - p, p}}; }
    static Finite from_logit(const Dual& x) { return {{sigmoid(-x), sigmoid(x)}}; }
  };
  struct Categorical {
    static Finite from_logits(const Duals& x) { return {softmax(x)}; }
    static Finite from_probs(const Duals& p) { return {p * (1 / sum(p))}; }
  };
  struct UniformInt : Finite {
    explicit UniformInt(int n) : Finite{Duals::filled(n, 1.0 / n)} {}
  };
  struct Binomial {
    static Finite from_prob(const Dual& n, const Dual& p) {
      return {n.x == 0 ? Duals{1} : n.x == 1 ? Duals{1 - p, p} : Duals{square(1 - p), 2 * p * (1 - p), p * p}};
    }
  };
  struct Poisson {
    Dual rate;
    Dual draw(Random& g) const { return std::poisson_distribution<>(rate.x)(g); }
    Dual log_prob(const Dual& k) const { return k * log(rate) - rate - lgamma(Dual(k.x + 1)); }
  };
  struct Geometric {
    Dual p;
    static Geometric from_prob(const Dual& p) { return {p}; }
    Dual draw(Random& g) const { return std::geometric_distribution<>(p.x)(g); }
    Dual log_prob(const Dual& k) const { return k * log(1 - p) + log(p); }
  };
  struct Normal {
    Dual loc, scale;
    Dual draw(Random& g) const { return loc + scale * std::normal_distribution<>()(g); }
    Dual log_prob(const Dual& x) const { return -square((x - loc) / scale) / 2 - log(scale) - 0.9189385332046727; }
    Dual above(const Dual& x) const { return erfc((x - loc) / scale / std::numbers::sqrt2) / 2; }
  };
  struct Logistic {
    Dual loc, scale;
    Dual draw(Random& g) const { return loc + scale * std::log(1 / uniform(g) - 1); }
    Dual log_prob(const Dual& x) const { return log(above(x) * sigmoid((x - loc) / scale) / scale); }
    Dual above(const Dual& x) const { return sigmoid((loc - x) / scale); }
  };
  struct Laplace {
    Dual loc, scale;
    Dual draw(Random& g) const {
      const double first = uniform(g);
      return loc + scale * std::log(first / uniform(g));
    }
    Dual log_prob(const Dual& x) const { return -abs(x - loc) / scale - log(2 * scale); }
  };
  struct Uniform {
    Dual loc, high;
    Dual draw(Random& g) const { return loc + (high - loc) * uniform(g); }
    Dual log_prob(const Dual& /*x*/) const { return -log(high - loc); }
  };
  struct DiagonalNormal {
    Duals loc, scale;
    Duals draw(Random& g) const {
      return Duals::from(3, [&](int k) { return Normal{loc[k], scale[k]}.draw(g); });
    }
    Dual log_prob(const Duals& a) const { return sum(EACH_OF_A(Normal{loc[k], scale[k]}.log_prob(a[k]))); }
  };
  struct Gamma {
    Dual shape, rate;
    Dual draw(Random& g) const { return gamma_draw(g, shape) / rate.x; }
    Dual log_prob(const Dual& x) const { return shape * log(rate * x) - log(x) - rate * x - lgamma(shape); }
  };
  struct Dirichlet {
    Duals a;
    Duals draw(Random& g) const {
      const Duals x = EACH_OF_A(Dual(gamma_draw(g, a[k])));
      return x * (1 / sum(x));
    }
    Dual log_prob(const Duals& x) const {
      return lgamma(sum(a)) + sum(EACH_OF_A((a[k] - 1) * log(x[k]) - lgamma(a[k])));
    }
  };
  struct Beta {
    Dual a, b;
    Dual draw(Random& g) const { return Dirichlet{{a, b}}.draw(g)[0]; }
    Dual log_prob(const Dual& x) const { return Dirichlet{{a, b}}.log_prob({x, 1 - x}); }
  };
};

}  // namespace random_models
