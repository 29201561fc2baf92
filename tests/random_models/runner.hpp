// Runs a model in a world, which supplies its types, draws and loops.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

#include "tests/random_models/model.hpp"

namespace random_models {

template <class World>
class Runner {
 public:
  Runner(const Model& model, World& world) : m_(model), w(world), slots_(model.types.size()) {}

  void run() {
    for (int k = 0; k < 4; ++k) set(k, w.scalar(k));
    set(4, w.vector()), set(5, w.label(0)), set(6, w.row(1)), set(7, Int(1)), set(8, Bool(false));
    static const Statement plain_draw;
    w.prepare(plain_draw, nullptr);
    set(controlled_slot, m_.control ? w.controlled() : Real(0.25));
    block(m_.body);
    const auto& c = m_.costs;
    w.cost(slots_[c[0]].r - 0.5 * slots_[c[1]].r);
    w.cost(vector_in(c[3])[slots_[c[4]].i] * select(slots_[c[5]].b, sin(slots_[c[2]].r), Real(0.5)));
  }

 private:
  using Real = World::Real;
  using Vector = World::Vector;
  using Matrix = World::Matrix;
  using Int = World::Int;
  using Bool = World::Bool;
#define FROM_WORLD(name) using name = World::name;
  RANDOM_MODEL_DISTRIBUTIONS(FROM_WORLD)
#undef FROM_WORLD
  using enum Form;
  using State = std::tuple<Real, Real, Vector, Int, Bool>;
  struct Slot {
    Real r;
    std::optional<Vector> v;
    Int i{};
    Bool b = false;
  };

  static Real positive(const Real& x) { return 0.5 + sigmoid(x); }
  static Real chance(const Real& x) { return 0.2 + 0.6 * sigmoid(x); }
  static Vector ramp(double c) { return {0.0, c, -c}; }

  void set(int slot, const Real& x) { slots_[slot].r = x; }
  void set(int slot, const Vector& x) { slots_[slot].v = x; }
  void set(int slot, const Int& x) { slots_[slot].i = x; }
  void set(int slot, const Bool& x) { slots_[slot].b = x; }
  void set(int slot, const State& state) {
    std::apply([&](const auto&... x) { (set(slot++, x), ...); }, state);
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the generator knows each slot's type
  const Vector& vector_in(int slot) const { return *slots_[slot].v; }
  State state_of(const std::vector<int>& s) const {
    return {slots_[s[0]].r, slots_[s[1]].r, vector_in(s[2]), slots_[s[3]].i, slots_[s[4]].b};
  }

  void block(const std::vector<Statement>& body) {
    for (const Statement& s : body) {
      s.off ? skip(s) : s.form == operation ? apply(s) : loop(s);
      if (s.adds_log_prob && !s.off) w.cost(0.3 * w.last_log_prob);
      if (s.log_prob >= 0) set(s.log_prob, s.off ? Real(0) : 0.3 * w.last_log_prob);
    }
  }

  /// Passes on an operand of the right type, or else an input.
  void skip(const Statement& s) {
    if (s.form == fold || s.form == fold_until) return set(s.out, state_of(s.in));
    const auto same = std::ranges::find(s.in, m_.types[s.out], [&](int k) { return m_.types[k]; });
    slots_[s.out] =
        slots_[same != s.in.end() && s.form == operation && !operations[s.op].is_draw() ? *same
                                                                                        : fixed_input(m_.types[s.out])];
  }

  void apply(const Statement& s) {
    const auto in = [&](std::size_t k) -> const Slot& { return slots_[k < s.in.size() ? s.in[k] : 0]; };
    const auto vector = [&](int k) -> const Vector& { return vector_in(in(k).v ? s.in[k] : 4); };
    const Real &r0 = in(0).r, &r1 = in(1).r, &r2 = in(2).r;
    const Vector &v0 = vector(0), &v1 = vector(1), &v2 = vector(2);
    const Int i0 = in(0).i, i1 = in(1).i, i2 = in(2).i;
    const Bool b0 = in(0).b, b1 = in(1).b;
    const double c = s.c;
    w.prepare(s, s.baseline < 0 ? nullptr : &slots_[s.baseline].r);
    int op = 0;
#define APPLY(result, operands, kind, ...) \
  if (op++ == s.op)                        \
    return set(s.out, static_cast<std::conditional_t<result == 'R', Real, decltype(__VA_ARGS__)>>(__VA_ARGS__));
    RANDOM_MODEL_OPERATIONS(APPLY)
#undef APPLY
  }

  /// Where the state's flag is set, the rest becomes NaN, infinite or out of range.
  static State spoiled(const State& state, int poison) {
    const auto& [a, b, v, i, flag] = state;
    if (poison == 0) return state;
    const Real factor = select(flag, Real(poison == 1 ? NAN : poison == 2 ? INFINITY : 1), Real(1));
    return {a * factor, b * factor, v * factor, select(flag, Int(poison == 3 ? 100 : 0), i), flag};
  }

  void loop(const Statement& s) {
    const auto step = [&](Int i) {
      set(s.inner + 5, s.steps > 3 ? i % 3 : i);
      if (s.form == row_sum) set(s.inner + 6, dot(w.row(i), vector_in(s.in[5]))), set(s.inner + 7, w.label(i));
      block(s.body);
      return slots_[s.next[0]].r;
    };
    if (s.form == arm) {
      const State state = state_of(s.in);
      const auto body = [&] { return set(s.inner, spoiled(state, s.poison)), step(Int(0)); };
      return set(s.out, w.unless(std::get<4>(state), std::get<0>(state), body));
    }
    if (s.form == tabulate) return set(s.out, w.table(s.steps, step));
    if (s.form == sum_of) return set(s.out, w.add_up(s.steps, step));
    if (s.form == row_sum) return set(s.out, w.add_up(s.steps, step) / 16);
    set(s.out, w.loop(s.steps, s.form == fold_until, state_of(s.in), [&](Int i, const State& state) {
      set(s.inner, s.form == fold_until ? spoiled(state, s.poison) : state);
      step(i);
      const auto kept = [](double keep, const Real& old, const Real& x) -> Real {
        return keep == 0 ? x : keep == 1 ? old + x : keep == -1 ? x - old : keep * old + x;
      };
      const auto [a, b, v, k, flag] = state_of(s.next);
      return State(kept(s.keep[0], std::get<0>(state), a), kept(s.keep[1], std::get<1>(state), b), v, k, flag);
    }));
  }

  const Model& m_;
  World& w;  // as the table of operations calls it
  std::vector<Slot> slots_;
};

}  // namespace random_models
