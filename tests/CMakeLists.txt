find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

set(test_environment MONTEGRAD_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel-cache)
# Tests run side by side, so idle threads must sleep and not spin.
set(test_properties TIMEOUT 600 ENVIRONMENT_MODIFICATION OMP_WAIT_POLICY=set:passive ENVIRONMENT ${test_environment})

function(discover_tests target label)
  gtest_discover_tests(${target} ${ARGN} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES ${test_properties} LABELS ${label})
endfunction()

if(MONTEGRAD_WITH_CUDA)
  add_subdirectory(simulator)
endif()

# The time goes in the library, so optimising the tests would only slow their build.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
include_directories(${PROJECT_SOURCE_DIR})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(test_support PRIVATE MONTEGRAD_TRUTH="${CMAKE_CURRENT_SOURCE_DIR}/truth")
target_link_libraries(test_support PUBLIC GTest::gtest Boost::headers)

# A *_unit_test.cpp may look inside the library. The others use the public API of the library as it is installed, and so
# can run on the simulator too. A few folders need programs of their own.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(FILTER test_sources EXCLUDE REGEX "^(backends/cuda|distributed/mpi|random_models|usage)/")
set(unit_sources ${test_sources})
list(FILTER unit_sources INCLUDE REGEX _unit_test)
list(FILTER test_sources EXCLUDE REGEX _unit_test)
file(GLOB random_model_sources CONFIGURE_DEPENDS random_models/*.cpp)

add_executable(montegrad_tests ${test_sources} ${random_model_sources})
target_link_libraries(montegrad_tests PRIVATE test_support workloads montegrad GTest::gtest_main)
target_compile_definitions(montegrad_tests PRIVATE STORED_CHECKPOINTS="${CMAKE_CURRENT_SOURCE_DIR}/train/checkpoints")
add_executable(unit_tests ${unit_sources})
target_compile_definitions(unit_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(unit_tests PRIVATE test_support workloads montegrad_internals GTest::gtest_main)
set_target_properties(montegrad_tests unit_tests test_support PROPERTIES UNITY_BUILD ${MONTEGRAD_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 10)
set_source_files_properties(${random_model_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(random_models/oracle.cpp PROPERTIES COMPILE_OPTIONS -O1)
# These take millions of samples, and differ from their float32 twins only in precision.
set(slow_tests */Expectations.*/cpu64*:*/Samplers.*/cpu64*:*/Densities.*/cpu64*:*/Cdfs.Match*/*64*:*/RandomModels.AreUnbiased/cpu64*)
string(APPEND slow_tests ":*/JumpTruth.*/cpu64*:*/BarrierSpellings.*/cpu64*:JumpLimits.LongUnrolled*")
string(APPEND slow_tests ":*/SecondOrderTruth.Paths/cpu*:*/SecondOrder*/cpu64*:*/Importance.*/cpu64*")
string(APPEND slow_tests ":*/CompoundLaws.*/cpu64*:*/Contrasts.*/cpu64*:*/DrawGroups.*/cpu64*")
discover_tests(montegrad_tests unit TEST_FILTER -${slow_tests})
discover_tests(montegrad_tests slow TEST_FILTER ${slow_tests})
discover_tests(unit_tests unit)

# Those run with whichever plan the library picks. These suites have few samples, and run with each.
set(suites_for_each_plan Workloads Tables ExampleModels RawNoise Derivatives UnselectedArms Scores Techniques RunErrors
  OutsideCosts CaughtInAModel Ties Roots ExactLogs Edges Blame Linalg)
list(TRANSFORM suites_for_each_plan REPLACE .+ "*/\\0.*/DEVICE*")
list(JOIN suites_for_each_plan : for_each_plan)
string(APPEND for_each_plan ":*/RandomModels.Agree*/DEVICE*")
string(REPLACE DEVICE cpu on_cpu "${for_each_plan}:Errors.*:Training.*:Shares.*:Controls.*:*/RandomModelFamily.*/0")
string(APPEND on_cpu "-*/Ties.*64:*/Roots.*64:*/ExactLogs.*64:*/Edges.*64:*/Edges.AStudent*:*/RandomModels.Agree*")
foreach(plan lanes arrays)
  add_test(NAME OnlyPlan/${plan} COMMAND ${CMAKE_COMMAND} -E env MONTEGRAD_PLAN=${plan}
    $<TARGET_FILE:montegrad_tests> --gtest_filter=${on_cpu})
  add_test(NAME OnlyPlan/random_${plan} COMMAND ${CMAKE_COMMAND} -E env MONTEGRAD_PLAN=${plan}
    $<TARGET_FILE:montegrad_tests> --gtest_filter=*/RandomModels.Agree*/cpu*)
  set_tests_properties(OnlyPlan/${plan} OnlyPlan/random_${plan} PROPERTIES ${test_properties} LABELS unit COST 20)
endforeach()
add_test(NAME OnlyPlan/jumps COMMAND ${CMAKE_COMMAND} -E env MONTEGRAD_PLAN=arrays
  $<TARGET_FILE:montegrad_tests> --gtest_filter=*/JumpsOnPaths.*/cpu32)
set_tests_properties(OnlyPlan/jumps PROPERTIES ${test_properties} LABELS unit COST 10)
add_test(NAME OnlyPlan/outputs COMMAND ${CMAKE_COMMAND} -E env MONTEGRAD_PLAN=arrays
  $<TARGET_FILE:montegrad_tests> --gtest_filter=*/Outputs.*/cpu32:*/Across.*/cpu32:*/SecondOrder.*/cpu32:*/Importance.*/cpu32:*/Contrasts.*/cpu32:*/DrawGroups.*/cpu32)
set_tests_properties(OnlyPlan/outputs PROPERTIES ${test_properties} LABELS slow COST 10)
if(MONTEGRAD_WITH_CUDA)
  include(backends/cuda/tests.cmake)
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT docs_test.cc DEPENDS ${pages} usage/extract_docs.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=docs_test.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/usage/extract_docs.cmake)
add_executable(usage_tests usage/examples_test.cpp usage/layers_test.cpp docs_test.cc)
set_source_files_properties(docs_test.cc PROPERTIES COMPILE_OPTIONS -Wno-unused)
target_compile_definitions(usage_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}" EXAMPLE_DIR="${PROJECT_BINARY_DIR}/examples")
target_link_libraries(usage_tests PRIVATE montegrad GTest::gtest_main)
gtest_discover_tests(usage_tests TEST_FILTER "-Docs.*" DISCOVERY_MODE PRE_TEST PROPERTIES ${test_properties} LABELS usage)
# The docs show what a CPU prints.
add_test(NAME Docs.PrintWhatTheyShow COMMAND ${CMAKE_COMMAND} -E env CUDA_VISIBLE_DEVICES= $<TARGET_FILE:usage_tests> --gtest_filter=Docs.*)
set_tests_properties(Docs.PrintWhatTheyShow PROPERTIES ${test_properties} LABELS usage)

if(MONTEGRAD_WITH_MPI)
  target_link_libraries(usage_tests PRIVATE montegrad::mpi)
  target_compile_definitions(usage_tests PRIVATE MONTEGRAD_WITH_MPI)
  add_executable(mpi_tests distributed/mpi/ranks_test.cpp)
  target_link_libraries(mpi_tests PRIVATE test_support workloads montegrad::mpi)
  foreach(ranks 1 2 3 5)
    add_test(NAME Mpi.OnRanks/${ranks} COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun-local ${ranks} $<TARGET_FILE:mpi_tests>)
    set_tests_properties(Mpi.OnRanks/${ranks} PROPERTIES ${test_properties} LABELS mpi)
  endforeach()
  add_test(NAME Mpi.WithoutThreads COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun-local 1 $<TARGET_FILE:mpi_tests> single)
  set_tests_properties(Mpi.WithoutThreads PROPERTIES ${test_properties} LABELS mpi)
  if(MONTEGRAD_WITH_CUDA AND BUILD_SHARED_LIBS)
    target_sources(mpi_tests PRIVATE distributed/mpi/gpus_test.cpp)
    target_link_libraries(mpi_tests PRIVATE CUDA::cudart)
    add_simulated_test(Mpi simulated PTXSIM_DEVICES=4
      ${PROJECT_SOURCE_DIR}/scripts/mpirun-local 3 $<TARGET_FILE:mpi_tests> --gtest_filter=RanksWithGpus.*)
  endif()
endif()

if(MONTEGRAD_BUILD_PYTHON)
  add_subdirectory(python)
endif()

function(add_packaging_test case)
  add_test(NAME Packaging.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/check ${case} ${PROJECT_BINARY_DIR} ${ARGN})
  # Installing writes a manifest in the build folder.
  set_tests_properties(Packaging.${case} PROPERTIES ${test_properties} LABELS packaging RESOURCE_LOCK install)
endfunction()
if(PROJECT_IS_TOP_LEVEL)
  add_packaging_test(moved_prefix)
  add_packaging_test(compatibility)
  add_packaging_test(cpack)
  add_packaging_test(fetch_content)
  set_tests_properties(Packaging.fetch_content PROPERTIES COST 100 LABELS slow)
endif()
if(BUILD_SHARED_LIBS)
  add_packaging_test(compiler_alone)
  add_packaging_test(exports)
endif()
if(MONTEGRAD_WITH_CUDA)
  add_packaging_test(own_kernel ${CMAKE_CUDA_COMPILER})
endif()
if(MONTEGRAD_WITH_MPI)
  add_packaging_test(mpi_component)
endif()
