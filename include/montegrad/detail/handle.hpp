// Not part of the API: anything in montegrad::detail may change in any release.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>

#include "montegrad/detail/api.hpp"
#include "montegrad/error.hpp"

/// The line to blame for an operation. What the library traces is blamed on the user's last line.
#ifdef MONTEGRAD_INSIDE
#define MONTEGRAD_CALLER ::montegrad::Place()
#else
#define MONTEGRAD_CALLER ::montegrad::Place::current()
#endif

namespace montegrad::detail {

/// A node of one trace or, when `trace` is 0, a constant that belongs to none.
struct Handle {
  std::uint64_t trace = 0;
  int node = 0;
  int size = 1;
  double constant = 0;
  /// Where it was last copied. An operator has no default arguments, so it learns its line from its operands.
  Place place{};
};

/// A handle in a C++ variable. A loop's body is traced once, so the tracer watches for one that updates an older
/// variable.
class MONTEGRAD_API Variable : public Handle {
 public:
  constexpr Variable(const Handle& value = {}) noexcept : Handle(value) {
    if (std::is_constant_evaluated()) return;
    born_ = loops_so_far();
    home_ = this;
  }
  constexpr Variable copy(Place where) const noexcept {
    if (!std::is_constant_evaluated()) note_read();
    return Handle{trace, node, size, constant, where.line != 0 ? where : place};
  }
  constexpr void assign(const Variable& other) noexcept {
    if (!std::is_constant_evaluated()) note_assignment(other);
    static_cast<Handle&>(*this) = other;
  }
  void note_read() const noexcept;

 private:
  static std::uint64_t loops_so_far() noexcept;
  void note_assignment(const Variable& from) const noexcept;
  /// False if it was copied as bytes, which leaves its age unknown.
  bool is_older_than(std::uint64_t loop) const noexcept { return home_ == this && born_ < loop; }
  std::uint64_t born_ = 0;
  const void* home_ = nullptr;
};

/// The members through which a traced value is copied. As templates they leave it trivially copyable, without which
/// -Wall rejects `for (const Real x : xs)`, and a call prefers them to the volatile ones.
#define MONTEGRAD_COPIED_AS_VARIABLE(T)                                                                        \
  template <class = void>                                                                                      \
  constexpr T(const T& other, Place place = MONTEGRAD_CALLER) noexcept : handle_(other.handle_.copy(place)) {} \
  template <class = void>                                                                                      \
  constexpr T& operator=(const T& other) noexcept {                                                            \
    handle_.assign(other.handle_);                                                                             \
    return *this;                                                                                              \
  }                                                                                                            \
  T(T&&) = default;                                                                                            \
  T(const volatile T&) = delete;                                                                               \
  T& operator=(const volatile T&) = delete;

/// A pointer that a move only copies, so that what holds it is never empty.
template <class T>
struct Shared : std::shared_ptr<T> {
  Shared() = default;
  Shared(std::shared_ptr<T> pointer) noexcept : std::shared_ptr<T>(std::move(pointer)) {}
  Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = default;
  ~Shared() = default;
};

/// The library's way in to the private parts of public classes.
struct Access;

}  // namespace montegrad::detail
