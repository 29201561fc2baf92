// What runs return. A Statistic is a tuple, and many are an array with a row for each.
#include "python/binding/results.hpp"
#include "host/common/access.hpp"
#include "host/distributed/ranks/message.hpp"
#include "host/solver/solution_state.hpp"
#include "host/statistics/estimate_state.hpp"
#include "host/vi/fit_state.hpp"

#include "python/binding/options.hpp"

namespace montegrad::python {
namespace {

using detail::Access;

std::tuple<double, double, double> fields(const Statistic& s) { return {s.mean, s.std_error, s.degrees_of_freedom}; }

/// It keeps `statistics`, and copies none.
template <class Range>
nb::object view_of(Range statistics) {
  static_assert(sizeof(Statistic) == 3 * sizeof(double));
  auto* kept = new Range(std::move(statistics));
  const nb::capsule owner(kept, [](void* p) noexcept { delete static_cast<Range*>(p); });
  return nb::ndarray<nb::numpy, const double>(std::to_address(kept->begin()), {kept->size(), 3}, owner).cast();
}

/// The errors of a training step are worked out when first asked for, which runs the program.
Estimate whole(const Estimate& estimate) {
  if (const auto& state = Access::state(estimate); state->deferred) released([&] { state->whole(); });
  return estimate;
}
const detail::EstimateState& state_of(const Estimate& estimate) {
  whole(estimate);
  return Access::state(estimate)->whole();
}

nb::list table_of(const Estimate& estimate) {
  nb::list rows;
  for (const auto& [label, s] : rows_of(state_of(estimate)))
    rows.append(nb::make_tuple(in_python(label), s != nullptr ? nb::cast(fields(*s)) : nb::none()));
  return rows;
}

/// With the shape of its values.
nb::tuple described(const detail::InputState& param) {
  const nb::tuple shapes[] = {nb::tuple(), nb::make_tuple(param.size),
                              nb::make_tuple(param.rows, param.size / param.rows)};
  return nb::make_tuple(param.name, shapes[param.rank]);
}

nb::list gradients_of(const Estimate& estimate) {
  const detail::EstimateState& state = state_of(estimate);
  nb::list all;
  for (const auto& [param, first, is_critic] : state.layout->parameters) {
    if (param->is_hidden || first + param->size > std::ssize(state.statistics)) continue;
    const auto from = state.statistics.begin() + first;
    all.append(nb::make_tuple(described(*param), view_of(std::vector(from, from + param->size))));
  }
  return all;
}

void bind_estimate(nb::module_& m) {
  using E = const Estimate&;
  nb::class_<Estimate>(m, "Estimate")
      .def("value", [](E e) { return fields(e.value()); })
      .def("has_value", [](E e) { return !Access::state(e)->statistics.empty(); })
      .def("grad", [](E e, const Input& p) { return view_of(whole(e).grad(p.param())); })
      .def("scalar_grad", [](E e, const Input& p) { return fields(whole(e).grad(p.param())[0]); })
      .def("gradients", gradients_of)
      .def("hessian", [](E e, const Input& a, const Input& b) { return view_of(e.hessian(a.param(), b.param())); })
      .def("hessian_product", [](E e, const Input& p) { return view_of(e.hessian_product(p.param())); })
      .def("output", nb::overload_cast<const Output&>(&Estimate::output, nb::const_))
      .def("output", nb::overload_cast<const Output&, int>(&Estimate::output, nb::const_))
      .def("output_size", &Estimate::output_size)
      .def("covariance", &Estimate::covariance)
      .def("covariance_with", [](E e, E other) { return whole(e).covariance_with(whole(other)); })
      .def("minus", [](E e, E other) { return whole(e).minus(whole(other)); })
      .def("bias", &Estimate::bias)
      .def("warnings", [](E e) { return in_python(released([&] { return e.warnings(); })); })
      .def("samples", &Estimate::samples)
      .def("device", [](E e) { return name_of(e.device()); })
      .def("device_name", &Estimate::device_name)
      .def("draws", [](E e) { return reports_of(Access::state(e)->layout->draws); })
      .def("table", table_of)
      .def("text", [](E e) { return printed(whole(e)); });
  m.def("interval", [](double mean, double error, double freedom, double level) {
    const auto [low, high] = Statistic{mean, error, freedom}.interval(level);
    return std::pair(low, high);
  });

  nb::class_<Share>(m, "Share")
      .def("samples", &Share::samples)
      .def("encode", [](const Share& share) { return as_bytes(ranks::encode(*Access::state(share))); })
      .def_static("decode", [](const nb::bytes& bytes) {
        return Access::make<Share>(
            std::make_shared<const detail::ShareState>(ranks::decode({bytes.c_str(), bytes.size()})));
      });
}

void bind_fit(nb::module_& m) {
  using F = const vi::Fit&;
  using Name = const std::string&;
  const auto shape = [](F fit, Name name) {
    const detail::Named& named = Access::state(fit)->find(name).first;
    std::vector<int> sides{named.rows, named.cols};
    sides.resize(named.rank);
    return sides;
  };
  nb::class_<vi::Fit>(m, "Fit")
      .def("names", &vi::Fit::names)
      .def("shape", shape)
      .def("mean", [](F fit, Name name) { return as_array(fit.mean(name)); })
      .def("deviation", [](F fit, Name name) { return as_array(fit.deviation(name)); })
      .def("quantile", [](F fit, Name name, double level) { return as_array(fit.quantile(name, level)); })
      .def("draws", [](F fit, Name name, int count,
                       std::uint64_t seed) { return as_array(released([&] { return fit.draws(name, count, seed); })); })
      .def("write_csv",
           [](F fit, const nb::bytes& path, int count, std::uint64_t seed) {
             released([&, to = path_of(path)] { fit.write_csv(to, count, seed); });
           })
      .def("converged", &vi::Fit::converged)
      .def("pareto_k", &vi::Fit::pareto_k)
      .def("elbo", [](F fit) { return fields(fit.elbo()); })
      .def("steps", &vi::Fit::steps)
      .def("warnings", [](F fit) { return in_python(fit.warnings()); })
      .def("text", printed<vi::Fit>);
}

}  // namespace

nb::list reports_of(const std::vector<DrawReport>& draws) {
  nb::list all;
  for (const auto& [distribution, place, estimator, reason] : draws)
    all.append(nb::make_tuple(distribution, in_python(place), name_of(estimator), in_python(reason)));
  return all;
}

nb::tuple as_python(const History& history) {
  return nb::make_tuple(view_of(history.values), in_python(history.warnings));
}

nb::tuple as_python(const Comparison& comparison) {
  nb::list trials;
  for (const auto& [settings, options, variance, seconds] : comparison.trials)
    trials.append(nb::make_tuple(in_python(settings), keywords_of(options), variance, seconds));
  return nb::make_tuple(trials, in_python(comparison.refusals), printed(comparison));
}

void bind_results(nb::module_& m) {
  bind_estimate(m);
  bind_fit(m);
  nb::class_<Progress>(m, "Progress").def_ro("done", &Progress::done).def_ro("total", &Progress::total);
  nb::class_<Solution>(m, "Solution")
      .def("converged", &Solution::converged)
      .def("table",
           [](const Solution& s) {
             nb::list rows;
             for (const auto& [param, first, is_critic] : Access::state(s)->parameters) {
               for (int k = 0; k < param->size; ++k)
                 rows.append(nb::make_tuple(param->element_name(k), fields(Access::state(s)->fitted[first + k])));
             }
             return rows;
           })
      .def("param", [](const Solution& s, const Input& p) { return view_of(s.param(p.param())); })
      .def("estimate", &Solution::estimate)
      .def("steps", &Solution::steps)
      .def("warnings", [](const Solution& s) { return in_python(s.warnings()); })
      .def("text", printed<Solution>);
}

}  // namespace montegrad::python
