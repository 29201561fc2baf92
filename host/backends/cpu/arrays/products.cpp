// A reduction has up to four dimensions, and each routine takes two or three, in a layout of its own. This tries every
// way to match them, and takes the one that looks cheapest, with its copies. The costs assume vectors of 32 bytes on
// every machine, since the choice fixes the rounding.
#include <cmath>
#include <optional>

#include "host/backends/cpu/arrays/pieces.hpp"
#include "host/backends/cpu/arrays/steps.hpp"

namespace montegrad::cpu {
namespace {

namespace simd = kernels::simd;
using Form = simd::Product::Form;
using Fold = simd::Product::Fold;

constexpr std::size_t result = 0;

struct Match {
  Form form = Form::across;
  std::size_t a = 1, b = 2;                                   // which views they are
  int rows = ir::none, columns = ir::none, depth = ir::none;  // which axes
};

class ReduceStep {
 public:
  explicit ReduceStep(const Resolved& r)
      : at_(r.addresses),
        axes_(axes_of(r.instruction.extent, r.views)),
        match_(best_match(r.instruction.op == ir::Op::max)),
        rows_(axis(match_.rows)),
        sums_(ordered(match_.depth, true), most_depth(match_), 1),
        results_(ordered(match_.columns, false), most_columns(), 1),
        multiply_(simd::product_routine(match_.form, at_[result].is_wide(), at_[1].is_wide())),
        copy_(simd::copy_routine(at_[1].element, at_[1].element)),
        panel_(simd::panel_width(at_[1].is_wide())),
        cycles_(cost_of(match_)) {
    const Fold guard = match_.a == 1 ? Fold::unless_a_is_zero : Fold::unless_b_is_zero;
    like_.fold = r.instruction.op == ir::Op::max ? Fold::largest_b : r.instruction.guarded ? guard : Fold::sum;
    like_.adds = r.instruction.adds;
    like_.sign = r.instruction.negated ? -1 : 1;
  }

  void operator()(const Frame& frame) const {
    // Threads take whole pieces if there are enough, and otherwise some rows of each.
    constexpr Size row_multiple = 12;
    const Size threads = std::ssize(frame.team), groups = (rows_.extent + row_multiple - 1) / row_multiple;
    const bool shares_rows = results_.count() % threads != 0 && results_.count() < groups;
    share_out(
        frame, shares_rows ? groups : results_.count(), cycles_, [&](Size first, Size last, const Workspace& own) {
          const Size first_row = shares_rows ? first * row_multiple : 0;
          const Size rows = (shares_rows ? std::min(last * row_multiple, rows_.extent) : rows_.extent) - first_row;
          for (Size k = shares_rows ? 0 : first; k < (shares_rows ? results_.count() : last); ++k)
            run(frame, results_[k], first_row, rows, own);
        });
  }

 private:
  Axis axis(int number) const { return number == ir::none ? Axis{} : axes_[number]; }
  bool is_summed(int number) const { return axes_[number].strides[result] == 0; }

  /// `first`, and then the other axes that are summed, or those that are not.
  std::vector<Axis> ordered(int first, bool summed) const {
    std::vector<Axis> axes{axis(first)};
    for (int k = 0; k < std::ssize(axes_); ++k) {
      if (k != first && k != match_.rows && is_summed(k) == summed) axes.push_back(axes_[k]);
    }
    return axes;
  }

  static Size even_cut(Size extent, Size most, Size multiple) {
    const Size pieces = (extent + most - 1) / most;
    return ((extent + pieces - 1) / pieces + multiple - 1) / multiple * multiple;
  }

  /// No lane adds more than 256 terms before they go to the result, which is in double if the sum is long.
  Size most_depth(const Match& m) const {
    constexpr Size in_cache = 6144;
    const Size width = axis(m.rows).extent + axis(m.columns).extent;
    const Size most = m.form == Form::along    ? 1024
                      : m.form == Form::across ? std::clamp<Size>(in_cache / width, 16, 256)
                      : width <= in_cache / 64 ? std::min<Size>(in_cache / width, 256)
                                               : 256;
    return even_cut(axis(m.depth).extent, most, 4);
  }

  Size most_columns() const {
    constexpr Size multiple = 32;
    const Size most = std::min<Size>(Workspace::staged_elements / most_depth(match_) / multiple * multiple,
                                     match_.form == Form::matrix ? 256 : 4096);
    return even_cut(axis(match_.columns).extent, most, multiple);
  }

  double cost_of(const Match& m) const {
    const Axis rows = axis(m.rows), columns = axis(m.columns), depth = axis(m.depth);
    const Axis &along_lanes = m.form == Form::along ? depth : columns, &other = m.form == Form::along ? columns : depth;
    const auto size = [](Size extent) { return static_cast<double>(extent); };
    const double lanes = 32 / size(at_[1].bytes());
    const double vectors = std::ceil(size(along_lanes.extent) / lanes) * size(other.extent) * size(rows.extent);
    const double results =
        size(rows.extent) * size(columns.extent) * std::ceil(size(depth.extent) / size(most_depth(m)));
    const double per_result = m.form == Form::along ? 14 : columns.strides[result] == 1 ? 2 / lanes : 3;
    double cycles = 100 + results * per_result + vectors * (m.form == Form::matrix ? 0.5 + 1 / size(rows.extent) : 1);
    for (const std::size_t k : {m.a, m.b}) {
      const Size stride = along_lanes.strides[k];
      if (stride == 1 || along_lanes.extent == 1 || (k == m.a && stride == 0)) continue;
      cycles += size(along_lanes.extent) * (other.strides[k] == 0 ? 1 : size(other.extent)) *
                (stride == 0                           ? 0.2
                 : other.strides[k] == 1 && lanes == 8 ? 0.5
                                                       : 1.2);
    }
    for (int k = 0; k < std::ssize(axes_); ++k)
      cycles *= k == m.rows || k == m.columns || k == m.depth ? 1 : size(axes_[k].extent);
    return cycles;
  }

  Match best_match(bool takes_largest) const {
    std::vector<int> summed, kept;
    for (int k = 0; k < std::ssize(axes_); ++k) (is_summed(k) ? summed : kept).push_back(k);
    std::optional<Match> best;
    const auto consider = [&](const Match& m) { best = best && cost_of(*best) <= cost_of(m) ? *best : m; };
    for (const int depth : summed.empty() ? std::vector{ir::none} : summed) {
      for (const int columns : kept.empty() ? std::vector{ir::none} : kept) {
        for (std::size_t a = 1, b = 2; a <= (takes_largest ? 1U : 2U); ++a, --b) {
          for (const Form form : {Form::across, Form::along}) consider({form, a, b, ir::none, columns, depth});
          for (const int rows : kept) {
            if (!takes_largest && rows != columns && axes_[rows].strides[b] == 0 && axes_[columns].strides[a] == 0)
              consider({Form::matrix, a, b, rows, columns, depth});
          }
        }
      }
    }
    return best.value_or(Match{});
  }

  void run(const Frame& frame, const Piece& results, Size first_row, Size rows, const Workspace& own) const {
    const Axis &columns = results_.columns(), &depth = sums_.columns();
    const auto start = [&](std::size_t k) {
      return at_[k](frame) + (results.offsets[k] + first_row * rows_.strides[k]) * at_[k].bytes();
    };
    std::byte *first_a = start(match_.a), *first_b = start(match_.b);
    simd::Product p = like_;
    p.c = {start(result), rows_.strides[result], columns.strides[result]};
    p.rows = rows;
    p.columns = results.columns;
    for (Size k = 0; k < sums_.count(); ++k, p.adds = true) {
      const Piece terms = sums_[k];
      p.depth = terms.columns;
      p.ahead_bytes = 0;
      const auto block = [&](std::size_t view, std::byte* first, const Axis& down, const Axis& across) {
        return simd::Block{first + terms.offsets[view] * at_[1].bytes(), down.strides[view], across.strides[view]};
      };
      if (match_.form == Form::matrix) {
        p.a = block(match_.a, first_a, rows_, depth);
        look_ahead(frame, match_.a, p.a, p.rows, p.depth, p);
        p.b = in_panels(frame, block(match_.b, first_b, depth, columns), p, own.staging[1]);
      } else {
        const bool across = match_.form == Form::across;
        const Axis &down = across ? depth : columns, &lanes = across ? columns : depth;
        const Size height = across ? p.depth : p.columns, width = across ? p.columns : p.depth;
        p.a = block(match_.a, first_a, down, lanes);
        p.b = block(match_.b, first_b, down, lanes);
        look_ahead(frame, match_.a, p.a, height, width, p);
        look_ahead(frame, match_.b, p.b, height, width, p);
        if (p.a.column != 0) p.a = in_rows(frame, match_.a, p.a, height, width, own.staging[0]);
        p.b = in_rows(frame, match_.b, p.b, height, width, own.staging[1]);
      }
      multiply_(p);
    }
  }

  /// A matrix that is too large for the cache is likely to be read in order, so the next block follows this one.
  void look_ahead(const Frame& frame, std::size_t view, const simd::Block& block, Size rows, Size columns,
                  simd::Product& p) const {
    constexpr Size in_cache = 1 << 20, longest_block = 1 << 18;
    const bool is_dense = (block.column == 1 && block.row == columns) || (block.row == 1 && block.column == rows);
    const Size bytes = rows * columns * at_[view].bytes();
    if (!is_dense || at_[view].total_bytes < in_cache || bytes > longest_block) return;
    p.ahead = static_cast<const std::byte*>(block.first) + bytes;
    p.ahead_bytes = std::min(bytes, at_[view].bytes_from(frame, p.ahead));
  }

  bool is_readable(const Frame& frame, std::size_t view, const simd::Block& block, Size rows, Size columns) const {
    const Size last = std::max<Size>(block.row * (rows - 1), 0) + columns;
    return (block.column == 1 || columns == 1) &&
           at_[view].has_padding(frame, static_cast<std::byte*>(block.first), last);
  }

  simd::Block in_rows(const Frame& frame, std::size_t view, const simd::Block& block, Size rows, Size columns,
                      std::byte* staging) const {
    if (is_readable(frame, view, block, rows, columns)) return {block.first, block.row, 1};
    const simd::Block staged{staging, block.row == 0 ? 0 : columns, 1};
    copy_(staged, block, block.row == 0 ? 1 : rows, columns);
    return staged;
  }

  /// Rows that are far apart would share a few sets of the cache, so they are packed if they are read often.
  simd::Block in_panels(const Frame& frame, const simd::Block& block, const simd::Product& p,
                        std::byte* staging) const {
    const Size bytes = at_[1].bytes();
    const bool is_worth_packing = p.rows >= 48 && std::abs(block.row) * bytes >= 512;
    if (!is_worth_packing && is_readable(frame, match_.b, block, p.depth, p.columns))
      return {block.first, block.row, panel_};
    for (Size j = 0; j < p.columns; j += panel_) {
      copy_({staging + j * p.depth * bytes, panel_, 1},
            {static_cast<std::byte*>(block.first) + j * block.column * bytes, block.row, block.column}, p.depth,
            std::min(panel_, p.columns - j));
    }
    return {staging, panel_, panel_ * p.depth};
  }

  std::vector<Address> at_;
  std::vector<Axis> axes_;
  Match match_;
  Axis rows_;
  Pieces sums_, results_;
  simd::Multiply multiply_;
  simd::Copy copy_;
  Size panel_;
  double cycles_;
  simd::Product like_;
};

}  // namespace

Step plan_reduce(const Resolved& r) { return ReduceStep(r); }

}  // namespace montegrad::cpu
