#include "host/trace/tracer.hpp"

#include <fmt/core.h>

#include <atomic>
#include <exception>
#include <numeric>

#include "host/ir/analysis.hpp"
#include "host/ir/canonical.hpp"
#include "host/trace/input_state.hpp"

namespace montegrad::trace {
namespace {

thread_local Tracer* innermost = nullptr;
std::atomic<std::uint64_t> last_serial = 0;

void refuse_what_was_abandoned(const Tracer& t) {
  if (t.abandoned_loop) {
    throw Error(
        fmt::format("{}: the model caught an exception from this loop after the loop had added a cost; a body is "
                    "traced once, so it cannot stop at one step. Catch it inside the body, or add the cost after all "
                    "that can throw.",
                    t.abandoned_loop->text()));
  }
  if (t.abandoned_draws.empty()) return;
  const ir::Graph& g = t.b.graph();
  const auto is_result = [&](Id id) { return g[id].op == Op::cost || g[id].op == Op::record || g[id].op == Op::write; };
  const ir::Flags used = ir::find_upstream(g, is_result, ir::every_edge);
  for (const Id draw : t.abandoned_draws) {
    if (!used[draw]) continue;
    throw Error(
        fmt::format("{}: the model uses this draw, though it caught an exception from its log_prob; a draw needs its "
                    "density. Mend log_prob.",
                    g.symbols->draws[g[draw].draw()].place.text()));
  }
}

}  // namespace

std::vector<std::size_t> as_declared(const Inputs& inputs) {
  std::vector<std::size_t> numbers(inputs.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::sort(numbers, {}, [&](std::size_t k) { return inputs[k]->serial; });
  return numbers;
}

int Trace::add_input(std::shared_ptr<detail::InputState> state) {
  const auto symbols = std::make_shared<ir::Symbols>(*graph.symbols);
  symbols->inputs.push_back({state->name, state->place, state->size, state->is_param});
  graph.symbols = symbols;
  return ir::append(inputs, std::move(state));
}

Trace record(const std::function<void()>& model, const CompileOptions& options) {
  Tracer tracer(options.precision);
  tracer.second_order = is_second_order(options);
  tracer.scoring = options.scoring;
  tracer.estimator = options.estimator;
  try {
    model();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(Error(fmt::format(
        "The model threw \"{}\" while it was being traced; it must return. Nothing was compiled.", error.what())));
  }
  refuse_what_was_abandoned(tracer);
  return {ir::in_canonical_order(std::move(tracer.b).finish()), std::move(tracer.inputs), std::move(tracer.series),
          std::move(tracer.quantiles)};
}

Tracer::Tracer(Precision precision)
    : b(std::make_shared<ir::Symbols>(), ir::Builder::Mode::trace),
      running(b.boolean(true)),
      serial_(++last_serial),
      outer_(std::exchange(innermost, this)) {
  b.edit_symbols().precision = precision;
}

Tracer::~Tracer() { innermost = outer_; }

Tracer* Tracer::active() { return innermost; }

Tracer& Tracer::current() {
  if (innermost == nullptr) {
    throw Error(
        "A traced value, an input or a distribution was used outside a model; they work only inside the "
        "function given to compile, on its thread. Move that code into it, or read an input with get().");
  }
  return *innermost;
}

Tracer& Tracer::at(Place place) {
  Tracer& tracer = current();
  if (tracer.sampling != ir::none || place.line == 0) return tracer;  // a sampler's operations are its caller's
  if (place.file != tracer.b.place.file) tracer.model_files_.insert(place.file);
  tracer.b.place = place;
  return tracer;
}

void Tracer::follow(const detail::Handle& operand) {
  const Place place = operand.place;
  if (place.line == 0 || sampling != ir::none) return;
  if (place.file == b.place.file || model_files_.contains(place.file)) b.place = place;
}

Id Tracer::node(const detail::Handle& handle, Type type) {
  if (handle.trace == 0) return b.constant(handle.constant, type);
  if (handle.trace != serial_) {
    fail(
        "a traced value from another model was used; each belongs to the model that made it. Compute it again in "
        "this one.");
  }
  const Id id = handle.node;
  if (!b.graph().encloses(b[id].region, b.current_loop())) {
    fail(
        "a traced value was used outside the loop that made it; only the loop's result may leave. Carry it in the "
        "state of fold, or pass it to add_cost inside the loop.");
  }
  const bool is_frozen = freeze_before != ir::none && (id < freeze_before || b[id].op == Op::input);
  return is_frozen && type == Type::real && b[id].op != Op::constant ? b.make(Op::stop_gradient, {id}) : id;
}

Id Tracer::input(const std::shared_ptr<detail::InputState>& state) {
  const auto [entry, is_new] = input_nodes_.try_emplace(state.get());
  if (is_new) {
    inputs.push_back(state);
    model_files_.insert(state->place.file);
    const int number = ir::append(b.edit_symbols().inputs, {state->name, state->place, state->size, state->is_param});
    entry->second = b.make(Op::input, Type::real, state->size, {}, with::input(number));
  }
  return entry->second;
}

Id Tracer::check(Id value, Id condition, Id shown, const Rule& rule) {
  if (b.graph().is_constant(condition, 1)) return value;
  const auto kind = rule.only_if_differentiated ? ir::CheckInfo::Kind::if_moved : ir::CheckInfo::Kind::always;
  const int number = ir::append(b.edit_symbols().checks, {b.place, rule.subject, rule.must_be, rule.remedy, kind});
  return b.make(Op::checked, {value, condition, shown}, with::check(number));
}

Id Tracer::masked(Id value) { return b.select(running, value, b.constant(0), jump_seam()); }

void Tracer::fail(const std::string& message) const {
  throw Error(b.place.line == 0 ? "In the model: " + message : fmt::format("{}: {}", b.place.text(), message));
}

void Tracer::require_same_size(const char* operation, int a, int b) const {
  if (a != b) {
    fail(fmt::format("{} got sizes {} and {}; they must be equal. Check the shapes, or use slice.", operation, a, b));
  }
}

Vector apply_elementwise(Op op, const Vector& a, const Vector& b) {
  const std::string operation = fmt::format("an elementwise {} at or after this line", ir::info(op).name);
  Tracer::current().require_same_size(operation.c_str(), a.size(), b.size());
  return apply<Vector>(op, a, b);
}

Int search(const Vector& ascending, Real x) {
  Tracer& t = Tracer::current();
  return t.wrap<Int>(t.b.make(Op::search, {t.node(ascending), t.b.integer(0), t.b.integer(1), t.node(x)},
                              with::width(ascending.size())));
}

}  // namespace montegrad::trace
