#include "host/backends/cuda/arrays/statements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/cuda/array_launch.hpp"

namespace montegrad::cuda {
namespace {

using arrays::Instruction;
using arrays::View;
using fmt::format;
using Home = arrays::Buffer::Home;
using Kind = Instruction::Kind;
using Pass = Statement::Pass;

Size aligned(Size bytes) { return (bytes + 127) / 128 * 128; }

const char* stored_type(const arrays::Buffer& b) {
  return b.type == ir::Type::real ? (b.wide ? "double" : "float") : b.wide ? "long long" : "int";
}

std::string constant(double value) {
  return std::isfinite(value) ? format("{:#}", value)
                              : format("bit_cast<double>({:#x}ULL)", std::bit_cast<std::uint64_t>(value));
}

std::string step_of(const Instruction& ins, const std::string& a, const std::string& b, const char* type) {
  if (ins.op == ir::Op::max) return format("ops::max<{}>(sum, {})", type, b);
  return format("ops::{}<{}>({}, {}, sum)", ins.guarded ? "guarded_fma" : "fma", type, a, b);
}

}  // namespace

std::vector<Size> place_inputs(const ir::Symbols& symbols) {
  std::vector<Size> places{0};
  for (const ir::InputInfo& input : symbols.inputs)
    places.push_back(aligned(places.back() + input.length * Size{sizeof(double)}));
  return places;
}

Places::Places(const arrays::Buffers& buffers, const ir::Symbols& symbols) : of_input(place_inputs(symbols)) {
  for (int k = 0; k < std::ssize(buffers); ++k) {
    const arrays::Buffer& b = buffers[k];
    if (b.home != Home::kept && (b.home != Home::constant || b.length == 1)) continue;
    Size& used = b.home == Home::kept ? kept_bytes : constant_bytes;
    of_buffer[k] = std::exchange(used, aligned(used + b.length * b.element_bytes()));
  }
}

std::string TaskWriter::type_of(const View& view) const {
  const ir::Type type = view.is_ramp() ? ir::Type::integer : p.buffers[view.buffer].type;
  return type == ir::Type::real ? stored_type(p.buffers[view.buffer]) : type == ir::Type::integer ? "int" : "bool";
}

/// Ints wrap, and so may the parts of an offset.
std::string TaskWriter::offset(const View& view, const std::string& shift) const {
  std::string text = format("{}U", static_cast<kernels::u32>(view.first));
  const auto add = [&](const std::string& index, Size stride) {
    if (stride != 0) text += format(" + {} * {}U", index, static_cast<kernels::u32>(stride));
  };
  for (const auto& [buffer, stride] : view.terms)
    add(counters.contains(buffer) ? counters.at(buffer) : read({.buffer = buffer}), stride);
  for (int d = 0; d < arrays::rank; ++d) add(format("i{}", d), view.strides[d]);
  return format("int({}{})", text, shift);
}

std::string TaskWriter::element(const View& view, const std::string& shift) const {
  const arrays::Buffer& b = p.buffers[view.buffer];
  const std::string start = b.home == Home::totals    ? "totals"
                            : b.home == Home::results ? "results"
                            : b.home == Home::input   ? format("launch.inputs + {}", places_.of_input[b.place])
                            : b.home == Home::kept    ? format("launch.kept + {}", places_.of_buffer.at(view.buffer))
                            : b.home == Home::constant
                                ? format("launch.constants + {}", places_.of_buffer.at(view.buffer))
                                : format("scratch + {}", b.place);
  return format("(({}*)({}))[{}]", stored_type(b), start, offset(view, shift));
}

std::string TaskWriter::read(const View& view, const std::string& shift) const {
  if (view.is_ramp()) return offset(view, shift);
  const arrays::Buffer& b = p.buffers[view.buffer];
  const auto known =
      std::ranges::find(known_.rbegin(), known_.rend(), view, [](const auto& entry) { return entry.first; });
  if (known != known_.rend() && shift.empty()) return known->second;
  if (b.home == Home::argument)
    return b.place == arrays::argument::weight ? "launch.weight" : "double(first_sample & 0x7fffffffU)";
  return format("{}({})", type_of(view),
                b.home == Home::constant && b.length == 1 ? constant(b.values->front()) : element(view, shift));
}

void TaskWriter::write(const View& view, const std::string& value) {
  line("{} = {}{}({});", element(view), type_of(view) == "bool" ? "-" : "", type_of(view), value);
}

/// What only this task reads is never stored.
void TaskWriter::define(const View& view, const std::string& value) {
  const std::string name = format("v{}", names_++);
  line("const auto {} = {}({});", name, type_of(view), value);
  known_.emplace_back(view, name);
  const arrays::Buffer& b = p.buffers[view.buffer];
  if (b.home != Home::scratch || mentions_[view.buffer] < p.mentions.at(view.buffer)) write(view, name);
}

void TaskWriter::unpack(const std::string& number, const std::vector<int>& dimensions, const arrays::Shape& extent) {
  Size below = 1;
  for (const int d : dimensions) {
    if (extent[d] > 1)
      line("const int i{} = u32({}) / {}U % {}U;", d, number, std::exchange(below, below * extent[d]), extent[d]);
  }
}

void TaskWriter::write_task(const Task& task) {
  const Statement& first = task.statements[0];
  if (first.pass == Pass::product) return write_product(first);
  for (const Statement& s : task.statements) for_each_buffer(s.instruction, [&](int buffer) { ++mentions_[buffer]; });
  open("if (const int point = block * array_block + threadIdx.x; point < {})", arrays::count_of(first.points));
  unpack("point", {first.order.begin(), first.order.end()}, first.points);
  for (const Statement& s : task.statements) write_statement(s);
  close();
  known_.clear();
  mentions_.clear();
}

void TaskWriter::write_statement(const Statement& s) {
  const Instruction& ins = s.instruction;
  const auto shift_by = [&](const View& index) {
    return format(" + {} * {}U", read(index), static_cast<kernels::u32>(ins.stride));
  };
  const Size width = ins.extent[arrays::dim::inner];
  switch (ins.kind) {
    case Kind::copy: return define(ins.out[0], read(ins.in[0]));
    case Kind::map: return write_map(ins);
    case Kind::reduce: return write_sum(s);
    case Kind::gather: return define(ins.out[0], read(ins.in[0], shift_by(ins.in[1])));
    case Kind::scatter: return write_scatter(s);
    case Kind::cumsum:
      line("double v{} = 0;", names_);
      open("for (int i3 = {}; 0 <= i3 && i3 < {}; i3 += {})", ins.stride < 0 ? width - 1 : 0, width, ins.stride);
      write(ins.out[0], format("v{} += {}", names_++, read(ins.in[0])));
      return close();
    case Kind::search: {
      View row = ins.in[0];
      const Size step = std::exchange(row.strides[arrays::dim::inner], 0);
      const std::string entry = read(row, format("{} + k * {}U", shift_by(ins.in[1]), static_cast<kernels::u32>(step)));
      return define(ins.out[0], format("ops::search(ops::Entries{{[&](int k) {{ return {}; }}}}, {}, {})", entry, width,
                                       read(ins.in[2])));
    }
    case Kind::noise: return define(ins.out[0], noise(ins));
    case Kind::sobol:
      return define(ins.out[0],
                    format("sobol_uniform<{}>(Philox(), launch.slice, first_sample + {}, {}, &{}, {} + {})",
                           type_of(ins.out[0]), ins.extent[0] > 1 ? "i0" : "0", ins.site == 2,
                           element({.buffer = ins.in[0].buffer}), read(ins.in[1]), ins.extent[2] > 1 ? "i2" : "0"));
    default:
      line("if (!{}) atomicMax(launch.fault, no_fault - fault_key(launch.slice, first_sample + {} + {}, {}));",
           read(ins.in[0]), ins.first_sample, ins.extent[0] > 1 ? "i0" : "0", read(ins.in[1]));
  }
}

void TaskWriter::write_map(const Instruction& ins) {
  if (ins.op == ir::Op::select)
    return define(ins.out[0], format("{} ? {} : {}", read(ins.in[0]), read(ins.in[1]), read(ins.in[2])));
  std::string operands;
  for (const View& x : ins.in) operands += (operands.empty() ? "" : ", ") + read(x);
  define(ins.out[0], format("ops::{}({})", ir::info(ins.op).name, operands));
  if (ins.out.size() > 1)
    define(ins.out[1], format("ops::{}({})", ins.op == ir::Op::sin ? "cos" : "sigmoid", operands));
}

std::string TaskWriter::joined(const Instruction& ins, const std::string& sum) const {
  if (!ins.adds) return ins.negated ? "-" + sum : sum;
  if (ins.op == ir::Op::max) return format("ops::max<{}>({}, {})", type_of(ins.out[0]), read(ins.out[0]), sum);
  return format("{} {} {}", read(ins.out[0]), ins.negated ? '-' : '+', sum);
}

void TaskWriter::write_sum(const Statement& s) {
  const Instruction& ins = s.instruction;
  const std::vector<int> summed = s.summed();
  const Size depth = s.size_of(summed), parts = s.split == ir::none ? 1 : s.points[s.split];
  const char* type = stored_type(p.buffers[ins.in[p.buffers[ins.in[0].buffer].wide ? 0 : 1].buffer]);
  const std::string part = parts == 1 ? "0" : format("i{}", s.split), name = format("v{}", names_++);
  open("const auto {} = [&, first = {} * {}]", name, part, s.interleaves ? 1 : s.part_depth);
  line("{} sum = {};", type, ins.op == ir::Op::max ? constant(-HUGE_VAL) : "0");
  line("#pragma unroll 8");
  open("for (int turn = 0; turn < {}; ++turn)", s.part_depth);
  line("const int k = first + turn * {};", s.interleaves ? parts : 1);
  open("if ({})", parts * s.part_depth == depth ? "true" : format("k < {}", depth));
  unpack("k", summed, ins.extent);
  line("sum = {};", step_of(ins, read(ins.in[0]), read(ins.in[1]), type));
  close();
  close();
  line("return sum;");
  close("();");
  define(ins.out[0], joined(ins, name));
}

void TaskWriter::write_product(const Statement& s) {
  const Instruction& ins = s.instruction;
  const std::vector<int> summed = s.summed();
  // Neighbouring threads take neighbouring columns, so those go where the result's neighbours are.
  const std::size_t b = std::ranges::count(s.own_to(0), s.order[0]) > 0 ? 0 : 1, a = 1 - b;
  const std::array each{s.rows_each, s.columns_each};
  const char* type = stored_type(p.buffers[ins.in[1].buffer]);
  const auto is_along_depth = [&](std::size_t k) { return std::abs(ins.in[k].strides[summed[0]]) == 1; };
  const std::string shape = format("Shape{}", names_++);
  open("struct {}", shape);
  line("enum {{ rows = {}, columns = {}, depth = {}, part_depth = {}, rows_each = {}, columns_each = {} }};",
       s.size_of(s.own_to(a)), s.size_of(s.own_to(b)), s.size_of(summed), s.part_depth, each[a], each[b]);
  line("enum {{ a_is_along_depth = {}, b_is_along_depth = {} }};", is_along_depth(a), is_along_depth(b));
  line("static MONTEGRAD_INLINE {0} step({0} x{1}, {0} x{2}, {0} sum) {{ return {3}; }}", type, a, b,
       step_of(ins, "x0", "x1", type));
  close(";");
  for (const std::size_t k : {a, b}) {
    open("const auto x{} = [&](int own, int k)", k);
    unpack("own", s.own_to(k), ins.extent);
    unpack("k", summed, ins.extent);
    line("return {};", read(ins.in[k]));
    close(";");
  }
  open("multiply_tile<{}, {}>(block, memory, x{}, x{}, [&](int row, int column, int part, {} sum)", shape, type, a, b,
       type);
  unpack("row", s.own_to(a), ins.extent);
  unpack("column", s.own_to(b), ins.extent);
  if (s.split != ir::none) line("const int i{} = part;", s.split);
  write(ins.out[0], joined(ins, "sum"));
  close(");");
}

void TaskWriter::write_scatter(const Statement& s) {
  const Instruction& ins = s.instruction;
  const std::string shift = format(" + {} * {}U", read(ins.in[1]), static_cast<kernels::u32>(ins.stride));
  if (s.pass == Pass::whole) return line("{} += {};", element(ins.out[0], shift), read(ins.in[0]));
  const std::string cell = format("((ScatterCell*)&{})[{}]", element(ins.in[2]), offset(ins.out[0], shift));
  if (s.pass == Pass::take_terms) return line("take_terms({}, {});", cell, element(ins.out[0], shift));
  line("{}({}, {});", s.pass == Pass::note_terms ? "note_term" : "add_term", cell, read(ins.in[0]));
}

std::string TaskWriter::noise(const Instruction& ins) const {
  using kernels::Packing;
  const ir::NoiseSite& site = symbols_.sites[ins.site];
  const std::string sample = ins.extent[0] > 1 ? "first_sample + i0" : "first_sample",
                    at = ins.extent[2] > 1 ? "i2" : "0";
  std::string address = format("{}ULL + {} / 4", site.base, at);
  std::string place = site.packing == Packing::samples ? format("place_in_quad({})", sample) : at + " % 4";
  for (std::size_t k = 0; k < ins.in.size(); ++k) {
    const bool is_packed = site.packing == Packing::steps && k + 1 == ins.in.size();
    address += format(" + {}ULL * ({}{})", site.strides[k], read(ins.in[k]), is_packed ? " / 4" : "");
    if (is_packed) place = read(ins.in[k]) + " % 4";
  }
  return format("draw_one<{}, {}>(launch.slice, stream_of(Packing({}), launch.slice, {}), {}, {})", type_of(ins.out[0]),
                site.normal, static_cast<int>(site.packing), sample, address, place);
}

}  // namespace montegrad::cuda
