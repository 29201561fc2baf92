// A stage of a graph as a list of operations on whole arrays. Where a tile or a warp gives each sample a lane, here
// each instruction is spread over every sample, loop step and element at once. So one sample of a large model fills the
// machine, and the sums inside it become matrix products.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "host/ir/graph.hpp"

namespace montegrad::arrays {

using Size = std::int64_t;

/// An instruction runs over these. A matrix has its rows along `element`, and its columns along `inner`.
namespace dim {
constexpr int sample = 0, step = 1, element = 2, inner = 3;
}
constexpr int rank = 4;
using Shape = std::array<Size, rank>;

constexpr Size count_of(const Shape& extent) { return extent[0] * extent[1] * extent[2] * extent[3]; }

/// A routine may read this many elements past the end of a buffer that the machine owns.
constexpr Size padding = 32;

/// The rows that `substitute` works on are a multiple of this apart.
constexpr Size substituted_multiple = 16;

/// Ints and Booleans (0 or all ones) are as wide as the Reals of their stage.
struct Buffer {
  enum class Home : std::uint8_t {
    scratch,   // lasts for one call
    part,      // the same, but each thread of a loop has its own
    kept,      // lasts from call to call
    constant,  // the same, and starts as `values`
    input,     // these four are the caller's
    totals,
    results,
    argument,
  };
  static constexpr std::size_t home_count = 8;

  Home home = Home::scratch;
  ir::Type type = ir::Type::real;
  bool wide = false;
  Size length = 1;
  Size place = 0;  // the number of an input or argument, or the byte at which scratch starts
  std::shared_ptr<const std::vector<double>> values;

  Size element_bytes() const { return wide ? 8 : 4; }
  bool is_the_callers() const { return home >= Home::input; }
};
using Buffers = std::vector<Buffer>;

/// A constant's values, as a machine holds them.
std::vector<std::byte> bytes_of(const Buffer& constant);

/// The numbers of a call's arguments, which are doubles.
namespace argument {
constexpr int weight = 0;        // what turns totals into means
constexpr int first_sample = 1;  // its low 31 bits
constexpr int count = 2;
}  // namespace argument

/// The element at `first`, plus each term, plus the point's index times `strides`. A stride is 0 along whatever the
/// value does not vary with. With no buffer it is a ramp, whose value is that number itself.
struct View {
  struct Term {
    int buffer;  // of one Int
    Size stride;
    bool operator==(const Term&) const = default;
  };
  int buffer = ir::none;
  Size first = 0;
  std::vector<Term> terms;
  Shape strides{};

  bool is_ramp() const { return buffer == ir::none; }
  bool reads(int other) const;
  bool operator==(const View&) const = default;
};

struct Instruction {
  enum class Kind : std::uint8_t {
    copy,        // (from), which may be a ramp or of another width
    map,         // `op` of its operands. A second result, if there is one, is that of the twin of `op`
    reduce,      // (a, b): the sum of a * b, or the largest b, along each dimension in which the result's stride is 0
    gather,      // (array, index): the array, shifted by index * `stride`
    scatter,     // (values, index): adds them to the result, shifted likewise
    cumsum,      // (values), along `inner`: from its end if `stride` is negative
    search,      // (rows, index, x): how many of a row's entries along `inner` are at most x
    substitute,  // ([factors]): solves in place for the result's rows, or else factorises them. On the CPU alone
    noise,       // (a ramp for the index of each loop around it)
    sobol,       // (direction numbers, dimension)
    fail,        // (condition, code)
    loop,        // ([running], [trips]). Its results are its counter, which ends at the steps taken, and the part
  };
  Kind kind = Kind::copy;
  Shape extent{1, 1, 1, 1};
  std::vector<View> out, in;

  ir::Op op = ir::Op::add;  // of a reduction: add or max
  bool adds = false;        // to what the result already holds
  bool negated = false;
  bool guarded = false;  // a zero `a` wins over any `b`
  Size stride = 0;
  Size first_sample = 0;  // of a check: where its samples start
  int site = 0;           // of noise; of Sobol points, the number of scrambles

  Size count = 0;
  /// A loop's steps are cut into this many runs, which may go side by side.
  Size parts = 1;
  bool has_running = false, has_trips = false;
  std::vector<Instruction> body;
};
using Code = std::vector<Instruction>;

struct Program {
  Code code;
  Buffers buffers;
  Size scratch_bytes = 0, part_bytes = 0;
};

/// Calls `visit(buffer)` on each that the instruction itself reads or writes.
template <class Visit>
void for_each_buffer(const Instruction& instruction, Visit visit) {
  for (const auto* views : {&instruction.out, &instruction.in}) {
    for (const View& view : *views) {
      if (!view.is_ramp()) visit(view.buffer);
      for (const View::Term& term : view.terms) visit(term.buffer);
    }
  }
}

/// Whether two points of `extent` that differ along a nonzero stride can be the same element.
bool overlaps_itself(const View& view, const Shape& extent);

/// Gives the code's scratch buffers their places. With `reuse`, those that are never needed together may share one.
Program place_scratch(Code code, Buffers buffers, bool reuse);

}  // namespace montegrad::arrays
