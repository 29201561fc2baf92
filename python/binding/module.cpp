// montegrad._core. It takes exact types and has no docstrings: the package around it checks arguments, and is the API.
#include "python/binding/bridge.hpp"

NB_MODULE(_core, m) {  // NOLINT(performance-unnecessary-value-param)
  namespace python = montegrad::python;
  nanobind::set_leak_warnings(false);  // a parked thread keeps what it holds
  m.attr("version") = nanobind::make_tuple(MONTEGRAD_VERSION_MAJOR, MONTEGRAD_VERSION_MINOR, MONTEGRAD_VERSION_PATCH);
  python::bind_errors(m);
  python::bind_values(m);
  python::bind_distributions(m);
  python::bind_laws(m);
  python::bind_results(m);
  python::bind_runs(m);
}
