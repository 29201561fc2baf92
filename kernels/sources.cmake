file(GLOB simd_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/simd/*.cpp)
target_sources(montegrad PRIVATE ${simd_sources})
# The routines keep vectors in arrays, which needs a width known at compile time, and gain little without FMA.
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_DEFINITIONS
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# Their loops are unrolled by hand, so -O3 only slows the build; unoptimised, they are too slow even for a debug build.
# Scheduling interleaves their long dependency chains, which g++ does not do by default on x86.
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_OPTIONS
  "-O2;$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
set(MONTEGRAD_DEPENDENCIES hwy::hwy)  # but for the CUDA runtime, in whose place the tests put a simulator

if(MONTEGRAD_WITH_CUDA)
  target_sources(montegrad PRIVATE ${CMAKE_CURRENT_LIST_DIR}/cuda/reduce.cu)
  # The simulator reads the PTX, and not every toolkit's compression.
  target_compile_options(montegrad PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--no-compress;${MONTEGRAD_CUDA_CODE}>")
  # NVRTC is loaded at run time. Linking CUDA::nvrtc would bring in the driver library under CMake 3.25.
  set_target_properties(montegrad PROPERTIES CUDA_RUNTIME_LIBRARY None LINKER_LANGUAGE CXX)
  target_link_libraries(montegrad PRIVATE CUDA::cudart_static)
  list(APPEND MONTEGRAD_DEPENDENCIES ${CMAKE_DL_LIBS})
endif()
