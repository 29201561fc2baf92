// What every part of the binding needs: the caller's line, calls back into Python, and long calls.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "host/common/heartbeat.hpp"
#include "montegrad/montegrad.hpp"

namespace montegrad::python {

namespace nb = nanobind;

using Value = std::variant<Real, Int, Bool, Vector, Matrix>;
using AnyInput = std::variant<Param<Real>, Param<Vector>, Param<Matrix>, Data<Real>, Data<Vector>, Data<Matrix>>;
/// A struct, so that nanobind does not take it apart.
struct Input {
  AnyInput held;

  /// Throws if it is Data.
  AnyParam param() const;
};

void bind_errors(nb::module_& m);
void bind_values(nb::module_& m);
void bind_distributions(nb::module_& m);
void bind_laws(nb::module_& m);
void bind_results(nb::module_& m);
void bind_runs(nb::module_& m);

/// The innermost line of Python outside the package.
Place here();
/// The same, and blames it for what is traced next. Throws outside a model.
Place arrive();
[[noreturn]] void fail(const std::string& message);

/// The library's text, with its names as Python spells them.
nb::str in_python(std::string text);
nb::list in_python(const std::vector<std::string>& texts);
template <class T>
nb::str printed(const T& x) {
  std::ostringstream out;
  out << x;
  return in_python(out.str());
}

/// Sends the exception through the library, which sees an mg.Error as its own and lets any other pass.
[[noreturn]] void pass_on(nb::python_error& error);

// At exit Python ends a daemon thread that asks for the GIL, and unwinding C++ that way aborts. These two park it.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

[[noreturn]] void park();

/// It may be called with or without the GIL.
template <class Result, class... Args>
Result call(nb::handle function, const Args&... args) {
  const WithGil gil;
  try {
    const nb::object result = function(args...);
    if constexpr (!std::is_void_v<Result>) return nb::cast<Result>(result);
  } catch (nb::python_error& error) {
    pass_on(error);
  } catch (const abi::__forced_unwind&) {
    park();
  }
}

void on_beat(nb::handle bar, std::uint64_t samples, std::uint64_t steps);

/// Returns `work()`, which runs without the GIL, heeds Ctrl-C, and calls `bar(samples, steps)` if that is not null.
template <class Work>
auto released(const Work& work, nb::handle bar = {}) {
  const detail::Heartbeat heartbeat(
      [bar](std::uint64_t samples, std::uint64_t steps) { on_beat(bar, samples, steps); });
  const WithoutGil others_may_run;
  return work();
}

using Numbers = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
inline std::vector<double> copy_of(const Numbers& x) { return {x.data(), x.data() + x.size()}; }
nb::object as_array(std::vector<double> values);

}  // namespace montegrad::python

namespace nanobind::detail {

/// The function is borrowed, so that the collector sees every reference. Whatever keeps it in C++ has a wrapper in
/// Python that keeps it too.
template <class Result, class... Args>
struct type_caster<std::function<Result(Args...)>> {
  NB_TYPE_CASTER(std::function<Result(Args...)>, const_name("collections.abc.Callable"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (PyCallable_Check(source.ptr()) == 0) return false;
    value = [source](Args... args) { return montegrad::python::call<Result>(source, args...); };
    return true;
  }
};

}  // namespace nanobind::detail
