// A strand becomes a loop over the vectors of a tile. Values get registers in one pass, and the one that is wanted last
// makes room.
#include "host/backends/cpu/native/x86.hpp"

#ifdef MONTEGRAD_WITH_XBYAK
#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

namespace montegrad::cpu {
namespace {

namespace x86 = Xbyak::util;
using Xbyak::Reg64;

template <class T>
constexpr std::array<T, 5> constants{
    0, 0.5, 1, -0.0, std::bit_cast<T>(~std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>{})};

bool has_avx512() { return std::string_view(kernels::simd::instruction_set()).starts_with("AVX3"); }

class StrandAssembler {
  using K = Strand::Kind;

  using Area = Location::Area;

  // A routine's second argument is its tile. All of these are the callee's to overwrite.
  static inline const Reg64 tile = x86::rsi, registers = x86::rdi, lane = x86::rcx, spare = x86::rax, other = x86::rdx;
  static inline const Reg64 rows = x86::r8, uniforms = x86::r9, shared = x86::r10, table = x86::r11;

 public:
  StrandAssembler(Xbyak::CodeGenerator& to, const Strand& strand, const Code& code, bool wide, TileWidth width)
      : a_(to),
        steps_(strand.steps),
        code_(code),
        wide_(wide),
        element_(wide ? 8 : 4),
        row_bytes_(width.lanes * element_),
        used_bytes_(std::max(width.used * element_, vector_bytes())),
        owner_(is_512_ ? 32 : 16, -1),
        place_(steps_.size(), -1),
        slot_(steps_.size(), -1),
        uses_(steps_.size()) {
    for (int k = static_cast<int>(steps_.size()) - 1; k >= 0; --k) {
      for (const int x : steps_[k].in) {
        if (x >= 0) uses_[x].push_back(k);
      }
    }
  }

  void write() {
    const bool may_spill = steps_.size() > owner_.size();
    if (may_spill) {
      a_.push(x86::rbp);
      a_.mov(x86::rbp, x86::rsp);
      a_.sub(x86::rsp, most_alive() * vector_bytes());
      a_.and_(x86::rsp, -vector_bytes());
    }
    a_.mov(registers, x86::qword[tile + offsetof(kernels::simd::Tile, registers)]);
    for (const auto& [area, base] : {std::pair(Area::rows, rows), {Area::uniforms, uniforms}, {Area::shared, shared}})
      find_start(area, base);
    a_.mov(table, wide_ ? std::bit_cast<std::uint64_t>(constants<double>.data())
                        : std::bit_cast<std::uint64_t>(constants<float>.data()));
    a_.xor_(lane, lane);
    Xbyak::Label again;
    a_.L(again);
    for (int k = 0; k < std::ssize(steps_); ++k) {
      if (!is_repeatable(k)) write_step(k);
    }
    a_.add(lane, vector_bytes());
    a_.cmp(lane, used_bytes_);
    a_.jb(again);
    if (may_spill) a_.leave();
    a_.vzeroupper();
    a_.ret();
  }

 private:
  int vector_bytes() const { return is_512_ ? 64 : 32; }
  Xbyak::Ymm vec(int number) const {
    return Xbyak::Ymm(number, is_512_ ? Xbyak::Operand::ZMM : Xbyak::Operand::YMM, 8 * vector_bytes());
  }
  bool is_repeatable(int value) const {
    return steps_[value].kind == K::broadcast || steps_[value].kind == K::constant;
  }

  static bool is_far(std::int64_t bytes) { return std::abs(bytes) >= 1 << 30; }
  static Xbyak::Address start_of(int reg) { return x86::qword[registers + sizeof(void*) * reg]; }

  int most_alive() const {
    std::vector<int> ending(steps_.size());
    int alive = 0, most = 0;
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      if (!uses_[k].empty()) most = std::max(most, ++alive), ++ending[uses_[k].front()];
      alive -= ending[k];
    }
    return most;
  }

  /// Each area's registers are at fixed distances, so the first that the strand uses locates them all.
  void find_start(Area area, const Reg64& base) {
    const auto is_in = [&](const Strand::Step& s) {
      return s.cell.reg >= 0 && code_.registers[s.cell.reg].area == area;
    };
    const auto found = std::ranges::find_if(steps_, is_in);
    if (found == steps_.end()) return;
    origin_[area] = code_.registers[found->cell.reg].offset;
    a_.mov(base, start_of(found->cell.reg));
  }

  Xbyak::Address address(const Strand::Cell& cell, bool is_shared) {
    const auto [area, offset] = code_.registers[cell.reg];
    const int unit = is_shared ? element_ : row_bytes_;
    Reg64 base = area == Area::rows ? rows : area == Area::uniforms ? uniforms : shared;
    std::int64_t distance = (offset - origin_[area] + cell.row) * unit;
    if (area == Area::tape || area == Area::pointer || is_far(distance)) {
      a_.mov(base = spare, start_of(cell.reg));
      distance = std::int64_t{cell.row} * unit;
    }
    if (cell.step_reg >= 0) {
      a_.mov(other, start_of(cell.step_reg));
      a_.movsxd(other, x86::dword[other]);
      a_.imul(other, other, cell.rows_a_step * row_bytes_);
      a_.add(spare, other);
    }
    if (is_far(distance)) {
      a_.mov(other, std::exchange(distance, 0));
      a_.add(spare, other);
    }
    return x86::ptr[(is_shared ? Xbyak::RegExp(base) : base + lane) + static_cast<std::size_t>(distance)];
  }

  Xbyak::Address slot(int value) const { return x86::ptr[x86::rsp + std::size_t{1} * slot_[value] * vector_bytes()]; }

  /// The operands of the step at hand are wanted soonest, so they never make room.
  int free_register() {
    const auto wanted = [&](int value) { return value < 0 ? std::numeric_limits<int>::max() : uses_[value].back(); };
    const auto chosen = static_cast<int>(std::ranges::max_element(owner_, {}, wanted) - owner_.begin());
    if (const int value = std::exchange(owner_[chosen], -1); value >= 0) {
      place_[value] = -1;
      if (!is_repeatable(value) && slot_[value] < 0) {
        slot_[value] = static_cast<int>(std::ranges::find(is_slot_taken_, false) - is_slot_taken_.begin());
        is_slot_taken_.resize(std::max<std::size_t>(is_slot_taken_.size(), slot_[value] + 1));
        is_slot_taken_[slot_[value]] = true;
        a_.vmovaps(slot(value), vec(chosen));
      }
    }
    return chosen;
  }

  int in_register(int value) {
    if (place_[value] >= 0) return place_[value];
    const int chosen = free_register();
    const Strand::Step& step = steps_[value];
    if (is_repeatable(value)) {
      const Xbyak::Address from = step.kind == K::constant ? x86::ptr[table + std::size_t{1} * step.cell.row * element_]
                                                           : address(step.cell, true);
      wide_ ? a_.vbroadcastsd(vec(chosen), from) : a_.vbroadcastss(vec(chosen), from);
    } else {
      a_.vmovaps(vec(chosen), slot(value));
    }
    owner_[chosen] = value;
    return place_[value] = chosen;
  }

  void store(const Strand::Cell& cell, const Xbyak::Ymm& value) {
    const Xbyak::RegExp first = address(cell, false).getRegExp();
    for (int copy = 0; copy < row_bytes_; copy += used_bytes_) a_.vmovups(x86::ptr[first + copy], value);
  }

  void write_step(int k) {
    const Strand::Step& step = steps_[k];
    std::array<int, 3> x{};
    for (std::size_t j = 0; j < x.size(); ++j) x[j] = step.in[j] < 0 ? -1 : in_register(step.in[j]);
    int out = -1;
    for (const int value : step.in) {
      if (value < 0) continue;
      uses_[value].pop_back();
      if (!uses_[value].empty()) continue;
      owner_[out = place_[value]] = -1;
      if (slot_[value] >= 0) is_slot_taken_[slot_[value]] = false;
    }
    if (step.kind == K::store) return store(step.cell, vec(x[0]));
    if (out < 0) out = free_register();
    owner_[place_[k] = out] = k;
    compute(step, out, x);
  }

  /// For an instruction that overwrites one of its three operands: which one that is, and then the other two in order.
  std::tuple<std::size_t, Xbyak::Ymm, Xbyak::Ymm> in_place(int out, const std::array<int, 3>& x) {
    auto k = static_cast<std::size_t>(std::ranges::find(x, out) - x.begin());
    if (k == x.size()) a_.vmovaps(vec(out), vec(x[k = 2]));
    return {k, vec(x[k == 0 ? 1 : 0]), vec(x[k == 2 ? 1 : 2])};
  }

  /// AVX-512 compares into a mask register.
  template <class Compare>
  void compare(int out, Compare into) {
    if (!is_512_) return into(vec(out));
    into(x86::k1);
    wide_ ? a_.vpmovm2q(vec(out), x86::k1) : a_.vpmovm2d(vec(out), x86::k1);
  }

  void compute(const Strand::Step& step, int out, const std::array<int, 3>& x) {
    const Xbyak::Ymm y = vec(out), a = vec(std::max(x[0], 0)), b = vec(std::max(x[1], 0));
    // NOLINTBEGIN(bugprone-macro-parentheses)
#define MONTEGRAD_REAL(name, ...) (wide_ ? a_.name##pd(__VA_ARGS__) : a_.name##ps(__VA_ARGS__))
    // NOLINTEND(bugprone-macro-parentheses)
    switch (step.kind) {
      case K::add: return MONTEGRAD_REAL(vadd, y, a, b);
      case K::sub: return MONTEGRAD_REAL(vsub, y, a, b);
      case K::mul: return MONTEGRAD_REAL(vmul, y, a, b);
      case K::div: return MONTEGRAD_REAL(vdiv, y, a, b);
      case K::lesser: return MONTEGRAD_REAL(vmin, y, a, b);
      case K::greater: return MONTEGRAD_REAL(vmax, y, a, b);
      case K::sqrt: return MONTEGRAD_REAL(vsqrt, y, a);
      case K::fma: {
        const auto [k, p, q] = in_place(out, x);
        return k == 2 ? MONTEGRAD_REAL(vfmadd231, y, p, q) : MONTEGRAD_REAL(vfmadd213, y, p, q);
      }
      case K::fnma: {
        const auto [k, p, q] = in_place(out, x);
        return k == 2 ? MONTEGRAD_REAL(vfnmadd231, y, p, q) : MONTEGRAD_REAL(vfnmadd213, y, p, q);
      }
      case K::less: return compare(out, [&](const auto& to) { MONTEGRAD_REAL(vcmplt_oq, to, a, b); });
      case K::less_equal: return compare(out, [&](const auto& to) { MONTEGRAD_REAL(vcmple_oq, to, a, b); });
      case K::equal: return compare(out, [&](const auto& to) { MONTEGRAD_REAL(vcmpeq, to, a, b); });
      case K::unordered: return compare(out, [&](const auto& to) { MONTEGRAD_REAL(vcmpunord, to, a, b); });
      case K::both: return a_.vandps(y, a, b);
      case K::either: return a_.vorps(y, a, b);
      case K::differ: return a_.vxorps(y, a, b);
      case K::second_alone: return a_.vandnps(y, a, b);
      case K::int_add: return a_.vpaddd(y, a, b);
      case K::int_sub: return a_.vpsubd(y, a, b);
      case K::int_mul: return a_.vpmulld(y, a, b);
      case K::int_min: return a_.vpminsd(y, a, b);
      case K::int_max: return a_.vpmaxsd(y, a, b);
      case K::int_greater: return compare(out, [&](const auto& to) { a_.vpcmpgtd(to, a, b); });
      case K::int_equal: return compare(out, [&](const auto& to) { a_.vpcmpeqd(to, a, b); });
      case K::to_real: return a_.vcvtdq2ps(y, a);
      case K::select: {
        if (!is_512_) return a_.vblendvps(y, vec(x[2]), b, a);
        constexpr std::array<std::uint8_t, 3> truth_tables{0xca, 0xe2, 0xb8};
        const auto [k, p, q] = in_place(out, x);
        return a_.vpternlogd(y, p, q, truth_tables.at(k));
      }
      default: return a_.vmovups(y, address(step.cell, false));
    }
#undef MONTEGRAD_REAL
  }

  Xbyak::CodeGenerator& a_;
  const std::vector<Strand::Step>& steps_;
  const Code& code_;
  bool wide_, is_512_ = has_avx512();
  int element_, row_bytes_, used_bytes_;
  std::map<Area, std::int64_t> origin_;
  std::vector<int> owner_;              // by register
  std::vector<int> place_, slot_;       // by value: its register, and where it was spilled
  std::vector<std::vector<int>> uses_;  // those still to come, the next one last
  std::vector<bool> is_slot_taken_;
};

}  // namespace

bool has_assembler() { return has_avx512() || std::string_view(kernels::simd::instruction_set()) == "AVX2"; }

MachineCode assemble(std::span<const Strand> strands, const Code& code, bool wide, TileWidth width) try {
  // Its pages are private, so a forked child has its own, and are never writable and executable at once.
  const auto pages = std::make_shared<Xbyak::CodeGenerator>(Xbyak::DEFAULT_MAX_CODE_SIZE, Xbyak::AutoGrow);
  pages->dq(0);  // under clang's UBSan, a call reads the 8 bytes before its routine
  std::vector<std::size_t> starts;
  for (const Strand& strand : strands) {
    pages->align(32);
    starts.push_back(pages->getSize());
    StrandAssembler(*pages, strand, code, wide, width).write();
  }
  pages->readyRE();
  MachineCode made{.memory = pages};
  for (const std::size_t start : starts)
    made.routines.push_back(reinterpret_cast<kernels::simd::Routine>(pages->getCode<std::uint8_t*>() + start));
  return made;
} catch (const Xbyak::Error& error) {
  if (error == Xbyak::ERR_CANT_PROTECT || error == Xbyak::ERR_CANT_ALLOC) return {};
  throw;
}

}  // namespace montegrad::cpu
#else
namespace montegrad::cpu {

bool has_assembler() { return false; }
MachineCode assemble(std::span<const Strand> /*strands*/, const Code& /*code*/, bool /*wide*/, TileWidth /*width*/) {
  return {};
}

}  // namespace montegrad::cpu
#endif
