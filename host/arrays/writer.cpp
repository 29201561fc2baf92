#include "host/arrays/writer.hpp"

#include <algorithm>
#include <bit>

#include "kernels/long_sum.hpp"

namespace montegrad::arrays {

using ir::Op;
using ir::Type;
using Kind = Instruction::Kind;

View shifted(View view, const View& ramp, Size stride) {
  view.first += ramp.first * stride;
  for (const View::Term& term : ramp.terms) {
    if (stride != 0) view.terms.push_back({term.buffer, term.stride * stride});
  }
  for (int d = 0; d < rank; ++d) view.strides[d] += ramp.strides[d] * stride;
  return view;
}

View as_rows(View view, Size width) {
  view.strides[dim::inner] = view.strides[dim::element];
  view.strides[dim::element] *= width;
  return view;
}

View as_inner(View view) {
  view.strides[dim::inner] = std::exchange(view.strides[dim::element], 0);
  return view;
}

Shape Writer::extent_of(const std::vector<View>& views, Size length) const {
  Shape extent = domain(length);
  for (int d = 0; d < rank; ++d) {
    if (std::ranges::all_of(views, [&](const View& view) { return view.strides[d] == 0; })) extent[d] = 1;
  }
  return extent;
}

View Writer::declare(Buffer buffer) {
  const Size stride = buffer.length > 1 ? 1 : 0;
  return {.buffer = ir::append(buffers, std::move(buffer)), .strides = {0, 0, stride, 0}};
}

View Writer::allocate(Type type, const Shape& extent, bool is_wide, bool by_rows) {
  constexpr Size vector = 8;
  const bool by_samples = !by_rows && (samples % vector == 0 || samples >= 4 * vector);
  View view = declare({.home = scratch, .type = type, .wide = is_wide, .length = count_of(extent)});
  // A few elements go outermost, so that a number beside them is one long run too.
  const bool are_few = extent[dim::element] <= 4 && steps >= 2 * vector;
  const auto order = by_samples && are_few             ? std::array{dim::sample, dim::step, dim::element}
                     : by_samples                      ? std::array{dim::sample, dim::element, dim::step}
                     : !by_rows && steps >= 2 * vector ? std::array{dim::step, dim::element, dim::sample}
                                                       : std::array{dim::element, dim::step, dim::sample};
  for (Size stride = 1; const int d : order)
    view.strides[d] = extent[d] > 1 ? std::exchange(stride, stride * extent[d]) : 0;
  return view;
}

View Writer::constant(double value, Type type, bool is_wide) {
  const auto [entry, is_new] = constants_.try_emplace({std::bit_cast<std::uint64_t>(value), type, is_wide});
  if (is_new) {
    entry->second = declare({.home = Buffer::Home::constant,
                             .type = type,
                             .wide = is_wide,
                             .values = std::make_shared<const std::vector<double>>(1, value)});
  }
  return entry->second;
}

void Writer::keep(const View& view) {
  for_each_buffer({.in = {view}}, [&](int buffer) {
    if (buffers[buffer].home == Buffer::Home::scratch) buffers[buffer].home = Buffer::Home::kept;
  });
}

void Writer::copy(const View& from, const View& to, const Shape& extent) {
  if (from != to) push({.extent = extent, .out = {to}, .in = {from}});
}

View Writer::copy_of(const View& view, Size length, Type type, bool is_wide) {
  const Shape extent = extent_of({view}, length);
  const View to = allocate(type, extent, is_wide);
  copy(view, to, extent);
  return to;
}

View Writer::stored(const View& view) {
  if (!view.is_ramp()) return view;
  if (view.terms.empty() && view.strides == Shape{}) return constant(static_cast<int>(view.first), Type::integer);
  return copy_of(view, 1, Type::integer, wide);
}

View Writer::map(Op op, std::vector<View> operands, Size length) {
  for (View& x : operands) x = stored(x);
  const Shape extent = extent_of(operands, length);
  const View out = allocate(op == Op::select ? type_of(operands[1]) : ir::info(op).result, extent);
  push({.kind = Kind::map, .extent = extent, .out = {out}, .in = std::move(operands), .op = op});
  return out;
}

std::optional<View> Writer::as_ramp(const View& index) {
  if (index.is_ramp()) return index;
  if (index.strides != Shape{}) return std::nullopt;
  const bool is_alone = buffers[index.buffer].length == 1 && buffers[index.buffer].home != Buffer::Home::argument;
  return View{.terms = {{is_alone ? index.buffer : copy_of(index, 1, Type::integer, wide).buffer, 1}}};
}

View Writer::look_up(const View& array, const View& index, Size stride, Size length) {
  View from = stored(array);
  if (length == 1) from.strides[dim::element] = 0;
  if (stride == 0) return from;
  if (const std::optional<View> ramp = as_ramp(index)) return shifted(from, *ramp, stride);
  constexpr Size long_row = 8;
  const Shape extent = extent_of({from, index}, length);
  const View out = allocate(type_of(from), extent, wide, length >= long_row && from.strides[dim::element] == 1);
  push({.kind = Kind::gather, .extent = extent, .out = {out}, .in = {from, index}, .stride = stride});
  return out;
}

View Writer::sum(const Addend& addend) {
  const View a = addend.a ? *addend.a : constant(1);
  Shape extent = extent_of({a, addend.b}, addend.length);
  const bool is_long = addend.inner > kernels::max_short_sum && !wide;
  const View out = allocate(Type::real, extent, wide || is_long);
  extent[dim::inner] = addend.inner;
  push({.kind = Kind::reduce, .extent = extent, .out = {out}, .in = {a, addend.b}});
  return is_long ? copy_of(out, addend.length, Type::real, wide) : out;
}

void Writer::add(const View& total, const View& index, Size stride, Addend addend, Shape extent, Op fold) {
  extent[dim::element] = addend.length;
  extent[dim::inner] = addend.inner;
  if (type_of(addend.b) != Type::real) addend.b = copy_of(addend.b, addend.length, Type::real, true);
  const View rows = as_rows(total, addend.inner);
  stride *= total.strides[dim::element];
  Instruction sum{.kind = Kind::reduce, .extent = extent, .op = fold, .adds = true, .negated = addend.negated};
  if (const std::optional<View> ramp = as_ramp(index)) {
    sum.out = {shifted(rows, *ramp, stride)};
    sum.in = {addend.a ? *addend.a : constant(1, Type::real, buffers[addend.b.buffer].wide), addend.b};
    sum.guarded = addend.guarded;
    if (!overlaps_itself(sum.out[0], extent)) return void(push(sum));
  }
  // Only plain values are ever added at an index that is not a constant.
  push({.kind = Kind::scatter, .extent = extent, .out = {rows}, .in = {addend.b, stored(index)}, .stride = stride});
}

}  // namespace montegrad::arrays
