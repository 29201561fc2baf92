// Allocation and copies.
#include <algorithm>
#include <cstring>
#include <random>

#include "tests/simulator/runtime/state.hpp"

using namespace ptxsim;

namespace {

Allocation* find(State& s, const void* pointer) { return s.memory.find(reinterpret_cast<u64>(pointer)); }

const char* name_of(Residence residence) { return residence == Residence::device ? "device" : "host"; }

/// Results that are dropped must still look like results to the host.
void fill_with_numbers(Allocation& made) {
  std::minstd_rand random;
  std::generate_n(reinterpret_cast<double*>(made.region.bytes()), made.size / sizeof(double),
                  [&] { return std::generate_canonical<double, 31>(random); });
}

cudaError_t allocate(State& s, void** pointer, std::size_t bytes, Residence residence) {
  const CUctx_st& context = *s.use_context();
  if (residence == Residence::device && s.used_on(context.device) + bytes > s.settings.memory)
    return cudaErrorMemoryAllocation;
  s.log("allocate {} bytes={}", name_of(residence), bytes);
  *pointer = nullptr;
  if (bytes == 0) return cudaSuccess;
  Allocation& made = s.memory.allocate(bytes, residence, context.device);
  made.is_of_primary_context = context.is_primary;
  if (residence == Residence::pinned && s.settings.takes_no_time) fill_with_numbers(made);
  *pointer = reinterpret_cast<void*>(made.address);  // NOLINT(performance-no-int-to-ptr)
  return cudaSuccess;
}

cudaError_t release(State& s, void* pointer, bool is_pinned) {
  s.use_context();
  if (pointer == nullptr) return cudaSuccess;
  const Allocation* found = find(s, pointer);
  if (found == nullptr || found->address != reinterpret_cast<u64>(pointer) ||
      (found->residence == Residence::pinned) != is_pinned)
    fail("freeing a pointer that is not live, or with the wrong function");
  s.finish_device(found->device);
  s.log("free {} bytes={}", name_of(found->residence), found->size);
  s.memory.free(*found);
  return cudaSuccess;
}

/// One side of a copy. `state` is null unless it is device memory.
struct Side {
  Side(State& s, const void* pointer, std::size_t bytes) : data(static_cast<u8*>(const_cast<void*>(pointer))) {
    Allocation* found = find(s, pointer);
    is_pageable = found == nullptr;
    if (is_pageable) return;
    const auto address = reinterpret_cast<u64>(pointer);
    if (!found->holds(address, bytes)) fail("out of bounds: a copy or fill runs past the end of its allocation");
    data = found->region.bytes() + (address - found->address);
    if (found->residence == Residence::device) state = &found->region.state[address - found->address];
  }

  u8* data;
  Byte* state = nullptr;
  bool is_pageable;
};

void copy(const Side& to, const Side& from, std::size_t bytes) {
  std::memmove(to.data, from.data, bytes);
  if (to.state != nullptr) {
    from.state != nullptr ? std::copy_n(from.state, bytes, to.state) : std::fill_n(to.state, bytes, Byte::set);
  } else if (from.state != nullptr && std::count(from.state, from.state + bytes, Byte::unset) != 0) {
    fail("uninitialised read: a copy to the host of device memory that was never written");
  }
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  return api(__func__, [&](State& s) { return allocate(s, pointer, bytes, Residence::device); });
}
cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) {
  return api(__func__, [&](State& s) { return allocate(s, pointer, bytes, Residence::pinned); });
}
cudaError_t cudaHostAlloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(pointer, bytes);
}
cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return api(__func__, [&](State& s) { return allocate(s, pointer, bytes, Residence::managed); });
}
cudaError_t cudaFree(void* pointer) {
  return api(__func__, [&](State& s) { return release(s, pointer, false); });
}
cudaError_t cudaFreeHost(void* pointer) {
  return api(__func__, [&](State& s) { return release(s, pointer, true); });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return api(__func__, [&](State& s) {
    *total = s.settings.memory;
    *free = *total - s.used_on(s.use_context()->device);
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api(__func__, [&](State& s) {
    *attributes = {.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    if (const Allocation* found = find(s, pointer)) {
      if (!found->is_of_primary_context) return cudaErrorIncompatibleDriverContext;
      attributes->type = std::array{cudaMemoryTypeDevice, cudaMemoryTypeHost,
                                    cudaMemoryTypeManaged}[static_cast<int>(found->residence)];
      attributes->device = found->device;
      attributes->devicePointer = const_cast<void*>(pointer);
    }
    return cudaSuccess;
  });
}

/// A pageable source is read now, and a pageable destination written now. Everything else waits for the stream.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return api(__func__, [&](State& s) {
    const CUstream_st* own = s.resolve(stream);
    if (own == nullptr) return cudaErrorInvalidResourceHandle;
    if (bytes == 0) return cudaSuccess;
    const Side target(s, to, bytes), source(s, from, bytes);
    const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    if (kind != cudaMemcpyDefault && ((to_device ? target.is_pageable : target.state != nullptr) ||
                                      (from_device ? source.is_pageable : source.state != nullptr)))
      return cudaErrorInvalidValue;
    s.log("copy to={} bytes={}", target.state != nullptr ? "device" : "host", bytes);
    if (s.journal.is_kept && target.state != nullptr) s.journal.bytes_uploaded += bytes;
    if (s.settings.takes_no_time) return cudaSuccess;
    std::vector<u8> staged(source.data, source.data + (source.is_pageable ? bytes : 0));
    s.enqueue(own, [&s, to, from, bytes, staged = std::move(staged)] {
      copy(Side(s, to, bytes), Side(s, staged.empty() ? from : staged.data(), bytes), bytes);
    });
    if (target.is_pageable) s.finish(own);
    return cudaSuccess;
  });
}

/// From pageable memory to the device, it may return before the data has landed.
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return api(__func__, [&](State& s) {
    s.finish(s.resolve(nullptr));
    const cudaError_t status = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
    if (find(s, from) != nullptr) s.finish(s.resolve(nullptr));
    return status;
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return api(__func__, [&](State& s) {
    const CUstream_st* own = s.resolve(stream);
    if (own == nullptr) return cudaErrorInvalidResourceHandle;
    if (bytes == 0) return cudaSuccess;
    if (Side(s, to, bytes).is_pageable) return cudaErrorInvalidValue;
    if (s.settings.takes_no_time) return cudaSuccess;
    s.enqueue(own, [&s, to, value, bytes] {
      const Side target(s, to, bytes);
      std::memset(target.data, value, bytes);
      if (target.state != nullptr) std::fill_n(target.state, bytes, Byte::set);
    });
    return cudaSuccess;
  });
}
cudaError_t cudaMemset(void* to, int value, std::size_t bytes) { return cudaMemsetAsync(to, value, bytes, nullptr); }
