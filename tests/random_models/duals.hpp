// Numbers that carry their derivatives forward, with the functions that models use. None of it is the library's.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "tests/random_models/model.hpp"

namespace random_models {

struct Dual {
  Dual(double value = 0) : x(value) {}
  double x;
  std::array<double, parameters> d{};
};

inline Dual mix(double x, double p, const Dual& a, double q, const Dual& b) {
  Dual y(x);
  for (int k = 0; k < parameters; ++k) y.d[k] = p * a.d[k] + q * b.d[k];
  return y;
}
inline Dual operator+(const Dual& a, const Dual& b) { return mix(a.x + b.x, 1, a, 1, b); }
inline Dual operator-(const Dual& a, const Dual& b) { return mix(a.x - b.x, 1, a, -1, b); }
inline Dual operator*(const Dual& a, const Dual& b) { return mix(a.x * b.x, b.x, a, a.x, b); }
inline Dual operator/(const Dual& a, const Dual& b) { return mix(a.x / b.x, 1 / b.x, a, -a.x / (b.x * b.x), b); }
inline Dual operator-(const Dual& a) { return 0 - a; }
/// A jump sees a wrong value if a parameter moves it. The library must refuse every model in which that matters.
inline double at_jump(const Dual& a) {
  return std::ranges::any_of(a.d, [](double slope) { return std::abs(slope) > 1e-9; }) ? 2.9 - a.x : a.x;
}
inline bool operator>(const Dual& a, const Dual& b) { return at_jump(a) > at_jump(b); }
inline bool operator<=(const Dual& a, const Dual& b) { return !(a > b); }
inline Dual chain(double y, double slope, const Dual& a) { return mix(y, slope, a, 0, a); }
inline Dual exp(const Dual& a) { return chain(std::exp(a.x), std::exp(a.x), a); }
inline Dual log(const Dual& a) { return chain(std::log(a.x), 1 / a.x, a); }
inline Dual sin(const Dual& a) { return chain(std::sin(a.x), std::cos(a.x), a); }
inline Dual sqrt(const Dual& a) { return exp(log(a.x < 0 ? -a : a) / 2); }  // never NaN, which `at_jump` could cause
inline Dual erfc(const Dual& a) {
  return chain(std::erfc(a.x), -2 * std::numbers::inv_sqrtpi * std::exp(-a.x * a.x), a);
}
inline Dual lgamma(const Dual& a) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  return chain(std::lgamma(a.x), (std::lgamma(a.x + 1e-5) - std::lgamma(a.x - 1e-5)) / 2e-5, a);
}
inline Dual sigmoid(const Dual& a) {
  const double y = 1 / (1 + std::exp(-a.x));
  return chain(y, y * (1 - y), a);
}
inline Dual tanh(const Dual& a) { return 2 * sigmoid(2 * a) - 1; }
inline Dual softplus(const Dual& a) { return a.x > 40 ? a : log(1 + exp(a)); }
inline Dual square(const Dual& a) { return a * a; }
inline Dual pow(const Dual& a, const Dual& b) { return exp(b * log(a)); }
inline Dual max(const Dual& a, const Dual& b) { return a.x > b.x ? a : b; }
inline Dual min(const Dual& a, const Dual& b) { return a.x > b.x ? b : a; }
inline Dual abs(const Dual& a) { return max(a, -a); }
inline Dual floor(const Dual& a) { return std::floor(at_jump(a)); }
inline int to_int(const Dual& a) { return static_cast<int>(at_jump(a)); }
inline int min(int a, int b) { return std::min(a, b); }
inline int abs(int a) { return std::abs(a); }
inline Dual select(bool c, const Dual& a, const Dual& b) { return c ? a : b; }
inline int select(bool c, int a, int b) { return c ? a : b; }
inline Dual select_continuous(bool c, const Dual& a, const Dual& b) { return c ? a : b; }

struct Duals : std::vector<Dual> {
  Duals(std::initializer_list<Dual> elements = {}) : vector(elements) {}
  static Duals filled(int size, const Dual& value) {
    return from(size, [&](int) { return value; });
  }
  static Duals from(std::size_t size, auto element) {
    Duals v;
    v.reserve(size);
    for (std::size_t k = 0; k < size; ++k) v.push_back(element(static_cast<int>(k)));
    return v;
  }
  Duals slice(int first, int count) const {
    return from(count, [&](int k) { return at(first + k); });
  }
};
#define EACH_OF_A(...) Duals::from(a.size(), [&](int k) { return __VA_ARGS__; })
inline Duals operator-(const Duals& a, const Duals& b) { return EACH_OF_A(a[k] - b[k]); }
inline Duals operator+(const Duals& a, const Duals& b) { return EACH_OF_A(a[k] + b[k]); }
inline Duals operator*(const Duals& a, const Duals& b) { return EACH_OF_A(a[k] * b[k]); }
inline Duals operator+(const Duals& a, const Dual& b) { return EACH_OF_A(a[k] + b); }
inline Duals operator*(const Duals& a, const Dual& b) { return EACH_OF_A(a[k] * b); }
inline Duals operator+(const Dual& b, const Duals& a) { return a + b; }
inline Duals operator*(const Dual& b, const Duals& a) { return a * b; }
inline Duals sin(const Duals& a) { return EACH_OF_A(sin(a[k])); }
inline Duals exp(const Duals& a) { return EACH_OF_A(exp(a[k])); }
inline Duals sigmoid(const Duals& a) { return EACH_OF_A(sigmoid(a[k])); }
inline Duals max(const Duals& a, const Dual& b) { return EACH_OF_A(max(a[k], b)); }
inline Duals select(bool c, const Duals& a, const Duals& b) { return c ? a : b; }
inline Duals cumsum(const Duals& a) {
  Dual total;
  return EACH_OF_A(total = total + a[k]);
}
inline Dual sum(const Duals& a) { return cumsum(a).back(); }
inline Dual dot(const Duals& a, const Duals& b) { return sum(a * b); }
inline Dual max(const Duals& a) { return max(a[0], max(a[1], a[2])); }
inline Dual logsumexp(const Duals& a) { return max(a) + log(sum(exp(a + -max(a)))); }
inline Duals log_softmax(const Duals& a) { return a + -logsumexp(a); }
inline Duals softmax(const Duals& a) { return exp(log_softmax(a)); }
inline Duals concat(Duals a, const Duals& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}
inline int search_sorted(const Duals& a, const Dual& x) {
  return static_cast<int>(std::ranges::count_if(a, [&](const Dual& e) { return e <= x; }));
}
inline Dual interpolate(const Duals& knots, const Duals& values, const Dual& x) {
  const auto k = std::ranges::count_if(knots, [&](const Dual& knot) { return knot.x <= x.x; });
  if (k == 0 || k == 3) return values[k == 0 ? 0 : 2];
  return values[k - 1] + (values[k] - values[k - 1]) * (x - knots[k - 1]) / (knots[k] - knots[k - 1]);
}

struct DualMatrix {
  DualMatrix(int /*rows*/, int /*cols*/, Duals elements) : all(std::move(elements)) {}
  Duals operator[](int row) const { return all.slice(3 * row, 3); }
  const Duals& elements() const { return all; }
  Duals all;
};
inline Duals matvec(const DualMatrix& m, const Duals& a) { return EACH_OF_A(dot(m[k], a)); }

}  // namespace random_models
