#include "tests/simulator/runtime/images.hpp"

#include <fatbinary_section.h>
#include <zstd.h>

#include <cstring>

#include "tests/simulator/ptx/module.hpp"

namespace ptxsim {
namespace {

template <class T>
T field(const char* from, std::size_t offset) {
  T value;
  std::memcpy(&value, from + offset, sizeof value);
  return value;
}

}  // namespace

Image read_nvrtc_image(const void* image) {
  const std::string_view log = static_cast<const char*>(image);
  if (!log.starts_with(image_mark))
    fail("this cubin has no PTX. Run the program through scripts/simulate-gpu, and leave CUDA_HOME as that sets it.");
  const std::size_t used = log.find("Used ");
  return {log.data() + log.size() + 1,
          used == std::string_view::npos ? 0 : std::stoi(std::string(log.substr(used + 5)))};
}

/// The layout is not documented. These offsets are those of CUDA 13.
Image read_fat_binary(const void* wrapper) {
  constexpr u16 ptx_kind = 1;
  constexpr u64 zstd_flag = 0x8000;
  const auto* file = reinterpret_cast<const char*>(static_cast<const __fatBinC_Wrapper_t*>(wrapper)->data);
  const char* entry = file + field<u16>(file, 6);
  for (const char* end = entry + field<u64>(file, 8); entry < end;) {
    const char* payload = entry + field<u32>(entry, 4);
    if (field<u16>(entry, 0) == ptx_kind) {
      const u64 size = field<u64>(entry, 56);
      if (size == 0) return {payload};
      std::string ptx(size, '\0');
      if ((field<u64>(entry, 40) & zstd_flag) != 0 &&
          ZSTD_decompress(ptx.data(), size, payload, field<u32>(entry, 16)) == size)
        return {ptx.substr(0, ptx.find('\0'))};
    }
    entry = payload + field<u64>(entry, 8);
  }
  fail("this fat binary has no PTX that can be read. Compile it with a virtual architecture and --no-compress.");
}

}  // namespace ptxsim
