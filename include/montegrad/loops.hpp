// Loops that stay loops in the kernel. A body is traced once, and draws inside it are fresh at every step.
#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "montegrad/inputs.hpp"
#include "montegrad/values.hpp"

namespace MONTEGRAD_API montegrad {
namespace detail {

/// The traced type that holds a loop's state of type T.
template <class T>
struct TracedFor {
  using type = std::conditional_t<
      std::is_same_v<T, bool>, Bool,
      std::conditional_t<std::is_arithmetic_v<T>, std::conditional_t<std::is_integral_v<T>, Int, Real>, T>>;
};
template <class T>
struct TracedFor<Param<T>> {
  using type = T;
};
template <class T>
struct TracedFor<Data<T>> {
  using type = T;
};
template <class... T>
struct TracedFor<std::tuple<T...>> {
  using type = std::tuple<typename TracedFor<T>::type...>;
};

/// The values of a loop's state, in order.
class StateRefs {
 public:
  template <class State>
  explicit StateRefs(State& state) {
    add(state);
  }

 private:
  friend Access;
  void add(Real& value);
  void add(Int& value);
  void add(Bool& value);
  void add(Vector& value);
  void add(Matrix& value);
  template <class... T>
  void add(std::tuple<T...>& values) {
    std::apply([this](auto&... value) { (this->add(value), ...); }, values);
  }
  // These two are for a state whose form is known only at run time, as in Python.
  template <class... T>
  void add(std::variant<T...>& value) {
    std::visit([this](auto& held) { this->add(held); }, value);
  }
  template <class... T>
  void add(std::vector<std::variant<T...>>& values) {
    for (auto& value : values) add(value);
  }

  std::vector<std::pair<Handle*, int>> handles_;  // each with its element type
};

/// `step` and `done` read the state that `state` refers to, and `step` replaces it.
void trace_loop(int steps, const StateRefs& state, const std::function<void(Int)>& step,
                const std::function<Bool()>& done, Place place);

}  // namespace detail

/// Runs `state = body(i, state)` for i from 0 to steps - 1, and returns the last state. The state is a traced
/// value or a std::tuple of them, and keeps its sizes.
template <class First, class Body>
auto fold(int steps, const First& first, Body&& body, Place place = Place::current()) {
  using State = typename detail::TracedFor<First>::type;
  State state = first;
  detail::trace_loop(steps, detail::StateRefs(state), [&](Int i) { state = body(i, State(state)); }, {}, place);
  return state;
}

/// `fold` that ends as soon as `done(state)` holds, which is tested before every step, or after `max_steps`.
/// Ending is a jump.
template <class First, class Done, class Body>
auto fold_until(int max_steps, const First& first, Done&& done, Body&& body, Place place = Place::current()) {
  using State = typename detail::TracedFor<First>::type;
  State state = first;
  detail::trace_loop(
      max_steps, detail::StateRefs(state), [&](Int i) { state = body(i, State(state)); },
      [&]() -> Bool { return done(State(state)); }, place);
  return state;
}

/// body(0) + ... + body(count - 1). It needs no tape, however long it is.
Real sum(int count, const std::function<Real(Int)>& body, Place place = Place::current());

/// The vector body(0), ..., body(size - 1).
Vector tabulate(int size, const std::function<Real(Int)>& body, Place place = Place::current());

}  // namespace MONTEGRAD_API montegrad
