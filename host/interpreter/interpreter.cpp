#include "host/interpreter/interpreter.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

#include "host/interpreter/triangular.hpp"
#include "host/ir/operands.hpp"
#include "host/ir/shapes.hpp"
#include "kernels/philox.hpp"
#include "kernels/sobol.hpp"

namespace montegrad {

using ir::Id;
using ir::Node;
using ir::Op;

namespace {

double element(std::span<const double> values, std::size_t i) { return values[values.size() == 1 ? 0 : i]; }

template <class R>
double from_quad(bool normal, kernels::u64 seed, kernels::u64 stream, kernels::u64 address, int place) {
  return normal ? kernels::make_quad<R, true>(kernels::philox, seed, stream, address).value[place]
                : kernels::make_quad<R, false>(kernels::philox, seed, stream, address).value[place];
}

}  // namespace

Interpreter::Interpreter(const ir::Schedule& schedule)
    : s_(schedule), values_(s_.graph.size()), tapes_(s_.graph.size()) {}

std::span<const double> Interpreter::value(Id id, int lane) const {
  const std::size_t length = s_[id].length;
  return {values_[id].data() + (s_.stage[id] == ir::Stage::run ? 0 : lane * length), length};
}

void Interpreter::run(std::span<const Id> nodes) {
  for (const Id id : nodes) run(id);
}

void Interpreter::run(Id id) {
  const Node& node = s_[id];
  if (node.op == Op::loop) return run_loop(node.loop());
  if (node.op == Op::input) return;
  if (ir::is_effect(node.op)) {
    for (int lane = 0; lane < lanes_of(id); ++lane) make_effect(node, lane);
    if (observer) observer(id, {});
    return;
  }
  // A chain of scatter_add updates one array in place. Values from the run stage are kept for later runs.
  std::vector<double>& out = values_[id];
  const std::size_t length = node.length;
  if (node.op == Op::scatter_add) {
    const bool is_kept = s_.stage[node[0]] == ir::Stage::run && s_[node[0]].region == ir::top;
    if (s_.dies_at(node[0], id) && !is_kept) {
      out.swap(values_[node[0]]);
    } else {
      out.resize(length * lanes_of(id));
      for (int lane = 0; lane < lanes_of(id); ++lane) std::ranges::copy(value(node[0], lane), &out[lane * length]);
    }
  }
  out.resize(length * lanes_of(id));
  for (int lane = 0; lane < lanes_of(id); ++lane) compute(id, lane, {&out[lane * length], length});
  if (watch.round_to_float && node.type == ir::Type::real) {
    for (double& x : out) x = static_cast<float>(x);
  }
  if (observer) observer(id, out);
}

void Interpreter::run_loop(ir::LoopId id) {
  const ir::Loop& loop = s_.graph.loops[id];
  const int width = lanes_of(loop.node);
  const auto in_every_lane = [&](Id x) {
    std::vector<double> copy;
    for (int lane = 0; lane < width; ++lane) copy.insert(copy.end(), value(x, lane).begin(), value(x, lane).end());
    return copy;
  };
  const auto record = [&](Id x, int step) {
    if (!s_.recorded[x]) return;
    if (step == 0) tapes_[x].clear();
    tapes_[x].insert(tapes_[x].end(), values_[x].begin(), values_[x].end());
  };
  const auto is_running = [&] { return loop.running == ir::none || std::ranges::count(values_[loop.running], 1) > 0; };

  for (const Id c : loop.carried) values_[c] = in_every_lane(s_[c][0]);
  const int steps = loop.trips == ir::none ? loop.count : integer(loop.trips, 0);
  int step = 0;
  for (std::vector<std::vector<double>> next(loop.carried.size()); step < steps && is_running(); ++step) {
    values_[loop.index].assign(width, step);
    for (const Id c : loop.carried) record(c, step);
    for (const Id x : loop.body) {
      run(x);
      record(x, step);
    }
    for (std::size_t k = 0; k < next.size(); ++k) next[k] = in_every_lane(s_[loop.carried[k]][1]);
    for (std::size_t k = 0; k < next.size(); ++k) values_[loop.carried[k]].swap(next[k]);
  }
  values_[loop.node].assign(width, step);
}

void Interpreter::compute(Id id, int lane, std::span<double> out) {
  const Node& node = s_[id];
  const kernels::u64 sample = first_sample + lane;
  const bool single = s_.symbols().precision == Precision::float32;
  const auto fill = [&](auto element_at) {
    for (int i = 0; i < node.length; ++i) out[i] = element_at(i);
  };
  const auto copy = [&](const double* from) { std::copy_n(from, out.size(), out.begin()); };
  if (ir::is_elementwise(node.op)) {
    std::array<ir::Strided, 3> x;
    for (std::size_t k = 0; k < node.operands.size(); ++k)
      x.at(k) = {value(node[k], lane).data(), s_[node[k]].length > 1};
    return ir::evaluate(node.op, node.length, x.data(), out.data());
  }
  if (node.op == Op::checked && node.check() == watch.check && !watch.shown &&
      (sample == watch.sample || s_.stage[id] == ir::Stage::run)) {
    const auto check = node.as<ir::Checked>();
    if (value(check.condition, lane)[0] == 0) watch.shown = value(check.shown, lane)[0];
  }
  if (ir::is_mark(node.op)) return copy(value(node[0], lane).data());
  switch (node.op) {
    case Op::constant: return copy(&node.value);
    case Op::table: return copy(s_.symbols().tables[node.table()]->data());
    case Op::noise: return fill([&](int i) { return noise(node, lane, i); });
    case Op::sobol:
      return fill([&](int i) {
        const auto draw = [&](auto zero) -> double {
          return kernels::sobol_uniform<decltype(zero)>(kernels::philox, slice, sample, node.has_two_scrambles(),
                                                        value(node[0]).data(), integer(node[1], lane) + i);
        };
        return single ? draw(0.0F) : draw(0.0);
      });
    case Op::sample_index: return fill([&](int) { return static_cast<double>(sample & 0x7fffffffU); });
    case Op::counted: return fill([&](int) { return is_counted(lane); });
    case Op::read:
      return fill([&](int i) -> double {
        if (!is_counted(lane)) return 0;
        const std::size_t at = (sample - slice.streams_from) * node.length + i;
        return single ? static_cast<const float*>(slice.streams[node.stream()])[at]
                      : static_cast<const double*>(slice.streams[node.stream()])[at];
      });
    case Op::total: {
      const double* sums =
          batch_totals + std::ptrdiff_t{lane} * s_.symbols().row_width() + s_.symbols().slots[node.slot()].offset;
      return fill([&, weight = weights[lane]](int i) { return sums[i] * weight; });
    }
    case Op::group_sum:
      out[0] = 0;
      for (int other = 0; other < lanes; ++other) out[0] += value(node[0], other)[0];
      return;
    case Op::partner: return copy(value(node[0], lane ^ 1).data());
    case Op::result:
    case Op::trips: return copy(value(node[0], lane).data());
    case Op::recall: {
      const auto recall = node.as<ir::Recall>();
      const std::size_t width = lanes_of(recall.value);
      return copy(&tapes_[recall.value][(integer(recall.step, lane) * width + (width == 1 ? 0 : lane)) * out.size()]);
    }
    default: return compute_array(node, lane, out);
  }
}

void Interpreter::compute_array(const Node& node, int lane, std::span<double> out) const {
  const auto width = [&]() -> std::size_t { return node.width(); };
  const auto offset = [&] { return static_cast<std::size_t>(integer(node[1], lane)) * node.stride(); };
  const std::span<const double> a = node.op == Op::scatter_add ? out : value(node[0], lane);
  const auto b = node.operands.size() > 1 ? value(node.operands.back(), lane) : a;
  const auto fill = [&](auto element_at) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = element_at(i);
  };
  const auto over_row = [&](std::size_t row, auto combine) {
    return std::accumulate(&a[row * width()] + 1, &a[row * width()] + width(), a[row * width()], combine);
  };
  switch (node.op) {
    case Op::concat:
      for (auto to = out.begin(); const Id part : node.operands) to = std::ranges::copy(value(part, lane), to).out;
      return;
    case Op::load: return fill([&, first = offset()](std::size_t i) { return a[first + i]; });
    case Op::scatter_add:
      for (std::size_t i = 0, first = offset(); i < b.size(); ++i) out[first + i] += b[i];
      return;
    case Op::repeat:
      for (std::size_t i = 0; i < a.size(); ++i) std::fill_n(&out[i * width()], width(), a[i]);
      return;
    case Op::row_sum: return fill([&](std::size_t i) { return over_row(i, kernels::ops::add<double>); });
    case Op::row_max: return fill([&](std::size_t i) { return over_row(i, kernels::ops::max<double>); });
    case Op::row_cumsum: return fill([&](std::size_t i) { return i % width() == 0 ? a[i] : out[i - 1] + a[i]; });
    case Op::row_tail_sum:
      for (std::size_t i = out.size(); i-- > 0;) out[i] = (i + 1) % width() == 0 ? a[i] : out[i + 1] + a[i];
      return;
    case Op::search: {
      const auto search = node.as<ir::Search>();
      const auto first = static_cast<std::size_t>(integer(search.row, lane)) * integer(search.stride, lane);
      out[0] = kernels::ops::search(&a[first], node.width(), value(search.x, lane)[0]);
      return;
    }
    case Op::dot:
    case Op::matvec:
      return fill([&, is_transposed = node.op == Op::matvec && node.is_transposed()](std::size_t i) {
        double sum = 0;
        for (std::size_t j = 0; j < b.size(); ++j)
          sum += a[is_transposed ? j * out.size() + i : i * b.size() + j] * b[j];
        return sum;
      });
    case Op::transpose:
      return fill([&, rows = out.size() / width()](std::size_t i) { return a[i % rows * width() + i / rows]; });
    case Op::cholesky: return factorise(a, ir::side_of(node), out);
    case Op::solve: return solve_triangular(a, ir::side_of(s_[node[0]]), node.is_transposed(), b, out);
    case Op::outer: return fill([&](std::size_t i) { return a[i / b.size()] * b[i % b.size()]; });
    default: throw std::logic_error("montegrad cannot evaluate " + std::string(ir::info(node.op).name));
  }
}

void Interpreter::make_effect(const Node& node, int lane) {
  const kernels::u64 sample = first_sample + lane;
  // The caller takes the outputs, and the replay of a trace ignores its costs.
  if ((node.op != Op::fail && node.op != Op::write && !ir::is_accumulation(node.op)) || !is_counted(lane)) return;
  const auto a = value(node[ir::is_accumulation(node.op) ? 1 : 0], lane);
  const auto b = value(node.operands.back(), lane);
  const std::size_t length = node.length;
  for (std::size_t i = 0; i < length; ++i) {
    if (node.op == Op::fail) {
      if (element(a, i) == 0)
        fault = std::min(fault, kernels::fault_key(slice, sample, static_cast<int>(element(b, i))));
    } else if (node.op == Op::write) {
      const std::size_t at = (sample - slice.streams_from) * node.length + i;
      if (s_.symbols().precision == Precision::float32) {
        static_cast<float*>(slice.streams[node.stream()])[at] = static_cast<float>(a[i]);
      } else {
        static_cast<double*>(slice.streams[node.stream()])[at] = a[i];
      }
    } else {
      totals[s_.symbols().slots[node.slot()].offset + integer(node[0], lane) + i] +=
          node.op == Op::accumulate           ? a[i]
          : node.op == Op::accumulate_product ? element(a, i) * element(b, i)
                                              : a[i / b.size()] * b[i % b.size()];
    }
  }
}

double Interpreter::noise(const Node& node, int lane, int element) const {
  using kernels::Packing;
  const ir::NoiseSite& site = s_.symbols().sites[node.site()];
  const kernels::u64 sample = first_sample + lane;
  kernels::u64 address = site.base + element / 4;
  int place = site.packing == Packing::samples ? kernels::place_in_quad(sample) : element % 4;
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    const int step = integer(node[k], lane);
    const bool is_packed = site.packing == Packing::steps && k + 1 == node.operands.size();
    address += site.strides[k] * (is_packed ? step / 4 : step);
    if (is_packed) place = step % 4;
  }
  const kernels::u64 stream = stream_of(site.packing, slice, sample);
  return s_.symbols().precision == Precision::float32
             ? from_quad<float>(site.normal, slice.seed, stream, address, place)
             : from_quad<double>(site.normal, slice.seed, stream, address, place);
}

}  // namespace montegrad
