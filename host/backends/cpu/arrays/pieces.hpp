// Cutting an instruction's points into pieces that a routine can take.
#pragma once

#include <algorithm>
#include <vector>

#include "host/arrays/program.hpp"

namespace montegrad::cpu {

using arrays::Size;

/// For each view of an instruction.
using Offsets = std::array<Size, 4>;

struct Axis {
  Size extent = 1;
  Offsets strides{};
};

/// The dimensions that are longer than 1, by the stride of view `leader` and with its zeros last. Neighbours are joined
/// where every view allows.
std::vector<Axis> axes_of(const arrays::Shape& extent, const std::vector<arrays::View>& views, int leader = 0);

struct Piece {
  Offsets offsets{};
  Size columns = 1, rows = 1;
};

/// A piece has a run of the first axis as its columns, a run of the second as its rows, and one point of each other.
class Pieces {
 public:
  Pieces(std::vector<Axis> all, Size most_columns, Size most_elements);

  Size count() const { return count_; }
  Size points() const { return points_; }
  const Axis& columns() const { return cuts_[0].axis; }
  const Axis& rows() const { return cuts_[1].axis; }
  Size most_columns() const { return cuts_[0].step; }
  Size most_rows() const { return cuts_[1].step; }

  Piece operator[](Size number) const {
    Piece piece{.columns = most_columns(), .rows = most_rows()};
    for (const Cut* cut = cuts_.data(); number > 0; number /= cut++->count) {
      const Size first = number % cut->count * cut->step;
      for (std::size_t k = 0; k < piece.offsets.size(); ++k) piece.offsets[k] += first * cut->axis.strides[k];
      if (cut - cuts_.data() < 2)
        (cut == cuts_.data() ? piece.columns : piece.rows) = std::min(cut->step, cut->axis.extent - first);
    }
    return piece;
  }

  /// Calls `visit(offsets)` on each point.
  template <class Visit>
  void for_each_point(Size first, Size last, Visit visit) const {
    const Offsets across = columns().strides, down = rows().strides;
    for (; first < last; ++first) {
      const Piece piece = (*this)[first];
      for (Size i = 0; i < piece.rows; ++i) {
        for (Size j = 0; j < piece.columns; ++j) {
          const auto at = [&](std::size_t k) { return piece.offsets[k] + i * down[k] + j * across[k]; };
          visit(Offsets{at(0), at(1), at(2), at(3)});
        }
      }
    }
  }

 private:
  struct Cut {
    Axis axis;
    Size step, count;
  };
  std::vector<Cut> cuts_;
  Size count_ = 1, points_ = 1;
};

}  // namespace montegrad::cpu
