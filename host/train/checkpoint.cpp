#include "host/train/checkpoint.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "host/common/hash.hpp"
#include "host/common/memory.hpp"
#include "host/files/safetensors.hpp"

namespace montegrad::detail {
namespace {

using files::Shape;

constexpr int checkpoint_version = 1;
constexpr const char* version_key = "montegrad_checkpoint";

std::string own_name(std::string_view part, std::string_view of = "") {
  return fmt::format("montegrad/{}{}", part, of);
}

Shape shape_of(const InputState& param) {
  const auto size = static_cast<std::uint64_t>(param.size), rows = static_cast<std::uint64_t>(param.rows);
  return param.rank == 0 ? Shape() : param.rank == 1 ? Shape{size} : Shape{rows, size / rows};
}

double number_of(const Method& method) { return std::holds_alternative<Adam>(method) ? 0 : 1; }

void require_distinct_names(const Training& training) {
  std::set<std::string> names, logged;
  for (const ResultLayout::Parameter& param : training.layout().parameters) {
    const std::string& name = param.state->name;
    if (names.insert(name).second && name != "__metadata__" && !name.starts_with(own_name(""))) continue;
    throw Error(fmt::format("{}: a checkpoint knows a parameter by its name, but {} is taken. Rename it.",
                            param.state->place.text(), name));
  }
  for (const Output& output : training.options.logged) {
    if (!logged.insert(output.name()).second)
      throw Error(
          fmt::format("A checkpoint knows a logged output by its name, but {} is taken. Rename it.", output.name()));
  }
}

/// Its errors give the cause alone.
class CheckpointReader {
 public:
  CheckpointReader(const Training& training, const std::filesystem::path& path) : training_(training), file_(path) {}

  Checkpoint read() && {
    const bool is_run =
        std::ranges::any_of(file_.entries, [](const auto& e) { return e.first.starts_with(own_name("")); });
    check_version(is_run);
    for (const ResultLayout::Parameter& param : training_.layout().parameters) read_values(param.state);
    found_.logs.resize(training_.logs.size());
    if (is_run) read_run();
    for (const auto& [name, entry] : file_.entries) {
      if (!taken_.contains(name) && !name.starts_with(own_name("logged/")))
        throw Error(fmt::format("it has a tensor {}, but the program has no such parameter", name));
    }
    return std::move(found_);
  }

 private:
  void check_version(bool is_run) {
    const auto require_known = [](const std::string& version) {
      if (version == std::to_string(checkpoint_version)) return;
      throw Error(fmt::format("its format is version {}, and this release reads version {}. Use a newer montegrad",
                              version, checkpoint_version));
    };
    if (file_.metadata.contains(version_key)) require_known(file_.metadata[version_key]);
    if (is_run) require_known(fmt::format("{}", take(own_name("version"), {})[0]));
  }

  bool has(const std::string& name) const { return file_.entries.contains(name); }

  const Shape& shape_in_file(const std::string& name) const {
    if (has(name)) return file_.entries.at(name).shape;
    constexpr std::size_t most_named = 4;
    std::vector<std::string> others;
    for (const auto& [other, entry] : file_.entries) {
      if (others.size() < most_named && !taken_.contains(other) && !other.starts_with(own_name("")))
        others.push_back(other);
    }
    throw Error(fmt::format("it has no tensor {}{}{}", name, others.empty() ? "" : ", though it has ",
                            fmt::join(others, ", ")));
  }

  std::vector<double> take(const std::string& name, const Shape& wanted) {
    const auto squeezed = [](Shape shape) { return std::erase(shape, 1), shape; };
    const Shape& shape = shape_in_file(name);
    if (squeezed(shape) != squeezed(wanted))
      throw Error(fmt::format("tensor {} has the shape [{}], and the program needs [{}]", name, fmt::join(shape, ", "),
                              fmt::join(wanted, ", ")));
    taken_.insert(name);
    std::vector<double> values = file_.read(name);
    found_.fingerprint =
        hash(found_.fingerprint + hash({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)}));
    return values;
  }

  std::vector<double> take_finite(const std::string& name, const Shape& shape, double least = -HUGE_VAL) {
    std::vector<double> values = take(name, shape);
    if (std::ranges::all_of(values, [&](double x) { return std::isfinite(x) && x >= least; })) return values;
    throw Error(fmt::format("tensor {} has a value that no run can reach, so it is damaged", name));
  }

  int take_count(const std::string& name) {
    const double count = take_finite(name, {}, 0)[0];
    if (count == std::floor(count) && count <= std::numeric_limits<int>::max()) return static_cast<int>(count);
    throw Error(fmt::format("tensor {} is {}, which is no count, so it is damaged", name, count));
  }

  void read_values(const std::shared_ptr<InputState>& param) {
    const std::vector<double>& values = found_.values[param] = take(param->name, shape_of(*param));
    for (std::size_t k = 0; k < values.size(); ++k) {
      const auto [low, high] = param->bounds;
      if (!std::isnan(values[k]) && param->is_inside_bounds(values[k])) continue;
      throw Error(fmt::format("{} is {} there; it must be a number between {} and {}", param->element_name(k),
                              values[k], low, high));
    }
  }

  void read_run() {
    const int steps = take_count(own_name("step")), method = take_count(own_name("method"));
    if (method != number_of(training_.options.method))
      throw Error(
          fmt::format("it was trained by {}, and this Trainer has another method", method == 0 ? "Adam" : "Sgd"));
    const auto rows = static_cast<std::uint64_t>(steps);
    const std::vector<double> history = take(own_name("history"), {rows, 3});
    for (std::size_t k = 0; k < history.size(); k += 3)
      found_.history.push_back({history[k], history[k + 1], history[k + 2]});
    for (const auto& [param, first, is_critic] : training_.layout().parameters) {  // in one order on every rank
      if (!has(own_name("steps/", param->name))) continue;
      OptimizerState::Moments& m = found_.moments[param];
      m.steps = std::min(take_count(own_name("steps/", param->name)), steps);
      m.first = take_finite(own_name("first/", param->name), shape_of(*param));
      m.second = take(own_name("second/", param->name), shape_of(*param));
    }
    for (std::size_t k = 0; k < found_.logs.size(); ++k) {
      const std::string name = own_name("logged/", training_.options.logged[k].name());
      found_.logs[k] = take(name, {rows, static_cast<std::uint64_t>(training_.logged_size(k))});
    }
    read_average();
  }

  void read_average() {
    if (!has(own_name("credit"))) return;
    const auto entries = static_cast<std::uint64_t>(training_.average_size());
    if (entries == 0) throw Error("it has moving baselines, and the program has none");
    found_.average = {take_finite(own_name("credit"), {entries}), take_finite(own_name("count"), {entries}, 0)};
  }

  const Training& training_;
  files::TensorFile file_;
  Checkpoint found_;
  std::set<std::string> taken_;
};

}  // namespace

void save_checkpoint(const Training& training, const std::filesystem::path& path) {
  require_distinct_names(training);
  std::map<std::string, files::TensorView> tensors;
  std::vector<InputState::Snapshot> held;
  const auto add = [&](const std::string& name, Shape shape, std::vector<double> values) {
    tensors[name] = {std::move(shape), *held.emplace_back(std::make_shared<std::vector<double>>(std::move(values)))};
  };
  const auto steps = static_cast<std::uint64_t>(training.steps_done());
  add(own_name("version"), {}, {checkpoint_version});
  add(own_name("step"), {}, {static_cast<double>(steps)});
  add(own_name("method"), {}, {number_of(training.options.method)});
  std::vector<double> history;
  for (const Statistic& s : training.history.values)
    history.insert(history.end(), {s.mean, s.std_error, s.degrees_of_freedom});
  add(own_name("history"), {steps, 3}, std::move(history));
  for (const ResultLayout::Parameter& param : training.layout().parameters)
    tensors[param.state->name] = {shape_of(*param.state), *held.emplace_back(param.state->snapshot())};
  for (const auto& [param, m] : training.optimizer.moments) {
    add(own_name("steps/", param->name), {}, {static_cast<double>(m.steps)});
    tensors[own_name("first/", param->name)] = {shape_of(*param), m.first};
    tensors[own_name("second/", param->name)] = {shape_of(*param), m.second};
  }
  for (std::size_t k = 0; k < training.logs.size(); ++k) {
    const auto size = static_cast<std::uint64_t>(training.logged_size(k));
    tensors[own_name("logged/", training.options.logged[k].name())] = {{steps, size}, training.logs[k]};
  }
  if (const auto sums = training.average() ? training.average()->sums() : AverageState::Sums(); !sums.credit.empty()) {
    add(own_name("credit"), {sums.credit.size()}, sums.credit);
    add(own_name("count"), {sums.count.size()}, sums.count);
  }
  files::write_tensors(path, tensors, {{version_key, std::to_string(checkpoint_version)}});
}

Checkpoint read_checkpoint(const Training& training, const std::filesystem::path& path) {
  require_distinct_names(training);
  try {
    return within_memory([&] { return CheckpointReader(training, path).read(); });
  } catch (const Error& cause) {
    throw Error(fmt::format("Cannot load {}: {}. Nothing was changed.", path.string(), cause.what()));
  }
}

void Checkpoint::restore(Training& training) && {
  for (auto& [param, loaded] : values) param->store(std::make_shared<const std::vector<double>>(std::move(loaded)));
  if (training.average()) training.average()->restore(std::move(average));
  training.optimizer.moments = std::move(moments);
  training.history = {std::move(history), {}};
  training.logs = std::move(logs);
  training.resume();
}

}  // namespace montegrad::detail
