#include "host/arrays/nodes.hpp"

#include <algorithm>
#include <stdexcept>

#include "host/arrays/matrices.hpp"
#include "host/ir/limits.hpp"
#include "host/ir/operands.hpp"
#include "host/ir/shapes.hpp"

namespace montegrad::arrays {

using ir::Id;
using ir::Node;
using ir::none;
using ir::Op;
using ir::Stage;
using ir::Type;
using Kind = Instruction::Kind;
using Home = Buffer::Home;

NodeWriter::NodeWriter(const Lowering& of, Buffers& buffers, Stage which, const Tile& samples)
    : shared(of),
      s(of.schedule),
      stage(which),
      tile(samples),
      w(buffers, which != Stage::sample || s.symbols().precision == Precision::float64, samples.samples),
      values(which == Stage::sample ? of.kept.for_reader : of.kept.values),
      tapes(of.kept.tapes),
      is_owner(s.graph.size()) {}

const View& NodeWriter::value(Id id) {
  if (!values.contains(id)) values[id] = leaf(id);
  return values[id];
}

View NodeWriter::external(Home home, Size length, Size place) {
  return w.declare({.home = home, .wide = true, .length = length, .place = place});
}

View NodeWriter::leaf(Id id) {
  const Node& n = s[id];
  switch (n.op) {
    case Op::constant:
      return n.type == Type::integer ? View{.first = static_cast<Size>(n.value)} : w.constant(n.value, n.type);
    case Op::input: return external(Home::input, n.length, n.input());
    default: return w.declare({Home::constant, n.type, w.wide, n.length, 0, s.symbols().tables[n.table()]});
  }
}

View NodeWriter::counted(View view) const {
  view.first += tile.begin * view.strides[dim::sample];
  return view;
}

bool NodeWriter::may_take(Id id, Id user) const {
  const bool is_kept = s.stage[id] == Stage::run && s[id].region == ir::top;
  return is_owner[id] && !is_kept && s.dies_at(id, user);
}

View NodeWriter::own_copy(Id id, bool may_be_taken) {
  if (may_be_taken) return value(id);
  const View own = w.allocate(s[id].type, w.domain(s[id].length));
  w.copy(value(id), own, w.domain(s[id].length));
  return own;
}

void NodeWriter::write_node(Id id) {
  const Node& n = s[id];
  if (n.op == Op::fail) {
    Shape extent = w.extent_of({value(n[0]), value(n[1])}, n.length);
    extent[dim::sample] = std::min(extent[dim::sample], tile.end - tile.begin);
    const View code = w.stored(value(n[1]));
    w.push({.kind = Kind::fail,
            .extent = extent,
            .in = {counted(value(n[0])), counted(code)},
            .first_sample = tile.begin});
  } else if (n.op == Op::constant || n.op == Op::table || n.op == Op::input) {
    value(id);
  } else if (s.twin[id] == none || s.twin[id] > id) {
    const View result = ir::is_elementwise(n.op) ? elementwise(id) : array(id);
    values[id] = result;
  }
}

std::optional<View> NodeWriter::affine(const Node& n) {
  if (n.type != Type::integer || n.operands.size() != 2 || n.length > 1) return std::nullopt;
  View a = value(n[0]), b = value(n[1]);
  if (!a.is_ramp() || !b.is_ramp()) return std::nullopt;
  const auto is_constant = [](const View& x) { return x.terms.empty() && x.strides == Shape{}; };
  if (n.op == Op::int_mul && is_constant(a)) std::swap(a, b);
  if (n.op != Op::int_add && n.op != Op::int_sub && (n.op != Op::int_mul || !is_constant(b))) return std::nullopt;
  View ramp = n.op == Op::int_mul ? shifted({}, a, b.first) : shifted(a, b, n.op == Op::int_add ? 1 : -1);
  // Ints wrap, so these may too.
  ramp.first = static_cast<int>(ramp.first);
  for (Size& stride : ramp.strides) stride = static_cast<int>(stride);
  for (View::Term& term : ramp.terms) term.stride = static_cast<int>(term.stride);
  return ramp.terms.size() <= ir::limits::loop_depth ? std::optional(ramp) : std::nullopt;
}

View NodeWriter::elementwise(Id id) {
  const Node& n = s[id];
  if (const std::optional<View> ramp = affine(n)) return *ramp;
  std::vector<View> operands;
  operands.reserve(n.operands.size());
  for (const Id x : n.operands) operands.push_back(value(x));
  const View result = w.map(n.op, operands, n.length);
  if (const Id twin = s.twin[id]; twin != none) {
    Instruction& both = w.code.back();
    both.out.push_back(values[twin] = w.allocate(Type::real, both.extent));
    if (n.op == Op::cos || n.op == Op::sigmoid) both.op = s[twin].op, std::swap(both.out[0], both.out[1]);
  }
  return result;
}

View NodeWriter::array(Id id) {
  const Node& n = s[id];
  switch (n.op) {
    case Op::noise:
    case Op::sobol: return random(n);
    case Op::sample_index:
    case Op::counted:
    case Op::group_sum:
    case Op::partner: return across_samples(n);
    case Op::load: return load(n);
    case Op::search: return search(n);
    case Op::dot:
    case Op::matvec:
    case Op::outer: return product(n);
    case Op::transpose: return transposed(w, value(n[0]), n.length / n.width(), n.width());
    case Op::cholesky: return factorised(w, value(n[0]), ir::side_of(n));
    case Op::solve: {
      const Size side = ir::side_of(s[n[0]]);
      return solved(w, value(n[0]), value(n[1]), side, n.length / side, n.is_transposed());
    }
    case Op::row_sum: return w.sum({.b = as_rows(value(n[0]), n.width()), .length = n.length, .inner = n.width()});
    case Op::trips: return value(n[0]);
    case Op::recall: {
      View tape = tapes.at(n[0]);
      const Size stride = std::exchange(tape.strides[dim::inner], 0);
      return w.look_up(tape, value(n.as<ir::Recall>().step), stride, n.length);
    }
    case Op::total: {
      View totals = external(Home::totals, s.symbols().row_width());
      totals.first = s.symbols().slots[n.slot()].offset;
      return w.map(Op::mul, {totals, external(Home::argument, 1, argument::weight)}, n.length);
    }
    case Op::scatter_add: {
      const View out = own_copy(n[0], may_take(n[0], id) && n[0] != n[2]);
      w.add(out, value(n[1]), n.stride(), {.b = value(n[2]), .length = s[n[2]].length}, w.domain(1));
      is_owner[id] = 1;
      return out;
    }
    default: break;
  }

  std::vector<View> parts;
  parts.reserve(n.operands.size());
  for (const Id x : n.operands) parts.push_back(value(x));
  if (n.op == Op::repeat && s[n[0]].length == 1) return parts[0];
  Shape extent = w.extent_of(parts, 1);
  extent[dim::element] = n.length;
  View out = w.allocate(n.type, extent);
  if (n.op == Op::concat) {
    for (View to = out; const Id part : n.operands) {
      extent[dim::element] = s[part].length;
      w.copy(value(part), to, extent);
      to.first += s[part].length * out.strides[dim::element];
    }
    return out;
  }
  extent[dim::inner] = n.width();
  if (n.op != Op::row_max) extent[dim::element] /= n.width();
  const View rows = as_rows(parts[0], n.width());
  switch (n.op) {
    case Op::repeat: w.copy(parts[0], as_rows(out, n.width()), extent); break;
    case Op::row_max:
      w.push({.kind = Kind::reduce, .extent = extent, .out = {out}, .in = {w.constant(1), rows}, .op = Op::max});
      break;
    case Op::row_cumsum:
    case Op::row_tail_sum:
      w.push({.kind = Kind::cumsum,
              .extent = extent,
              .out = {as_rows(out, n.width())},
              .in = {rows},
              .stride = n.op == Op::row_cumsum ? 1 : -1});
      break;
    default: throw std::logic_error("montegrad cannot run " + std::string(ir::info(n.op).name) + " as arrays");
  }
  return out;
}

View NodeWriter::load(const Node& n) {
  const View array = value(n[0]);
  const View part = w.look_up(array, value(n[1]), n.stride() * array.strides[dim::element], n.length);
  return is_owner[n[0]] && part.buffer == array.buffer ? w.copy_of(part, n.length, n.type, w.wide) : part;
}

View NodeWriter::search(const Node& n) {
  const auto [array, row, stride, x] = n.as<ir::Search>();
  const std::vector<View> operands{as_inner(value(array)), w.stored(value(row)), value(x)};
  Shape extent = w.extent_of(operands, 1);
  const View out = w.allocate(Type::integer, extent);
  extent[dim::inner] = n.width();
  w.push({.kind = Kind::search,
          .extent = extent,
          .out = {out},
          .in = operands,
          .stride = static_cast<Size>(s[stride].value) * operands[0].strides[dim::inner]});
  return out;
}

View NodeWriter::product(const Node& n) {
  const Size inner = s[n[1]].length;
  const View x = as_inner(value(n[1]));
  if (n.op == Op::outer) {
    Shape extent = w.extent_of({value(n[0]), x}, 1);
    extent[dim::element] = n.length;
    const View out = w.allocate(Type::real, extent);
    extent[dim::element] /= extent[dim::inner] = inner;
    w.push({.kind = Kind::map, .extent = extent, .out = {as_rows(out, inner)}, .in = {value(n[0]), x}, .op = Op::mul});
    return out;
  }
  const bool is_transposed = n.op == Op::matvec && n.is_transposed();
  View matrix = as_rows(value(n[0]), is_transposed ? n.length : inner);
  if (is_transposed) std::swap(matrix.strides[dim::element], matrix.strides[dim::inner]);
  return w.sum({.a = matrix, .b = x, .length = n.length, .inner = inner});
}

View NodeWriter::random(const Node& n) {
  Instruction draw{.kind = n.op == Op::noise ? Kind::noise : Kind::sobol};
  for (const Id x : n.operands)
    draw.in.push_back(n.op == Op::noise ? w.as_ramp(value(x)).value_or(View{}) : w.stored(value(x)));
  draw.site = n.op == Op::noise ? n.site() : n.has_two_scrambles() ? 2 : 1;
  const bool is_shared = n.op == Op::noise && s.symbols().sites[n.site()].is_shared();
  draw.extent = {is_shared ? 1 : w.samples, w.extent_of(draw.in, 1)[dim::step], n.length, 1};
  draw.out = {w.allocate(Type::real, draw.extent)};
  return w.push(draw).out[0];
}

View NodeWriter::across_samples(const Node& n) {
  const View lane{.strides = {w.samples > 1 ? 1 : 0}};
  if (n.op == Op::sample_index) {
    const View first = w.copy_of(external(Home::argument, 1, argument::first_sample), 1, Type::integer, w.wide);
    return w.map(Op::int_add, {first, lane}, 1);
  }
  if (n.op == Op::counted) {
    const View is_begun = w.map(Op::int_less, {View{.first = tile.begin - 1}, lane}, 1);
    return w.map(Op::both, {is_begun, w.map(Op::int_less, {lane, View{.first = tile.end}}, 1)}, 1);
  }
  // Groups or pairs go along `sample`, and their members along `inner`.
  const Size members = n.op == Op::partner ? 2 : tile.group;
  const auto in_groups = [&](View view) {
    view.strides[dim::inner] = std::exchange(view.strides[dim::sample], view.strides[dim::sample] * members);
    return view;
  };
  Shape extent = w.extent_of({value(n[0]), lane}, n.length);
  const View out = w.allocate(n.type, extent);
  extent[dim::sample] /= members;
  View from = in_groups(value(n[0]));
  if (n.op == Op::partner) {
    from.first += std::exchange(from.strides[dim::inner], -from.strides[dim::inner]);
  } else {
    const View totals = w.allocate(Type::real, extent);
    w.push({.kind = Kind::reduce,
            .extent = {extent[0], extent[1], 1, members},
            .out = {totals},
            .in = {w.constant(1), std::exchange(from, totals)}});
  }
  extent[dim::inner] = members;
  w.copy(from, in_groups(out), extent);
  return out;
}

}  // namespace montegrad::arrays
