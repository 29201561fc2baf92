// Threads take whole copies of a call if there are enough. Otherwise they share the parts of each loop, and the pieces
// of each large instruction. No sum is ever shared, so the result does not depend on their number.
#include "host/backends/cpu/arrays/machine.hpp"

#include <fmt/core.h>
#include <hwy/aligned_allocator.h>
#include <sys/mman.h>

#include <map>

#include "host/backends/cpu/arrays/pieces.hpp"
#include "host/backends/cpu/arrays/steps.hpp"
#include "kernels/simd/routines.hpp"

namespace montegrad::cpu {
namespace {

using Home = arrays::Buffer::Home;

class Bytes {
 public:
  /// It loses what it held if it has to grow.
  std::byte* reserve(Size size) {
    if (size <= size_) return first;
    memory_.reset();
    memory_ = hwy::AllocateAligned<std::byte>(size);
    size_ = memory_ ? size : 0;
    if (!memory_)
      throw Error(
          fmt::format("The model's arrays need {} MiB more memory than there is. Use fewer threads, or smaller arrays.",
                      size >> 20));
    first = memory_.get();
#ifdef MADV_HUGEPAGE
    // Reading a large array in small pages spends a third of its time on finding them.
    constexpr std::size_t huge_page = 2 << 20;
    void* aligned = first;
    auto left = static_cast<std::size_t>(size);
    if (std::align(huge_page, huge_page, aligned, left) != nullptr)
      madvise(aligned, left - left % huge_page, MADV_HUGEPAGE);
#endif
    return first;
  }

  std::byte* first = nullptr;

 private:
  hwy::AlignedFreeUniquePtr<std::byte[]> memory_;
  Size size_ = 0;
};

Size read_int(const Frame& frame, const Address& at) {
  const void* from = at(frame);
  return at.is_wide() ? *static_cast<const std::int64_t*>(from) : *static_cast<const std::int32_t*>(from);
}

void write_int(const Frame& frame, const Address& at, Size value) {
  void* to = at(frame);
  at.is_wide() ? *static_cast<std::int64_t*>(to) = value
               : *static_cast<std::int32_t*>(to) = static_cast<std::int32_t>(value);
}

void run_all(const std::vector<Step>& steps, const Frame& frame) {
  for (const Step& step : steps) step(frame);
}

Step plan_parts(const Resolved& r, std::vector<Step> planned) {
  return [at = r.addresses, count = r.instruction.count, parts = r.instruction.parts,
          body = std::move(planned)](const Frame& frame) {
    std::atomic<Size> next = 0;
    on_threads(static_cast<int>(std::min(parts, std::ssize(frame.team))), [&](int thread) {
      Frame own = frame;
      own.team = frame.team.subspan(thread, 1);
      own.home(Home::part) = own.team[0].part;
      for (Size part = 0; (part = next++) < parts;) {
        write_int(own, at[1], part);
        for (Size step = count * part / parts; step < count * (part + 1) / parts; ++step) {
          write_int(own, at[0], step);
          run_all(body, own);
        }
      }
    });
  };
}

Step plan_loop(const Resolved& r, std::vector<Step> planned) {
  const arrays::Instruction& loop = r.instruction;
  if (loop.parts > 1) return plan_parts(r, std::move(planned));
  const std::size_t running = loop.out.size();
  return [at = r.addresses, count = loop.count, has_trips = loop.has_trips, has_running = loop.has_running, running,
          lanes = Pieces(axes_of(loop.extent, {r.views[loop.has_running ? running : 0]}), arrays::count_of(loop.extent),
                         arrays::count_of(loop.extent)),
          body = std::move(planned)](const Frame& frame) {
    const auto is_running = [&] {
      bool any = false;
      const std::byte* first = at[running](frame);
      lanes.for_each_point(0, lanes.count(),
                           [&](const Offsets& o) { any |= first[o[0] * at[running].bytes()] != std::byte{0}; });
      return any;
    };
    const Size steps = has_trips ? read_int(frame, at.back()) : count;
    for (Size step = 0; write_int(frame, at[0], step), step < steps && (!has_running || is_running()); ++step)
      run_all(body, frame);
  };
}

class ArrayMachine : public arrays::Machine {
 public:
  explicit ArrayMachine(const ir::Symbols& symbols) : symbols_(symbols), inputs_(symbols.inputs.size()) {}

  std::string name() const override { return std::string("cpu (") + kernels::simd::instruction_set() + ")"; }
  std::unique_ptr<arrays::Loaded> load(const arrays::Program& program) override {
    return std::make_unique<Steps>(*this, program);
  }
  void set_input(int number, std::span<const double> values) override {
    inputs_[number] = reinterpret_cast<std::byte*>(upload(values));
  }
  arrays::Memory allocate(Size count) override {
    const auto bytes = std::make_shared<Bytes>();
    const std::shared_ptr<double> memory(bytes,
                                         reinterpret_cast<double*>(bytes->reserve(count * Size{sizeof(double)})));
    return {memory, memory, count};
  }
  double* upload(std::span<const double> values) override { return const_cast<double*>(values.data()); }
  std::span<double> download(const arrays::Memory& memory, Size count) override {
    return std::span(memory.on_host.get(), count);
  }
  const double* kept(int buffer) override { return reinterpret_cast<const double*>(kept_.at(buffer).first); }
  kernels::u64 take_fault() override { return fault_.exchange(kernels::no_fault); }

 private:
  class Steps : public arrays::Loaded {
   public:
    Steps(ArrayMachine& machine, const arrays::Program& program)
        : machine_(machine), scratch_bytes_(program.scratch_bytes), part_bytes_(program.part_bytes) {
      steps_ = plan(program.code, program.buffers);
    }

    void run(const arrays::Call& call) override {
      constexpr Size most_scratch = Size{32} << 20;
      const int threads = call.threads > 0 ? call.threads : default_threads();
      const int for_copies =
          static_cast<int>(std::min<Size>({threads, call.copies, 1 + most_scratch / (scratch_bytes_ + 1)}));
      const bool shares_copies = for_copies > 1 && (for_copies == threads || !call.has_long_instructions);
      const std::span<const Workspace> team =
          machine_.prepare(threads, shares_copies ? for_copies : 1, scratch_bytes_, part_bytes_);
      std::atomic<int> next = 0;
      on_threads(shares_copies ? for_copies : 1, [&](int thread) {
        for (int copy = 0; (copy = next++) < call.copies;)
          run_copy(call, copy, shares_copies ? team.subspan(thread, 1) : team);
      });
    }

   private:
    void run_copy(const arrays::Call& call, int copy, std::span<const Workspace> team) const {
      Frame frame{.slice = &call.slice,
                  .first_sample = call.first_sample + copy * call.sample_step,
                  .team = team,
                  .fault = &machine_.fault_};
      std::array<double, arrays::argument::count> arguments{call.weight,
                                                            static_cast<double>(frame.first_sample & 0x7fffffffU)};
      frame.home(Home::scratch) = team[0].scratch;
      frame.home(Home::part) = team[0].part;
      frame.home(Home::totals) = reinterpret_cast<std::byte*>(call.totals + copy * call.totals_step);
      frame.home(Home::results) = reinterpret_cast<std::byte*>(call.results + copy * call.results_step);
      frame.home(Home::argument) = reinterpret_cast<std::byte*>(arguments.data());
      run_all(steps_, frame);
    }

    std::byte* const* cell_of(const arrays::Buffers& buffers, int number) {
      const arrays::Buffer& buffer = buffers[number];
      if (buffer.home == Home::input) return &machine_.inputs_[buffer.place];
      if (buffer.home != Home::kept && buffer.home != Home::constant) return nullptr;
      Bytes& bytes = (buffer.home == Home::kept ? machine_.kept_ : constants_)[number];
      if (bytes.first != nullptr) return &bytes.first;
      bytes.reserve((buffer.length + arrays::padding) * buffer.element_bytes());
      if (buffer.home == Home::constant) std::ranges::copy(bytes_of(buffer), bytes.first);
      return &bytes.first;
    }

    std::vector<Step> plan(const arrays::Code& code, const arrays::Buffers& buffers) {
      const Address::CellOf cells = [&](int number) { return cell_of(buffers, number); };
      std::vector<Step> steps;
      for (const arrays::Instruction& instruction : code) {
        Resolved r{instruction, instruction.out};
        r.views.insert(r.views.end(), instruction.in.begin(), instruction.in.end());
        for (const arrays::View& view : r.views) r.addresses.emplace_back(view, buffers, cells);
        steps.push_back(plan(r, buffers));
      }
      return steps;
    }

    Step plan(const Resolved& r, const arrays::Buffers& buffers) {
      using Kind = arrays::Instruction::Kind;
      switch (r.instruction.kind) {
        case Kind::copy: return plan_copy(r);
        case Kind::map: return plan_map(r);
        case Kind::reduce: return plan_reduce(r);
        case Kind::substitute: return plan_substitution(r);
        case Kind::gather:
        case Kind::scatter: return plan_indexed(r);
        case Kind::cumsum:
        case Kind::search: return plan_rows(r);
        case Kind::noise: return plan_noise(r, machine_.symbols_.sites[r.instruction.site]);
        case Kind::sobol: return plan_sobol(r);
        case Kind::fail: return plan_fail(r);
        default: return plan_loop(r, plan(r.instruction.body, buffers));
      }
    }

    ArrayMachine& machine_;
    Size scratch_bytes_, part_bytes_;
    std::map<int, Bytes> constants_;
    std::vector<Step> steps_;
  };

  /// Only the first `with_scratch` threads get any. Memory that a thread never touches costs nothing.
  std::span<const Workspace> prepare(int threads, int with_scratch, Size scratch_bytes, Size part_bytes) {
    constexpr Size staged_bytes = (Workspace::staged_elements + 2 * arrays::padding) * sizeof(double);
    threads = std::min(threads, max_threads);
    memory_.resize(std::max<std::size_t>(memory_.size(), threads));
    team_.resize(threads);
    for (int k = 0; k < threads; ++k) {
      auto& [scratch, part, staging] = memory_[k];
      std::byte* staged = staging.reserve(2 * staged_bytes);
      team_[k] = {scratch.reserve(k < with_scratch ? scratch_bytes : 0),
                  part.reserve(part_bytes),
                  {staged, staged + staged_bytes}};
    }
    return team_;
  }

  const ir::Symbols& symbols_;
  std::vector<std::byte*> inputs_;
  std::map<int, Bytes> kept_;
  std::vector<std::array<Bytes, 3>> memory_;
  std::vector<Workspace> team_;
  std::atomic<kernels::u64> fault_ = kernels::no_fault;
};

}  // namespace

std::unique_ptr<arrays::Machine> array_machine(const ir::Symbols& symbols) {
  return std::make_unique<ArrayMachine>(symbols);
}

}  // namespace montegrad::cpu
