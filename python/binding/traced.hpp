// Binds a function that traces, so that what it makes is blamed on the caller's line.
#pragma once

#include "python/binding/bridge.hpp"

namespace montegrad::python {

template <class Result, class... Args>
auto blamed(Result (*function)(Args...)) {
  using All = std::tuple<Args...>;
  constexpr std::size_t places = (std::size_t{std::is_same_v<Args, Place>} + ... + 0);
  return [function]<std::size_t... I>(std::index_sequence<I...>) {
    return [function](std::tuple_element_t<I, All>... args) {
      [[maybe_unused]] const Place place = arrive();
      if constexpr (places == 1)
        return function(args..., place);
      else
        return function(args...);
    };
  }(std::make_index_sequence<sizeof...(Args) - places>());
}

/// `Signature` picks the overload. Python leaves out its Place.
template <class Signature>
void def(nb::module_& m, const char* name, std::type_identity_t<Signature>* function) {
  m.def(name, blamed(function));
}

struct Arrive {
  Arrive() { arrive(); }
};
inline constexpr nb::call_guard<Arrive> tracing;

}  // namespace montegrad::python
