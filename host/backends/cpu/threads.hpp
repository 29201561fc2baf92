#pragma once

#include <atomic>
#include <functional>

namespace montegrad::cpu {

constexpr int max_threads = 256;

/// It heeds OMP_NUM_THREADS, and the cores that the process is bound to.
int default_threads();

/// Calls `work(thread)` on up to `count` threads, numbered from 0, and waits for them. `work` must not throw.
void on_threads(int count, const std::function<void(int)>& work);
/// The same, but `work` is called with every number even if there are fewer threads.
void on_threads_each(int count, const std::function<void(int)>& work);

template <class T>
void lower_to(std::atomic<T>& least, T value) {
  for (T now = least; value < now && !least.compare_exchange_weak(now, value);) {
  }
}

}  // namespace montegrad::cpu
