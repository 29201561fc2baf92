// Machine code gives the interpreter's bits, under each instruction set that this machine has.
#include "host/backends/cpu/native/native.hpp"

#include <hwy/targets.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstring>
#include <random>

#include "host/backends/cpu/tiles/memory.hpp"
#include "host/engine/engines.hpp"
#include "host/ir/cheap.hpp"
#include "tests/support/support.hpp"
#include "training.hpp"

namespace {

namespace native_test {

namespace cpu = mg::cpu;
namespace simd = mg::kernels::simd;
using mg::ir::Op;

/// Random instructions over more registers than the processor has, on values that include NaNs, zeros and infinities.
template <class T>
class RandomCode {
 public:
  static constexpr int registers = 48, lanes = 64;

  explicit RandomCode(unsigned seed) : random_(seed) {
    for (int k = 0; k < 3 * registers; ++k) code.registers.push_back({cpu::Location::Area::rows, code.rows++});
    while (code.instructions.size() < 400) {
      const auto op = static_cast<Op>(random_() % mg::ir::op_table.size());
      if (mg::ir::is_elementwise(op) && mg::ir::is_cheap(op)) add(op);
    }
  }

  std::vector<T> after(std::span<const simd::Instruction> instructions) {
    using Integer = hwy::MakeSigned<T>;
    constexpr std::array<T, 8> reals{0, -0.0, 1, -1, 2.5, NAN, INFINITY, -INFINITY};
    cpu::Uniforms<T> uniforms(code);
    cpu::TileMemory<T> memory(code, uniforms, lanes);
    memory.set_lanes(lanes);
    std::mt19937 values(1);  // NOLINT(bugprone-random-generator-seed)
    for (std::size_t k = 0; T& x : memory.rows()) {
      const auto type = static_cast<mg::ir::Type>(k++ / lanes / registers);
      const Integer whole = static_cast<Integer>(values() % 41) - 20;
      x = type == mg::ir::Type::integer   ? std::bit_cast<T>(whole)
          : type == mg::ir::Type::boolean ? std::bit_cast<T>(static_cast<Integer>(whole < 0 ? -1 : 0))
          : values() % 16 == 0            ? reals.at(values() % reals.size())
                                          : static_cast<T>(whole) / 7;
    }
    memory.run(instructions);
    std::vector<T> all(memory.rows().begin(), memory.rows().end());
    for (T& x : std::span(all).first(registers * lanes)) x = std::isnan(x) ? NAN : x;  // whose payload is free
    return all;
  }

  cpu::Code code;

 private:
  simd::Operand any(mg::ir::Type type) {
    return {static_cast<int>(type) * registers + static_cast<int>(random_() % registers)};
  }

  void add(Op op) {
    const mg::ir::OpInfo& info = mg::ir::info(op);
    simd::Instruction ins{simd::elementwise_routine(sizeof(T) == 8, cpu::routine_for(op), 0), any(info.result)};
    for (int k = 0; k < info.arity; ++k)
      ins.in.at(k) = any(op == Op::select && k == 0 ? mg::ir::Type::boolean : info.operand);
    code.instructions.push_back(ins);
    code.meanings.push_back({op});
  }

  std::mt19937 random_;
};

class Native : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & GetParam()) == 0) GTEST_SKIP() << "This processor lacks that instruction set.";
    hwy::DisableTargets(GetParam() - 1);
    if (!cpu::has_assembler()) GTEST_SKIP() << "This build has no Xbyak.";
  }
  void TearDown() override { hwy::DisableTargets(0); }

  template <class T>
  static void expect_same_rows(unsigned seed) {
    RandomCode<T> random(seed);
    cpu::NativeCode native(random.code, sizeof(T) == 8);
    const auto fused = native.instructions({random.lanes, random.lanes});
    ASSERT_LT(fused.size(), 2 * random.code.instructions.size() / 3);
    const std::vector<T> own = random.after(fused), right = random.after(random.code.instructions);
    EXPECT_EQ(std::memcmp(own.data(), right.data(), own.size() * sizeof(T)), 0) << "seed " << seed;
  }
};
INSTANTIATE_TEST_SUITE_P(With, Native, testing::Values(HWY_AVX2, HWY_AVX3));

TEST_P(Native, RandomInstructionsKeepTheirBits) {
  for (unsigned seed = 0; seed < 50; ++seed) expect_same_rows<float>(seed), expect_same_rows<double>(seed);
}

TEST_P(Native, WorkloadsKeepTheirBits) {
  std::vector<bench::Workload> all = bench::workloads();
  for (const bench::Training& training : bench::trainings()) {
    if (training.samples.back() == 16) all.push_back(training.make());
  }
  const support::OnlyPlan plan("lanes");
  for (const mg::Precision precision : {mg::Precision::float32, mg::Precision::float64}) {
    for (const bench::Workload& workload : all) {
      const auto run = [&](const char* is_native, std::uint64_t samples) {
        const support::Environment setting("MONTEGRAD_NATIVE", is_native);
        return mg::compile(workload.model, {.device = mg::Device::cpu, .precision = precision})
            .estimate({.samples = samples});
      };
      for (const std::uint64_t samples : {9, 700})
        support::expect_identical(run("1", samples), run("0", samples), workload.params);
    }
  }
}

/// As a hardened system does.
bool deny_executable_pages() {
  std::array<sock_filter, 6> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
                                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                                    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

TEST_P(Native, GivesWayWhereExecutableMemoryIsDenied) {
  const RandomCode<float> random(0);
  const auto in_a_child = [&] {
    if (!deny_executable_pages()) std::_Exit(2);
    std::_Exit(
        cpu::NativeCode(random.code, false).instructions({32, 32}).data() == random.code.instructions.data() ? 0 : 1);
  };
  EXPECT_EXIT(in_a_child(), testing::ExitedWithCode(0), "");
}

}  // namespace native_test
}  // namespace
