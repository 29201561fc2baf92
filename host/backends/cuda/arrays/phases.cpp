// A statement goes in the earliest phase that has all that it needs. That is the very phase of a statement whose result
// it reads only at its own point, since one thread then runs both. So chains of elementwise work fuse.
#include "host/backends/cuda/arrays/phases.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "kernels/cuda/array_launch.hpp"

namespace montegrad::cuda {
namespace {

using arrays::Instruction;
using arrays::Shape;
using arrays::View;
using kernels::cuda::array_block;
using kernels::cuda::product_side;
using Kind = Instruction::Kind;
using Pass = Statement::Pass;
namespace dim = arrays::dim;

/// Twice the multiprocessors of an H100. It is part of the rounding, and so the same on every card.
constexpr Size blocks_to_fill = 264;

Size divide_up(Size count, Size each) { return (count + each - 1) / each; }

std::array<int, arrays::rank> order_of(const View& view) {
  std::array<int, arrays::rank> order{0, 1, 2, 3};
  std::ranges::sort(order, {}, [&](int d) { return std::tuple(view.strides[d] == 0, std::abs(view.strides[d]), d); });
  return order;
}

Size tiles_of(const Statement& s) {
  return divide_up(s.size_of(s.own_to(0)), Size{s.rows_each} * product_side) *
         divide_up(s.size_of(s.own_to(1)), Size{s.columns_each} * product_side);
}

/// One statement's use of one buffer.
struct Access {
  View view;
  Size least = 0, most = std::numeric_limits<Size>::max();
  bool writes = false;
  bool is_at_own_point = false;
  Shape points{};
  int level = 0;

  /// How many phases after `earlier` it must come, or `none` if they have nothing to do with each other.
  int wait_for(const Access& earlier) const {
    if ((!writes && !earlier.writes) || most < earlier.least || earlier.most < least) return ir::none;
    return is_at_own_point && earlier.is_at_own_point && view == earlier.view && points == earlier.points ? 0 : 1;
  }
};

std::vector<Access> accesses_of(const Statement& s) {
  const Instruction& ins = s.instruction;
  std::vector<Access> accesses;
  const auto add = [&](const View& view, bool writes, bool is_indexed) {
    for (const View::Term& term : view.terms) accesses.push_back({.view = {.buffer = term.buffer}});
    if (view.is_ramp()) return;
    Access access{
        .view = view, .writes = writes, .is_at_own_point = !is_indexed && s.pass == Pass::whole, .points = s.points};
    if (!is_indexed && view.terms.empty()) access.least = access.most = view.first;
    for (int d = 0; d < arrays::rank; ++d) {
      const Size extent = writes && d == s.split ? s.points[d] : ins.extent[d];
      access.is_at_own_point &= view.strides[d] == 0 || (extent == s.points[d] && (writes || d != s.split));
      if (!is_indexed && view.terms.empty())
        (view.strides[d] < 0 ? access.least : access.most) += view.strides[d] * (extent - 1);
    }
    accesses.push_back(access);
  };
  const bool has_cells = s.pass > Pass::product;
  for (const View& view : ins.out) add(view, true, ins.kind == Kind::scatter);
  for (std::size_t k = 0; k < ins.in.size(); ++k) {
    const bool is_cells = has_cells && k + 1 == ins.in.size();
    add(ins.in[k], is_cells,
        is_cells || (k == 0 && (ins.kind == Kind::gather || ins.kind == Kind::search || ins.kind == Kind::sobol)));
  }
  return accesses;
}

class Sorter {
 public:
  explicit Sorter(Phases& result) : r_(result) {}

  std::vector<Phase> sort(const arrays::Code& code, bool is_in_loop, bool has_one_block) {
    std::vector<Phase> phases;
    std::vector<Statement> waiting;
    if (!is_in_loop) clear_cells(code, waiting);
    const auto flush = [&] {
      for (Phase& phase : in_phases(std::exchange(waiting, {}))) {
        const Size blocks = std::transform_reduce(phase.tasks.begin(), phase.tasks.end(), Size{0}, std::plus(),
                                                  std::mem_fn(&Task::blocks));
        phase.is_in_one_block = has_one_block || blocks <= (is_in_loop ? 32 : 12);  // these take as long as a launch
        phases.push_back(std::move(phase));
      }
    };
    for (const Instruction& instruction : code) {
      if (instruction.kind != Kind::loop) {
        expand(instruction, waiting);
        continue;
      }
      flush();
      for_each_buffer(instruction, [&](int buffer) { ++r_.mentions[buffer]; });
      Phase loop{
          .loop = &instruction,
          .body = sort(instruction.body, true, has_one_block || instruction.has_running || instruction.has_trips)};
      loop.is_in_one_block = std::ranges::all_of(loop.body, &Phase::is_in_one_block);
      phases.push_back(std::move(loop));
    }
    flush();
    return phases;
  }

 private:
  int scratch(Size length, ir::Type type, bool wide) {
    constexpr Size line = 128;
    const arrays::Buffer buffer{
        .type = type, .wide = wide, .length = length, .place = divide_up(r_.scratch_bytes, line) * line};
    r_.scratch_bytes = buffer.place + length * buffer.element_bytes();
    return ir::append(r_.buffers, buffer);
  }

  static bool terms_may_meet(const Instruction& ins) {
    if (ins.kind != Kind::scatter) return false;
    for (int d = 0; d < arrays::rank; ++d) {
      if (ins.extent[d] > 1 && (ins.out[0].strides[d] == 0 || (d != dim::sample && ins.in[1].strides[d] != 0)))
        return true;
    }
    return overlaps_itself(ins.out[0], ins.extent);
  }

  void clear_cells(const arrays::Code& code, std::vector<Statement>& to) {
    for (const Instruction& ins : code) {
      clear_cells(ins.body, to);
      if (!terms_may_meet(ins) || cells_.contains(ins.out[0].buffer)) continue;
      const Size words = r_.buffers[ins.out[0].buffer].length * Size{sizeof(kernels::cuda::ScatterCell) / 8};
      const int cells = cells_[ins.out[0].buffer] = scratch(words, ir::Type::integer, true);
      expand({.extent = {1, 1, words, 1}, .out = {{.buffer = cells, .strides = {0, 0, 1, 0}}}, .in = {View{}}}, to);
    }
  }

  void expand(Instruction ins, std::vector<Statement>& to) {
    for (int d = 0; d < arrays::rank; ++d) {
      for (auto* views : {&ins.out, &ins.in}) {
        for (View& view : *views) view.strides[d] *= ins.extent[d] > 1 ? 1 : 0;
      }
    }
    Statement s{.instruction = ins,
                .points = ins.extent,
                .order = order_of(ins.out.empty() || ins.kind == Kind::scatter ? ins.in[0] : ins.out[0])};
    if (ins.kind == Kind::cumsum || ins.kind == Kind::search) s.points[dim::inner] = 1;
    if (ins.kind == Kind::reduce) return expand_reduction(std::move(s), to);
    if (!terms_may_meet(ins)) return to.push_back(std::move(s));
    s.instruction.in.push_back({.buffer = cells_.at(ins.out[0].buffer)});
    for (const Pass pass : {Pass::note_terms, Pass::add_terms, Pass::take_terms}) to.emplace_back(s).pass = pass;
  }

  /// Says how many parts the product needs to fill the GPU, or 0 if it is no product.
  static Size plan_product(Statement& s) {
    const Size rows = s.size_of(s.own_to(0)), columns = s.size_of(s.own_to(1)), depth = s.size_of(s.summed());
    constexpr Size fewest = 8, least_work = 1 << 18, most_terms = 1024;
    if (s.instruction.op != ir::Op::add || rows * columns != arrays::count_of(s.points) ||
        std::min(rows, columns) < fewest || depth < product_side || rows * columns * depth < least_work)
      return 0;
    s.pass = Pass::product;
    for (const Size most : {4, 2}) {
      s.rows_each = static_cast<int>(std::min(divide_up(rows, product_side), most));
      s.columns_each = static_cast<int>(std::min(divide_up(columns, product_side), most));
      if (2 * tiles_of(s) >= blocks_to_fill) break;
    }
    const Size wanted = 2 * tiles_of(s) >= blocks_to_fill ? 1 : divide_up(blocks_to_fill, tiles_of(s));
    s.part_depth = std::min(divide_up(divide_up(depth, wanted), product_side) * product_side, most_terms);
    return divide_up(depth, s.part_depth);
  }

  static Size plan_sum(Statement& s) {
    const Size depth = s.size_of(s.summed());
    const bool has_threads = arrays::count_of(s.points) >= blocks_to_fill * array_block / 2;
    s.part_depth = depth <= (has_threads ? 256 : 64) ? depth : has_threads ? 256 : 32;
    // The operand with more to read decides which threads are neighbours.
    const auto varies = [&](const View& view) {
      Size elements = 1;
      for (int d = 0; d < arrays::rank; ++d) elements *= view.strides[d] != 0 ? s.instruction.extent[d] : 1;
      return elements;
    };
    const auto order = order_of(std::ranges::max(s.instruction.in, {}, varies));
    s.interleaves = s.part_depth < depth && s.instruction.out[0].strides[order[0]] == 0;
    if (s.part_depth < depth) s.order = order;
    return divide_up(depth, s.part_depth);
  }

  void expand_reduction(Statement s, std::vector<Statement>& to) {
    for (const int d : s.summed()) s.points[d] = 1;
    Size parts = plan_product(s);
    if (parts == 0) parts = plan_sum(s);
    if (parts == 1) return to.push_back(std::move(s));

    Instruction join = s.instruction;
    const std::vector<int> summed = s.summed();
    s.split = *std::ranges::find_first_of(s.order, summed);
    s.points[s.split] = parts;
    join.extent = s.points;
    join.guarded = false;
    join.in[1] = {.buffer = scratch(arrays::count_of(s.points), ir::Type::real, r_.buffers[join.in[1].buffer].wide)};
    for (Size stride = 1; const int d : s.order)
      join.in[1].strides[d] = s.points[d] > 1 ? std::exchange(stride, stride * s.points[d]) : 0;
    join.in[0] = {.buffer = ir::append(r_.buffers, {.home = arrays::Buffer::Home::constant,
                                                    .wide = r_.buffers[join.out[0].buffer].wide,
                                                    .values = std::make_shared<const std::vector<double>>(1, 1.0)})};
    s.instruction.out[0] = join.in[1];
    s.instruction.adds = s.instruction.negated = false;
    to.push_back(std::move(s));
    expand(join, to);
  }

  std::vector<Phase> in_phases(std::vector<Statement> statements) {
    std::vector<Phase> phases;
    std::map<int, std::vector<Access>> earlier;
    for (Statement& s : statements) {
      for_each_buffer(s.instruction, [&](int buffer) { ++r_.mentions[buffer]; });
      std::vector<Access> accesses = accesses_of(s);
      int level = 0;
      for (const Access& access : accesses) {
        for (const Access& other : earlier[access.view.buffer]) {
          if (const int wait = access.wait_for(other); wait != ir::none) level = std::max(level, other.level + wait);
        }
      }
      for (Access& access : accesses) {
        const auto home = r_.buffers[access.view.buffer].home;
        access.level = level;
        if (home != arrays::Buffer::Home::constant && home != arrays::Buffer::Home::input)
          earlier[access.view.buffer].push_back(access);
      }
      phases.resize(std::max<std::size_t>(phases.size(), level + 1));
      std::vector<Task>& tasks = phases[level].tasks;
      const auto fellow = std::ranges::find_if(tasks, [&](const Task& task) {
        return s.pass != Pass::product && task.statements[0].pass != Pass::product &&
               task.statements[0].points == s.points;
      });
      (fellow != tasks.end() ? *fellow : tasks.emplace_back()).statements.push_back(std::move(s));
    }
    return phases;
  }

  Phases& r_;
  std::map<int, int> cells_;  // by the buffer that they add to
};

}  // namespace

std::vector<int> Statement::summed() const {
  std::vector<int> found;
  for (const int d : order_of(instruction.in[1])) {
    if (instruction.extent[d] > 1 && (instruction.out[0].strides[d] == 0 || d == split)) found.push_back(d);
  }
  return found;
}

std::vector<int> Statement::own_to(std::size_t k) const {
  std::vector<int> found;
  for (const int d : order_of(instruction.in[k])) {
    if (d != split && instruction.out[0].strides[d] != 0 && instruction.in[k].strides[d] != 0 &&
        instruction.in[1 - k].strides[d] == 0)
      found.push_back(d);
  }
  return found;
}

Size Statement::size_of(const std::vector<int>& dimensions) const {
  return std::transform_reduce(dimensions.begin(), dimensions.end(), Size{1}, std::multiplies(),
                               [&](int d) { return instruction.extent[d]; });
}

Size Task::blocks() const {
  const Statement& s = statements[0];
  return s.pass == Pass::product ? tiles_of(s) * (s.split == ir::none ? 1 : s.points[s.split])
                                 : divide_up(arrays::count_of(s.points), array_block);
}

Phases::Phases(const arrays::Program& program) : buffers(program.buffers), scratch_bytes(program.scratch_bytes) {
  phases = Sorter(*this).sort(program.code, false, false);
}

}  // namespace montegrad::cuda
