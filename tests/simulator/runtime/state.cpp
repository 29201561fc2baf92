#include "tests/simulator/runtime/state.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

namespace ptxsim {
namespace {

const char* variable(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe)

int setting(const char* name, int otherwise) {
  if (variable(name) == nullptr) return otherwise;
  char* end = nullptr;
  const long value = std::strtol(variable(name), &end, 10);
  if (end == variable(name) || *end != '\0' || value < 0 || value > 1 << 30)
    fail(fmt::format("{} is \"{}\"; it must be a whole number, 0 or more", name, variable(name)));
  return static_cast<int>(value);
}

bool waits_for(const CUstream_st* later, const CUstream_st* earlier) {
  const CUstream_st* standard = &later->context->default_stream;
  return later == earlier || (later->context == earlier->context && later->is_blocking && earlier->is_blocking &&
                              (later == standard || earlier == standard));
}

}  // namespace

ThreadState& this_thread() {
  // Never destroyed: static objects make calls after the main thread's own have gone.
  thread_local auto* state = new ThreadState;
  return *state;
}

void fail(const std::string& message) {
  static_cast<void>(std::fflush(nullptr));
  fmt::print(stderr, "ptxsim: {}\n", message);
  std::_Exit(86);
}

State::State() {
  settings.devices = setting("PTXSIM_DEVICES", settings.devices);
  settings.memory = static_cast<u64>(setting("PTXSIM_MEMORY_MIB", static_cast<int>(settings.memory >> 20))) << 20;
  settings.driver_version = setting("PTXSIM_DRIVER", settings.driver_version);
  settings.architecture = setting("PTXSIM_ARCHITECTURE", settings.architecture);
  settings.has_watchdog = setting("PTXSIM_WATCHDOG", 0) != 0;
  settings.is_taken = setting("PTXSIM_TAKEN", 0) != 0;
  settings.takes_no_time = setting("PTXSIM_NO_TIME", 0) != 0;
  if (const char* file = variable("PTXSIM_LOG")) {
    log_ = std::string(file) == "-" ? stdout : std::fopen(file, "a");
    if (log_ == nullptr) fail(fmt::format("PTXSIM_LOG is \"{}\", which cannot be written", file));
  }
}

State& State::get() {
  static auto* state = new State;
  return *state;
}

cudaError_t State::status() const {
  if (settings.driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return settings.devices > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t State::status_of(int device) const {
  if (device < 0 || device >= settings.devices) return cudaErrorInvalidDevice;
  return settings.is_taken ? cudaErrorDevicesUnavailable : cudaSuccess;
}

CUcontext State::primary_context(int device) {
  return &primary_contexts_.try_emplace(device, device, true).first->second;
}

CUcontext State::retain_primary_context(int device) {
  CUcontext context = primary_context(device);
  if (context->references++ == 0) log("context device={}", device);
  return context;
}

CUcontext State::use_context() {
  CUcontext& current = this_thread().contexts.back();
  if (current == nullptr) current = retain_primary_context(this_thread().selected_device);
  if (current->is_primary && current->references == 0) fail("the current context has been released");
  return current;
}

CUstream_st* State::resolve(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy) return &use_context()->default_stream;
  if (stream == cudaStreamPerThread) {
    thread_local std::map<CUcontext, cudaStream_t> own;
    cudaStream_t& found = own[use_context()];
    return found != nullptr ? found : found = create_stream(true);
  }
  return std::ranges::any_of(streams_, [&](const CUstream_st& each) { return &each == stream; }) ? stream : nullptr;
}

cudaStream_t State::create_stream(bool is_blocking) { return &streams_.emplace_front(use_context(), is_blocking); }

/// Its work may still be pending, and its address must not be given to another.
void State::destroy_stream(cudaStream_t stream) {
  destroyed_streams_.splice(destroyed_streams_.end(), streams_,
                            std::ranges::find_if(streams_, [&](const CUstream_st& each) { return &each == stream; }));
}

void State::enqueue(const CUstream_st* stream, std::function<void()> work) {
  pending_.push_back({stream, std::move(work)});
}

void State::finish(const CUstream_st* stream) {
  if (pending_.empty()) return;
  std::set<const CUstream_st*> needed{stream};
  std::list<Work> due;
  for (auto after = pending_.end(); after != pending_.begin();) {
    const auto work = std::prev(after);
    if (std::ranges::any_of(needed, [&](const CUstream_st* later) { return waits_for(later, work->stream); })) {
      needed.insert(work->stream);
      due.splice(due.begin(), pending_, work);
    } else {
      after = work;
    }
  }
  for (const Work& work : due) work.run();
}

void State::finish_device(int device) {
  pending_.remove_if([&](const Work& work) {
    const bool is_due = work.stream->context->device == device;
    if (is_due) work.run();
    return is_due;
  });
}

Settings& settings() { return State::get().settings; }
Journal& journal() { return State::get().journal; }
u64 memory_in_use(int device) { return State::get().used_on(device); }
bool has_primary_context(int device) { return State::get().primary_context(device)->references > 0; }
CUcontext create_context(int device) { return State::get().create_context(device); }
CUcontext current_context() { return this_thread().contexts.back(); }
void set_current_context(CUcontext context) { this_thread().contexts.back() = context; }

}  // namespace ptxsim
