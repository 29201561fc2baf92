#pragma once

#include <string>
#include <vector>

#include "host/statistics/batch_means.hpp"

namespace montegrad::statistics {

/// The first `components` columns are the objective's. Each control variate has as many after them, and all of those
/// have mean zero. Subtracts from each batch the controls times coefficients fitted on the other batches, which keeps
/// it unbiased, and returns any warnings.
std::vector<std::string> subtract_controls(BatchMeans& means, int components, const std::vector<Place>& controls);

}  // namespace montegrad::statistics
