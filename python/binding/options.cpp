#include "python/binding/options.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "host/common/access.hpp"

namespace montegrad::python {
namespace {

// In the order of the enumerators.
constexpr auto names_of(Device /*any*/) { return std::array{"automatic", "gpu", "cpu", "reference"}; }
constexpr auto names_of(Precision /*any*/) { return std::array{"float32", "float64"}; }
constexpr auto names_of(Estimator /*any*/) { return std::array{"automatic", "pathwise", "score", "enumerate"}; }
constexpr auto names_of(Scoring /*any*/) { return std::array{"plain", "disarm", "measure_valued"}; }
constexpr auto names_of(Sampling /*any*/) { return std::array{"independent", "antithetic", "sobol"}; }
constexpr auto names_of(Jumps /*any*/) { return std::array{"automatic", "boundary"}; }
constexpr auto names_of(vi::Guide /*any*/) { return std::array{"automatic", "mean_field", "low_rank", "full_rank"}; }

template <class Choice>
const char* spelled(Choice choice) {
  return names_of(choice).at(static_cast<std::size_t>(choice));
}

[[noreturn]] void refuse(std::string_view name, nb::handle value, std::string_view must_be) {
  fail(fmt::format("{} is {:.80}; it must be {}.", name, nb::repr(value).c_str(), must_be));
}

template <class T>
void read(std::string_view name, nb::handle value, T& field) {
  if constexpr (std::is_enum_v<T>) {
    const auto names = names_of(field);
    std::string word;
    const auto found = nb::try_cast(value, word) ? std::ranges::find(names, word) : names.end();
    if (found == names.end()) refuse(name, value, fmt::format("one of '{}'", fmt::join(names, "', '")));
    field = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!nb::try_cast(value, field)) refuse(name, value, "True or False");
  } else if constexpr (std::is_integral_v<T>) {
    const bool is_whole_float = nb::isinstance<nb::float_>(value) && std::fmod(nb::cast<double>(value), 1) == 0;
    if (!nb::try_cast(is_whole_float ? nb::int_(value) : value, field))
      refuse(name, value, fmt::format("a whole number from 0 to {}", std::numeric_limits<T>::max()));
  } else {
    if (!nb::try_cast(value, field)) refuse(name, value, std::is_same_v<T, double> ? "a number" : "of another type");
  }
}

template <class T>
void read(std::string_view name, nb::handle value, std::optional<T>& field) {
  read(name, value, field.emplace());
}

void read(std::string_view /*name*/, nb::handle value, std::vector<AnyParam>& field) {
  for (const nb::handle input : value) field.push_back(nb::cast<const Input&>(input).param());
}

void read(std::string_view /*name*/, nb::handle value, std::vector<Along>& field) {
  const auto add = [&](const auto& param, const auto& direction) {
    if constexpr (std::is_constructible_v<Along, decltype(param), decltype(direction)>)
      field.emplace_back(param, direction);
    else
      fail(fmt::format("hessian_along pairs {} with {}; it must map each Param to Data of its shape.", param.name(),
                       direction.name()));
  };
  for (const nb::handle pair : value)
    std::visit(add, nb::cast<const Input&>(pair[0]).held, nb::cast<const Input&>(pair[1]).held);
}

/// A keyword that is None keeps its default.
template <class... T>
void read_all(const nb::dict& keywords, const std::pair<const char*, T*>&... fields) {
  for (const auto& entry : keywords) {
    const std::string_view name = nb::borrow<nb::str>(entry.first).c_str();
    const auto take = [&](const auto& field) {
      if (name == field.first && !entry.second.is_none()) read(name, entry.second, *field.second);
      return name == field.first;
    };
    if (!(take(fields) || ...))
      fail(fmt::format("there is no option {} here. The options are {}.", name, fmt::join({fields.first...}, ", ")));
  }
}

}  // namespace

#define MONTEGRAD_FIELD(name) std::pair<const char*, decltype(o.name)*>(#name, &o.name)

CompileOptions compile_options(const nb::dict& keywords) {
  CompileOptions o;
  read_all(keywords, MONTEGRAD_FIELD(device), MONTEGRAD_FIELD(precision), MONTEGRAD_FIELD(baseline),
           MONTEGRAD_FIELD(sampling), MONTEGRAD_FIELD(estimator), MONTEGRAD_FIELD(gpu_index), MONTEGRAD_FIELD(jumps),
           MONTEGRAD_FIELD(hessian), MONTEGRAD_FIELD(hessian_along), MONTEGRAD_FIELD(value_only),
           MONTEGRAD_FIELD(shift_normals), MONTEGRAD_FIELD(scoring));
  return o;
}

DrawOptions draw_options(const nb::dict& keywords) {
  DrawOptions o;
  read_all(keywords, MONTEGRAD_FIELD(estimator), MONTEGRAD_FIELD(baseline), MONTEGRAD_FIELD(fit_baseline),
           MONTEGRAD_FIELD(path_derivative), MONTEGRAD_FIELD(scoring));
  return o;
}

RunOptions run_options(const nb::dict& keywords) {
  RunOptions o;
  read_all(keywords, MONTEGRAD_FIELD(samples), MONTEGRAD_FIELD(seed), MONTEGRAD_FIELD(threads),
           MONTEGRAD_FIELD(on_progress), MONTEGRAD_FIELD(keep_batches));
  return o;
}

Target target_options(const nb::dict& keywords) {
  Target o;
  read_all(keywords, MONTEGRAD_FIELD(std_error), MONTEGRAD_FIELD(relative_error), MONTEGRAD_FIELD(min_samples),
           MONTEGRAD_FIELD(max_samples), MONTEGRAD_FIELD(seed), MONTEGRAD_FIELD(threads), MONTEGRAD_FIELD(params),
           MONTEGRAD_FIELD(on_progress));
  return o;
}

TrainOptions train_options(const nb::dict& keywords) {
  TrainOptions o;
  read_all(keywords, MONTEGRAD_FIELD(method), MONTEGRAD_FIELD(steps), MONTEGRAD_FIELD(samples), MONTEGRAD_FIELD(seed),
           MONTEGRAD_FIELD(threads), MONTEGRAD_FIELD(schedule), MONTEGRAD_FIELD(params), MONTEGRAD_FIELD(on_step),
           MONTEGRAD_FIELD(clip_norm), MONTEGRAD_FIELD(weight_decay), MONTEGRAD_FIELD(patience),
           MONTEGRAD_FIELD(least_gain), MONTEGRAD_FIELD(logged));
  return o;
}

SolverOptions solver_options(const nb::dict& keywords) {
  SolverOptions o;
  read_all(keywords, MONTEGRAD_FIELD(params), MONTEGRAD_FIELD(std_error), MONTEGRAD_FIELD(relative_error),
           MONTEGRAD_FIELD(min_samples), MONTEGRAD_FIELD(max_samples), MONTEGRAD_FIELD(max_iterations),
           MONTEGRAD_FIELD(seed), MONTEGRAD_FIELD(threads), MONTEGRAD_FIELD(on_step));
  return o;
}

vi::FitOptions fit_options(const nb::dict& keywords) {
  vi::FitOptions o{.show_progress = false};  // the package shows its own bar
  read_all(keywords, MONTEGRAD_FIELD(guide), MONTEGRAD_FIELD(seed), MONTEGRAD_FIELD(rank), MONTEGRAD_FIELD(max_steps),
           MONTEGRAD_FIELD(device), MONTEGRAD_FIELD(precision), MONTEGRAD_FIELD(threads));
  return o;
}

#undef MONTEGRAD_FIELD

nb::dict keywords_of(const CompileOptions& options) {
  nb::dict keywords;
  keywords["baseline"] = options.baseline;
  keywords["sampling"] = spelled(options.sampling);
  keywords["estimator"] = spelled(options.estimator);
  keywords["jumps"] = spelled(options.jumps);
  keywords["scoring"] = spelled(options.scoring);
  return keywords;
}

const char* name_of(Device device) { return spelled(device); }
const char* name_of(Estimator estimator) { return spelled(estimator); }

}  // namespace montegrad::python
