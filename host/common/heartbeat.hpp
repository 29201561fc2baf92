#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace montegrad::detail {

/// While one lives, any long call on its thread tells the listener how far it is. The listener may end the call by
/// throwing. Unlike on_progress and on_step, it changes neither where nor how the work is done.
class Heartbeat {
 public:
  static constexpr std::chrono::milliseconds period{40};
  using Listener = std::function<void(std::uint64_t samples, std::uint64_t steps)>;

  explicit Heartbeat(Listener listener);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  static bool is_heard();
  static void count(std::uint64_t samples, std::uint64_t steps);
  /// Calls the listener if it is due. Under MPI, call it only inside an exchange.
  static void beat();

 private:
  Listener listener_;
  Heartbeat* outer_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  std::uint64_t samples_ = 0, steps_ = 0;
};

}  // namespace montegrad::detail
