// Turns nodes into instructions. A register belongs to one node at a time, its owner, and is released when that
// node has been read for the last time. A carried value's register stays reserved for its whole loop, and its next
// value is computed straight into it where the old one is no longer needed.
#include "host/backends/cpu/tiles/code.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "host/backends/cpu/tiles/registers.hpp"
#include "host/ir/operands.hpp"
#include "kernels/simd/batches.hpp"
#include "kernels/simd/routines.hpp"

namespace montegrad::cpu {
namespace {

namespace simd = kernels::simd;
using ir::Id;
using ir::Node;
using ir::none;
using ir::Op;
using simd::Instruction;
using simd::Move;
using simd::Operand;
using Area = Location::Area;

class Generator {
 public:
  Generator(const ir::Schedule& schedule, ir::Stage stage, std::span<const int> output_columns = {})
      : s_(schedule),
        stage_(stage),
        output_columns_(output_columns),
        wide_(stage == ir::Stage::batch || schedule.symbols().precision == Precision::float64),
        registers_(code_),
        dying_(schedule.graph.size()),
        home_(schedule.graph.size(), none) {
    code_.register_of.assign(s_.graph.size(), none);
    for (Id id = 0; id < s_.graph.size(); ++id) {
      if (!s_.live[id]) continue;
      if (s_.per_lane[id] && s_.last_use[id] != none) dying_[s_.last_use[id]].push_back(id);
      if (s_[id].op == Op::result) has_result_.insert(s_[id][0]);
    }
  }

  Code run() && {
    for (const Id id : s_.uniforms_of(stage_)) reg(id) = registers_.reserve(Area::uniforms, s_[id].length);
    if (stage_ == ir::Stage::batch) code_.weights.reg = registers_.reserve(Area::rows, 1);
    for (const Id id : s_.nodes_of(stage_)) emit(id);
    return std::move(code_);
  }

 private:
  int& reg(Id id) { return code_.register_of[id]; }
  Operand any(Id id) { return {reg(id), s_[id].length, !s_.per_lane[id]}; }

  /// A shared value is first spread over the lanes, into rows that last until the node is done.
  Operand varying(Id id) {
    if (s_.per_lane[id]) return any(id);
    const Operand spread{registers_.take_rows(s_[id].length), s_[id].length};
    temporaries_.push_back(spread.reg);
    copy(any(id), spread);
    return spread;
  }

  void push(const Instruction& instruction, Meaning meaning = {}) {
    code_.meanings.push_back(std::move(meaning));
    code_.instructions.push_back(instruction);
    code_.work += repeats_ * std::max({instruction.out.length, instruction.in[0].length, instruction.in[1].length});
  }
  simd::Routine move(Move which) const { return simd::move_routine(wide_, which); }
  void copy(const Operand& from, const Operand& to, int first_row = 0) {
    if (from.reg != to.reg)
      push({.routine = move(Move::copy), .out = to, .in = {from}, .setting = first_row}, {Op::concat});
  }

  Operand own(Id id, int which) {
    owner_[reg(id) = which] = id;
    return any(id);
  }

  Operand allocate(Id id) {
    if (!s_.per_lane[id]) return own(id, registers_.reserve(Area::shared, s_[id].length));
    if (home_[id] != none && owner_[reg(home_[id])] == none) return own(id, reg(home_[id]));
    return own(id, registers_.take_rows(s_[id].length));
  }

  void release(Id id) {
    if (reg(id) == none || owner_[reg(id)] != id) return;
    owner_[reg(id)] = none;
    if (!pinned_.contains(reg(id))) registers_.release(reg(id));
  }

  void release_read_by(Id id) {
    for (const Id x : dying_[id]) release(x);
  }

  /// Records a new value if it is taped, and drops it if nothing else reads it.
  void settle(Id id) {
    if (s_.recorded[id]) {
      const Operand tape{tape_[id] = registers_.reserve(Area::tape, s_.tape_length(id))};
      push({.routine = move(Move::record), .out = tape, .in = {any(id), any(s_.graph.loops[s_[id].region].index)}},
           {Op::recall});
    }
    if (s_.per_lane[id] && s_.last_use[id] == none) release(id);
  }

  void emit(Id id) {
    const Node& node = s_[id];
    const std::size_t first = code_.instructions.size();
    if (node.op == Op::loop) {
      emit_loop(s_.graph.loops[node.loop()]);
    } else if (ir::is_elementwise(node.op)) {
      emit_elementwise(id);
    } else if (ir::is_effect(node.op)) {
      emit_effect(node);
    } else {
      emit_array(id);
    }
    for (const int temporary : std::exchange(temporaries_, {})) registers_.release(temporary);
    release_read_by(id);
    settle(id);
    // What a loop frees is still read by its later steps.
    const std::vector<int> freed = registers_.take_freed();
    if (node.op != Op::loop && code_.instructions.size() > first) code_.meanings.back().frees = freed;
  }

  /// Of a load or a scatter, which a strand takes only at a constant index.
  Meaning at_constant_index(const Node& n) const {
    if (s_[n[1]].op != Op::constant) return {};
    return {n.op, static_cast<int>(s_[n[1]].value) * n.stride()};
  }

  void emit_elementwise(Id id) {
    const Node& node = s_[id];
    const Id twin = s_.twin[id];
    if (twin != none && twin < id) return;
    Instruction ins;
    unsigned broadcast = 0;
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      ins.in.at(k) = any(node[k]);
      const bool one_per_row = s_.per_lane[id] ? !s_.per_lane[node[k]] : s_[node[k]].length < node.length;
      broadcast |= (one_per_row ? 1U : 0U) << k;
    }
    release_read_by(id);  // lane by lane, so the result may overwrite an operand
    ins.out = allocate(id);
    auto op = routine_for(node.op);
    if (twin != none) {
      ins.extra = allocate(twin);
      if (node.op == Op::cos || node.op == Op::sigmoid) std::swap(ins.out, ins.extra);
      op = node.op == Op::sin || node.op == Op::cos ? simd::Elementwise::sin_cos : simd::Elementwise::softplus_sigmoid;
    }
    ins.routine = simd::elementwise_routine(wide_, op, broadcast);
    push(ins, {node.op});
  }

  void emit_array(Id id) {
    const Node& n = s_[id];
    const int setting = n.attribute.number;  // each routine takes that of the operation that it is named for
    const auto run = [&](simd::Routine routine, std::array<Operand, 3> in) {
      push({.routine = routine, .out = allocate(id), .in = in, .setting = setting},
           n.op == Op::load ? at_constant_index(n) : Meaning{n.op});
    };
    const auto reduce = [&](simd::Reduce which, std::array<Operand, 3> in) {
      run(simd::reduce_routine(wide_, which), in);
    };
    const auto point = [&](Move how, std::array<Operand, 3> in) {
      push({.routine = move(how), .out = own(id, registers_.reserve(Area::pointer, 0)), .in = in, .setting = setting});
    };
    switch (n.op) {
      case Op::noise: return emit_noise(id);
      case Op::sobol: return run(simd::sobol_routine(wide_), {any(n[0]), any(n[1])});
      case Op::sample_index: return run(move(Move::sample_index), {});
      case Op::counted: return run(move(Move::counted), {});
      case Op::read: return run(move(Move::read), {});
      case Op::total:
        return push({.routine = simd::read_totals_routine(),
                     .out = allocate(id),
                     .in = {code_.weights},
                     .setting = s_.symbols().slots[n.slot()].offset});
      case Op::concat: {
        const Operand out = allocate(id);
        for (int row = 0; const Id part : n.operands) copy(any(part), out, std::exchange(row, row + s_[part].length));
        return;
      }
      case Op::load:
        return s_.per_lane[id] ? run(move(Move::load), {any(n[0]), any(n[1])})
                               : point(Move::point, {any(n[0]), any(n[1])});
      case Op::scatter_add: return emit_scatter_add(id);
      case Op::repeat: return run(move(Move::repeat), {any(n[0])});
      case Op::row_sum: return reduce(simd::Reduce::row_sum, {varying(n[0])});
      case Op::row_max: return reduce(simd::Reduce::row_max, {varying(n[0])});
      case Op::row_cumsum: return reduce(simd::Reduce::row_cumsum, {varying(n[0])});
      case Op::row_tail_sum: return reduce(simd::Reduce::row_tail_sum, {varying(n[0])});
      case Op::search: {
        const auto [array, row, stride, x] = n.as<ir::Search>();
        run(simd::search_routine(wide_), {any(array), any(row), varying(x)});
        code_.instructions.back().extra.length = static_cast<int>(s_[stride].value);
        return;
      }
      case Op::dot: {
        const int first = s_.per_lane[n[0]] ? 1 : 0;
        return reduce(simd::Reduce::matvec, {any(n[first]), varying(n[1 - first])});
      }
      case Op::matvec: return reduce(simd::Reduce::matvec, {any(n[0]), varying(n[1])});
      case Op::outer: return reduce(simd::Reduce::outer, {varying(n[0]), varying(n[1])});
      case Op::group_sum: return reduce(simd::Reduce::group_sum, {varying(n[0])});
      case Op::partner: return run(move(Move::partner), {varying(n[0])});
      case Op::result: pinned_.erase(own(id, reg(n[0])).reg); return;
      case Op::trips: reg(id) = reg(n[0]); return;
      case Op::recall: return point(Move::recall, {Operand{tape_.at(n[0])}, any(n.as<ir::Recall>().step)});
      default: throw std::logic_error("montegrad's CPU back end cannot run " + std::string(ir::info(n.op).name));
    }
  }

  void emit_scatter_add(Id id) {
    const Node& n = s_[id];
    const Operand values = varying(n[2]);
    const Operand array = any(n[0]);
    const bool may_overwrite =
        s_.per_lane[n[0]] && s_.dies_at(n[0], id) && code_.registers[array.reg].area == Area::rows;
    const Operand out = may_overwrite ? own(id, array.reg) : allocate(id);
    copy(array, out);
    push({.routine = move(Move::scatter_add), .out = out, .in = {any(n[1]), values}, .setting = n.stride()},
         at_constant_index(n));
  }

  void emit_noise(Id id) {
    const Node& node = s_[id];
    const ir::NoiseSite& site = s_.symbols().sites[node.site()];
    simd::NoiseAddress& address = code_.noise.emplace_back(simd::NoiseAddress{site.packing, site.base, {}});
    for (std::size_t k = 0; k < node.operands.size(); ++k) address.indices.emplace_back(reg(node[k]), site.strides[k]);
    Instruction ins{.routine = simd::noise_routine(wide_, site.normal), .noise = &address};
    if (site.packing == kernels::Packing::steps) {
      ins.in[0].reg = registers_.reserve(Area::shared, 4);
      ins.extra.reg = registers_.reserve(Area::rows, 4);
      ins.out = own(id, registers_.reserve(Area::pointer, 0));
    } else {
      ins.out = own(id, registers_.take_rows(node.length == 1 ? 1 : node.length + node.length % 2));
    }
    push(ins);
    constexpr double rows_per_value = 16;  // what noise costs, beside an addition
    code_.work += repeats_ * node.length * rows_per_value;
  }

  void emit_effect(const Node& n) {
    if (n.op == Op::fail) return push({.routine = move(Move::fail), .in = {varying(n[0]), any(n[1])}});
    if (n.op == Op::write) return push({.routine = move(Move::write), .in = {varying(n[0])}, .setting = n.stream()});
    if (n.op == Op::output)
      return push(
          {.routine = simd::write_outputs_routine(), .in = {varying(n[0])}, .setting = output_columns_[n.output()]});
    const auto form = n.op == Op::accumulate           ? simd::Accumulate::values
                      : n.op == Op::accumulate_product ? simd::Accumulate::product
                                                       : simd::Accumulate::outer;
    push({.routine = simd::accumulate_routine(wide_, form),
          .in = {any(n[0]), varying(n[1]), n.op == Op::accumulate ? Operand{} : varying(n[2])},
          .setting = s_.symbols().slots[n.slot()].offset});
  }

  void emit_loop(const ir::Loop& loop) {
    for (const Id c : loop.carried) {
      const Operand state = own(c, registers_.take_rows(s_[c].length));
      pinned_.insert(state.reg);
      copy(any(s_[c][0]), state);
      if (s_[s_[c][1]].region == s_[c].region) home_[s_[c][1]] = c;
    }
    const std::size_t header = code_.instructions.size();
    push(
        {.routine = move(Move::loop),
         .out = own(loop.index, registers_.reserve(Area::shared, 1)),
         .in = {loop.running == none ? Operand{} : any(loop.running), loop.trips == none ? Operand{} : any(loop.trips)},
         .extra = own(loop.node, registers_.reserve(Area::shared, 1)),
         .setting = loop.count});
    const double outer_repeats = std::exchange(repeats_, repeats_ * loop.count);
    for (const Id c : loop.carried) settle(c);
    for (const Id id : loop.body) emit(id);
    advance(loop);
    for (const ir::LongSum& sum : loop.long_sums)
      push({.routine = move(Move::settle),
            .out = any(sum.high),
            .in = {any(sum.low), any(loop.index)},
            .setting = sum.period});
    repeats_ = outer_repeats;
    code_.instructions[header].body = static_cast<int>(code_.instructions.size() - header - 1);

    release_read_by(loop.node);
    for (const Id c : loop.carried) {
      if (has_result_.contains(c)) continue;
      pinned_.erase(reg(c));
      registers_.release(reg(c));
    }
  }

  /// Moves every next value into its carried register, as if all at once.
  void advance(const ir::Loop& loop) {
    std::vector<Operand> next;
    for (const Id c : loop.carried) {
      Operand from = any(s_[c][1]);
      const bool is_other_state =
          from.reg != reg(c) && std::ranges::any_of(loop.carried, [&](Id x) { return reg(x) == from.reg; });
      if (is_other_state) {
        const Operand staged{temporaries_.emplace_back(registers_.take_rows(from.length)), from.length};
        copy(std::exchange(from, staged), staged);
      }
      next.push_back(from);
    }
    for (std::size_t k = 0; k < next.size(); ++k) copy(next[k], any(loop.carried[k]));
  }

  const ir::Schedule& s_;
  ir::Stage stage_;
  std::span<const int> output_columns_;
  bool wide_;
  Code code_;
  Registers registers_;
  std::vector<std::vector<Id>> dying_;  // by last reader
  std::vector<Id> home_;                // the carried value that a node is the next value of
  std::map<int, Id> owner_;
  std::set<int> pinned_;
  std::set<Id> has_result_;
  std::map<Id, int> tape_;
  std::vector<int> temporaries_;
  double repeats_ = 1;
};

}  // namespace

simd::Elementwise routine_for(Op op) {
#define MONTEGRAD_SAME_NAME(name, ...) \
  case Op::name: return simd::Elementwise::name;
  switch (op) {
    MONTEGRAD_ELEMENTWISE_OPS(MONTEGRAD_SAME_NAME)
    default: return simd::Elementwise::select;
  }
}

Code generate_for_samples(const ir::Schedule& schedule) { return Generator(schedule, ir::Stage::sample).run(); }

Code generate_for_batches(const ir::Schedule& schedule, std::span<const int> columns) {
  return Generator(schedule, ir::Stage::batch, columns).run();
}

}  // namespace montegrad::cpu
