#include "tests/support/support.hpp"

namespace {

namespace la = mg::linalg;
using mg::Matrix;
using support::expect_error;

class Linalg : public support::OnBackend {
 protected:
  /// Two ways to write one function have the same value and gradient.
  static void expect_same(const Function& f, const Function& by_hand, const std::vector<double>& point) {
    const mg::Param x("x", point);
    const mg::Estimate e =
        mg::compile([&] { return by_hand(x); }, {.device = mg::Device::reference}).estimate({.samples = 1});
    std::vector<double> exact;
    for (const mg::Statistic& s : support::flatten(e, {x})) exact.push_back(s.mean);
    expect_at(f, point, exact);
  }
};
INSTANTIATE_TEST_SUITE_P(On, Linalg, testing::ValuesIn(support::every_setup()), support::name_of);

/// The elements above the diagonal are never to be read.
const std::vector<double> definite{4, 99, -99, 1, 3, 99, -0.5, 0.25, 2};

Real determinant_by_hand(const Vector& a) {
  return a[0] * (a[4] * a[8] - a[7] * a[7]) - a[3] * (a[3] * a[8] - a[7] * a[6]) + a[6] * (a[3] * a[7] - a[4] * a[6]);
}

Real weighed(const Vector& x) { return dot(x, cumsum(Vector::filled(x.size(), 1))); }

TEST_P(Linalg, FactorsGiveTheDeterminantAndTheMatrixBack) {
  expect_same(OF(la::log_determinant({3, 3, x})), OF(log(determinant_by_hand(x))), definite);
  const auto rebuilt = [](const Vector& x) {
    const Matrix factor = la::cholesky({3, 3, x});
    return weighed(square(la::matmul(factor, la::transpose(factor)).elements()));
  };
  expect_same(rebuilt, OF(weighed(square(Vector{x[0], x[3], x[6], x[3], x[4], x[7], x[6], x[7], x[8]}))), definite);
}

TEST_P(Linalg, SolvesMatchSubstitution) {
  const std::vector<double> point{2, 99, 0.5, -3, 1, 2, -1, 4};
  const auto forward = [](const Vector& x, Real a, Real b) { return Vector{a / x[0], (b - x[2] * a / x[0]) / x[3]}; };
  const auto backward = [](const Vector& x, Real a, Real b) { return Vector{(a - x[2] * b / x[3]) / x[0], b / x[3]}; };
  const auto by_columns = [](const auto& solve) {
    return [solve](const Vector& x) {
      const Vector first = solve(x, x[4], x[6]), second = solve(x, x[5], x[7]);
      return weighed({first[0], second[0], first[1], second[1]});
    };
  };
  expect_same(
      OF(weighed(la::solve_lower({2, 2, x.slice(0, 4)}, x.slice(4, 2)))),
      [&](const Vector& x) { return weighed(forward(x, x[4], x[5])); }, point);
  expect_same(
      OF(weighed(la::solve_lower_transposed({2, 2, x.slice(0, 4)}, x.slice(4, 2)))),
      [&](const Vector& x) { return weighed(backward(x, x[4], x[5])); }, point);
  expect_same(OF(weighed(la::solve_lower({2, 2, x.slice(0, 4)}, Matrix(2, 2, x.slice(4, 4))).elements())),
              by_columns(forward), point);
  expect_same(OF(weighed(la::solve_lower_transposed({2, 2, x.slice(0, 4)}, Matrix(2, 2, x.slice(4, 4))).elements())),
              by_columns(backward), point);
}

TEST_P(Linalg, ProductsAndElementwiseOperationsMatchTheirSums) {
  const auto ours = [](const Vector& x) {
    using namespace la::operators;
    const Matrix a(2, 3, x), b = la::map(la::transpose(a), [](const Vector& all) { return sin(all); });
    const Matrix c = 2 * la::matmul(a, b) / (1 + la::identity(2)) - la::outer(x.slice(0, 2), x.slice(2, 2));
    return weighed((c + la::diagonal_matrix(x.slice(4, 2))).elements());
  };
  const auto by_hand = [](const Vector& x) {
    std::vector<Real> c;
    for (const int i : {0, 1}) {
      for (const int j : {0, 1}) {
        const Real product = dot(x.slice(3 * i, 3), sin(x.slice(3 * j, 3)));
        c.push_back((i == j ? product + x[4 + i] : 2 * product) - x[i] * x[2 + j]);
      }
    }
    return weighed(Vector(c));
  };
  expect_same(ours, by_hand, {0.5, 1, -1.5, 2, 0.25, -0.75});
}

TEST_P(Linalg, LargerMatricesAgreeWithTheReference) {
  for (const int side : {13, 37}) {
    if (side > 13 && !is_fast()) continue;
    const mg::Param scale("scale", 3.0), shift("shift", 0.5);
    const auto model = [&] {
      const Real length = scale + mg::standard_uniform();
      const auto covariance = [&](Int i, Int j) {
        return exp(-abs(Real(i - j)) / length) + select(i == j, shift, 0.0);
      };
      const Matrix own = la::cholesky(la::tabulate(side, side, covariance));
      const Matrix shared =
          la::tabulate(side, side, [&](Int i, Int j) { return select(i == j, 2.0, shift / (1 + i + j)); });
      const Matrix right = la::tabulate(side, 19, [&](Int i, Int j) { return cos(shift * i + j); });
      return weighed(square(la::solve_lower(shared, la::solve_lower_transposed(own, right))[side - 2])) +
             weighed(la::transpose(la::solve_lower(own, right))[3]) +
             sum(la::solve_lower_transposed(shared, own[side - 1]));
    };
    for (const std::uint64_t samples : {1, 35}) {
      const mg::Estimate exact =
          mg::compile(model, {.device = mg::Device::reference, .precision = GetParam().precision})
              .estimate({.samples = samples});
      if (samples == 1 || is_fast())
        support::expect_close(compile(model).estimate({.samples = samples}), exact, {scale, shift}, Precision::float32);
    }
  }
}

TEST_P(Linalg, HasSecondDerivatives) {
  const mg::Param a("a", 1.5);
  const auto model = [&] {
    const Matrix m(2, 2, {support::per_sample(a), 0, 1, a * a});
    const Vector y = la::solve_lower(la::cholesky(m), Vector{1, 0});
    return la::log_determinant(m) + dot(y, y);  // log(a^3 - 1) + a^2 / (a^3 - 1)
  };
  const auto exact = [](double x) { return std::log(x * x * x - 1) + x * x / (x * x * x - 1); };
  const double second = (exact(1.5001) - 2 * exact(1.5) + exact(1.4999)) / 1e-8;
  EXPECT_NEAR(compile(model, {.hessian = {a}}).estimate({.samples = 2}).hessian(a, a).mean, second,
              1e-4 * std::abs(second));
}

TEST_P(Linalg, NamesThePivotOfAMatrixThatIsUsed) {
  mg::Data corner("corner", 2.0), is_used("is_used", 1.0);
  const mg::Param scale("scale", 1.0);
  const int line = __LINE__ + 3;
  const mg::Program program = compile([&] {
    const Matrix m(3, 3, scale * support::per_sample(Vector{1, 0, 0, 0, 1, 0, 1, 1, corner}));
    return select(is_used == 1, la::log_determinant(m), scale);
  });
  expect_error([&] { program.estimate({.samples = 4}); },
               {"linalg_test.cpp:" + std::to_string(line), "not positive definite", "from 0, is 2"});
  is_used.set(0);
  EXPECT_EQ(program.estimate({.samples = 4}).grad(scale).mean, 1);
}

TEST(LinearAlgebra, TakesFiveHundredPoints) {
  // The correlations of an autoregression, whose determinant is (1 - r^2)^(n - 1).
  const mg::Param r("r", 0.5);
  const auto model = [&] {
    const Real own = support::per_sample(r);
    return la::log_determinant(la::tabulate(500, 500, [&](Int i, Int j) { return pow(own, Real(abs(i - j))); }));
  };
  const mg::Estimate e = support::on_cpu(model).estimate({.samples = 1});
  EXPECT_NEAR(e.value().mean, 499 * std::log(0.75), 1e-2);
  EXPECT_NEAR(e.grad(r).mean, -499 / 0.75, 1e-2);
}

TEST(LinearAlgebra, RefusesBadShapesAndASingularSolve) {
  const auto refused = [](const std::function<Vector(const Matrix&)>& f, const std::string& part) {
    expect_error([&] { support::on_cpu([&] { return sum(f({2, 3, Vector::filled(6, 0)})); }).estimate(); }, {part});
  };
  refused([](const Matrix& m) { return la::cholesky(m).elements(); }, "2 x 3 matrix; it must be square");
  refused([](const Matrix& m) { return la::matmul(m, m).elements(); }, "sizes 3 and 2");
  refused([](const Matrix& m) { return la::operator+(m, la::transpose(m)).elements(); }, "2 x 3 and a 3 x 2");
  refused([](const Matrix& m) { return la::solve_lower(la::identity(2), m[0]); }, "sizes 2 and 3");
  refused([](const Matrix& m) { return la::solve_lower(la::diagonal_matrix(m[0]), m[1]); }, "diagonal is 0");
  refused([](const Matrix&) { return la::identity(1 << 15).elements(); }, "32768 x 32768");
}

}  // namespace
