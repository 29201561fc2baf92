// The instructions that take one point, or one row, at a time.
#include "host/backends/cpu/arrays/steps.hpp"

#include <cstring>

#include "host/backends/cpu/arrays/pieces.hpp"
#include "host/backends/cpu/tiles/code.hpp"

namespace montegrad::cpu {
namespace {

namespace simd = kernels::simd;
using InstructionKind = arrays::Instruction::Kind;

constexpr Size usual_piece = 2048;

simd::Block block_of(const Pieces& pieces, const Piece& piece, std::size_t view, std::byte* first, Size bytes) {
  return {first + piece.offsets[view] * bytes, pieces.rows().strides[view], pieces.columns().strides[view]};
}

Step plan_ramp(const Resolved& r) {
  return [pieces = Pieces(axes_of(r.instruction.extent, r.views), usual_piece, usual_piece), to = r.addresses[0],
          ramp = r.addresses[1],
          copy = simd::copy_routine(r.addresses[0].element, simd::Element::int32)](const Frame& frame) {
    auto* values = reinterpret_cast<std::uint32_t*>(frame.team[0].staging[0]);
    const Size first = ramp.first(frame), down = pieces.rows().strides[1], across = pieces.columns().strides[1];
    for (Size k = 0; k < pieces.count(); ++k) {
      const Piece piece = pieces[k];
      for (Size i = 0; i < piece.rows; ++i) {
        const auto start = static_cast<std::uint32_t>(first + piece.offsets[1] + i * down);
        for (Size j = 0; j < piece.columns; ++j)
          values[i * piece.columns + j] = start + static_cast<std::uint32_t>(j) * static_cast<std::uint32_t>(across);
      }
      copy(block_of(pieces, piece, 0, to(frame), to.bytes()), {values, piece.columns, 1}, piece.rows, piece.columns);
    }
  };
}

/// It calls the routines of tiles, which take rows of whole vectors. A piece's rows serve if they are such, or if a few
/// of them make one. Otherwise the piece is one long row. An operand that is in no form that they read is copied.
class MapStep {
 public:
  explicit MapStep(const Resolved& r)
      : at_(r.addresses),
        results_(r.instruction.out.size()),
        pieces_(cut(r)),
        copy_(simd::copy_routine(at_[0].element, at_[0].element)) {
    const Size columns = pieces_.most_columns();
    const bool has_rows = pieces_.most_rows() > 1;
    lanes_ = !has_rows                            ? 0
             : columns % simd::lane_multiple == 0 ? columns
             : simd::lane_multiple % columns == 0 ? simd::lane_multiple
                                                  : 0;
    unsigned broadcast = 0;
    for (std::size_t k = results_; k < at_.size(); ++k) {
      const Size across = pieces_.columns().strides[k], down = pieces_.rows().strides[k];
      forms_[k] = pieces_.points() == 1 || (across == 1 && (!has_rows || down == columns)) ? Layout::dense
                  : across == 0 && (!has_rows || down == 0)                                ? Layout::one_value
                  : across == 0 && down == 1 && lanes_ == columns                          ? Layout::one_per_row
                  : down == 0 && lanes_ > 0                                                ? Layout::one_row
                                                                                           : Layout::other;
      if (forms_[k] == Layout::one_value || forms_[k] == Layout::one_per_row) broadcast |= 1U << (k - results_);
    }
    const ir::Op op = r.instruction.op;
    const auto twins = op == ir::Op::sin ? simd::Elementwise::sin_cos : simd::Elementwise::softplus_sigmoid;
    routine_ = simd::elementwise_routine(at_[0].is_wide(), results_ == 1 ? routine_for(op) : twins, broadcast);
    cycles_ = static_cast<double>(pieces_.points() * at_[0].bytes()) * (has(op, ir::trait::costly) ? 0.4 : 0.08);
  }

  void operator()(const Frame& frame) const {
    share_out(frame, pieces_.count(), cycles_, [&](Size first, Size last, const Workspace& own) {
      // A routine writes whole vectors, which must not reach another thread's pieces.
      for (Size k = first; k < last; ++k) run(frame, pieces_[k], own, last < pieces_.count());
    });
  }

 private:
  enum class Layout : std::uint8_t { dense, one_value, one_per_row, one_row, other };

  static Pieces cut(const Resolved& r) {
    constexpr Size long_row = 256;
    const std::vector<Axis> axes = axes_of(r.instruction.extent, r.views);
    const bool goes_by_rows =
        axes.size() > 1 && axes[0].extent >= long_row &&
        std::ranges::all_of(axes[0].strides, [](Size stride) { return stride == 0 || stride == 1; });
    return {axes, usual_piece, goes_by_rows ? 1 : usual_piece};
  }

  void run(const Frame& frame, const Piece& piece, const Workspace& own, bool must_not_overrun) const {
    const Size bytes = at_[0].bytes(), length = piece.rows * piece.columns;
    const bool is_staged = must_not_overrun && length % simd::lane_multiple != 0;
    const int rows = static_cast<int>(lanes_ == 0 ? length : (length + lanes_ - 1) / lanes_);
    std::array<void*, 4> registers{};
    simd::Instruction call;
    for (std::size_t k = 0; k < at_.size(); ++k) {
      const simd::Block block = block_of(pieces_, piece, k, at_[k](frame), bytes);
      const Layout form = forms_[k];
      const bool is_shared = form == Layout::one_value || form == Layout::one_per_row;
      const bool is_in_place =
          k < results_ ? !is_staged
          : form == Layout::dense
              ? at_[k].has_padding(frame, static_cast<std::byte*>(block.first), length)
              : is_shared || (form == Layout::one_row && block.column == 1 && lanes_ == piece.columns);
      registers[k] =
          is_in_place ? block.first : own.staging[0] + static_cast<Size>(k) * (usual_piece + arrays::padding) * bytes;
      if (!is_in_place && k >= results_)
        copy_({registers[k], piece.columns, 1}, block, form == Layout::one_row ? lanes_ / piece.columns : piece.rows,
              piece.columns);
      (k == 0         ? call.out
       : k < results_ ? call.extra
                      : call.in[k - results_]) = {static_cast<int>(k),
                                                  form == Layout::one_value || form == Layout::one_row ? 1 : rows,
                                                  is_shared || lanes_ == 0};
    }
    simd::Tile tile{.registers = registers.data(), .lanes = static_cast<int>(lanes_)};
    routine_(call, tile);
    for (std::size_t k = 0; is_staged && k < results_; ++k)
      std::memcpy(at_[k](frame) + piece.offsets[k] * bytes, registers[k], length * bytes);
  }

  std::vector<Address> at_;
  std::size_t results_;
  Pieces pieces_;
  simd::Copy copy_;
  Size lanes_;  // in each of the routine's rows; 0 if it has one long one
  std::array<Layout, 4> forms_{};
  simd::Routine routine_;
  double cycles_;
};

template <class Real, class Int>
Step plan_rows_of(const Resolved& r) {
  arrays::Shape rows = r.instruction.extent;
  const Size width = std::exchange(rows[arrays::dim::inner], 1);
  return
      [pieces = Pieces(axes_of(rows, r.views), usual_piece, usual_piece), at = r.addresses, width,
       to_step = r.views[0].strides[arrays::dim::inner], from_step = r.views[1].strides[arrays::dim::inner],
       stride = r.instruction.stride, is_search = r.instruction.kind == InstructionKind::search](const Frame& frame) {
        const auto* from = reinterpret_cast<const Real*>(at[1](frame));
        std::byte* to = at[0](frame);
        if (!is_search) {
          return pieces.for_each_point(0, pieces.count(), [&](const Offsets& o) {
            double sum = 0;
            for (Size k = stride < 0 ? width - 1 : 0; 0 <= k && k < width; k += stride)
              reinterpret_cast<Real*>(to)[o[0] + k * to_step] = static_cast<Real>(sum += from[o[1] + k * from_step]);
          });
        }
        const auto* row = reinterpret_cast<const Int*>(at[2](frame));
        const auto* x = reinterpret_cast<const Real*>(at[3](frame));
        pieces.for_each_point(0, pieces.count(), [&](const Offsets& o) {
          const kernels::ops::Entries entries(
              [&, first = from + o[1] + row[o[2]] * stride](int k) { return first[k * from_step]; });
          reinterpret_cast<Int*>(to)[o[0]] = kernels::ops::search(entries, static_cast<int>(width), x[o[3]]);
        });
      };
}

template <class Int>
Step plan_fail_of(const Resolved& r) {
  std::vector<arrays::View> views = r.views;
  views.push_back({.strides = {1, 0, 0, 0}});  // the sample
  return [conditions = Pieces(axes_of(r.instruction.extent, {views[0]}), usual_piece, usual_piece),
          pieces = Pieces(axes_of(r.instruction.extent, views), usual_piece, usual_piece), at = r.addresses,
          first_sample = r.instruction.first_sample](const Frame& frame) {
    const auto* holds = reinterpret_cast<const Int*>(at[0](frame));
    Int all = -1;
    if (conditions.columns().strides[0] == 1 && conditions.rows().extent == 1) {
      all = std::memchr(holds, 0, conditions.points() * sizeof(Int)) == nullptr ? -1 : 0;
    } else {
      conditions.for_each_point(0, conditions.count(), [&](const Offsets& o) { all &= holds[o[0]]; });
    }
    if (all != 0) return;
    const auto* codes = reinterpret_cast<const Int*>(at[1](frame));
    pieces.for_each_point(0, pieces.count(), [&](const Offsets& o) {
      if (holds[o[0]] == 0)
        lower_to(*frame.fault,
                 fault_key(*frame.slice, frame.first_sample + first_sample + o[2], static_cast<int>(codes[o[1]])));
    });
  };
}

}  // namespace

Step plan_copy(const Resolved& r) {
  if (r.views[1].is_ramp()) return plan_ramp(r);
  constexpr Size transposed_columns = 64;
  std::vector<Axis> axes = axes_of(r.instruction.extent, r.views);
  const auto contiguous = std::ranges::find(axes, 1, [](const Axis& axis) { return axis.strides[1]; });
  const bool transposes = contiguous != axes.end() && contiguous != axes.begin() && axes[0].strides[1] != 0;
  if (transposes) std::swap(axes[1], *contiguous);
  return [pieces = Pieces(axes, transposes ? transposed_columns : 4 * usual_piece, 4 * usual_piece),
          to = r.addresses[0], from = r.addresses[1],
          copy = simd::copy_routine(r.addresses[0].element, r.addresses[1].element)](const Frame& frame) {
    const auto cycles = static_cast<double>(pieces.points() * (to.bytes() + from.bytes())) / 24;
    share_out(frame, pieces.count(), cycles, [&](Size first, Size last, const Workspace& /*own*/) {
      for (; first < last; ++first) {
        const Piece piece = pieces[first];
        copy(block_of(pieces, piece, 0, to(frame), to.bytes()), block_of(pieces, piece, 1, from(frame), from.bytes()),
             piece.rows, piece.columns);
      }
    });
  };
}

Step plan_map(const Resolved& r) { return MapStep(r); }

Step plan_indexed(const Resolved& r) {
  const bool gathers = r.instruction.kind == InstructionKind::gather;
  const bool wide = r.addresses[1].is_wide();
  return [pieces = Pieces(axes_of(r.instruction.extent, r.views, gathers ? 0 : 1), usual_piece, 2 * usual_piece),
          at = r.addresses, stride = r.instruction.stride, gathers,
          routine = gathers ? simd::gather_routine(wide)
                            : simd::scatter_routine(r.addresses[0].is_wide(), wide)](const Frame& frame) {
    const double cycles = gathers ? static_cast<double>(pieces.points()) : 0;  // a scatter adds in order
    share_out(frame, pieces.count(), cycles, [&](Size first, Size last, const Workspace& /*own*/) {
      for (; first < last; ++first) {
        const Piece piece = pieces[first];
        const auto block = [&](std::size_t k) { return block_of(pieces, piece, k, at[k](frame), at[k].bytes()); };
        routine(block(0), block(1), block(2), stride, piece.rows, piece.columns);
      }
    });
  };
}

Step plan_rows(const Resolved& r) {
  return r.addresses[0].is_wide() ? plan_rows_of<double, std::int64_t>(r) : plan_rows_of<float, std::int32_t>(r);
}

Step plan_fail(const Resolved& r) {
  return r.addresses[0].is_wide() ? plan_fail_of<std::int64_t>(r) : plan_fail_of<std::int32_t>(r);
}

}  // namespace montegrad::cpu
