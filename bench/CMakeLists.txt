# It leaves the choice of montegrad or montegrad_internals to the program.
add_library(workloads STATIC workloads.cpp mean_field.cpp posteriors.cpp simulated.cpp training.cpp)
target_include_directories(workloads PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(workloads PUBLIC example_support)

if(MONTEGRAD_BUILD_BENCHMARKS)
  find_package(benchmark CONFIG REQUIRED)
  add_executable(montegrad_bench benchmarks.cpp inference.cpp jumps.cpp outputs.cpp)
  target_link_libraries(montegrad_bench PRIVATE workloads montegrad hwy::hwy benchmark::benchmark)

  add_executable(montegrad_variances variances.cpp)
  target_link_libraries(montegrad_variances PRIVATE workloads montegrad)

  add_executable(montegrad_errors errors.cpp jumps.cpp)
  target_link_libraries(montegrad_errors PRIVATE workloads montegrad)

  add_executable(montegrad_inspect inspect.cpp)
  target_compile_definitions(montegrad_inspect PRIVATE $<$<BOOL:${MONTEGRAD_WITH_CUDA}>:MONTEGRAD_WITH_CUDA>)
  target_link_libraries(montegrad_inspect PRIVATE workloads montegrad_internals
    $<$<BOOL:${MONTEGRAD_WITH_CUDA}>:CUDA::cudart_static>)
endif()
