#include <fmt/core.h>

#include <atomic>
#include <cmath>

#include "host/ir/limits.hpp"
#include "host/trace/input_state.hpp"
#include "host/trace/tracer.hpp"

namespace montegrad::detail {
namespace {

std::atomic<std::uint64_t> inputs_so_far = 0;

}  // namespace

InputState::Snapshot InputState::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return values_;
}

void InputState::validate(const std::vector<double>& values, Place where) const {
  const auto prefix = [&] { return fmt::format("{}: {}", where.text(), is_param ? "Param" : "Data"); };
  if (values.size() != static_cast<std::size_t>(size)) {
    throw Error(
        fmt::format("{} {} was given {} values; it must have {}. An input keeps its shape: make a new one, "
                    "and compile again, to change it.",
                    prefix(), name, values.size(), size));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double x = values[i];
    if (std::isnan(x)) {
      throw Error(fmt::format("{} {} is NaN; it must be a number. Fill in or drop missing values first.", prefix(),
                              element_name(i)));
    }
    if (!is_inside_bounds(x)) {
      throw Error(fmt::format("{} {} is {}; it must be strictly between {} and {}. Change the value or its Bounds.",
                              prefix(), element_name(i), x, bounds.low, bounds.high));
    }
  }
}

bool InputState::is_inside_bounds(double x) const {
  return (std::isinf(bounds.low) || x > bounds.low) && (std::isinf(bounds.high) || x < bounds.high);
}

void InputState::store(Snapshot values) {
  const std::scoped_lock lock(mutex_);
  if (!values_ || *values_ != *values) values_ = std::move(values);
}

std::string InputState::element_name(std::size_t element) const {
  if (rank < 2) return rank == 0 ? name : fmt::format("{}[{}]", name, element);
  const auto cols = static_cast<std::size_t>(size / rows);
  return fmt::format("{}[{}][{}]", name, element / cols, element % cols);
}

std::shared_ptr<InputState> make_hidden_input(std::string name, Place place, int size, bool is_param) {
  auto state = std::make_shared<InputState>();
  state->serial = inputs_so_far++;
  state->name = std::move(name);
  state->place = place;
  state->is_param = is_param;
  state->is_hidden = true;
  state->rank = size > 1 ? 1 : 0;
  state->rows = state->size = size;
  state->store(std::make_shared<const std::vector<double>>(size, 1));
  return state;
}

UntypedInput::UntypedInput(Spec spec, int rank, int rows, int cols, std::vector<double> values)
    : state_(std::make_shared<InputState>()) {
  const std::string where = spec.place.text();
  if (rows < 1 || cols < 1 || std::int64_t{rows} * cols > ir::limits::array_length) {
    throw Error(fmt::format("{}: {} has shape {} x {}; it must have from 1 to {} elements. Check its sizes.", where,
                            spec.name, rows, cols, ir::limits::array_length));
  }
  if (!(spec.bounds.low < spec.bounds.high)) {
    throw Error(fmt::format("{}: {} has bounds {} and {}; the low one must be less. Swap them.", where, spec.name,
                            spec.bounds.low, spec.bounds.high));
  }
  state_->serial = inputs_so_far++;
  state_->name = std::move(spec.name);
  state_->place = spec.place;
  state_->bounds = spec.bounds;
  state_->is_param = spec.is_param;
  state_->rank = rank;
  state_->rows = rows;
  state_->size = rows * cols;
  store(std::move(values), spec.place);
}

const std::string& UntypedInput::name() const { return state_->name; }
int UntypedInput::size() const { return state_->size; }
int UntypedInput::row_count() const { return state_->rows; }
std::vector<double> UntypedInput::stored() const {
  if (state_->is_param && trace::Tracer::active() != nullptr) {
    throw Error(
        fmt::format("{}: get() was called on parameter {} inside a model; that number would have no gradient, and "
                    "would never change. Use the parameter itself, or stop_gradient of it.",
                    state_->place.text(), state_->name));
  }
  return *state_->snapshot();
}

void UntypedInput::store(std::vector<double> values, Place place) {
  state_->validate(values, place);
  state_->store(std::make_shared<const std::vector<double>>(std::move(values)));
}

Vector UntypedInput::traced() const {
  trace::Tracer& tracer = trace::Tracer::current();
  return tracer.wrap<Vector>(tracer.input(state_));
}

Real UntypedInput::traced_scalar() const {
  trace::Tracer& tracer = trace::Tracer::current();
  return tracer.wrap<Real>(tracer.input(state_));
}

}  // namespace montegrad::detail
