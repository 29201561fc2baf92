#include "host/common/heartbeat.hpp"

#include <utility>

namespace montegrad::detail {
namespace {

thread_local Heartbeat* heard = nullptr;

}  // namespace

Heartbeat::Heartbeat(Listener listener) : listener_(std::move(listener)), outer_(std::exchange(heard, this)) {}
Heartbeat::~Heartbeat() { heard = outer_; }

bool Heartbeat::is_heard() { return heard != nullptr; }

void Heartbeat::count(std::uint64_t samples, std::uint64_t steps) {
  if (heard == nullptr) return;
  heard->samples_ += samples;
  heard->steps_ += steps;
}

void Heartbeat::beat() {
  if (heard == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - heard->last_ < period) return;
  heard->last_ = now;
  heard->listener_(heard->samples_, heard->steps_);
}

}  // namespace montegrad::detail
