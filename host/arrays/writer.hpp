#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "host/arrays/program.hpp"

namespace montegrad::arrays {

/// What is added to a total: a * b, over `length` x `inner` elements.
struct Addend {
  std::optional<View> a;
  View b;
  Size length = 1, inner = 1;
  bool guarded = false, negated = false;
};

/// Writes instructions, and makes the buffers for their results. It knows nothing of graphs.
class Writer {
 public:
  Writer(Buffers& all, bool is_wide, Size sample_count) : buffers(all), wide(is_wide), samples(sample_count) {}

  Shape domain(Size length) const { return {samples, steps, length, 1}; }
  /// The part of the domain along which any of these varies.
  Shape extent_of(const std::vector<View>& views, Size length) const;
  ir::Type type_of(const View& view) const { return view.is_ramp() ? ir::Type::integer : buffers[view.buffer].type; }

  /// Neighbours are samples if those fill vectors, or else steps, unless `by_rows` asks for elements.
  View allocate(ir::Type type, const Shape& extent, bool is_wide, bool by_rows = false);
  View allocate(ir::Type type, const Shape& extent) { return allocate(type, extent, wide); }
  View declare(Buffer buffer);
  View constant(double value, ir::Type type = ir::Type::real) { return constant(value, type, wide); }
  View constant(double value, ir::Type type, bool is_wide);
  /// Makes it last from call to call.
  void keep(const View& view);

  Instruction& push(Instruction instruction) { return code.emplace_back(std::move(instruction)); }
  void copy(const View& from, const View& to, const Shape& extent);
  View copy_of(const View& view, Size length, ir::Type type, bool is_wide);
  /// The same values, in a buffer.
  View stored(const View& view);
  View map(ir::Op op, std::vector<View> operands, Size length);
  /// An index that is the same everywhere can be one too.
  std::optional<View> as_ramp(const View& index);
  /// `length` elements from index * stride on. The stride is in the buffer's own elements.
  View look_up(const View& array, const View& index, Size stride, Size length);
  /// The sum along `inner`.
  View sum(const Addend& addend);
  /// Adds it to `total` from element index * stride on, summing along whatever `total` does not vary with.
  void add(const View& total, const View& index, Size stride, Addend addend, Shape extent, ir::Op fold = ir::Op::add);

  Buffers& buffers;
  Code code;
  bool wide;
  Size samples, steps = 1;
  Buffer::Home scratch = Buffer::Home::scratch;

 private:
  std::map<std::tuple<std::uint64_t, ir::Type, bool>, View> constants_;
};

/// `view`, moved on by ramp * stride.
View shifted(View view, const View& ramp, Size stride);
/// Its elements as rows of `width`.
View as_rows(View view, Size width);
/// Its elements along `inner`, the same in every row.
View as_inner(View view);

}  // namespace montegrad::arrays
