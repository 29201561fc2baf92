// What a random model is made of. A new feature of the library gets rows here, and a meaning in both worlds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace random_models {

// clang-format off
/// X(result, operands, kind, expression). The types are Real, Vector of 3, Int from 0 to 2, and Bool. A lower-case
/// operand feeds a jump, so no parameter may reach it but through a draw, except in Family::moved.
/// `c` is a random constant, and `w` the world.
#define RANDOM_MODEL_OPERATIONS(X) \
  X('R', "RR", smooth, r0 + r1) \
  X('R', "RR", smooth, r0 - r1) \
  X('R', "RR", smooth, r0 * tanh(r1)) \
  X('R', "RR", smooth, 0.5 * r0 * r1) \
  X('R', "RR", smooth, r0 / (1 + square(r1))) \
  X('R', "R", smooth, -r0) \
  X('R', "R", smooth, c * r0) \
  X('R', "R", smooth, sin(r0 + c)) \
  X('R', "R", smooth, sqrt(1 + square(r0))) \
  X('R', "R", smooth, log(positive(r0))) \
  X('R', "R", smooth, softplus(r0) - sigmoid(r0)) \
  X('R', "RR", smooth, pow(positive(r0), sin(r1))) \
  X('R', "RR", smooth, 0.5 * log(0.3 * exp(tanh(r0)) + sigmoid(r1))) \
  X('R', "RR", smooth, 0.5 * log(square(sigmoid(r0) * (2 + sin(r1))) / (1 - sigmoid(tanh(r1))))) \
  X('R', "R", rough, max(r0, r0) - abs(r0 - r0)) \
  X('R', "R", rough, abs(r0 + c)) \
  X('R', "RR", rough, max(r0, r1 + c)) \
  X('R', "R", rough, min(r0, c)) \
  X('R', "R", rough, select_continuous(w.kink(r0, c), sin(r0 - c), r0 - c)) \
  X('R', "r", rough, select(r0 > c, log(1 + sqrt(r0 - c + 0.5)), r0)) \
  X('R', "r", rough, exp(w.log_inside(r0 + c))) \
  X('R', "r", rough, max(w.log_inside(r0 + c), -2)) \
  X('R', "RR", smooth, 0.2 * Normal(r0, 1.5).log_prob(r1)) \
  X('R', "BRR", smooth, select(b0, r1, r2)) \
  X('R', "BR", smooth, select(b0, r1, Real(0))) \
  X('R', "r", rough, 0.5 * floor(r0 + c)) \
  X('R', "I", smooth, Real(i0) - c) \
  X('R', "RI", smooth, r0 * (Real(i1) - c)) \
  X('R', "RV", smooth, r0 + dot(v1, ramp(c) + 0.3)) \
  X('R', "VI", smooth, v0[i1]) \
  X('R', "VI", smooth, sin(v0[i1])) \
  X('R', "V", smooth, v0[1]) \
  X('R', "V", smooth, 0.5 * sum(v0)) \
  X('R', "V", rough, max(v0 + ramp(c))) \
  X('R', "V", smooth, logsumexp(v0)) \
  X('R', "VV", smooth, 0.5 * dot(v0, v1)) \
  X('R', "II", smooth, w.matrix()[i0][i1]) \
  X('R', "VVR", rough, interpolate(cumsum(0.3 + sigmoid(v0)), v1, r2 + 1 + c)) \
  X('V', "RRR", smooth, (Vector{r0, r1, r2})) \
  X('V', "R", smooth, Vector::filled(3, r0)) \
  X('V', "VV", smooth, v0 - v1) \
  X('V', "VV", smooth, v0 * sigmoid(v1)) \
  X('V', "VR", smooth, v0 * tanh(r1)) \
  X('V', "VR", smooth, v0 + r1) \
  X('V', "V", smooth, sin(v0)) \
  X('V', "V", rough, max(v0, c)) \
  X('V', "V", smooth, 0.5 * cumsum(v0)) \
  X('V', "V", smooth, softmax(v0)) \
  X('V', "V", smooth, log_softmax(v0) + 1) \
  X('V', "V", smooth, matvec(w.matrix(), v0)) \
  X('V', "VVV", smooth, 0.5 * matvec(Matrix(3, 3, concat(v0, concat(v1, v0))), sin(v2))) \
  X('V', "I", smooth, w.matrix()[i0]) \
  X('V', "I", smooth, w.matrix().elements().slice(2 * i0, 3)) \
  X('V', "VVI", smooth, concat(v0, v1).slice(i2, 3)) \
  X('V', "VV", smooth, concat(v0, v1).slice(1, 4).slice(1, 3)) \
  X('V', "BVV", smooth, select(b0, v1, v2)) \
  X('I', "II", smooth, (i0 + i1) % 3) \
  X('I', "II", smooth, abs(i0 - i1)) \
  X('I', "II", smooth, min((i0 * 2 + i1) / 2, Int(2))) \
  X('I', "II", smooth, (i0 - i1) % 2 + 1) \
  X('I', "BII", smooth, select(b0, i1, i2)) \
  X('I', "r", rough, to_int(1.5 + 1.4 * sin(r0 + c))) \
  X('I', "r", rough, search_sorted(Vector{c - 0.4, c + 0.4}, r0)) \
  X('B', "r", rough, r0 > c) \
  X('B', "rr", rough, r0 <= r1 + c) \
  X('B', "RR", moved, r0 + w.noise() > r1) \
  X('B', "RR", moved, r1 * exp(0.5 * w.noise()) <= tanh(r0)) \
  X('B', "VR", moved, max(v0 + w.noises()) <= r1 + 1) \
  X('R', "R", moved, 0.5 * floor(r0 + w.noise())) \
  X('I', "RR", moved, search_sorted(Vector{r1 - 0.4, r1 + 0.4}, r0 + w.noise())) \
  X('R', "R", moved, r0 + w.noise()) \
  X('B', "II", smooth, i0 != i1) \
  X('B', "BB", smooth, b0 && !b1) \
  X('B', "BB", smooth, b0 || b1) \
  X('R', "R", smooth, r0 + w.speck()) \
  X('V', "V", smooth, v0 + w.speck()) \
  X('R', "R", smooth, w.cost(r0)) \
  X('R', "RR", smooth, w.cost(r0 * sin(r1))) \
  X('B', "R", finite, w.draw(Bernoulli::from_logit(r0)) == 1) \
  X('I', "R", finite, w.draw(Bernoulli::from_prob(chance(r0)))) \
  X('I', "V", finite, w.draw(Categorical::from_logits(v0))) \
  X('I', "V", finite, w.draw(Categorical::from_probs(0.2 + sigmoid(v0)))) \
  X('I', "", finite, w.draw(UniformInt(3))) \
  X('R', "RI", count, w.draw(Binomial::from_prob(Real(i1), chance(r0)))) \
  X('B', "RRr", count, w.exceeds(Normal(r0, positive(r1)), r2)) \
  X('B', "RRr", count, w.exceeds(Logistic(r0, positive(r1)), r2)) \
  X('R', "R", unbounded, 0.5 * w.draw(Poisson(positive(r0)))) \
  X('R', "R", unbounded, sin(w.draw(Geometric::from_prob(chance(r0))))) \
  X('R', "RR", normal, w.draw(Normal(r0, positive(r1)))) \
  X('R', "R", normal, w.draw(Normal(r0, 0.7)) - r0) \
  X('R', "RR", real, w.draw(Logistic(r0, 0.5 * positive(r1)))) \
  X('R', "RR", real, w.draw(Laplace(r0, 0.5 * positive(r1)))) \
  X('R', "RR", real, log(w.draw(Gamma(1 + positive(r0), positive(r1))))) \
  X('R', "RR", real, w.draw(Beta(1 + positive(r0), 1 + positive(r1)))) \
  X('V', "VV", real, w.draw(DiagonalNormal(v0, 0.5 + sigmoid(v1)))) \
  X('V', "V", real, w.draw(Dirichlet(1 + sigmoid(v0)))) \
  X('R', "RR", moving, w.draw(Uniform(r0, r0 + positive(r1))))

#define RANDOM_MODEL_DISTRIBUTIONS(X) \
  X(Bernoulli) X(Categorical) X(UniformInt) X(Binomial) X(Poisson) X(Geometric) X(Normal) X(Logistic) X(Laplace) \
  X(Uniform) X(DiagonalNormal) X(Gamma) X(Dirichlet) X(Beta)
// clang-format on

enum class Kind : std::uint8_t {
  smooth,
  rough,  // has a kink or a jump
  moved,  // a jump that parameters may reach, or noise for one
  // The rest are draws.
  finite,     // the library can enumerate it
  count,      // only the oracle can
  unbounded,  // discrete
  normal,
  real,
  moving,  // its support follows its arguments
};

struct Operation {
  bool is_draw() const { return kind != Kind::smooth && kind != Kind::rough && kind != Kind::moved; }
  bool is_real_draw() const { return kind == Kind::normal || kind == Kind::real; }

  char result;
  std::string operands;
  Kind kind;
  std::string text;
};

#define RANDOM_MODEL_ROW(result, operands, kind, ...) {result, operands, Kind::kind, #__VA_ARGS__},
inline const std::vector<Operation> operations{RANDOM_MODEL_OPERATIONS(RANDOM_MODEL_ROW)};
#undef RANDOM_MODEL_ROW

}  // namespace random_models
