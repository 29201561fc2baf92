#include "montegrad/outputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "host/trace/input_state.hpp"
#include "host/trace/tracer.hpp"
#include "montegrad/jumps.hpp"
#include "montegrad/math.hpp"

namespace montegrad {

using trace::Op;
using trace::Quantile;
using trace::Series;
using trace::Tracer;

namespace {

Tracer& outside_loops(const std::string& call, Place place) {
  Tracer& t = Tracer::at(place);
  if (t.b.current_loop() != ir::top || t.sampling != ir::none) {
    t.fail(fmt::format("{} was called inside a {}; it must be outside. Carry the value out, as tabulate does.", call,
                       t.sampling != ir::none ? "draw()" : "loop"));
  }
  return t;
}

template <class T>
int record_series(Tracer& t, const T& x, Series series) {
  const ir::Id node = t.node(x);
  series.place = t.b.place;
  series.length = t.b[node].length;
  series.is_vector = std::is_same_v<T, Vector>;
  const int number = ir::append(t.series, std::move(series));
  t.b.make(Op::record, {node}, ir::with::series(number));
  return number;
}

template <class T>
void record_output(const std::shared_ptr<const detail::OutputState>& output, const T& x, Place place) {
  Tracer& t = outside_loops(fmt::format("record, for output {},", output->name), place);
  if (const auto before = std::ranges::find(t.series, output, &Series::output); before != t.series.end()) {
    t.fail(
        fmt::format("output {} was already recorded at {}; a model records it once. Join the values in a Vector, or "
                    "make another Output.",
                    output->name, before->place.text()));
  }
  record_series(t, x, {.output = output});
}

template <class T>
struct Hidden {
  int number;
  T value;
};

template <class T>
Hidden<T> hidden(Tracer& t, const char* name, int size, bool is_param) {
  const ir::Id node = t.input(detail::make_hidden_input(name, t.b.place, size, is_param));
  return {t.b[node].input(), t.wrap<T>(node)};
}

/// Records x, and gives the input that a run fills in for it.
template <class T>
T stand_in(Tracer& t, const char* name, const T& x, Series::Kind kind) {
  const Hidden<T> input = hidden<T>(t, name, t.b[t.node(x)].length, kind == Series::Kind::mean);
  record_series(t, x, {.kind = kind, .input = input.number, .maker = name});
  return input.value;
}

template <class T>
T mean_of(const T& x, Place place) {
  constexpr const char* name = "across::mean";
  return stand_in(outside_loops(name, place), name, x, Series::Kind::mean);
}

/// Any centre gives the same result on paper. One near the mean keeps the digits of a small variance.
template <class T>
T variance_of(const T& x, Place place) {
  constexpr const char* name = "across::variance";
  Tracer& t = outside_loops(name, place);
  const T gap = x - stand_in(t, name, x, Series::Kind::centre);
  const T offset = stand_in(t, name, gap, Series::Kind::mean);
  return stand_in(t, name, T(square(gap)), Series::Kind::mean) - square(offset);
}

/// The distribution function of x near one of its quantiles. At centre + half_width * t it is
///
///   the level + excess + density * t + bend * t^2 / 2.
///
/// The slopes come from a triweight kernel, which also gives the pathwise derivative of the excess.
class NearQuantile {
 public:
  NearQuantile(const char* name, Real x, double level, Place place)
      : t_(outside_loops(name, place)), name_(name), level_(level), window_(add_histogram(x)), x_(x) {
    const Real u = min(max((at(Quantile::centre) - x_) / at(Quantile::half_width), -1), 1);
    const Real rest = 1 - square(u);
    const Real kernel = 35.0 / 32 * rest * square(rest);
    bend_ = -105.0 / 16 * u * square(rest);
    const bool from_above = trace::counts_from_above(level);
    const Real counted = select(is_below(), Real(from_above ? 0 : 1), Real(from_above ? -1 : 0), place);
    share_below_ = (from_above ? 1 : 0) + mean(custom_derivative(counted, {{x_, -kernel / at(Quantile::half_width)}}));
    density_ = max(mean(kernel), at(Quantile::least_density));
  }

  Real quantile() {
    t_.quantiles.back().is_result = true;
    const Real step = (at(Quantile::level_reached) - share_below_) / density_;
    return at(Quantile::centre) + at(Quantile::half_width) * (step - mean(bend_) * square(step) / (2 * density_));
  }

  /// It is the least value of q + E max(x - q, 0) / (1 - level), which one Newton step from the centre finds.
  Real tail_mean() {
    const Real beyond = mean(select_continuous(is_below(), 0, x_ - at(Quantile::centre)));
    const Real gain = at(Quantile::half_width) * square(level_ - share_below_) / (2 * density_);
    return at(Quantile::centre) + (beyond - gain) / (1 - level_);
  }

 private:
  /// Also makes x fail unless it is finite.
  Vector add_histogram(Real& x) {
    if (!(level_ > 0 && level_ < 1)) {
      t_.fail(
          fmt::format("{}: the level is {}; it must be strictly between 0 and 1. For 95%, pass 0.95.", name_, level_));
    }
    x = require(x, abs(x) < std::numeric_limits<double>::infinity(), x,
                {fmt::format("{}: the argument", name_), "finite", "Guard it with select or min."}, t_.b.place);
    const auto edges = hidden<Vector>(t_, name_, Quantile::edges, false);
    const auto bins = hidden<Vector>(t_, name_, Quantile::edges + 1, true);
    const auto window = hidden<Vector>(t_, name_, Quantile::elements, false);
    const Real looked_up = bins.value[Index(trace::search(edges.value, x), t_.b.place)];
    const int histogram =
        record_series(t_, looked_up, {.kind = Series::Kind::histogram, .input = bins.number, .maker = name_});
    t_.quantiles.push_back({level_, histogram, edges.number, window.number});
    return window.value;
  }

  Real at(Quantile::Element element) const { return window_[Index(static_cast<int>(element), t_.b.place)]; }
  Bool is_below() const { return x_ < at(Quantile::edge); }
  Real mean(Real term) {
    const Real result = stand_in(t_, name_, term, Series::Kind::mean);
    t_.series.back().is_near_quantile = true;
    return result;
  }

  Tracer& t_;
  const char* name_;
  double level_;
  Vector window_;
  Real x_, bend_, share_below_, density_;
};

}  // namespace

Output::Output(std::string name, const OutputOptions& options, Place place)
    : state_(std::make_shared<const detail::OutputState>(
          detail::OutputState{std::move(name), place, options.value_only})) {}

const std::string& Output::name() const { return state_->name; }
void Output::record(Real value, Place place) const { record_output(state_, value, place); }
void Output::record(const Vector& values, Place place) const { record_output(state_, values, place); }

Real across::mean(Real x, Place place) { return mean_of(x, place); }
Vector across::mean(const Vector& x, Place place) { return mean_of(x, place); }
Real across::variance(Real x, Place place) { return variance_of(x, place); }
Vector across::variance(const Vector& x, Place place) { return variance_of(x, place); }

Real across::quantile(Real x, double level, Place place) {
  return NearQuantile("across::quantile", x, level, place).quantile();
}

Real across::tail_mean(Real x, double level, Place place) {
  return NearQuantile("across::tail_mean", x, level, place).tail_mean();
}

}  // namespace montegrad
