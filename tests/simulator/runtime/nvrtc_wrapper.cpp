// Installed as libnvrtc.so.N in a folder that CUDA_HOME names. The real NVRTC, to which it is linked, supplies every
// other function and still runs ptxas. Only the "cubin" differs.
#include <nvrtc.h>

#include <algorithm>

#include "tests/simulator/runtime/images.hpp"

namespace {

template <class Size, class Copy>
std::string text_of(nvrtcProgram program, Size size_of, Copy copy) {
  std::size_t size = 0;
  size_of(program, &size);
  std::string text(size, '\0');
  copy(program, text.data());
  std::erase(text, '\0');
  return text + '\0';
}

std::string image_of(nvrtcProgram program) {
  return std::string(ptxsim::image_mark) + text_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog) +
         text_of(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  *size = image_of(program).size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
  std::ranges::copy(image_of(program), cubin);
  return NVRTC_SUCCESS;
}
