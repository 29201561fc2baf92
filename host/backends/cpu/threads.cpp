#include "host/backends/cpu/threads.hpp"

#include <omp.h>
#include <unistd.h>

#include <thread>

namespace montegrad::cpu {
namespace {

const pid_t first_process = getpid();

void on_team(int count, const std::function<void(int)>& work) {
#pragma omp parallel num_threads(count)
  work(omp_get_thread_num());
}

}  // namespace

int default_threads() { return omp_get_max_threads(); }

void on_threads(int count, const std::function<void(int)>& work) {
  if (count == 1) return work(0);
  if (getpid() == first_process) return on_team(count, work);
  // After a fork, OpenMP would wait for ever on the team that this thread had in the parent. A new thread has none.
  std::thread(on_team, count, std::cref(work)).join();
}

void on_threads_each(int count, const std::function<void(int)>& work) {
  if (count == 1) return work(0);
  on_threads(count, [&](int thread) {
    for (; thread < count; thread += omp_get_num_threads()) work(thread);
  });
}

}  // namespace montegrad::cpu
