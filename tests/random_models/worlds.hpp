// The two ways to run a model.
#pragma once

#include <optional>

#include "tests/random_models/model.hpp"

namespace random_models {

/// The value, then each derivative. They are exact, with errors of 0, unless the model is of Family::any.
std::vector<mg::Statistic> truth(const Model& model, int samples = 0, unsigned seed = 0);

struct Compiled {
  mg::Program program;
  std::vector<mg::AnyParam> params;                       // those that the model reads
  std::vector<int> components;                            // of the truth, for the value and those
  std::function<void(const std::vector<double>&)> set{};  // all the parameters
};

/// Whether the generator can give the library this reason to refuse a model, or a sample of it.
bool is_fair_refusal(const std::string& message);

/// Nothing, after a fair refusal. The program has run once at other inputs, which fills its moving average and must
/// leave nothing stale.
std::optional<Compiled> compile_model(const Model& model, const mg::CompileOptions& where, unsigned seed);

}  // namespace random_models
