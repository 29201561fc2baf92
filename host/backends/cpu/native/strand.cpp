#include "host/backends/cpu/native/strand.hpp"

#include <algorithm>
#include <map>

#include "host/ir/cheap.hpp"

namespace montegrad::cpu {
namespace {

class StrandWriter {
  using K = Strand::Kind;
  using Cell = Strand::Cell;
  using Constant = Strand::Constant;
  using Instruction = kernels::simd::Instruction;
  using Operand = kernels::simd::Operand;
  using Op = ir::Op;

 public:
  void add(const Instruction& ins, const Meaning& meaning) {
    // A result may take the place of an operand, so all is read before anything is written.
    std::vector<int> rows;
    const int count = meaning.op == Op::concat || meaning.op == Op::recall ? ins.in[0].length
                      : meaning.op == Op::scatter_add                      ? ins.in[1].length
                                                                           : ins.out.length;
    rows.reserve(count);
    for (int row = 0; row < count; ++row) rows.push_back(row_of(ins, meaning, row, rows));
    for (int row = 0; row < count; ++row) {
      const Cell cell = meaning.op == Op::recall        ? Cell{ins.out.reg, row, ins.in[1].reg, count}
                        : meaning.op == Op::concat      ? Cell{ins.out.reg, ins.setting + row}
                        : meaning.op == Op::scatter_add ? Cell{ins.out.reg, meaning.first_row + row}
                                                        : Cell{ins.out.reg, row};
      held_[cell] = rows[row];
      last_store_[cell] = ir::append(steps_, {K::store, {rows[row], -1, -1}, cell});
    }
    for (const int reg : meaning.frees)
      last_store_.erase(last_store_.lower_bound({reg, 0}), last_store_.lower_bound({reg + 1, 0}));
  }

  Strand finish() {
    std::vector<bool> is_needed(steps_.size());
    for (const auto& [cell, store] : last_store_) is_needed[store] = true;
    for (std::size_t k = steps_.size(); k-- > 0;) {
      for (const int x : steps_[k].in) {
        if (x >= 0 && is_needed[k]) is_needed[x] = true;
      }
    }
    Strand strand;
    std::vector<int> moved(steps_.size());
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      for (int& x : steps_[k].in) x = x < 0 ? x : moved[x];
      if (is_needed[k]) moved[k] = ir::append(strand.steps, steps_[k]);
    }
    return strand;
  }

 private:
  int once(const Strand::Step& step) {
    const auto [entry, is_new] = known_.try_emplace(step, static_cast<int>(steps_.size()));
    if (is_new) steps_.push_back(step);
    return entry->second;
  }
  int make(K kind, int a, int b = -1, int c = -1) { return once({kind, {a, b, c}}); }
  int constant(Constant which) { return once({.kind = K::constant, .cell = {.row = static_cast<int>(which)}}); }

  int read(const Operand& x, int row) {
    const Cell cell{x.reg, x.length == 1 ? 0 : row};
    const auto found = held_.find(cell);
    return found != held_.end() ? found->second : once({.kind = x.shared ? K::broadcast : K::load, .cell = cell});
  }

  int abs(int a) { return make(K::second_alone, constant(Constant::sign), a); }
  int unless_zero(int a, int b) { return make(K::second_alone, make(K::equal, a, constant(Constant::zero)), b); }
  int keeping_nan(K extreme, int a, int b) { return make(K::select, make(K::unordered, a, a), a, make(extreme, a, b)); }
  int long_step(int high, int low, int term) {
    const int size = abs(make(K::add, high, term));
    return make(K::add, term, make(K::both, make(K::less, abs(high), make(K::add, size, size)), low));
  }

  /// The vector forms of kernels/simd/elementwise.cpp.
  int elementwise(Op op, int a, int b, int c) {
    switch (op) {
#define MONTEGRAD_SAME(name) \
  case Op::name: return make(K::name, a, b, c)
      MONTEGRAD_SAME(add);
      MONTEGRAD_SAME(sub);
      MONTEGRAD_SAME(mul);
      MONTEGRAD_SAME(div);
      MONTEGRAD_SAME(sqrt);
      MONTEGRAD_SAME(fma);
      MONTEGRAD_SAME(fnma);
      MONTEGRAD_SAME(less);
      MONTEGRAD_SAME(less_equal);
      MONTEGRAD_SAME(equal);
      MONTEGRAD_SAME(both);
      MONTEGRAD_SAME(either);
      MONTEGRAD_SAME(select);
      MONTEGRAD_SAME(int_add);
      MONTEGRAD_SAME(int_sub);
      MONTEGRAD_SAME(int_mul);
      MONTEGRAD_SAME(int_min);
      MONTEGRAD_SAME(int_max);
      MONTEGRAD_SAME(int_equal);
      MONTEGRAD_SAME(to_real);
#undef MONTEGRAD_SAME
      case Op::int_and: return make(K::both, a, b);
      case Op::int_less: return make(K::int_greater, b, a);
      case Op::neg: return make(K::differ, constant(Constant::sign), a);
      case Op::invert: return make(K::differ, constant(Constant::all_ones), a);
      case Op::abs: return abs(a);
      case Op::min: return keeping_nan(K::lesser, a, b);
      case Op::max: return keeping_nan(K::greater, a, b);
      case Op::guarded_mul: return unless_zero(a, make(K::mul, a, b));
      case Op::guarded_fma: return make(K::fma, a, unless_zero(a, b), c);
      case Op::share_of_max: {
        const int at_a_tie = make(K::both, make(K::equal, a, b), constant(Constant::half));
        return make(K::select, make(K::less, b, a), constant(Constant::one), at_a_tie);
      }
      case Op::long_add: return make(K::add, a, long_step(a, b, c));
      case Op::long_add_rest: {
        const int step = long_step(a, b, c), rest = make(K::sub, step, make(K::sub, make(K::add, a, step), a));
        return make(K::both, make(K::less, abs(rest), abs(a)), rest);
      }
      default: throw std::logic_error("montegrad has no native form of " + std::string(ir::info(op).name));
    }
  }

  int row_of(const Instruction& ins, const Meaning& meaning, int row, const std::vector<int>& before) {
    const Operand &a = ins.in[0], &b = ins.in[1];
    const int width = ins.setting;
    switch (meaning.op) {
      case Op::concat:
      case Op::recall: return read(a, row);
      case Op::load: return read(a, meaning.first_row + row);
      case Op::repeat: return read(a, row / width);
      case Op::scatter_add: return make(K::add, read(ins.out, meaning.first_row + row), read(b, row));
      case Op::row_cumsum: return row % width == 0 ? read(a, row) : make(K::add, before.back(), read(a, row));
      case Op::row_sum:
      case Op::row_max: {
        int total = read(a, row * width);
        for (int k = 1; k < width; ++k)
          total = elementwise(meaning.op == Op::row_sum ? Op::add : Op::max, total, read(a, row * width + k), -1);
        return total;
      }
      case Op::dot: {
        int total = constant(Constant::zero);
        for (int k = 0; k < b.length; ++k) total = make(K::fma, read(a, k), read(b, k), total);
        return total;
      }
      default: {
        std::array<int, 3> x{};
        for (std::size_t k = 0; k < x.size(); ++k) x[k] = ins.in[k].reg < 0 ? -1 : read(ins.in[k], row);
        return elementwise(meaning.op, x[0], x[1], x[2]);
      }
    }
  }

  std::vector<Strand::Step> steps_;
  std::map<Strand::Step, int> known_;
  std::map<Cell, int> held_, last_store_;
};

}  // namespace

int rows_in_strand(const kernels::simd::Instruction& instruction, const Meaning& meaning, bool wide) {
  using ir::Op;
  const Op op = meaning.op;
  if (instruction.out.shared || (!ir::is_cheap(op) && op != Op::recall)) return 0;
  // Beside doubles, Ints are 64 bits wide but wrap at 32.
  if (wide && ir::is_elementwise(op) && op != Op::select && ir::info(op).operand == ir::Type::integer) return 0;
  const int rows = op == Op::load                         ? instruction.out.length
                   : op == Op::scatter_add                ? instruction.in[1].length
                   : op == Op::concat || op == Op::recall ? instruction.in[0].length
                                                          : std::max(instruction.out.length, instruction.in[0].length);
  return rows <= ir::longest_cheap ? rows : 0;
}

Strand strand_of(std::span<const kernels::simd::Instruction> instructions, std::span<const Meaning> meanings) {
  StrandWriter writer;
  for (std::size_t k = 0; k < instructions.size(); ++k) writer.add(instructions[k], meanings[k]);
  return writer.finish();
}

}  // namespace montegrad::cpu
