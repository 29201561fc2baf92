// Turns a model into a graph. While a model runs, the public operations append to this thread's Tracer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "host/common/access.hpp"
#include "host/ir/builder.hpp"
#include "host/trace/series.hpp"
#include "montegrad/inputs.hpp"
#include "montegrad/primitives.hpp"

namespace montegrad::trace {

using ir::Id;
using ir::Op;
using ir::Type;
namespace with = ir::with;

using Inputs = std::vector<std::shared_ptr<detail::InputState>>;  // in the order of Symbols::inputs

/// Their numbers, oldest first. The order in which a model reads its inputs depends on the C++ compiler.
std::vector<std::size_t> as_declared(const Inputs& inputs);

struct Trace {
  ir::Graph graph;
  Inputs inputs;
  std::vector<Series> series;
  std::vector<Quantile> quantiles;

  /// Adds one that no node reads yet, and returns its number.
  int add_input(std::shared_ptr<detail::InputState> state);
};

/// A trace for second derivatives also has the slopes of implicit derivatives.
Trace record(const std::function<void()>& model, const CompileOptions& options);

inline bool is_second_order(const CompileOptions& options) {
  return !options.hessian.empty() || !options.hessian_along.empty();
}

template <class T>
constexpr Type type_of = std::is_same_v<T, Int>    ? Type::integer
                         : std::is_same_v<T, Bool> ? Type::boolean
                                                   : Type::real;

class Tracer {
 public:
  explicit Tracer(Precision precision);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Null outside a model.
  static Tracer* active();
  /// Throws outside a model.
  static Tracer& current();
  /// The same, and marks what follows as coming from `place`.
  static Tracer& at(Place place);
  /// The same, for the line at which an operand was copied into the call. Templates copy values too, so a line counts
  /// only in a file that the model has named in some other way.
  void follow(const detail::Handle& operand);

  /// Throws if the value belongs to another model or to a finished loop.
  Id node(const detail::Handle& handle, Type type);
  template <class T>
  Id node(const T& value) {
    detail::Access::handle(value).note_read();
    return node(detail::Access::handle(value), type_of<T>);
  }

  detail::Handle handle(Id id) const { return {.trace = serial_, .node = id, .size = b[id].length}; }
  template <class T>
  T wrap(Id id) const {
    return detail::Access::make<T>(handle(id));
  }

  Id input(const std::shared_ptr<detail::InputState>& state);
  /// `value`, marked so that using it fails unless the condition holds.
  Id check(Id value, Id condition, Id shown, const Rule& rule);
  /// `value` in the samples whose loops are still running, otherwise 0.
  Id masked(Id value);
  ir::Seam jump_seam() const { return sampling == ir::none ? ir::Seam::jump : ir::Seam::in_sampler; }
  [[noreturn]] void fail(const std::string& message) const;
  void require_same_size(const char* operation, int a, int b) const;

  ir::Builder b;
  Id running;               // false in the samples that have left an enclosing loop
  int sampling = ir::none;  // the draw whose sampler is being traced
  int sampler_depth = 0;
  bool in_rejection = false;
  Id freeze_before = ir::none;  // while set, older values and inputs are read without their gradient
  Id drawn_value = ir::none;    // of the draw whose density is traced next
  double cost_scale = 1;        // inside Minibatch::sum
  bool second_order = false;
  bool takes_all_rows = false;  // in Minibatch::sum
  Scoring scoring = Scoring::plain;
  Estimator estimator = Estimator::automatic;

  /// Sums that pass out through loops. Each is `none` until it has a term.
  struct Totals {
    Id costs = ir::none, scores = ir::none;
  } totals;
  void add_to(Id& total, Id term) { total = total == ir::none ? term : b.add(total, term); }
  bool keeps_costs = false;  // in the totals, and not as effects
  int group = ir::none;      // whose discrete draws add their scores to the totals
  int groups = 0;
  Inputs inputs;
  std::vector<Series> series;
  std::vector<Quantile> quantiles;
  /// What was left half made by exceptions that the model caught: draws with no density, and a loop that could not be
  /// dropped.
  std::vector<Id> abandoned_draws;
  std::optional<Place> abandoned_loop;

 private:
  std::uint64_t serial_;
  Tracer* outer_;
  std::unordered_map<const detail::InputState*, Id> input_nodes_;
  std::unordered_set<std::string_view> model_files_;
};

/// Sets one of a tracer's members while it lives.
template <class T>
class Scoped {
 public:
  Scoped(T& member, std::type_identity_t<T> value) : member_(member), outer_(std::exchange(member, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { member_ = outer_; }

 private:
  T& member_;
  T outer_;
};

/// The sum of what `body` passes to add_cost, which is then no part of the objective.
Real total_of(const std::function<void()>& body);

/// One loop that fills several matrices, with a row of each from each step.
std::vector<Vector> stack_each(int count, const std::function<std::vector<Vector>(Int)>& rows_at, Place place);

/// Traces one operation on public values.
template <class Result, class... Operand>
Result apply(Op op, const Operand&... operands) {
  Tracer& t = Tracer::current();
  const auto follow = [&]<class T>(const T& x) {
    if constexpr (std::is_same_v<T, Real>) t.follow(detail::Access::handle(x));  // only a Real is always a fresh copy
  };
  (follow(operands), ...);
  return t.wrap<Result>(t.b.make(op, {t.node(operands)...}));
}

/// The same for a function that knows its line.
template <class Result, class... Operand>
Result apply_at(Place place, Op op, const Operand&... operands) {
  if (place.line == 0) return apply<Result>(op, operands...);
  Tracer& t = Tracer::at(place);
  return t.wrap<Result>(t.b.make(op, {t.node(operands)...}));
}

/// The same for an elementwise operation on two vectors.
Vector apply_elementwise(Op op, const Vector& a, const Vector& b);

/// custom_derivative, for a count of partials that is known only at run time.
Real with_partials(Real value, const std::vector<Partial>& partials);

/// search_sorted, with no check of the order.
Int search(const Vector& ascending, Real x);

}  // namespace montegrad::trace
