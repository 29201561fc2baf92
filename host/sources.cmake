set(host ${CMAKE_CURRENT_LIST_DIR})
file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS ${host}/*.cpp)
list(FILTER host_sources EXCLUDE REGEX "/host/distributed/mpi/")
set(without_cuda ${host}/backends/cuda/runtime/unavailable.cpp)
if(MONTEGRAD_WITH_CUDA)
  list(REMOVE_ITEM host_sources ${without_cuda})
  target_compile_definitions(montegrad PRIVATE MONTEGRAD_CUDA_ROOT="${MONTEGRAD_CUDA_ROOT}")

  # NVRTC reads the device headers from the library, so an installed one needs no source tree.
  set(embedded_entries "")
  file(GLOB device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/kernels
    kernels/*.hpp kernels/cuda/*.hpp kernels/cuda/*.cuh)
  foreach(header IN LISTS device_headers)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/${header})
    file(READ ${PROJECT_SOURCE_DIR}/kernels/${header} text)
    string(APPEND embedded_entries "{\"kernels/${header}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded_headers.cpp @ONLY CONTENT [[
#include "host/backends/cuda/compiler/nvrtc.hpp"
std::span<const montegrad::cuda::Header> montegrad::cuda::embedded_headers() {
  static const Header headers[] = {@embedded_entries@};
  return headers;
}
]])
  target_sources(montegrad PRIVATE ${PROJECT_BINARY_DIR}/embedded_headers.cpp)
else()
  list(FILTER host_sources EXCLUDE REGEX "/backends/cuda/(compiler|runtime)/")
  list(APPEND host_sources ${without_cuda})
endif()
target_sources(montegrad PRIVATE ${host_sources})
# Eigen's own threads would make rounding depend on their number.
target_compile_definitions(montegrad PRIVATE MONTEGRAD_INSIDE EIGEN_DONT_PARALLELIZE)
target_include_directories(montegrad SYSTEM PRIVATE ${MONTEGRAD_XXHASH_INCLUDE_DIR})
list(APPEND MONTEGRAD_DEPENDENCIES fmt::fmt OpenMP::OpenMP_CXX $<BUILD_INTERFACE:Boost::headers>
  $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(MONTEGRAD_XBYAK_INCLUDE_DIR AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_definitions(montegrad PRIVATE MONTEGRAD_WITH_XBYAK)
  target_include_directories(montegrad SYSTEM PRIVATE ${MONTEGRAD_XBYAK_INCLUDE_DIR})
endif()
target_link_libraries(montegrad PRIVATE ${MONTEGRAD_DEPENDENCIES})
target_compile_options(montegrad PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition;-fno-math-errno>")

if(MONTEGRAD_WITH_MPI)
  file(GLOB mpi_sources CONFIGURE_DEPENDS ${host}/distributed/mpi/*.cpp)
  add_library(montegrad_mpi ${mpi_sources})
  export_only_the_api(montegrad_mpi)
  add_library(montegrad::mpi ALIAS montegrad_mpi)
  target_include_directories(montegrad_mpi PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(montegrad_mpi PUBLIC montegrad MPI::MPI_CXX PRIVATE fmt::fmt $<BUILD_INTERFACE:Boost::headers>)
  set_target_properties(montegrad_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN UNITY_BUILD ${MONTEGRAD_UNITY_BUILD}
    SOVERSION ${abi_version})
endif()

# Each layer, and each back end, is one translation unit, which halves the build time.
set_target_properties(montegrad PROPERTIES UNITY_BUILD ${MONTEGRAD_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS host_sources)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${host} OUTPUT_VARIABLE inside)
  string(REGEX MATCH "^(backends/)?[a-z]+(/arrays|/jumps)?" folder ${inside})
  string(REPLACE "/" "_" group ${folder})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
