# Under pip, gets what the machine lacks: the libraries, and CUDA's compiler if a GPU is there or is asked for.
set(MONTEGRAD_FETCH AUTO CACHE STRING "Fetch dependencies: ON, OFF, or AUTO for those that are missing")

function(fetch_packages name)
  set(prefix ${PROJECT_BINARY_DIR}/fetched/${name})
  message(STATUS "montegrad: fetching ${ARGN}")
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fetch_packages.py ${prefix} ${ARGN}
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Could not fetch ${ARGN}. Check the network, or install them: docs/building.md has the list.")
  endif()
  set(fetched ${prefix} PARENT_SCOPE)
endfunction()

set(lacks_a_library OFF)
foreach(header hwy/highway.h fmt/core.h xxhash.h boost/version.hpp eigen3/Eigen/Core nlohmann/json.hpp xbyak/xbyak.h)
  find_path(found_${header} ${header} NO_CACHE)
  if(NOT found_${header})
    set(lacks_a_library ON)
  endif()
endforeach()
if(MONTEGRAD_FETCH AND (lacks_a_library OR NOT MONTEGRAD_FETCH STREQUAL "AUTO"))
  fetch_packages(libraries libhwy==1.1.0 fmt==9.1.0 xxhash==0.8.2 libboost-headers==1.83.0 eigen==3.4.0
    nlohmann_json==3.12.0 xbyak==7.37)
  list(PREPEND CMAKE_PREFIX_PATH ${fetched})
  # That package of Boost has no CMake files.
  add_library(Boost::headers INTERFACE IMPORTED)
  target_include_directories(Boost::headers INTERFACE ${fetched}/include)
endif()

find_program(driver_tool nvidia-smi NO_CACHE)
find_program(cuda_compiler nvcc HINTS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin NO_CACHE)
if(MONTEGRAD_FETCH AND MONTEGRAD_CUDA AND (driver_tool OR NOT MONTEGRAD_CUDA STREQUAL "AUTO")
    AND (NOT cuda_compiler OR NOT MONTEGRAD_FETCH STREQUAL "AUTO"))
  fetch_packages(cuda cuda-version=13.0 cuda-nvcc-impl cuda-nvrtc-dev)
  set(CMAKE_CUDA_COMPILER ${fetched}/bin/nvcc)
endif()
