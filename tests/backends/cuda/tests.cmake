# The shared runtime, unlike the static one, gives way to the simulator's.
target_compile_definitions(test_support PRIVATE MONTEGRAD_WITH_CUDA)
target_link_libraries(test_support PRIVATE CUDA::toolkit)
target_link_libraries(montegrad_tests PRIVATE CUDA::cudart)
target_link_libraries(unit_tests PRIVATE CUDA::cudart_static)

file(GLOB gpu_sources CONFIGURE_DEPENDS backends/cuda/*.cpp backends/cuda/*.cu)
add_executable(gpu_tests ${gpu_sources})
target_compile_definitions(gpu_tests PRIVATE
  SIMULATED_TOOLKIT="${CMAKE_CURRENT_BINARY_DIR}/simulator/toolkit" NVRTC_LIBRARY="${CUDA_nvrtc_LIBRARY}")
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include)
target_include_directories(gpu_tests SYSTEM PRIVATE ${cuda_include}/cccl)
target_compile_options(gpu_tests PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--fmad=false;--no-compress>")
target_link_libraries(gpu_tests PRIVATE test_support workloads montegrad_internals ptxsim GTest::gtest_main)
set_target_properties(gpu_tests PROPERTIES CUDA_RUNTIME_LIBRARY None CUDA_ARCHITECTURES 90-virtual LINKER_LANGUAGE CXX
  UNITY_BUILD ${MONTEGRAD_UNITY_BUILD})
set_source_files_properties(backends/cuda/curand_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(gpu_tests ptxsim_nvrtc)
discover_tests(gpu_tests simulated)

# Runs a command on the simulated GPU. Those labelled `simulated_long` are left to scripts/gpu-check --simulated.
function(add_simulated_test name label)
  add_test(NAME Simulated.${name} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/simulator/run env MONTEGRAD_REQUIRE_GPU=1 ${ARGN})
  set_tests_properties(Simulated.${name} PROPERTIES ${test_properties} LABELS ${label} COST 50)
endfunction()

if(BUILD_SHARED_LIBS)
  string(REPLACE DEVICE gpu suites_as_arrays "${for_each_plan}:*/Graphs.*/gpu32:*/Greeks.*/gpu32:*/Tails.*/gpu32:*/JumpTruth.*/gpu32:*/JumpsOnPaths.*/gpu32")
  string(APPEND suites_as_arrays ":*/Outputs.*/gpu32:*/Across.*/gpu32:*/SecondOrder.*/gpu32:*/Importance.*/gpu32")
  # Few samples would mostly run as arrays, so each plan is asked for in turn.
  set(many_kernels */Expectations.*:*/Samplers.*:*/Densities.*:*/Cdfs.*:*/JumpTruth.*:*/Pivots.*:*/BarrierSpellings.*)
  string(APPEND many_kernels ":*/SecondOrder.*:*/SecondOrderTruth.*:*/CompoundLaws.*:*/Contrasts.*:*/DrawGroups.*:*/Fits.*")
  string(REPLACE .* .*/gpu32* many_in_float32 ${many_kernels})
  foreach(shard 0 1 2 3)
    set(run_shard MONTEGRAD_PLAN=lanes GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=${shard} $<TARGET_FILE:montegrad_tests> --gtest_brief=1)
    add_simulated_test(Float32/${shard} simulated ${run_shard} --gtest_filter=*/gpu*-${many_kernels}:*/gpu64*)
    add_simulated_test(Float64/${shard} simulated_long ${run_shard} --gtest_filter=*/gpu64*)
    add_simulated_test(ManyKernels/${shard} simulated_long ${run_shard} --gtest_filter=${many_in_float32})
    list(TRANSFORM run_shard REPLACE =lanes$ =arrays)
    add_simulated_test(Arrays/${shard} simulated_long ${run_shard} --gtest_filter=${suites_as_arrays})
  endforeach()
  add_simulated_test(WorkloadsInFloat64 simulated MONTEGRAD_PLAN=lanes $<TARGET_FILE:montegrad_tests> --gtest_filter=*/Workloads.*/gpu64)
  add_simulated_test(Demo simulated_long MONTEGRAD_DEVICE=gpu $<TARGET_FILE:usage_tests> --gtest_filter=Example.Logistic*)
  set_tests_properties(Simulated.Demo PROPERTIES TIMEOUT 1800 COST 500)
endif()

add_test(NAME GpuCheck.AdaptsToItsHost COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/backends/cuda/check_script_test)
set_tests_properties(GpuCheck.AdaptsToItsHost PROPERTIES ${test_properties} LABELS usage)
