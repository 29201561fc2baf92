// vi::fit, as montegrad::mpi shares it.
#pragma once

#include "host/train/steps.hpp"
#include "montegrad/vi/fit.hpp"

namespace montegrad::detail {

using CompileForTeam = std::function<Team(const std::function<void()>&, const CompileOptions&)>;

vi::Fit fit_with(const CompileForTeam& compile, const std::function<void(vi::Model&)>& model,
                 const vi::FitOptions& options, Place place);

}  // namespace montegrad::detail
