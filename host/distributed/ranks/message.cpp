#include "host/distributed/ranks/message.hpp"

#include <cstring>
#include <type_traits>

namespace montegrad::ranks {
namespace {

template <class Share, class Bytes>
void visit_fields(Share& s, Bytes& bytes);

/// Calls `bytes(pointer, size)` on each field. When reading, that fills a count before the container is resized to it.
template <class T, class Bytes>
void visit(T& field, Bytes& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes(&field, sizeof field);
  } else if constexpr (std::is_same_v<const T, const detail::PassShare>) {
    visit_fields(field, bytes);
  } else {
    std::uint64_t count = field.size();
    bytes(&count, sizeof count);
    if constexpr (!std::is_const_v<T>) field.resize(count);
    if constexpr (std::is_trivially_copyable_v<typename T::value_type>) {
      if (count > 0) bytes(field.data(), count * sizeof field[0]);
    } else {
      for (auto& element : field) visit(element, bytes);
    }
  }
}

template <class Share, class Bytes>
void visit_fields(Share& s, Bytes& bytes) {
  [&](auto&... field) { (visit(field, bytes), ...); }(s.device, s.model, s.inputs, s.run_samples, s.seed, s.index,
                                                      s.begin, s.end, s.segments, s.rows);
}

}  // namespace

std::string encode(const detail::ShareState& share) {
  std::string message;
  const auto append = [&](const void* from, std::size_t size) { message.append(static_cast<const char*>(from), size); };
  visit(share.passes, append);
  return message;
}

detail::ShareState decode(std::string_view message) {
  detail::ShareState share;
  const auto take = [&](void* to, std::size_t size) {
    if (size > message.size()) {
      throw Error(
          "A rank sent a message that is not a share; every rank must make the same calls in the same order. Check for "
          "a call that only some ranks reach.");
    }
    std::memcpy(to, message.data(), size);
    message.remove_prefix(size);
  };
  visit(share.passes, take);
  return share;
}

}  // namespace montegrad::ranks
