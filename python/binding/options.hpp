// Reads keyword arguments into the library's options, whose defaults are then the only ones.
#pragma once

#include "python/binding/bridge.hpp"

namespace montegrad::python {

CompileOptions compile_options(const nb::dict& keywords);
/// Keywords that give the same choices of estimator.
nb::dict keywords_of(const CompileOptions& options);
DrawOptions draw_options(const nb::dict& keywords);
RunOptions run_options(const nb::dict& keywords);
Target target_options(const nb::dict& keywords);
TrainOptions train_options(const nb::dict& keywords);
SolverOptions solver_options(const nb::dict& keywords);
vi::FitOptions fit_options(const nb::dict& keywords);

const char* name_of(Device device);
const char* name_of(Estimator estimator);

}  // namespace montegrad::python
