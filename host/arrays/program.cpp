#include "host/arrays/program.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

namespace montegrad::arrays {
namespace {

/// Hands out places, and takes them back for buffers of about the same size.
class Arena {
 public:
  Size take(Size bytes) {
    const auto found = free_.lower_bound(bytes);
    if (found != free_.end() && found->first <= 2 * bytes)
      return free_.extract(std::prev(free_.upper_bound(found->first))).mapped();  // the newest is still in cache
    sizes_[size_] = bytes;
    return std::exchange(size_, size_ + bytes);
  }
  void release(Size place) { free_.emplace(sizes_.at(place), place); }
  Size size() const { return size_; }

 private:
  std::multimap<Size, Size> free_;
  std::map<Size, Size> sizes_;
  Size size_ = 0;
};

/// A buffer belongs to the innermost code that has all its users, and is alive from the first of those to the last.
class Placer {
 public:
  Placer(const Code& code, Buffers& buffers, bool reuse) : buffers_(buffers), reuse_(reuse) {
    count_users(code, users_);
    place(code);
  }

  Arena scratch, part;

 private:
  using Counts = std::map<int, int>;

  static void count_users(const Code& code, Counts& users) {
    for (const Instruction& instruction : code) {
      for_each_buffer(instruction, [&](int buffer) { ++users[buffer]; });
      count_users(instruction.body, users);
    }
  }

  Arena* arena_of(int buffer) {
    const Buffer::Home home = buffers_[buffer].home;
    return home == Buffer::Home::scratch ? &scratch : home == Buffer::Home::part ? &part : nullptr;
  }

  void place(const Code& code) {
    for (const Instruction& instruction : code) {
      Counts used;
      count_users(instruction.body, used);
      for_each_buffer(instruction, [&](int buffer) { used[buffer] = 0; });
      std::erase_if(used, [&](const auto& entry) { return entry.second == users_[entry.first]; });
      for (const auto& [buffer, count] : used) {
        constexpr Size line = 64;
        const Size bytes = ((buffers_[buffer].length + padding) * buffers_[buffer].element_bytes() + line - 1) / line;
        if (arena_of(buffer) != nullptr && owner_.try_emplace(buffer, &code).second)
          buffers_[buffer].place = arena_of(buffer)->take(bytes * line);
      }
      place(instruction.body);
      for_each_buffer(instruction, [&](int buffer) { ++seen_[buffer]; });
      for (const auto& [buffer, count] : used) {
        if (reuse_ && arena_of(buffer) != nullptr && owner_[buffer] == &code && seen_[buffer] == users_[buffer])
          arena_of(buffer)->release(buffers_[buffer].place);
      }
    }
  }

  Buffers& buffers_;
  bool reuse_;
  Counts users_, seen_;
  std::map<int, const Code*> owner_;
};

}  // namespace

std::vector<std::byte> bytes_of(const Buffer& constant) {
  std::vector<std::byte> bytes(constant.length * constant.element_bytes());
  const auto fill = [&]<class T>(T factor) {
    for (std::byte* to = bytes.data(); const double x : *constant.values) {
      const T value = static_cast<T>(x) * factor;
      std::memcpy(std::exchange(to, to + sizeof value), &value, sizeof value);
    }
  };
  const std::int32_t unit = constant.type == ir::Type::boolean ? -1 : 1;
  if (constant.type == ir::Type::real) {
    constant.wide ? fill(1.0) : fill(1.0F);
  } else {
    constant.wide ? fill(std::int64_t{unit}) : fill(unit);
  }
  return bytes;
}

bool View::reads(int other) const { return buffer == other || std::ranges::count(terms, other, &Term::buffer) > 0; }

bool overlaps_itself(const View& view, const Shape& extent) {
  std::array<std::pair<Size, Size>, rank> by_stride;
  for (int d = 0; d < rank; ++d) by_stride[d] = {std::abs(view.strides[d]), extent[d]};
  std::ranges::sort(by_stride);
  Size reach = 0;
  for (const auto& [stride, length] : by_stride) {
    if (stride != 0 && length > 1 && stride <= reach) return true;
    reach += stride * (length - 1);
  }
  return false;
}

Program place_scratch(Code code, Buffers buffers, bool reuse) {
  const Placer placer(code, buffers, reuse);
  return {std::move(code), std::move(buffers), placer.scratch.size(), placer.part.size()};
}

}  // namespace montegrad::arrays
