// Traced values, their functions, loops and inputs.
#include <fmt/core.h>

#include "host/trace/tracer.hpp"
#include "python/binding/traced.hpp"

namespace montegrad::python {
namespace {

using V = const Vector&;
using M = const Matrix&;

template <class Operator>
void def_arithmetic(nb::module_& m, const char* name) {
  def<Real(Real, Real)>(m, name, [](Real a, Real b) { return Operator()(a, b); });
  def<Int(Int, Int)>(m, name, [](Int a, Int b) { return Operator()(a, b); });
  def<Vector(V, V)>(m, name, [](V a, V b) { return Operator()(a, b); });
  def<Vector(V, Real)>(m, name, [](V a, Real b) { return Operator()(a, b); });
  def<Vector(Real, V)>(m, name, [](Real a, V b) { return Operator()(a, b); });
}

template <class Operator>
void def_comparison(nb::module_& m, const char* name) {
  def<Bool(Real, Real)>(m, name, [](Real a, Real b) { return Operator()(a, b); });
  def<Bool(Int, Int)>(m, name, [](Int a, Int b) { return Operator()(a, b); });
}

void bind_types(nb::module_& m) {
  nb::class_<Real>(m, "Real").def(nb::init<double>()).def(nb::init<Int>(), tracing);
  nb::class_<Int>(m, "Int", nb::dynamic_attr()).def(nb::init<int>());
  nb::class_<Bool>(m, "Bool").def(nb::init<bool>());
  nb::class_<Vector>(m, "Vector").def("size", &Vector::size);
  nb::class_<Matrix>(m, "Matrix").def("rows", &Matrix::rows).def("cols", &Matrix::cols);
  m.def("is_tracing", [] { return trace::Tracer::active() != nullptr; });

  m.def("constants", [](const Numbers& x) { return Vector(std::span(x.data(), x.size())); }, tracing);
  m.def("pack", [](const std::vector<Real>& elements) { return Vector(std::span(elements)); }, tracing);
  def<Vector(int, Real)>(m, "filled", Vector::filled);
  def<Matrix(int, int, V, Place)>(m, "in_rows",
                                  [](int rows, int cols, V x, Place p) { return Matrix(rows, cols, x, p); });
  def<Vector(M)>(m, "elements", [](M x) { return x.elements(); });
  def<Real(V, Int, Place)>(m, "at", [](V x, Int i, Place p) { return x[Index(i, p)]; });
  def<Vector(M, Int, Place)>(m, "at", [](M x, Int i, Place p) { return x[Index(i, p)]; });
  def<Vector(V, Int, int, Place)>(m, "slice", [](V x, Int i, int count, Place p) { return x.slice({i, p}, count); });

  def_arithmetic<std::plus<>>(m, "add");
  def_arithmetic<std::minus<>>(m, "subtract");
  def_arithmetic<std::multiplies<>>(m, "multiply");
  def_arithmetic<std::divides<>>(m, "divide");
  def<Int(Int, Int)>(m, "remainder", operator%);
  def<Real(Real)>(m, "negative", operator-);
  def<Int(Int)>(m, "negative", operator-);
  def<Vector(V)>(m, "negative", operator-);
  def_comparison<std::less<>>(m, "less");
  def_comparison<std::less_equal<>>(m, "less_equal");
  def_comparison<std::greater<>>(m, "greater");
  def_comparison<std::greater_equal<>>(m, "greater_equal");
  def_comparison<std::equal_to<>>(m, "equal");
  def_comparison<std::not_equal_to<>>(m, "not_equal");
  def<Bool(Bool)>(m, "logical_not", operator!);
  def<Bool(Bool, Bool)>(m, "logical_and", operator&&);
  def<Bool(Bool, Bool)>(m, "logical_or", operator||);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MONTEGRAD_DEF(name, ...) def<__VA_ARGS__>(m, #name, name)
#define MONTEGRAD_EACH(name, ...)                             \
  MONTEGRAD_DEF(name, Real(Real __VA_OPT__(, ) __VA_ARGS__)); \
  MONTEGRAD_DEF(name, Vector(V __VA_OPT__(, ) __VA_ARGS__))
#define MONTEGRAD_PAIRS(name, ...)                                 \
  MONTEGRAD_EACH(name, Real __VA_OPT__(, ) __VA_ARGS__);           \
  MONTEGRAD_DEF(name, Vector(Real, V __VA_OPT__(, ) __VA_ARGS__)); \
  MONTEGRAD_DEF(name, Vector(V, V __VA_OPT__(, ) __VA_ARGS__))
// NOLINTEND(bugprone-macro-parentheses)

void bind_math(nb::module_& m) {
  MONTEGRAD_EACH(exp, Place);
  MONTEGRAD_EACH(expm1, Place);
  MONTEGRAD_EACH(log, Place);
  MONTEGRAD_EACH(log1p, Place);
  MONTEGRAD_EACH(sqrt, Place);
  MONTEGRAD_EACH(lgamma, Place);
  MONTEGRAD_EACH(digamma, Place);
  MONTEGRAD_EACH(normal_quantile, Place);
  MONTEGRAD_EACH(floor, Place);
  MONTEGRAD_EACH(square);
  MONTEGRAD_EACH(sin);
  MONTEGRAD_EACH(cos);
  MONTEGRAD_EACH(tanh);
  MONTEGRAD_EACH(abs);
  MONTEGRAD_EACH(sigmoid);
  MONTEGRAD_EACH(softplus);
  MONTEGRAD_EACH(erf);
  MONTEGRAD_EACH(erfc);
  MONTEGRAD_EACH(stop_gradient);
  MONTEGRAD_EACH(straight_through);
  MONTEGRAD_PAIRS(pow, Place);
  MONTEGRAD_PAIRS(min);
  MONTEGRAD_PAIRS(max);
  MONTEGRAD_DEF(min, Int(Int, Int));
  MONTEGRAD_DEF(max, Int(Int, Int));
  MONTEGRAD_DEF(abs, Int(Int));
  MONTEGRAD_DEF(min, Real(V));
  MONTEGRAD_DEF(max, Real(V));
  MONTEGRAD_DEF(sum, Real(V));
  MONTEGRAD_DEF(logsumexp, Real(V));
  MONTEGRAD_DEF(log_softmax, Vector(V));
  MONTEGRAD_DEF(softmax, Vector(V));
  MONTEGRAD_DEF(cumsum, Vector(V));
  MONTEGRAD_DEF(concat, Vector(V, V));
  MONTEGRAD_DEF(dot, Real(V, V, Place));
  MONTEGRAD_DEF(matvec, Vector(M, V, Place));
  MONTEGRAD_DEF(interpolate, Real(V, V, Real, Place));

  MONTEGRAD_DEF(select, Real(Bool, Real, Real, Place));
  MONTEGRAD_DEF(select, Int(Bool, Int, Int, Place));
  MONTEGRAD_DEF(select, Bool(Bool, Bool, Bool, Place));
  MONTEGRAD_DEF(select, Vector(Bool, V, V, Place));
  MONTEGRAD_DEF(select_continuous, Real(Bool, Real, Real));
  MONTEGRAD_DEF(select_continuous, Vector(Bool, V, V));
  MONTEGRAD_DEF(to_int, Int(Real, Place));
  MONTEGRAD_DEF(search_sorted, Int(V, Real, Place));
  MONTEGRAD_DEF(smooth_step, Real(Real, Real, Place));
}

void bind_linalg(nb::module_ m) {
  using namespace linalg;  // NOLINT(google-build-using-namespace)
  def<Matrix(int, int, const std::function<Real(Int, Int)>&, Place)>(m, "tabulate", linalg::tabulate);
  MONTEGRAD_DEF(stack, Matrix(int, const std::function<Vector(Int)>&, Place));
  MONTEGRAD_DEF(identity, Matrix(int, Place));
  MONTEGRAD_DEF(diagonal_matrix, Matrix(V, Place));
  MONTEGRAD_DEF(outer, Matrix(V, V, Place));
  MONTEGRAD_DEF(diagonal, Vector(M, Place));
  MONTEGRAD_DEF(transpose, Matrix(M, Place));
  MONTEGRAD_DEF(matmul, Matrix(M, M, Place));
  MONTEGRAD_DEF(cholesky, Matrix(M, Place));
  MONTEGRAD_DEF(log_determinant, Real(M, Place));
  MONTEGRAD_DEF(solve_lower, Vector(M, V, Place));
  MONTEGRAD_DEF(solve_lower, Matrix(M, M, Place));
  MONTEGRAD_DEF(solve_lower_transposed, Vector(M, V, Place));
  MONTEGRAD_DEF(solve_lower_transposed, Matrix(M, M, Place));
}

using State = std::vector<Value>;

State fold_state(int steps, State state, const std::function<State(Int, State)>& body,
                 const std::optional<std::function<Bool(State)>>& done) {
  const auto step = [&](Int i) {
    const State next = body(i, state);
    for (std::size_t k = 0; k < state.size(); ++k)
      std::visit([&]<class T>(T& held) { held = std::get<T>(next.at(k)); }, state[k]);
  };
  std::function<Bool()> is_done;
  if (done) is_done = [&] { return (*done)(state); };
  detail::trace_loop(steps, detail::StateRefs(state), step, is_done, arrive());
  return state;
}

void bind_loops_and_costs(nb::module_& m) {
  using Body = const std::function<Real(Int)>&;
  m.def("fold", fold_state, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  MONTEGRAD_DEF(sum, Real(int, Body, Place));
  MONTEGRAD_DEF(tabulate, Vector(int, Body, Place));
  nb::class_<Minibatch>(m, "Minibatch")
      .def(nb::new_([](int rows, int size) { return Minibatch(rows, size, arrive()); }))
      .def("size", &Minibatch::size)
      .def("scale", &Minibatch::scale)
      .def("row", [](const Minibatch& rows, Int k) { return rows.row(k, arrive()); })
      .def("sum", [](const Minibatch& rows, Body body) { return rows.sum(body, arrive()); });

  MONTEGRAD_DEF(add_cost, void(Real));
  MONTEGRAD_DEF(add_control, void(Real, Real, Place));
  nb::class_<Output>(m, "Output")
      .def(nb::new_([](const std::string& name, bool value_only) { return Output(name, {value_only}, here()); }))
      .def("name", &Output::name)
      .def("record", [](const Output& output, Real x) { output.record(x, arrive()); })
      .def("record", [](const Output& output, V x) { output.record(x, arrive()); });
  using namespace across;  // NOLINT(google-build-using-namespace)
  MONTEGRAD_EACH(mean, Place);
  MONTEGRAD_EACH(variance, Place);
  MONTEGRAD_DEF(quantile, Real(Real, double, Place));
  MONTEGRAD_DEF(tail_mean, Real(Real, double, Place));
}

void bind_primitives(nb::module_& m) {
  MONTEGRAD_DEF(standard_uniform, Real());
  MONTEGRAD_DEF(standard_uniform, Vector(int));
  MONTEGRAD_DEF(standard_normal, Real());
  MONTEGRAD_DEF(standard_normal, Vector(int));
  MONTEGRAD_DEF(bridged_normals, Vector(int));
  m.def("traces_float64", [] { return traced_precision() == Precision::float64; }, tracing);
  nb::class_<Partial>(m, "Partial").def(nb::init<Real, Real>());
  def<Real(Real, const std::vector<Partial>&)>(m, "custom_derivative", trace::with_partials);
  def<Real(Real, const std::function<std::vector<Partial>(Real)>&)>(m, "implicit_value", implicit::value);
  using Log = const std::optional<Real>&;
  m.def(
      "with_exact_logs",
      [](Real x, Log of_x, Log of_less, Log of_more) { return with_exact_logs(x, {of_x, of_less, of_more}); },
      nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg().none(), tracing);
  MONTEGRAD_DEF(with_exact_logs, Vector(V, V));
  nb::class_<Rule>(m, "Rule").def(nb::init<std::string, std::string, std::string, bool>());
  MONTEGRAD_DEF(require, Real(Real, Bool, Real, const Rule&, Place));
  MONTEGRAD_DEF(require, Int(Int, Bool, Real, const Rule&, Place));
  MONTEGRAD_DEF(require, Vector(V, Bool, Real, const Rule&, Place));
  MONTEGRAD_DEF(warn_unless, void(Bool, const std::string&, Place));
  MONTEGRAD_DEF(restrict_to_support, Real(Bool, Real, Place));
}

#undef MONTEGRAD_DEF
#undef MONTEGRAD_EACH
#undef MONTEGRAD_PAIRS

template <template <class> class Kind, class... Extra>
Input make_input(const std::string& name, const Numbers& x, Extra... extra) {
  const auto side = [&](int axis) { return static_cast<int>(std::min<std::size_t>(x.shape(axis), INT32_MAX)); };
  if (x.ndim() == 0) return {Kind<Real>(name, *x.data(), extra..., here())};
  if (x.ndim() == 1) return {Kind<Vector>(name, copy_of(x), extra..., here())};
  return {Kind<Matrix>(name, side(0), side(1), copy_of(x), extra..., here())};
}

void set_input(Input& input, const Numbers& x) {
  const auto set = [&]<template <class> class Kind, class T>(Kind<T>& held) {
    if constexpr (std::is_same_v<T, Real>)
      held.set(*x.data(), here());
    else
      held.set(copy_of(x), here());
  };
  std::visit(set, input.held);
}

nb::object get_input(const Input& input) {
  const auto get = [&]<template <class> class Kind, class T>(const Kind<T>& held) -> nb::object {
    if constexpr (std::is_same_v<T, Real>)
      return nb::float_(held.get());
    else
      return as_array(held.get());
  };
  return std::visit(get, input.held);
}

void bind_inputs(nb::module_& m) {
  m.def("data", [](const std::string& name, const Numbers& x) { return make_input<Data>(name, x); });
  m.def("param", [](const std::string& name, const Numbers& x, double low, double high) {
    return make_input<Param>(name, x, Bounds{low, high});
  });
  const auto traced = [](const Input& input) {
    return std::visit(
        []<template <class> class Kind, class T>(const Kind<T>& held) { return Value(held.operator T()); }, input.held);
  };
  nb::class_<Input>(m, "Input").def("set", set_input).def("get", get_input).def("traced", traced, tracing);
}

}  // namespace

AnyParam Input::param() const {
  const auto as_param = [](const auto& x) -> AnyParam {
    if constexpr (std::is_constructible_v<AnyParam, decltype(x)>)
      return x;
    else
      fail(fmt::format("{} is Data, which has no gradient; this needs a Param. Make it one.", x.name()));
  };
  return std::visit(as_param, held);
}

void bind_values(nb::module_& m) {
  bind_types(m);
  bind_math(m);
  bind_linalg(m.def_submodule("linalg"));
  bind_loops_and_costs(m);
  bind_primitives(m);
  bind_inputs(m);
}

}  // namespace montegrad::python
