// Loops and sums. A map's body is written once for a whole block of steps, which becomes a dimension of its values.
// What a step adds to a total is then summed along that dimension, so
//
//   total += d * x[i]   becomes   total += d^T X[block],
//
// and likewise along the samples. Any other loop stays a loop, over arrays that hold every sample.
#include "host/arrays/lower.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

#include "host/arrays/nodes.hpp"
#include "host/ir/work.hpp"

namespace montegrad::arrays {
namespace {

using ir::Id;
using ir::Node;
using ir::none;
using ir::Op;
using ir::Stage;
using ir::Type;

/// A total that only an output reads, which therefore need not be copied.
bool is_plain_mean(const Lowering& lowering, Id id) {
  const ir::Schedule& s = lowering.schedule;
  return s[id].op == Op::total && lowering.sums.uses[id] == 1 && s[s.last_use[id]].op == Op::output;
}

/// The values of the run stage that something may read without their having just been computed.
ir::Flags find_lasting(const ir::Schedule& s, const std::vector<std::uint64_t>& inputs_read) {
  ir::Flags lasts(s.graph.size());
  for (Id id = 0; id < s.graph.size(); ++id) {
    if (!s.live[id] || s.stage[id] == Stage::sample) continue;
    Id user = id;
    while (s[user].region != ir::top) user = s.graph.loops[s[user].region].node;
    for (const Id x : s[id].operands) {
      if (s.stage[x] == Stage::run && s[x].region == ir::top && s[x].op != Op::loop)
        lasts[x] |= s.stage[id] == Stage::batch || inputs_read[user] != inputs_read[x] ? 1 : 0;
    }
  }
  return lasts;
}

class StageWriter : NodeWriter {
 public:
  StageWriter(const Lowering& of, Buffers& buffers, Stage which, const Tile& samples)
      : NodeWriter(of, buffers, which, samples), sums_(of.sums) {}

  std::vector<Code> write_run_stage(Reader reader, const ir::Flags& lasts, Kept& kept) {
    std::set<Id> read(s.uniforms_of(Stage::sample).begin(), s.uniforms_of(Stage::sample).end());
    if (reader == Reader::lanes) read.insert(s.uniforms_of(Stage::batch).begin(), s.uniforms_of(Stage::batch).end());
    std::vector<Code> code;
    for (const Id id : s.nodes_of(Stage::run)) {
      write(id);
      if (read.contains(id) && (reader == Reader::lanes || (s[id].op != Op::constant && s[id].op != Op::table)))
        w.keep(kept.for_reader[id] = reader == Reader::lanes ? as_doubles(id) : in_samples_precision(id));
      if (lasts[id]) w.keep(value(id));
      code.push_back(std::exchange(w.code, {}));
    }
    for (const auto& [id, tape] : tapes) {
      if (s.graph.loops[s[id].region].parent == ir::top) w.keep(tape);
    }
    kept.values = std::move(values);
    kept.tapes = std::move(tapes);
    return code;
  }

  Code write_sample_stage() {
    const std::vector<ir::Slot>& slots = s.symbols().slots;
    const View row = external(Buffer::Home::totals, s.symbols().row_width());
    const auto in_row = [&](const ir::Slot& slot) {
      return View{.buffer = row.buffer, .first = slot.offset, .strides = {0, 0, slot.length > 1 ? 1 : 0, 0}};
    };
    for (const ir::Slot& slot : slots) {
      // Costs are kept by sample, for the value's standard error.
      totals_.push_back(slot.holds_costs ? Total{w.allocate(Type::real, w.domain(1), true), w.domain(1)}
                                         : Total{in_row(slot), {1, 1, slot.length, 1}});
      totals_.back().is_set = tile.adds && !slot.holds_costs;
    }
    for (const Id id : s.nodes_of(Stage::sample)) write(id);

    View costs = external(Buffer::Home::results, tile.samples);
    std::swap(costs.strides[dim::sample], costs.strides[dim::element]);
    w.copy(w.constant(0, Type::real, true), costs, w.domain(1));
    for (int k = 0; k < std::ssize(slots); ++k) {
      clear_unless_set(totals_[k]);
      if (!slots[k].holds_costs) continue;
      w.add(counted(costs), {}, 0, {.b = counted(totals_[k].view), .negated = slots[k].is_negated}, counted_domain(1));
      w.add(in_row(slots[k]), {}, 0, {.b = counted(totals_[k].view)}, counted_domain(1));
      w.code.back().adds = tile.adds;
    }
    return std::move(w.code);
  }

  Code write_batch_stage() {
    for (const Id id : s.nodes_of(Stage::batch)) {
      const Node& n = s[id];
      if (n.op != Op::output) {
        if (!is_plain_mean(shared, id)) write(id);
      } else if (const OutputPlace& place = shared.outputs[n.output()]; !place.is_total) {
        View to = external(Buffer::Home::results, shared.results);
        to.first = place.first;
        w.copy(value(n[0]), to, w.domain(n.length));
      }
    }
    return std::move(w.code);
  }

 private:
  /// A slot or a running sum, in double.
  struct Total {
    View view;
    Shape extent;
    Op fold = Op::add;
    bool is_set = true;
  };

  View in_samples_precision(Id id) {
    const bool is_as_needed = s.symbols().precision == Precision::float64 || value(id).is_ramp();
    return is_as_needed ? value(id) : w.copy_of(value(id), s[id].length, s[id].type, false);
  }

  /// At the start of an input or of a buffer of their own, one after another.
  View as_doubles(Id id) {
    const Size length = s[id].length;
    const View from =
        s[id].type == Type::boolean ? w.map(Op::select, {value(id), w.constant(1), w.constant(0)}, length) : value(id);
    const bool is_as_needed = w.type_of(from) == Type::real && from.first == 0 && from.terms.empty() &&
                              from.strides[dim::element] == (length > 1 ? 1 : 0) &&
                              w.buffers[from.buffer].home != Buffer::Home::constant;
    const View to = is_as_needed ? from : w.allocate(Type::real, w.domain(length));
    w.copy(from, to, w.domain(length));
    return to;
  }

  void clear_unless_set(Total& total) {
    if (!std::exchange(total.is_set, true)) w.copy(w.constant(0, Type::real, true), total.view, total.extent);
  }

  void write(Id id) {
    const Node& n = s[id];
    if (n.op == Op::loop) {
      write_loop(n.loop());
    } else if (n.op == Op::result) {
      write_result(id);
    } else if (ir::is_accumulation(n.op)) {
      write_accumulation(n);
    } else if (sums_.link[id] != none) {
      write_link(id);
    } else if (!sums_.is_absorbed[id]) {
      write_node(id);
    }
    record(id);
  }

  void record(Id id) {
    if (!s.recorded[id]) return;
    const ir::Loop& loop = s.graph.loops[s[id].region];
    const Shape extent = w.extent_of({value(id)}, s[id].length);
    View tape = w.allocate(s[id].type, extent);
    w.buffers[tape.buffer].length *= loop.count;
    w.copy(value(id), shifted(tape, value(loop.index), count_of(extent)), extent);
    tape.strides[dim::inner] = count_of(extent);
    tapes[id] = tape;
  }

  Addend product_of(Id a, Id b, bool is_outer) {
    if (is_outer) return {value(a), as_inner(value(b)), s[a].length, s[b].length};
    return {value(a), value(b), std::max(s[a].length, s[b].length)};
  }

  void write_accumulation(const Node& n) {
    Addend addend = n.op == Op::accumulate ? Addend{.b = value(n[1]), .length = n.length}
                                           : product_of(n[1], n[2], n.op == Op::accumulate_outer);
    addend.b = counted(addend.b);
    if (addend.a) addend.a = counted(*addend.a);
    Total& total = totals_[n.slot()];
    const bool replaces = !total.is_set && s[n[0]].op == Op::constant && n.length == total.extent[dim::element];
    if (!replaces) clear_unless_set(total);
    w.add(counted(total.view), counted(value(n[0])), 1, addend, counted_domain(1));
    if (replaces) w.code.back().adds = false, total.is_set = true;
  }

  void write_link(Id id) {
    const Node& n = s[id];
    const Total total = totals_[total_of_[id] = total_of_.at(n[sums_.link[id]])];
    if (n.op == Op::scatter_add)
      return w.add(total.view, value(n[1]), n.stride(), {.b = value(n[2]), .length = s[n[2]].length}, w.domain(1));
    const Id term = n.operands.size() == 3 ? id : n[1 - sums_.link[id]];
    const Node& t = s[term];
    Addend addend =
        term == id || sums_.is_absorbed[term] ? product_of(t[0], t[1], t.op == Op::outer) : Addend{.b = value(term)};
    if (addend.inner == 1) addend.length = n.length;
    addend.guarded = addend.a && (t.op == Op::guarded_mul || t.op == Op::guarded_fma);
    addend.negated = n.op == Op::sub || n.op == Op::fnma;
    w.add(total.view, {}, 0, addend, w.domain(1), total.fold);
  }

  void write_result(Id id) {
    const Id c = s[id][0];
    if (!total_of_.contains(c)) {
      values[id] = values.at(c);
      is_owner[id] = is_owner[c];
    } else if (sums_.link[id] != none) {
      total_of_[id] = total_of_[c];
    } else {
      const View total = totals_[total_of_[c]].view;
      values[id] = w.wide && s[id].type == Type::real ? total : w.copy_of(total, s[id].length, s[id].type, w.wide);
    }
  }

  void begin(Id c, const ir::Loop& loop) {
    const Id first = s[c][0];
    if (sums_.link[c] == none) {
      values[c] = own_copy(first, may_take(first, loop.node) && sums_.uses[first] == 1);
      is_owner[c] = 1;
    } else if (sums_.link[first] != none && total_of_.contains(first)) {
      total_of_[c] = total_of_[first];
    } else if (sums_.fold[c] == Op::constant) {
      values[c] = is_owner[first] ? own_copy(first, false) : value(first);
    } else {
      const Shape extent = w.domain(s[c].length);
      total_of_[c] = ir::append(totals_, {w.allocate(Type::real, extent, true), extent, sums_.fold[c]});
      w.copy(value(first), totals_.back().view, extent);
    }
  }

  /// The totals from outside a loop that its steps add to.
  std::set<int> totals_of(ir::LoopId id) {
    std::set<int> found;
    ir::for_each_in_loop(s.graph, id, [&](Id x) {
      if (ir::is_accumulation(s[x].op)) found.insert(s[x].slot());
      if (s[x].op == Op::carried && s[x].region == id && total_of_.contains(x)) found.insert(total_of_[x]);
    });
    return found;
  }

  void write_loop(ir::LoopId id) {
    const ir::Loop& loop = s.graph.loops[id];
    for (const Id c : loop.carried) begin(c, loop);
    for (const int k : totals_of(id)) clear_unless_set(totals_[k]);
    if (sums_.is_map[id]) return write_map(id);

    Instruction steps{.kind = Instruction::Kind::loop, .count = loop.count};
    steps.out = {values[loop.node] = w.allocate(Type::integer, {1, 1, 1, 1})};
    values[loop.index] = {.terms = {{steps.out[0].buffer, 1}}};
    steps.has_running = loop.running != none;
    steps.has_trips = loop.trips != none;
    if (steps.has_running) steps.extent = w.extent_of({steps.in.emplace_back(value(loop.running))}, 1);
    if (steps.has_trips) steps.in.push_back(w.stored(value(loop.trips)));
    Code outer = std::exchange(w.code, {});
    for (const Id c : loop.carried) record(c);
    for (const Id x : loop.body) write(x);
    advance(loop);
    for (const ir::LongSum& sum : loop.long_sums) {
      if (sums_.link[sum.high] == none && sums_.link[sum.low] == none) settle(sum);
    }
    steps.body = std::exchange(w.code, std::move(outer));
    if (stage == Stage::run && loop.parent == ir::top) w.keep(values[loop.node]);  // for `trips`
    w.push(std::move(steps));
  }

  /// Moves every next value into its carried one, as if all at once.
  void advance(const ir::Loop& loop) {
    std::vector<std::pair<Id, View>> moves;
    for (const Id c : loop.carried) {
      if (sums_.link[c] != none || value(s[c][1]) == values[c]) continue;
      const View next = value(s[c][1]);
      const auto is_read = [&](Id x) { return is_owner[x] && next.reads(values[x].buffer); };
      moves.emplace_back(c, std::ranges::any_of(loop.carried, is_read) ? own_copy(s[c][1], false) : next);
    }
    for (const auto& [c, next] : moves) w.copy(next, values[c], w.domain(s[c].length));
  }

  void settle(const ir::LongSum& sum) {
    const Size length = s[sum.high].length;
    const std::vector operands{values[sum.high], w.constant(0), values[sum.low]};
    const View high = w.map(Op::long_add, operands, length);
    w.copy(w.map(Op::long_add_rest, operands, length), values[sum.low], w.domain(length));
    w.copy(high, values[sum.high], w.domain(length));
  }

  Size steps_per_block(ir::LoopId id) const {
    const Blocking& most = shared.blocking;
    Size longest = 1, data = 1, scratch = 1, elements = most.elements;
    ir::for_each_in_loop(s.graph, id, [&](Id x) {
      const Node& n = s[x];
      if (n.op == Op::dot || n.op == Op::matvec) elements = most.product_elements;
      const bool is_total =
          sums_.link[x] != none && (n.op != Op::carried || sums_.link[n[0]] != none || n.region == id);
      if (is_total || sums_.is_absorbed[x] || ir::is_effect(n.op)) return;
      const bool is_in_place = n.op == Op::load && s[n[1]].varies != ir::Varies::by_sample;
      (is_in_place ? data : scratch) += n.length + s.tape_length(x);
      if (!is_in_place && n.op != Op::load) longest = std::max<Size>(longest, n.length);
    });
    constexpr Size multiple = 32;
    const Size wanted = std::max(std::min(elements / (w.samples * longest), most.data / data) / multiple, Size{1});
    return std::clamp<Size>(std::min(wanted * multiple, most.scratch / (w.samples * scratch)), 1,
                            s.graph.loops[id].count);
  }

  /// Each part has its own copy of the totals, so there are only as many as the work pays for.
  Size parts_for(ir::LoopId id, Size blocks) {
    constexpr double work_per_part = 2e5, work_per_total = 32, most_totals = 1 << 20;
    double work = 0, totals = 1;
    ir::for_each_in_loop(s.graph, id, [&](Id x) {
      if (s[x].op != Op::carried) work += ir::work_of(s.graph, x) * ir::repeats_of(s.graph, s[x].region);
    });
    work *= static_cast<double>(w.samples) / ir::repeats_of(s.graph, s.graph.loops[id].parent);
    for (const int k : totals_of(id)) totals += static_cast<double>(count_of(totals_[k].extent));
    const double parts = std::min({work / work_per_part, work / (totals * work_per_total), most_totals / totals});
    const Size most = std::min(blocks, shared.blocking.parts);
    return static_cast<Size>(
        std::bit_floor(static_cast<std::uint64_t>(std::clamp(parts, 1.0, static_cast<double>(most)))));
  }

  void write_block(const ir::Loop& loop, View first_step, Size steps) {
    first_step.strides[dim::step] = steps > 1 ? 1 : 0;
    values[loop.index] = first_step;
    w.steps = steps;
    for (const Id x : loop.body) write(x);
    w.steps = 1;
  }

  void write_map(ir::LoopId id) {
    const ir::Loop& loop = s.graph.loops[id];
    const Size block = steps_per_block(id);
    const Size blocks = loop.count / block;
    blocks == 1 ? write_block(loop, {}, block) : write_blocks(id, block, blocks);
    if (const Size rest = loop.count % block; rest > 0) write_block(loop, {.first = blocks * block}, rest);
  }

  void write_blocks(ir::LoopId id, Size block, Size blocks) {
    Instruction map{.kind = Instruction::Kind::loop, .count = blocks, .parts = parts_for(id, blocks)};
    const Buffer::Home outer_scratch = w.scratch;
    const Buffer::Home own_scratch = map.parts > 1 ? Buffer::Home::part : outer_scratch;
    for (int k = 0; k < 2; ++k) map.out.push_back(w.declare({.home = own_scratch, .type = Type::integer}));

    std::map<int, Total> whole;
    for (const int k : map.parts > 1 ? totals_of(id) : std::set<int>()) {
      Total& total = totals_[k];
      whole[k] = total;
      const Size size = count_of(total.extent);
      total.view = w.allocate(Type::real, total.extent, true);
      w.buffers[total.view.buffer].length *= map.parts;
      const double nothing = total.fold == Op::max ? -std::numeric_limits<double>::infinity() : 0;
      w.copy(w.constant(nothing, Type::real, true), {.buffer = total.view.buffer, .strides = {0, 0, 1, 0}},
             {1, 1, size * map.parts, 1});
      total.view.terms = {{map.out[1].buffer, size}};
    }

    Code outer = std::exchange(w.code, {});
    w.scratch = own_scratch;
    write_block(s.graph.loops[id], {.terms = {{map.out[0].buffer, block}}}, block);
    w.scratch = outer_scratch;
    map.body = std::exchange(w.code, std::move(outer));
    const Size parts = w.push(std::move(map)).parts;

    for (const auto& [k, total] : whole) {
      View copies = std::exchange(totals_[k], total).view;
      copies.terms.clear();
      copies.strides[dim::step] = count_of(total.extent);
      w.add(total.view, {}, 0, {.b = copies, .length = total.extent[dim::element]},
            {total.extent[dim::sample], parts, 1, 1}, total.fold);
    }
  }

  const Sums& sums_;
  std::vector<Total> totals_;  // the slots come first
  std::map<Id, int> total_of_;
};

}  // namespace

Lowering::Lowering(const ir::Schedule& of, const Blocking& wanted, Reader reader)
    : schedule(of), blocking(wanted), sums(of), inputs_read_(ir::find_inputs_read(of.graph, of.live, of.stage)) {
  run_stage_ =
      StageWriter(*this, kept.buffers, Stage::run, {}).write_run_stage(reader, find_lasting(of, inputs_read_), kept);
  for (const Id id : of.nodes_of(Stage::batch)) {
    const Node& n = of[id];
    if (n.op != Op::output) continue;
    const bool is_total = is_plain_mean(*this, n[0]);
    outputs.resize(std::max<std::size_t>(outputs.size(), n.output() + 1));
    outputs[n.output()] = {is_total, is_total ? of.symbols().slots[of[n[0]].slot()].offset : results, n.length};
    results += is_total ? 0 : n.length;
  }
}

Program Lowering::run_stage(std::optional<std::uint64_t> changed) const {
  Code code;
  for (std::size_t k = 0; k < run_stage_.size(); ++k) {
    if (!changed || (inputs_read_[schedule.nodes_of(Stage::run)[k]] & *changed) != 0)
      code.insert(code.end(), run_stage_[k].begin(), run_stage_[k].end());
  }
  return place_scratch(std::move(code), kept.buffers, blocking.reuses_scratch);
}

Program Lowering::sample_stage(const Tile& tile) const {
  Buffers buffers = kept.buffers;
  Code code = StageWriter(*this, buffers, Stage::sample, tile).write_sample_stage();
  return place_scratch(std::move(code), std::move(buffers), blocking.reuses_scratch);
}

Program Lowering::batch_stage() const {
  Buffers buffers = kept.buffers;
  Code code = StageWriter(*this, buffers, Stage::batch, {}).write_batch_stage();
  return place_scratch(std::move(code), std::move(buffers), blocking.reuses_scratch);
}

}  // namespace montegrad::arrays
