#pragma once

#include <functional>

namespace montegrad::cpu {

/// It heeds OMP_NUM_THREADS, and the cores that the process is bound to.
int default_threads();

/// Calls `work(thread)` on up to `count` threads, numbered from 0, and waits for them. `work` must not throw.
void on_threads(int count, const std::function<void(int)>& work);

}  // namespace montegrad::cpu
