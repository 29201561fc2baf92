# The simulator, and the library's own object files linked to it in place of the CUDA runtime. See README.md.
find_library(MONTEGRAD_ZSTD zstd REQUIRED)
set(libraries ${CMAKE_CURRENT_BINARY_DIR}/lib)

file(GLOB sources CONFIGURE_DEPENDS ptx/*.cpp machine/*.cpp runtime/*.cpp)
list(FILTER sources EXCLUDE REGEX nvrtc_wrapper)
add_library(ptxsim SHARED ${sources})
target_include_directories(ptxsim PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(ptxsim PRIVATE
  -O3 -march=native -fwrapv -frounding-math -fno-math-errno -fno-trapping-math -fno-semantic-interposition)
target_link_libraries(ptxsim PUBLIC CUDA::toolkit PRIVATE fmt::fmt ${MONTEGRAD_ZSTD})
set_target_properties(ptxsim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${libraries} UNITY_BUILD ${MONTEGRAD_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(ptx/arithmetic.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It has no soname, so that it can depend on the library whose name it takes.
add_library(ptxsim_nvrtc MODULE runtime/nvrtc_wrapper.cpp)
target_include_directories(ptxsim_nvrtc PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ptxsim_nvrtc PRIVATE CUDA::toolkit ${CUDA_nvrtc_LIBRARY})
cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH nvrtc_folder)
target_link_options(ptxsim_nvrtc PRIVATE LINKER:--disable-new-dtags,-rpath,${nvrtc_folder})
set_target_properties(ptxsim_nvrtc PROPERTIES OUTPUT_NAME nvrtc SUFFIX .so.${CUDAToolkit_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/toolkit/lib)

add_library(montegrad_simulated MODULE $<TARGET_OBJECTS:montegrad>)
target_link_libraries(montegrad_simulated PRIVATE ptxsim ${MONTEGRAD_DEPENDENCIES})
get_target_property(soversion montegrad SOVERSION)
target_link_options(montegrad_simulated PRIVATE LINKER:--no-undefined,-soname,libmontegrad.so.${soversion})
set_target_properties(montegrad_simulated PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${libraries} LINKER_LANGUAGE CXX)
add_dependencies(montegrad_simulated montegrad ptxsim_nvrtc)
configure_file(run run COPYONLY)

add_executable(simulator_tests checks/planted_test.cu checks/arithmetic_test.cu)
target_compile_options(simulator_tests PRIVATE -std=c++20 --fmad=false --expt-relaxed-constexpr --no-compress)
target_link_libraries(simulator_tests PRIVATE ptxsim GTest::gtest_main)
set_target_properties(simulator_tests PROPERTIES CUDA_RUNTIME_LIBRARY None CUDA_ARCHITECTURES 90-virtual LINKER_LANGUAGE CXX)
discover_tests(simulator_tests simulated)
