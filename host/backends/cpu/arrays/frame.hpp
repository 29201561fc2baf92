// What the instructions of an array program run in.
#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "host/arrays/machine.hpp"
#include "host/backends/cpu/threads.hpp"
#include "kernels/simd/blocks.hpp"

namespace montegrad::cpu {

using arrays::Size;

/// One thread's memory.
struct Workspace {
  /// Each of the two holds this many elements, and padding.
  static constexpr Size staged_elements = 1 << 15;
  std::byte *scratch = nullptr, *part = nullptr;
  std::array<std::byte*, 2> staging{};
};

struct Frame {
  std::byte*& home(arrays::Buffer::Home which) { return homes[static_cast<std::size_t>(which)]; }

  std::array<std::byte*, arrays::Buffer::home_count> homes{};
  const kernels::Slice* slice = nullptr;
  kernels::u64 first_sample = 0;
  std::span<const Workspace> team;  // of the threads that an instruction may use; the first is the caller's
  std::atomic<kernels::u64>* fault = nullptr;
};

using Step = std::function<void(const Frame&)>;

/// Calls `work(first, last, workspace)` on runs that together make 0 to `count`, on as many threads as `cycles` pay
/// for.
template <class Work>
void share_out(const Frame& frame, Size count, double cycles, Work work) {
  constexpr double cycles_per_thread = 2e4;
  const Size threads = std::min({std::ssize(frame.team), count, static_cast<Size>(cycles / cycles_per_thread)});
  if (threads <= 1) return work(Size{0}, count, frame.team[0]);
  // The same thread takes the same run each time, and so finds it in its cache.
  on_threads_each(static_cast<int>(threads),
                  [&](int k) { work(count * k / threads, count * (k + 1) / threads, frame.team[k]); });
}

/// Where a view starts.
class Address {
 public:
  /// `cell_of(buffer)` is where the machine keeps a buffer's address, or null if that is in the frame.
  using CellOf = std::function<std::byte* const*(int)>;
  Address(const arrays::View& view, const arrays::Buffers& buffers, const CellOf& cell_of);

  /// The value of a ramp, or the elements by which a view is shifted.
  Size first(const Frame& frame) const {
    Size sum = first_;
    for (const auto& [at, stride] : terms_) {
      const void* term = at.start(frame);
      sum +=
          stride * (at.bytes == 8 ? *static_cast<const std::int64_t*>(term) : *static_cast<const std::int32_t*>(term));
    }
    return sum;
  }
  std::byte* operator()(const Frame& frame) const { return buffer_.start(frame) + first(frame) * buffer_.bytes; }
  /// Whether it is safe to read some way past the element `last` places after `from`.
  bool has_padding(const Frame& frame, const std::byte* from, Size last) const {
    return is_padded_ || (last + arrays::padding) * buffer_.bytes < bytes_from(frame, from);
  }
  /// To the end of the buffer.
  Size bytes_from(const Frame& frame, const std::byte* from) const { return buffer_.start(frame) + total_bytes - from; }
  Size bytes() const { return buffer_.bytes; }
  bool is_wide() const { return buffer_.bytes == 8; }

  kernels::simd::Element element = kernels::simd::Element::int32;
  Size total_bytes = 0;

 private:
  struct Start {
    std::byte* start(const Frame& frame) const { return cell != nullptr ? *cell : frame.homes[home] + offset; }
    std::byte* const* cell = nullptr;
    std::size_t home = 0;
    Size offset = 0, bytes = 4;
  };
  Start buffer_;
  Size first_;
  bool is_padded_ = true;
  std::vector<std::pair<Start, Size>> terms_;
};

/// An instruction with its views resolved: its results, and then its operands.
struct Resolved {
  const arrays::Instruction& instruction;
  std::vector<arrays::View> views;
  std::vector<Address> addresses;
};

}  // namespace montegrad::cpu
