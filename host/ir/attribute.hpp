// The one number that a node may have beside its operands. It knows its kind, and can be read only as that kind.
#pragma once

#include <cstdint>
#include <string_view>

// clang-format off
/// The kinds that are plain numbers. Each has a maker, such as with::stride(4), and a reader, such as node.stride().
#define MONTEGRAD_NUMBERED_ATTRIBUTES(X) \
  X(table) X(input) X(site) X(check) X(draw) X(tally) X(slot)  /* entries of the Symbols' tables */ \
  X(loop)       /* an entry of Graph::loops */ \
  X(objective)  /* 0 is the model's own, and the control variates follow */ \
  X(group)      /* which of a trace's groups of draws */ \
  X(series)     /* which of a trace's records */ \
  X(output)     /* which result of a batch */ \
  X(stream)     /* which of Slice::streams */ \
  X(stride)     /* the elements from one index to the next */ \
  X(width)      /* the elements in a row */
// clang-format on

namespace montegrad::ir {

/// What happens where the condition of a `select`, or the operand of a rounding, crosses over.
enum class Seam : std::uint8_t {
  jump,
  smooth,
  kink,        // the arms meet, by the user's promise
  in_sampler,  // it may jump, but what the model sees is the draw
  rounding,    // only rounding or an infinity selects the first arm
  edge,        // a CDF reaches 0 or 1, with a slope
  support,     // the other arm is the -inf of a log density
};

struct Attribute {
#define MONTEGRAD_NAME(name) name,
  enum class Kind : std::uint8_t { MONTEGRAD_NUMBERED_ATTRIBUTES(MONTEGRAD_NAME) seam, transposed, scrambles, none };
#undef MONTEGRAD_NAME

  /// Throws std::logic_error if it is of another kind, which is a bug in the caller.
  int read(Kind wanted) const {
    if (kind != wanted) refuse(wanted);
    return number;
  }
  bool operator==(const Attribute&) const = default;

  Kind kind = Kind::none;
  int number = 0;

 private:
  [[noreturn]] void refuse(Kind wanted) const;
};

std::string_view name_of(Attribute::Kind kind);

namespace with {

#define MONTEGRAD_MAKER(name) \
  constexpr Attribute name(int number) { return {Attribute::Kind::name, number}; }
MONTEGRAD_NUMBERED_ATTRIBUTES(MONTEGRAD_MAKER)
#undef MONTEGRAD_MAKER
constexpr Attribute seam(Seam which) { return {Attribute::Kind::seam, static_cast<int>(which)}; }
constexpr Attribute transposed(bool is) { return {Attribute::Kind::transposed, is ? 1 : 0}; }
/// With two, odd and even samples are scrambled apart.
constexpr Attribute scrambles(bool two) { return {Attribute::Kind::scrambles, two ? 2 : 1}; }

}  // namespace with
}  // namespace montegrad::ir
