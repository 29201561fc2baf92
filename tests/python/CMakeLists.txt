add_executable(parity parity.cpp)
target_link_libraries(parity PRIVATE montegrad)
add_test(NAME Python COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python MONTEGRAD_BUILD_DIR=${PROJECT_BINARY_DIR}
  ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider --ignore tests/python/frameworks WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Python PROPERTIES ${test_properties} LABELS python COST 60)
