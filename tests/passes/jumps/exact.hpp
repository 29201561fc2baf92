// Checks a model with boundary terms against its expectation in closed form.
#pragma once

#include <boost/math/distributions/normal.hpp>
#include <boost/math/quadrature/gauss_kronrod.hpp>

#include "tests/support/support.hpp"

namespace jump_tests {

using Point = std::vector<double>;
using Exact = std::function<double(const Point&)>;

inline double below(double z) { return std::erfc(-z / std::sqrt(2.0)) / 2; }
inline double above(double z) { return below(-z); }
inline double bell(double z) { return pdf(boost::math::normal(), z); }
inline double integral(double low, double high, const std::function<double(double)>& f) {
  return boost::math::quadrature::gauss_kronrod<double, 61>::integrate(f, low, high, 6, 1e-12);
}
/// Over a standard normal.
inline double mean_of(const std::function<double(double)>& f) {
  return integral(-9, 9, [&](double z) { return bell(z) * f(z); });
}

inline Real one_if(Bool condition) { return select(condition, 1.0, 0.0); }
inline Real normal(Real loc = 0, Real scale = 1) { return mg::sample(mg::Normal(loc, scale)); }

/// The value at a point, then its central differences.
inline std::vector<double> with_slopes(const Exact& exact, const Point& point) {
  constexpr double step = 1e-5;
  std::vector<double> all{exact(point)};
  for (std::size_t k = 0; k < point.size(); ++k) {
    Point up = point, down = point;
    up[k] += step, down[k] -= step;
    all.push_back((exact(up) - exact(down)) / (2 * step));
  }
  return all;
}

class WithTerms : public support::OnBackend {
 protected:
  /// `how` is a part of what explain() must say.
  static void expect_terms(const Function& model, const Point& point, const Exact& exact,
                           const std::string& how = "has a boundary term", mg::CompileOptions options = {},
                           mg::Place place = mg::Place::current()) {
    SCOPED_TRACE(place.text());
    const mg::Param x("x", point);
    options.jumps = mg::Jumps::boundary;
    try {
      const Pair programs = compile_pair([&] { return model(x); }, options);
      const std::string said = programs.own.explain();
      EXPECT_NE(said.find(how), std::string::npos) << said;
      expect_right(programs, {x}, with_slopes(exact, point));
    } catch (const mg::Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
};

}  // namespace jump_tests

#define EXACTLY(...) [](const jump_tests::Point& x) -> double { return __VA_ARGS__; }
#define WITH_TERMS_ON_EVERY_SETUP(suite)         \
  class suite : public jump_tests::WithTerms {}; \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(support::every_setup()), support::name_of)
