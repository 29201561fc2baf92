#include "training.hpp"

#include "mean_field.hpp"

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

namespace mg = montegrad;
using mg::Int, mg::Real, mg::Vector;

/// In [-1, 1). The peers have the same function, and so the same data.
double hashed(std::uint32_t stream, std::uint32_t k) {
  std::uint32_t h = k + stream * 0x9e3779b9U;
  h = (h ^ h >> 16) * 0x85ebca6bU;
  h = (h ^ h >> 13) * 0xc2b2ae35U;
  return (h ^ h >> 16) / 0x1p31 - 1;
}

template <class Element>
std::vector<double> filled(int size, Element element) {
  std::vector<double> values(size);
  for (int k = 0; k < size; ++k) values[k] = element(k);
  return values;
}

struct Layer {
  Layer(int number, int inputs, int outputs)
      : w(std::to_string(number) + ".w", outputs, inputs,
          filled(inputs * outputs, [&](int k) { return hashed(10 + number, k) / std::sqrt(inputs); })),
        b(std::to_string(number) + ".b", std::vector<double>(outputs)) {}
  Vector operator()(const Vector& x) const { return matvec(w, x) + b; }

  mg::Param<mg::Matrix> w;
  mg::Param<Vector> b;
};

struct Guide {
  explicit Guide(int size)
      : loc("loc", std::vector<double>(size)), log_scale("log_scale", std::vector<double>(size, -2)) {}
  Vector draw() const { return mg::sample(mg::DiagonalNormal(loc, exp(log_scale))); }
  Real prior_and_entropy(const Vector& z) const { return sum(log_scale) - sum(square(z)) / 2; }

  mg::Param<Vector> loc, log_scale;
};

struct Table {
  Table(Link link, int rows, int columns)
      : x("x", rows, columns, filled(rows * columns, [](int k) { return hashed(1, k); })),
        y("y", filled(rows, [&](int i) {
            const double t = hashed(1, columns * i) + hashed(2, i);
            return link == Link::poisson ? std::floor(2 + t) : t > 0 ? 1.0 : 0.0;
          })) {}

  mg::Data<mg::Matrix> x;
  mg::Data<Vector> y;
};

/// Copies some rows of a table into a smaller one, as a user would between steps.
std::function<void()> row_copier(const Table& whole, Table part) {
  return [x = whole.x.get(), y = whole.y.get(), part, size = part.y.size(), draws = std::uint32_t{0}]() mutable {
    const std::size_t columns = x.size() / y.size();
    std::vector<double> some_x(size * columns), some_y(size);
    for (int k = 0; k < size; ++k) {
      const auto row = static_cast<std::size_t>((hashed(3, draws++) + 1) / 2 * static_cast<double>(y.size()));
      std::copy_n(&x[row * columns], columns, &some_x[k * columns]);
      some_y[k] = y[row];
    }
    part.x.set(std::move(some_x));
    part.y.set(std::move(some_y));
  };
}

template <class Model>
Workload on_vector(int size, const Model& model) {
  const mg::Param v("v", std::vector<double>(size, 0.1));
  return {.params = {v}, .model = [=] { mg::add_cost(model(Vector(v), size)); }};
}

Real normal_around(Real loc) { return mg::sample(mg::Normal(loc, 1)); }

Workload full_rank(int size) {
  const mg::Param loc("loc", std::vector<double>(size));
  const mg::Param cholesky("cholesky", size, size,
                           filled(size * size, [&](int k) { return k % (size + 1) == 0 ? 1.0 : 0.0; }));
  return {.params = {loc, cholesky}, .model = [=] {
            const mg::MultivariateNormal q(loc, cholesky);
            mg::add_cost(q.entropy() - sum(square(mg::sample(q) - 1)) / 2);
          }};
}

}  // namespace

Workload regression(Link link, int rows, int columns, Spelling spelling, int minibatch) {
  const Table whole(link, rows, columns);
  const Table data = spelling == Spelling::data_set ? Table(link, minibatch, columns) : whole;
  const Guide q(columns);
  const auto likelihood = [=](const Vector& w) -> Real {
    const auto term = [&](const auto& y, const auto& t) {
      return y * t - (link == Link::poisson ? exp(t) : softplus(t));
    };
    const auto of_row = [&](Int i) -> Real { return term(data.y[i], dot(data.x[i], w)); };
    const double scale = static_cast<double>(rows) / std::max(minibatch, 1);
    switch (spelling) {
      case Spelling::matvec: return sum(term(Vector(data.y), matvec(data.x, w)));
      case Spelling::minibatch: return mg::Minibatch(rows, minibatch).sum(of_row);
      case Spelling::uniform_int:
        return scale * mg::sum(minibatch, [&](Int) { return of_row(mg::sample(mg::UniformInt(rows))); });
      case Spelling::data_set: return scale * mg::sum(minibatch, of_row);
      default: return mg::sum(rows, of_row);
    }
  };
  return {.params = {q.loc, q.log_scale},
          .model =
              [=] {
                const Vector w = q.draw();
                mg::add_cost(q.prior_and_entropy(w) + likelihood(w));
              },
          .nudge = spelling == Spelling::data_set ? row_copier(whole, data) : nullptr};
}

Workload likelihood(int rows, int columns) {
  const Table data(Link::logistic, rows, columns);
  return on_vector(columns, [=](const Vector& w, int) {
    return mg::sum(rows, [&](Int i) {
      const Real t = dot(data.x[i], w);
      return data.y[i] * t - softplus(t);
    });
  });
}

Workload hierarchy(int groups, int rows) {
  const auto group_of = [&](int i) { return static_cast<int>(std::int64_t{7919} * i % groups); };
  const mg::Data group("group", filled(rows, group_of));
  const mg::Data y("y", filled(rows, [&](int i) { return hashed(1, group_of(i)) + hashed(2, i); }));
  const Guide q(groups + 3);
  return {.params = {q.loc, q.log_scale}, .model = [=] {
            const Vector z = q.draw();
            const Real mu = z[groups], tau = exp(z[groups + 1]), log_sigma = z[groups + 2], precision = exp(-log_sigma);
            const Real squares =
                mg::sum(rows, [&](Int i) { return square((y[i] - mu - tau * z[to_int(group[i])]) * precision); });
            mg::add_cost(q.prior_and_entropy(z) - rows * log_sigma - squares / 2);
          }};
}

Workload autoencoder(int images, int pixels, int hidden, int latents) {
  const mg::Data data("images", images, pixels,
                      filled(images * pixels, [](int k) { return hashed(1, k) > 0.6 ? 1.0 : 0.0; }));
  const Layer e1(0, pixels, hidden), e2(1, hidden, 2 * latents), d1(2, latents, hidden), d2(3, hidden, pixels);
  return {.params = {e1.w, e1.b, e2.w, e2.b, d1.w, d1.b, d2.w, d2.b}, .model = [=] {
            const Vector x = data[mg::sample(mg::UniformInt(images))];
            const Vector code = e2(max(e1(x), 0));
            const mg::DiagonalNormal q(code.slice(0, latents), exp(code.slice(latents, latents)));
            const mg::DiagonalNormal prior(Vector::filled(latents, 0), Vector::filled(latents, 1));
            const Vector t = d2(max(d1(mg::sample(q)), 0));
            mg::add_cost(sum(x * t - softplus(t)) - kl_divergence(q, prior));
          }};
}

Workload policy_network(int hidden, int steps) {
  constexpr int state = 8, actions = 4;
  const mg::Data push("push", actions, state, filled(actions * state, [](int k) { return hashed(9, k); }));
  const Layer l1(0, state, hidden), l2(1, hidden, hidden), l3(2, hidden, actions);
  return {.params = {l1.w, l1.b, l2.w, l2.b, l3.w, l3.b}, .model = [=] {
            const Vector start = mg::sample(mg::DiagonalNormal(Vector::filled(state, 0), Vector::filled(state, 1)));
            mg::fold(steps, start, [&](Int, const Vector& s) {
              const Int action = mg::sample(mg::Categorical::from_logits(l3(tanh(l2(tanh(l1(s)))))));
              const Vector next = 0.95 * s + 0.1 * push[action];
              mg::add_cost(-sum(square(next)) / state);
              return next;
            });
          }};
}

std::vector<Training> trainings() {
  constexpr int rows = 100'000, columns = 50, minibatch = 1000;
  const auto logistic = [](Spelling how) {
    return [=] { return regression(Link::logistic, rows, columns, how, minibatch); };
  };
  return {{"logistic", {1, 8}, logistic(Spelling::loop)},
          {"poisson", {64}, [] { return regression(Link::poisson, rows, columns); }},
          {"hierarchy", {1, 8}, [] { return hierarchy(10'000, 50'000); }},
          {"autoencoder", {128}, [] { return autoencoder(4096, 784, 400, 20); }},
          {"policy_network", {16, 256}, [] { return policy_network(64, 200); }},
          {"garch", {1, 16}, mean_field::garch},
          {"hidden_markov", {1, 16}, mean_field::hidden_markov},
          {"gaussian_mixture", {1, 16}, mean_field::gaussian_mixture},
          {"radon", {1, 16}, mean_field::radon},
          {"logistic_matvec", {1, 8}, logistic(Spelling::matvec)},
          {"logistic_minibatch", {1, 8}, logistic(Spelling::minibatch)},
          {"logistic_uniform_int", {1, 8}, logistic(Spelling::uniform_int)},
          {"logistic_data_set", {1, 8}, logistic(Spelling::data_set)},
          {"likelihood", {1}, [] { return likelihood(rows, columns); }}};
}

std::vector<Growing> growing() {
  return {{"loop_without_draws", 10'000, 256,
           [](int size) {
             return on_vector(size, [](const Vector& v, int n) {
               return normal_around(mg::sum(n, [&](Int i) { return sin(v[i]); }));
             });
           }},
          {"tabulate_over_parameters", 10'000, 256,
           [](int size) {
             return on_vector(size, [](const Vector& v, int n) {
               return normal_around(sum(square(mg::tabulate(n, [&](Int i) { return exp(v[n - 1 - i]); }))));
             });
           }},
          {"nested_indexing", 4000, 256,
           [](int size) {
             return on_vector(size, [](const Vector& v, int n) {
               const Vector z = v + mg::standard_normal(n);
               return mg::sum(n / 4, [&](Int i) { return mg::sum(4, [&](Int j) { return sin(z[4 * i + j]); }); });
             });
           }},
          {"controls", 20, 65'536,
           [](int size) {
             return on_vector(1, [=](const Vector& v, int) {
               Real total = 0;
               for (int k = 0; k < size; ++k) {
                 const Real z = normal_around(v[0]);
                 mg::add_control(z, v[0]);
                 total += sin(z);
               }
               return total;
             });
           }},
          {"path_derivatives", 200, 256,
           [](int size) {
             return on_vector(1, [=](const Vector& v, int) {
               Real total = 0;
               for (int k = 0; k < size; ++k) {
                 const auto [z, log_q] = mg::sample_with_log_prob(mg::Normal(v[0], 1), {.path_derivative = true});
                 total -= square(z) + log_q;
               }
               return total;
             });
           }},
          {"full_rank", 90, 1, full_rank}};
}

}  // namespace bench
