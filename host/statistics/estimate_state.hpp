#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <optional>

#include "host/statistics/batch_means.hpp"
#include "host/trace/input_state.hpp"
#include "host/trace/series.hpp"
#include "montegrad/estimate.hpp"

namespace montegrad::detail {

const char* name_of(Estimator estimator);

/// What the estimates of one program have in common. Component 0 of a result is its value. The gradients follow, then
/// the Hessian by rows, and then the Hessian-vector product.
struct ResultLayout {
  struct Parameter {
    std::shared_ptr<InputState> state;
    int first = 0;  // component
    bool is_critic = false;
  };
  /// A result for each element, side by side in a table.
  struct Recorded {
    std::shared_ptr<const OutputState> state;
    int first = 0;  // column
    int size = 1;
    int width = 1;  // of one result
    bool is_vector = false;

    std::string element_name(int k) const;
  };

  /// Appends the parameter. Throws past the limit.
  void add(Parameter parameter);
  /// A warning for each name that two parameters have.
  std::vector<std::string> namesakes() const;
  /// Throws if the model never read it.
  const Parameter& find(const InputState& param) const;
  /// "the value", or "the gradient in w[3]"
  std::string describe(int component) const;

  int first_product() const { return components + hessian_size * hessian_size; }
  int width() const { return first_product() + (has_product ? components - 1 : 0); }

  std::vector<Parameter> parameters;
  int components = 1;                 // of the first order
  std::vector<Parameter> in_hessian;  // each with its first row
  int hessian_size = 0;
  bool has_product = false;
  bool value_only = false;
  std::vector<Recorded> outputs;
  std::vector<DrawReport> draws;
  Device device = Device::cpu;
  std::string device_name;
  double work = 0;  // a rough count of the instructions of one sample
};

/// All the results of one run.
struct ResultTable {
  statistics::BatchMeans means;
  std::vector<Statistic> statistics;  // by column
  std::map<int, double> bias;         // by the column of a value that has one
  std::string unseen;                 // a random value whose error is 0, if there is one
};

struct EstimateState {
  /// With every statistic. If it is that of a pooled step, the first call works them out.
  const EstimateState& whole() const;

  std::shared_ptr<const ResultLayout> layout;
  std::vector<Statistic> statistics;  // of one result; empty if the model has outputs alone
  std::vector<std::string> warnings;
  std::uint64_t samples = 0;

  /// Where the statistics came from, if the run kept it.
  std::shared_ptr<const ResultTable> table;
  int first_column = 0;
  std::string name;  // of an output's element, or of a difference

  /// The least error that a component has, unless every batch agrees.
  double rounding_floor(int component) const {
    return unit_roundoff *
           (component == 0 ? value_magnitude : gradient_roundings * std::abs(statistics[component].mean));
  }
  double unit_roundoff = 0, value_magnitude = 0, gradient_roundings = 1;

  /// What a step leaves until it is asked for. A pooled one has only the value among its statistics.
  struct Deferred {
    std::mutex mutex;
    std::function<EstimateState(EstimateState)> work;
    std::unique_ptr<const EstimateState> whole;
  };
  std::shared_ptr<Deferred> deferred;
  bool errors_may_warn = false;
  bool shares_minibatch = false;  // whose noise the value's error then lacks
};

/// What an estimate prints. A label with no statistic is a line of its own.
using TableRow = std::pair<std::string, const Statistic*>;
std::vector<TableRow> rows_of(const EstimateState& state);

/// The objective, if there is one, and then each element of each output.
std::vector<Estimate> all_results(const Estimate& estimate);

/// The means alone, which is all that an optimiser needs.
struct Gradient {
  /// They are the values times the scale, or zeros if there are none.
  struct Part {
    const double* values = nullptr;
    double scale = 1;
  };
  const ResultLayout* layout = nullptr;
  std::vector<Part> parts;  // for each of its parameters
};

/// The gradient lasts only for the call.
using UseGradient = std::function<void(const Gradient&)>;
void use_gradient_of(const Estimate& estimate, const UseGradient& use);

}  // namespace montegrad::detail
