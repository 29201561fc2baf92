#include "host/trace/variables.hpp"

#include <atomic>
#include <utility>

namespace montegrad {
namespace {

std::atomic<std::uint64_t> watches_so_far = 0;
thread_local trace::VariableWatch* innermost_watch = nullptr;

}  // namespace

trace::VariableWatch::VariableWatch() : serial_(++watches_so_far), outer_(std::exchange(innermost_watch, this)) {}
trace::VariableWatch::~VariableWatch() { innermost_watch = outer_; }

std::uint64_t detail::Variable::loops_so_far() noexcept { return watches_so_far; }

void detail::Variable::note_read() const noexcept {
  for (auto* watch = innermost_watch; watch != nullptr && is_older_than(watch->serial_); watch = watch->outer_)
    watch->was_read_first_.try_emplace(this, true);
}

void detail::Variable::note_assignment(const Variable& from) const noexcept {
  from.note_read();
  const bool changes = trace != from.trace || node != from.node || constant != from.constant;
  for (auto* watch = innermost_watch; watch != nullptr && is_older_than(watch->serial_); watch = watch->outer_)
    watch->saw_an_update_ |= watch->was_read_first_.try_emplace(this, false).first->second && changes;
}

}  // namespace montegrad
