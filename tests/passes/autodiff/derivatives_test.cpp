// Pathwise gradients against central differences of the value on the same noise.
#include "tests/support/support.hpp"

namespace {

class Derivatives : public support::OnBackend {
 protected:
  /// Each function is tried on the parameters alone, which is hoisted, and again with noise, in every sample.
  static void check(const std::vector<Function>& functions) {
    const std::vector<double> at{0.3, 0.7, 1.3, -0.6, 0.45, 2.1};
    mg::Param p("p", at);
    mg::Data which("which", 0.0), noisy("noisy", 0.0);
    const mg::Program program = compile([&] {
      const Vector x = p + 0.05 * mg::standard_uniform(6);
      Real chosen = 0;
      for (int k = 0; k < std::ssize(functions); ++k)
        chosen = select(which == k, select(noisy == 1, functions[k](x), functions[k](p)), chosen);
      return chosen;
    });
    const auto run = [&](const std::vector<double>& values) {
      p.set(values);
      return program.estimate({.samples = 8, .seed = 3});
    };
    for (std::size_t k = 0; k < 2 * functions.size(); ++k) {
      which.set(static_cast<double>(k >> 1));
      noisy.set(static_cast<double>(k & 1));
      const mg::Statistics gradient = run(at).grad(p);
      double size = 0;
      for (std::size_t j = 0; j < at.size(); ++j) {
        constexpr double step = 1e-5;
        std::vector<double> up = at, down = at;
        up[j] += step;
        down[j] -= step;
        const double slope = (run(up).value().mean - run(down).value().mean) / (2 * step);
        EXPECT_NEAR(gradient[j].mean, slope, 1e-7 * (1 + std::abs(slope)))
            << "function " << k / 2 << ", noise " << k % 2 << ", element " << j;
        size += std::abs(slope);
      }
      EXPECT_GT(size, 1e-3) << "function " << k / 2 << " tests nothing";
    }
  }
};

std::vector<support::Setup> in_float64() {
  std::vector<support::Setup> setups = support::every_backend();
  for (support::Setup& setup : setups) setup.precision = Precision::float64;
  return setups;
}
INSTANTIATE_TEST_SUITE_P(On, Derivatives, testing::ValuesIn(in_float64()), support::name_of);

#define UNARY(name) OF(name(x[0]) + sum(name(x.slice(0, 2)) * x.slice(2, 2)))

TEST_P(Derivatives, Arithmetic) {
  check({OF(x[0] + x[1]), OF(x[0] - x[1]), OF(-x[0] * x[1]), OF(x[0] / x[3]), OF(x[0] * x[0]), OF(pow(x[0], x[3])),
         OF(pow(x[3], 3)), OF(pow(x[3], 4)), OF(pow(2, x[1])), OF(pow(x[1], 0.5) + pow(x[1], -1)),
         OF(min(x[0], x[1]) * max(x[2], x[3])), OF(abs(x[3]) * abs(x[0])),
         OF(select_continuous(x[0] < x[1], x[0] * x[2], x[1] * x[2])), OF(mg::smooth_step(x[0], x[1])),
         OF(mg::custom_derivative(x[0] * x[1], {{x[0], x[1]}, {x[1], x[0]}})),
         OF(sum(x / x[2] - x[1] / x + min(x, 0.5) * max(1.0, x)))});
}

TEST_P(Derivatives, Functions) {
  check({UNARY(exp), UNARY(expm1), UNARY(log), UNARY(log1p), UNARY(sqrt), UNARY(square), UNARY(sin), UNARY(cos),
         UNARY(tanh), UNARY(sigmoid), UNARY(softplus), UNARY(erf), UNARY(erfc), UNARY(lgamma), UNARY(digamma),
         UNARY(normal_quantile), OF(lgamma(x[3]) + digamma(x[3]))});
}

TEST_P(Derivatives, Arrays) {
  check({OF(dot(x, x)), OF(dot(x.slice(0, 3), x.slice(3, 3))), OF(logsumexp(x)), OF(log_softmax(x)[2]),
         OF(softmax(x)[4]), OF(max(x) * min(x)), OF(dot(cumsum(x), x)),
         OF(sum(square(concat(x.slice(1, 4), Vector{x[0] * x[5], 2, x[0]})))),
         OF(sum(Vector::filled(3, x[0]) * x.slice(1, 3))), OF(sum(tanh(matvec(mg::Matrix(2, 3, x), x.slice(1, 3))))),
         OF(sum(sin(matvec(mg::Matrix(6, 1, x), {x[2]})))), OF(interpolate({-1, 0, x[1], 2}, x.slice(2, 4), x[0])),
         OF(interpolate({x[3], x[1]}, x.slice(0, 2), x[5])), OF(square(x[mg::sample(mg::UniformInt(6))])),
         OF(dot(mg::Matrix(3, 2, x)[mg::sample(mg::UniformInt(3))], x.slice(2, 2)))});
}

using Two = std::tuple<Real, Real>;

Real nested(const Vector& x) {
  return mg::fold(3, x[0], [&](Int i, Real outer) {
    mg::add_cost(0.1 * sin(outer));
    const Real inner = mg::fold(4, outer, [&](Int j, Real y) { return tanh(y * x[j] + x[i + 1]); });
    return inner * mg::sum(2, [&](Int j) { return cos(outer * x[j + 4]); });
  });
}

Real swapping(const Vector& x) {
  const auto [a, b] =
      mg::fold(5, Two(x[0], x[1]), [&](Int /*i*/, const Two& s) { return Two(std::get<1>(s), std::get<0>(s)); });
  const auto [c, d] = mg::fold(4, Two(a, b), [&](Int /*i*/, const Two& s) {
    return Two(std::get<1>(s), sin(std::get<0>(s)) + std::get<1>(s) * x[2]);
  });
  return c * d;
}

/// Each sample stops at its own step, which no parameter moves.
Real ending_early(const Vector& x) {
  using State = std::tuple<Real, Bool, Real>;
  const auto [y, done, total] = mg::fold_until(
      9, State(x[0], false, 0), [](const State& s) { return std::get<1>(s); },
      [&](Int i, const State& s) {
        const Real next = sin(std::get<0>(s) * x[1]) + x[i % 6];
        return State(next, mg::standard_uniform() < 0.3, std::get<2>(s) + next * x[2]);
      });
  return y * x[3] + total;
}

TEST_P(Derivatives, Loops) {
  check({OF(mg::sum(6, [&](Int i) { return sin(x[i] * i); })),
         OF(square(mg::sum(5, [&](Int i) { return x[i] * x[i + 1]; }))),
         OF(mg::fold(7, x[0], [&](Int, Real y) { return sin(y) * x[1] + x[2]; })),
         OF(sum(mg::fold(
             3, x.slice(0, 2),
             [&](Int i, const Vector& h) { return tanh(matvec(mg::Matrix(2, 2, x.slice(2, 4)), h) + x[i]); }))),
         OF(dot(mg::tabulate(6, [&](Int i) { return x[5 - i] * x[0]; }), x)),
         OF(mg::fold(3, mg::Matrix(2, 3, x),
                     [&](Int i, const mg::Matrix& m) { return mg::Matrix(2, 3, sin(m.elements()) * m[1][i]); })[0][1]),
         OF(mg::fold(0, x[0], [](Int, Real y) { return y * y; })), swapping, ending_early});
}

TEST_P(Derivatives, NestedLoops) { check({nested}); }

TEST_P(Derivatives, CostsInAnInnerLoopThatReadStateWithNoNoise) {
  const mg::Param a("a", 0.5);
  const mg::Data x("x", {1, 2, 3});
  const auto model = [&] {
    mg::fold(3, 1.0, [&](Int, Real s) {
      mg::add_cost(mg::sum(3, [&](Int j) { return square(s - x[j]); }));
      return s * a;
    });
    return Real(0);
  };
  const mg::Estimate e = compile(model).estimate({.samples = 40});
  EXPECT_DOUBLE_EQ(e.value().mean, 24.9375);
  EXPECT_DOUBLE_EQ(e.grad(a).mean, -19.5);
}

TEST_P(Derivatives, RowLoopsOfAnyLength) {
  const auto over_rows = [](int rows) {
    return [rows](const Vector& x) {
      std::vector<double> cells(static_cast<std::size_t>(rows) * 5);
      for (std::size_t k = 0; k < cells.size(); ++k) cells[k] = std::sin(k);
      const mg::Matrix m(rows, 5, Vector(cells) * x[5]);
      const Real total = mg::sum(rows, [&](Int i) { return softplus(dot(m[i], x.slice(0, 5))) * cos(1.0 * i) + x[0]; });
      return rows % 2 == 0 ? total : sin(total);
    };
  };
  check({over_rows(1), over_rows(24), over_rows(53), over_rows(74)});
}

ON_EVERY_SETUP(UnselectedArms);

TEST_P(UnselectedArms, ContributeExactlyZero) {
  const mg::Param x("x", -1.0);
  const std::vector<std::function<Real(Real)>> identities{
      [](Real y) { return select_continuous(y > 0, sqrt(y), y); },
      [](Real y) { return y + sqrt(max(y, 0)) + sqrt(max(0, y + 1)); },
      [](Real y) {
        return select_continuous(y > 0, y * log(y) + sum(matvec(mg::Matrix(1, 2, {y, y}), {log(y), y})), y);
      },
      [](Real y) { return mg::fold(3, y, [](Int, Real v) { return v + sqrt(max(v, 0)); }); },
      [](Real y) { return select_continuous(y > 0, mg::fold(3, y, [](Int, Real v) { return log(v) * v; }), y); }};
  const mg::Estimate e = compile([&] {
                           Real total = 0;
                           for (const auto& f : identities) total += f(x) + f(support::per_sample(x));
                           return total;
                         }).estimate({.samples = 16});
  EXPECT_EQ(e.value().mean, -10);
  EXPECT_EQ(e.grad(x).mean, 10);
}

TEST_P(UnselectedArms, RaiseNoErrorAndAddNoScore) {
  const mg::Param mu("mu", 0.5);
  const mg::Data table("table", {1.0, 2.0});
  const auto model = [&] {
    const Int i = mg::sample(mg::UniformInt(4));
    const Real scale = 1.5 - i;
    const Real z = mg::sample(mg::Normal(mu, scale), Estimator::score);
    const Real looped = mg::fold(2, 0.0, [&](Int, Real total) { return total + table[i]; });
    return select(i < 2, table[i] + z + looped, 0) + select(i < 2 && table[i] > 1, 1, 0) +
           select(i != 0, 6 / i, Int(0));
  };
  expect_right(compile_pair(model), {mu}, {(3.5 + 6.5 + 1 + 6 + 3 + 2) / 4, 0.5});
}

}  // namespace
